# shellcheck shell=bash
# Builds the CUDA cases into a folder that runs on its own. Sourced by build.sh.

readonly GPU_ARCH=${GPU_ARCH:-sm_90}
readonly GPU_WORK=$TARGET/gpu/work
readonly GPU_FLAGS=(-I"$STAGE/include" -I"$ROOT/tests/support" -isystem /usr/include/eigen3)

# NAME OBJECT...: links a program into the folder $pack.
link_case() {
  # shellcheck disable=SC2016 # The loader expands $ORIGIN.
  g++ "${@:2}" -o "$pack/$1" -pthread -L"$pack" -Wl,-rpath,'$ORIGIN',--as-needed \
    -l:libdclib.so.1 -l:libcudart.so.12
}

nvcc_case() {
  local name=$GPU_WORK/$1 flags=(-std=c++20 "-arch=$GPU_ARCH" --expt-relaxed-constexpr "${GPU_FLAGS[@]}")
  "$STAGE/bin/hetero-dc" "$ROOT/tests/cuda/cases/$1.cu" -o "$name.deepcopy.cu" -- "${flags[@]}"
  # 20012 is about Eigen's own headers.
  "$CUDA_PATH/bin/nvcc" "${flags[@]}" -diag-suppress 20012 -Werror all-warnings \
    -c "$name.deepcopy.cu" -o "$name.o"
  link_case "$1" "$name.o"
}

clang_case() {
  local name=$GPU_WORK/$1-clang
  local flags=(-std=c++20 "--offload-arch=$GPU_ARCH" "--cuda-path=$CUDA_PATH" "${GPU_FLAGS[@]}")
  "$STAGE/bin/hetero-dc" "$ROOT/tests/cuda/cases/$1.cu" -o "$name.deepcopy.cu" -- "${flags[@]}"
  "clang++-$LLVM" "${flags[@]}" -Wall -Wextra -Werror -c "$name.deepcopy.cu" -o "$name.o"
  link_case "$1-clang" "$name.o"
}

# NAME KERNELS [SOURCE...]: a program in ordinary C++, and the bundle of its first source.
loader_case() {
  local source object objects=() flags=(-std=c++17 "${GPU_FLAGS[@]}")
  "$STAGE/bin/hetero-dc" kernel "$ROOT/$2" --target "$GPU_ARCH" --emit-ir "$GPU_WORK/$1.ir" \
    -o "$pack/$1.bundle" -- "${flags[@]}"
  for source in "${@:2}"; do
    object=$GPU_WORK/$1.${#objects[@]}
    "$STAGE/bin/hetero-dc" "$ROOT/$source" -o "$object.deepcopy.cc" -- "${flags[@]}"
    g++ "${flags[@]}" -c "$object.deepcopy.cc" -o "$object.o"
    objects+=("$object.o")
  done
  link_case "$1" "${objects[@]}"
}

pack_gpu_cases() {
  local pack=$1
  mkdir -p "$pack" "$GPU_WORK" || fail "cannot write to $pack; choose another folder"
  install "$STAGE/lib/libdclib.so.1" "$CUDA_PATH/lib64/libcudart.so.12" "$ROOT/tests/cuda/run" "$pack"
  nvcc_case links
  nvcc_case types
  clang_case links
  loader_case ptx tests/cuda/cases/ptx.cc
  loader_case launch tests/device/kernels/launch.cc
  loader_case containers tests/device/kernels/containers.cc
  loader_case mathematics tests/device/kernels/mathematics.cc
  loader_case domains tests/topics/domains.cc
  loader_case matrix examples/matrix/matrix.cc
  loader_case tracer examples/tracer/trace.cc examples/tracer/main.cc
}

test_gpu() {
  [[ $# == 0 || ($# == 2 && $1 == --pack && -n $2) ]] || fail "test-gpu takes only --pack FOLDER"
  local pack
  pack=$(realpath -m -- "${2:-$TARGET/gpu/cases}")
  if [[ $# == 2 && -n $(ls -A "$pack" 2>/dev/null) && ! -e $pack/links-clang ]]; then
    fail "$pack holds other files; choose a new folder"
  fi
  require_packages "${GPU_PACKAGES[@]}"
  require_cuda
  update_stage
  pack_gpu_cases "$pack"
  if [[ $# == 0 ]]; then
    "$pack/run"
  else
    echo "Copy $pack to a machine with an $GPU_ARCH or later GPU, and start its 'run'."
  fi
}
