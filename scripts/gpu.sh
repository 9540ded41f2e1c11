# shellcheck shell=bash
# Builds the cases for GPUs into a folder that runs on its own. Sourced by build.sh.

readonly GPU_ARCH=${GPU_ARCH:-sm_90}
# Such as gfx90a. The bundles then have an image for that GPU too.
readonly AMD_ARCH=${AMD_ARCH:-}
readonly GPU_WORK=$TARGET/gpu/work
readonly GPU_FLAGS=(-I"$STAGE/include" -I"$ROOT/tests/support" -isystem /usr/include/eigen3)

# A step of a build, which writes only into the current folder. The tests have it cached.
step() {
  ${HPVM_TEST_CACHED:+"$HPVM_TEST_CACHED"} "$@"
}

nvcc_case() {
  local flags=(-std=c++20 "-arch=$GPU_ARCH" --expt-relaxed-constexpr "${GPU_FLAGS[@]}")
  step "$STAGE/bin/hetero-dc" "$ROOT/$1" -o case.deepcopy.cu -- "${flags[@]}"
  # 20012 is about Eigen's own headers.
  step "$CUDA_PATH/bin/nvcc" "${flags[@]}" -diag-suppress 20012 -Werror all-warnings -c case.deepcopy.cu
}

clang_case() {
  local flags=(-std=c++20 "--offload-arch=$GPU_ARCH" "--cuda-path=$CUDA_PATH" "${GPU_FLAGS[@]}")
  step "$STAGE/bin/hetero-dc" "$ROOT/$1" -o case.deepcopy.cu -- "${flags[@]}"
  step clang++ "${flags[@]}" -Wall -Wextra -Werror -c case.deepcopy.cu
}

# KERNELS [SOURCE...]: a program in ordinary C++, and the bundle of its first source.
loader_case() {
  local source generated flags=(-std=c++20 "${GPU_FLAGS[@]}")
  step "$STAGE/bin/hetero-dc" kernel "$ROOT/$1" --target "$GPU_ARCH${AMD_ARCH:+,$AMD_ARCH}" --emit-ir ir \
    -o case.bundle -- "${flags[@]}"
  for source in "$@"; do
    generated=$(basename "$source" .cc).deepcopy.cc
    step "$STAGE/bin/hetero-dc" "$ROOT/$source" -o "$generated" -- "${flags[@]}"
    step g++ "${flags[@]}" -O1 -c "$generated"
  done
}

# NAME KIND SOURCE...: builds a case in a folder of its own, and links it into the folder $pack.
build_case() (
  mkdir "$GPU_WORK/$1"
  cd "$GPU_WORK/$1" || exit
  "$2_case" "${@:3}"
  [[ ! -f case.bundle ]] || cp case.bundle "$pack/$1.bundle"
  # shellcheck disable=SC2016 # The loader expands $ORIGIN.
  g++ ./*.o -o "$pack/$1" -pthread -L"$pack" -Wl,-rpath,'$ORIGIN',--as-needed \
    -l:libdclib.so.1 -l:libcudart.so.12
)

# The slowest come first, so that the processors finish together.
readonly GPU_CASES=(
  "types nvcc tests/cuda/cases/types.cu"
  "mathematics loader tests/device/kernels/mathematics.cc"
  "tracer loader examples/tracer/trace.cc examples/tracer/scene.cc examples/tracer/main.cc"
  "matrix loader examples/matrix/matrix.cc"
  "containers loader tests/device/kernels/containers.cc"
  "virtuals loader tests/device/kernels/virtuals.cc"
  "language loader tests/device/kernels/language.cc"
  "failures loader tests/device/kernels/failures.cc"
  "groups loader tests/device/kernels/groups.cc"
  "steps loader tests/device/kernels/steps.cc"
  "links nvcc tests/cuda/cases/links.cu"
  "links-clang clang tests/cuda/cases/links.cu"
  "domains loader tests/topics/domains.cc"
  "launch loader tests/device/kernels/launch.cc"
  "ptx loader tests/cuda/cases/ptx.cc"
)

pack_gpu_cases() {
  local pack=$1 line words
  rm -rf "$GPU_WORK"
  mkdir -p "$pack" "$GPU_WORK" || fail "cannot write to $pack; choose another folder"
  install "$STAGE/lib/libdclib.so.1" "$CUDA_PATH/lib64/libcudart.so.12" "$ROOT/tests/cuda/run" "$pack"
  for line in "${GPU_CASES[@]}"; do
    read -ra words <<<"$line"
    rm -f "$pack/${words[0]}"
    (($(jobs -rp | wc -l) < $(nproc))) || wait -n || true
    build_case "${words[@]}" &
  done
  wait
  for line in "${GPU_CASES[@]}"; do
    [[ -x $pack/${line%% *} ]] || fail "the CUDA case ${line%% *} did not build"
  done
}

test_gpu() {
  [[ $# == 0 || ($# == 2 && $1 == --pack && -n $2) ]] || fail "test-gpu takes only --pack FOLDER"
  local pack
  pack=$(realpath -m -- "${2:-$TARGET/gpu/cases}")
  if [[ $# == 2 && -n $(ls -A "$pack" 2>/dev/null) && ! -e $pack/links-clang ]]; then
    fail "$pack holds other files; choose a new folder"
  fi
  require "${DEMO_TOOLS[@]}" g++ clang cuda ${AMD_ARCH:+lld ocml}
  update_stage
  pack_gpu_cases "$pack"
  if [[ $# == 0 ]]; then
    "$pack/run"
  else
    echo "Copy $pack to a machine with an $GPU_ARCH or later GPU${AMD_ARCH:+ or a $AMD_ARCH}, and start its 'run'."
  fi
}
