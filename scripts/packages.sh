# shellcheck shell=bash
# The system packages that each job needs. Sourced by build.sh.

readonly LLVM=22
readonly BUILD_PACKAGES=(g++ pkg-config "libclang1-$LLVM" "libclang-common-$LLVM-dev")
readonly DEMO_PACKAGES=("${BUILD_PACKAGES[@]}" libeigen3-dev)
readonly OPENCL_PACKAGES=(pocl-opencl-icd ocl-icd-opencl-dev)
readonly BENCH_PACKAGES=("${DEMO_PACKAGES[@]}" "${OPENCL_PACKAGES[@]}" "clang-$LLVM" libcereal-dev
  libboost-serialization-dev libflatbuffers-dev flatbuffers-compiler libcapnp-dev capnproto)
readonly FUZZ_PACKAGES=("${BUILD_PACKAGES[@]}" "clang-$LLVM" "libclang-rt-$LLVM-dev"
  "libc++-$LLVM-dev" "libc++abi-$LLVM-dev")
# libclang 19 is there to be refused, and LLVM 19's tools to exchange bundles with.
readonly TEST_PACKAGES=("${FUZZ_PACKAGES[@]}" "${OPENCL_PACKAGES[@]}" libeigen3-dev libclang1-19
  valgrind patch git libopenmpi-dev openmpi-bin clang-15 llvm-spirv-15 oclgrind clang-19
  clang-tools-19 "clang-tools-$LLVM" "llvm-$LLVM" "lld-$LLVM" "clangd-$LLVM" cmake make
  ninja-build ccache strace zstd libstdc++-12-dev-arm64-cross)
readonly GPU_PACKAGES=("${DEMO_PACKAGES[@]}" "clang-$LLVM")
readonly LINT_PACKAGES=("${BENCH_PACKAGES[@]}" "clang-format-$LLVM"
  "clang-tidy-$LLVM" shellcheck git libopenmpi-dev strace zstd)

# Installs those of the given packages that are missing, and says which.
require_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "build.sh: this is not Debian or Ubuntu; assuming the equivalents of: $*" >&2
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    if [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) != installed* ]]; then
      missing+=("$package")
    fi
  done
  ((${#missing[@]} > 0)) || return 0
  echo "build.sh: installing missing packages: ${missing[*]}" >&2
  ((EUID == 0)) || as_root=(sudo)
  if ! "${as_root[@]}" apt-get update -qq >&2 ||
    ! "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
      apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null; then
    fail "could not install them; as root, run: apt-get install ${missing[*]}"
  fi
}

# Outside the checkout, since nvcc does not work from a path with a space.
readonly TOOLCHAINS=${XDG_CACHE_HOME:-$HOME/.cache}/hpvm-deepcopy

# Installs conda-forge's packages into $TOOLCHAINS/NAME, unless that has been done.
require_conda() {
  local prefix=$TOOLCHAINS/$1 installer
  shift
  [[ ! -f $prefix/.packages || $(<"$prefix/.packages") != "$*" ]] || return 0
  installer=$(command -v micromamba mamba conda | head -n 1) || true
  [[ -n $installer ]] || fail "$* come from conda-forge; install micromamba, mamba or conda"
  echo "build.sh: installing into $prefix: $*" >&2
  rm -rf "$prefix"
  "$installer" create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge \
    "$@" >&2 || fail "could not install them"
  echo "$*" >"$prefix/.packages"
}

# Sets CUDA_PATH to a toolkit that both nvcc's and clang's tests accept.
require_cuda() {
  require_conda cuda cuda-version=12.4 cuda-nvcc-impl cuda-cudart-dev cuda-cudart-static \
    cuda-cuobjdump libcurand-dev
  export CUDA_PATH=$TOOLCHAINS/cuda
  # Clang looks for the layout of NVIDIA's own installer.
  local target=("$CUDA_PATH"/targets/*)
  [[ -e $CUDA_PATH/include ]] || ln -s "${target[0]}/include" "$CUDA_PATH/include"
  [[ -e $CUDA_PATH/lib64 ]] || ln -s "${target[0]}/lib" "$CUDA_PATH/lib64"
}

# Debian's PoCL takes SPIR only, and PoCL 7.1 miscompiles loops in SPIR-V.
require_spirv_driver() {
  require_conda pocl pocl-cpu=6.0
  export HPVM_TEST_SPIRV_DRIVER=$TOOLCHAINS/pocl/etc/OpenCL/vendors
}

require_oldest_cmake() {
  require_conda cmake cmake=3.22
  export HPVM_TEST_OLDEST_CMAKE=$TOOLCHAINS/cmake/bin/cmake
}

# For the library types that Debian's g++ lacks. Sets the compiler, and the folder by which clang
# finds its library.
require_gcc16() {
  require_conda gcc16 gxx_linux-64=16
  local drivers=("$TOOLCHAINS"/gcc16/bin/*-linux-gnu-g++) gcc_folders=("$TOOLCHAINS"/gcc16/lib/gcc/*/16*)
  export HPVM_TEST_GCC16=${drivers[0]} HPVM_TEST_GCC16_FOLDER=${gcc_folders[0]}
}

require_test_toolchains() {
  require_gcc16
  require_cuda
  require_spirv_driver
  require_oldest_cmake
}
