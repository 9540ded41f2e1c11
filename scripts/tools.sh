# shellcheck shell=bash
# Each tool that some command needs: how to tell that it is there, and where it comes from. Sourced by
# packages.sh.

# Outside the checkout, since nvcc does not work from a path with a space.
readonly TOOLCHAINS=${XDG_CACHE_HOME:-$HOME/.cache}/hpvm-deepcopy

# NAME: sets `what`, for the user; `check`, a command; and one of the system's `packages`, `conda`'s, those
# of Debian 13, `trixie`, or `pip`'s.
# shellcheck disable=SC2034 # packages.sh reads them.
describe_tool() {
  local llvm=${LLVM:-$TESTED_LLVM} version=${LLVM:-$OLDEST_LLVM or newer}
  what=$1 check=(has_programs "$1") packages=("$1") conda=() trixie=() pip=()
  case $1 in
  c++) what="a C and a C++ compiler" check=(has_programs cc c++ ar) packages=(g++) ;;
  ccache | cmake | git | lz4 | make | meson | oclgrind | openssl | patch | pkg-config | shellcheck | strace | valgrind | zstd) ;;
  g++) check=(has_programs gcc g++) ;;
  ip) packages=(iproute2) ;;
  venv) what="Python 3.10 or newer, with venv" check=(has_python) packages=(python3-venv) ;;
  rosidl)
    what="ROS 2's generator of messages" check=(has_rosidl)
    packages=(rosidl-tools rosidl-generator-c-cpp python3-rosidl python3-ament-index librosidl-runtime-c-cpp-dev
      librcutils-dev)
    ;;
  ninja) packages=(ninja-build) ;;
  dpkg-deb) packages=(dpkg) ;;
  boost) what="Boost's headers" check=(has_headers boost/optional.hpp) packages=(libboost-dev) ;;
  abseil) what=Abseil check=(pkg-config --exists absl_btree) packages=(libabsl-dev) ;;
  armadillo) what=Armadillo check=(has_headers armadillo) packages=(libarmadillo-dev) ;;
  json) what="nlohmann's JSON" check=(has_headers nlohmann/json.hpp) packages=(nlohmann-json3-dev) ;;
  opencv) what="OpenCV's core" check=(has_headers opencv4/opencv2/core.hpp) packages=(libopencv-core-dev) ;;
  protobuf) check=(pkg-config --exists protobuf) packages=(libprotobuf-dev) ;;
  qt5) what="Qt 5" check=(pkg-config --exists Qt5Core) packages=(qtbase5-dev) ;;
  qt6) what="Qt 6" check=(pkg-config --exists Qt6Core) packages=(qt6-base-dev) ;;
  eigen) what="Eigen's headers" check=(pkg-config --exists eigen3) packages=(libeigen3-dev) ;;
  mpi) what="Open MPI" check=(has_open_mpi) packages=(libopenmpi-dev openmpi-bin) ;;
  opencl) what="OpenCL's headers and loader" check=(has_headers CL/cl.h) packages=(ocl-icd-opencl-dev) ;;
  pocl-icd) what=PoCL check=(test -f /etc/OpenCL/vendors/pocl.icd) packages=(pocl-opencl-icd) ;;
  spirv-val) packages=(spirv-tools) ;;
  # Mesa reads this file from a fixed place.
  libclc) check=(test -f /usr/lib/clc/spirv64-mesa3d-.spv) packages=(libclc-15) ;;
  # Debian 12's takes no SPIR-V.
  rusticl) what="Mesa's rusticl" trixie=(mesa-opencl-icd) ;;
  hip) what="HIP's headers" check=(has_headers hip/hip_runtime_api.h) packages=(libamdhip64-dev) ;;
  ocml) what="ROCm's device libraries" check=(compgen -G '/usr/lib/*/amdgcn/bitcode/ocml.bc') packages=(rocm-device-libs) ;;
  kokkos) what=Kokkos check=(has_headers trilinos/Kokkos_Core.hpp) packages=(libtrilinos-kokkos-dev) ;;
  jemalloc) check=(can_preload libjemalloc.so.2) packages=(libjemalloc2) ;;
  tcmalloc) check=(can_preload libtcmalloc_minimal.so.4) packages=(libtcmalloc-minimal4) ;;
  aarch64)
    what="libstdc++'s headers for AArch64" check=(compgen -G '/usr/aarch64-linux-gnu/include/c++/*/vector')
    packages=("libstdc++-$(g++ -dumpversion 2>/dev/null || true)-dev-arm64-cross")
    ;;
  serializers)
    what="cereal, Boost.Serialization, FlatBuffers, Cap'n Proto and LZ4" check=(has_serializers)
    packages=(libcereal-dev libboost-serialization-dev libflatbuffers-dev flatbuffers-compiler libcapnp-dev
      capnproto liblz4-dev)
    ;;

  libclang)
    what="libclang $version with its headers${LIBCLANG_PATH:+ (LIBCLANG_PATH is $LIBCLANG_PATH)}"
    check=(has_libclang) packages=("libclang1-$llvm" "libclang-common-$llvm-dev")
    ;;
  clang) what="clang $version" check=(has_llvm_programs clang clang++) packages=("clang-$llvm") ;;
  clangd | clang-format | clang-tidy) what="$1 $version" check=(has_llvm_programs "$1") packages=("$1-$llvm") ;;
  lld) what="lld $version" check=(has_llvm_programs ld.lld) packages=("lld-$llvm") ;;
  llvm)
    what="the binary utilities of LLVM $version" packages=("llvm-$llvm")
    check=(has_llvm_programs llvm-ar llvm-nm llvm-dwarfdump)
    ;;
  offload)
    what="the offloading tools of LLVM $version" packages=("clang-tools-$llvm" "llvm-$llvm")
    check=(has_llvm_programs clang-linker-wrapper clang-offload-packager)
    ;;
  openmp)
    what="OpenMP's offloading for clang $version" packages=("libomp-$llvm-dev" "liboffload-$llvm-dev")
    check=(compgen -G "/usr/lib/llvm-$llvm/lib/libomptarget.so")
    ;;
  sanitizers) what="the sanitizers of clang $version" check=(has_sanitizers) packages=("libclang-rt-$llvm-dev") ;;
  libc++) what="libc++ for clang $version" check=(has_libcxx) packages=("libc++-$llvm-dev" "libc++abi-$llvm-dev") ;;

  # It writes SPIR.
  clang-15) ;;
  # The one is there to be refused, and the other to exchange bundles with.
  libclang-19) check=(test -e "/usr/lib/$HOSTTYPE-linux-gnu/libclang-19.so.1") packages=(libclang1-19) ;;
  clang-19) check=(has_programs clang++-19 clang-offload-packager-19) packages=(clang-19 clang-tools-19) ;;

  gcc[0-9]*) what="g++ ${1#gcc}" conda=("gxx_linux-64=${1#gcc}") ;;
  libc++18) what="libc++ 18" conda=(libcxx-devel=18) ;;
  newest-abseil) what="Abseil 20260526" conda=(libabseil=20260526) ;;
  newest-armadillo) what="Armadillo 15" conda=(armadillo=15.6) ;;
  newest-boost) what="Boost 1.89" conda=(libboost-headers=1.89) ;;
  newest-json) what="nlohmann's JSON 3.12" conda=(nlohmann_json=3.12) ;;
  # Only its core is linked. The other modules have many more dependencies.
  newest-opencv)
    what="OpenCV 5"
    conda=(--no-deps libopencv=5.0 libcblas liblapack libopenblas libgfortran5 libgcc libgomp libstdcxx)
    ;;
  newest-protobuf) what="protobuf 7" conda=(libprotobuf=7.35) ;;
  eigen5) what="Eigen 5" conda=(eigen=5.0.1) ;;
  # A toolkit that both nvcc's and clang's tests accept.
  cuda)
    what="CUDA 12.4"
    conda=(cuda-version=12.4 cuda-nvcc-impl cuda-cudart-dev cuda-cudart-static cuda-cuobjdump libcurand-dev)
    ;;
  newest-cuda) what="CUDA 13" conda=(cuda-version=13.2 cuda-nvcc-impl cuda-cudart-dev cuda-cudart-static cuda-cuobjdump) ;;
  # Debian 12's PoCL takes SPIR only.
  pocl) what="PoCL 6" conda=(pocl-cpu=6.0) ;;
  newest-pocl) what="PoCL 7" conda=(pocl-cpu=7.1) ;;
  intel-opencl) what="Intel's OpenCL runtime for CPUs" conda=(intel-opencl-rt) ;;
  oldest-cmake) what="CMake 3.22" conda=(cmake=3.22) ;;

  maturin) pip=(maturin==1.17.3) ;;
  python)
    what="NumPy, SciPy, Matplotlib, MCAP's reader, pytest, mypy and ruff"
    pip=(numpy scipy matplotlib mcap jsonschema pytest mypy==2.5.0 ruff==0.17.8)
    ;;
  *) fail "scripts/tools.sh has no tool called $1" ;;
  esac
  ((${#conda[@]} + ${#trixie[@]} + ${#pip[@]} == 0)) ||
    check=(has_toolchain "$1" "${conda[@]}" "${trixie[@]}" "${pip[@]}") packages=()
}

# NAME: if that tool cannot work on this system, says why.
obstacle_to() {
  [[ $1 == cuda ]] && (($(g++ -dumpversion 2>/dev/null | cut -d. -f1) + 0 > 13)) &&
    echo "CUDA 12.4, which does not work with a g++ newer than 13"
}

has_programs() {
  type -P "$@"
}

has_headers() {
  printf '#if !__has_include(<%s>)\n#error\n#endif\n' "$@" | c++ -x c++ -E -
}

# The loader only warns of a library that it cannot find.
can_preload() {
  [[ -z $(env LD_PRELOAD="$1" true 2>&1) ]]
}

has_python() {
  python3 -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 10))'
}

has_rosidl() {
  AMENT_PREFIX_PATH=/usr rosidl generate --help && has_headers rcutils/rcutils/allocator.h &&
    test -d /usr/share/rosidl_generator_cpp -a -d /usr/lib/python3/dist-packages/ament_index_python
}

has_open_mpi() {
  has_programs mpirun mpicxx && pkg-config --exists ompi-c
}

has_serializers() {
  has_programs flatc capnp &&
    has_headers cereal/cereal.hpp boost/serialization/vector.hpp flatbuffers/flatbuffers.h capnp/message.h lz4.h
}

has_sanitizers() {
  has_llvm_programs clang && compgen -G "$(clang -print-resource-dir)/lib/*/libclang_rt.asan*"
}

has_libcxx() {
  has_llvm_programs clang++ && clang++ -stdlib=libc++ -x c++ -E - <<<'#include <cxxabi.h>
#include <__config>'
}

# NAME: the folder of a tool that is not installed in the system.
toolchain_folder() {
  echo "$TOOLCHAINS/${1#oldest-}"
}

# NAME PACKAGE...: whether just these are installed as NAME. If so, tells the tests where.
has_toolchain() {
  local prefix found
  prefix=$(toolchain_folder "$1")
  [[ -f $prefix/.packages && $(<"$prefix/.packages") == "${*:2}" ]] || return
  case $1 in
  cuda | newest-cuda)
    if [[ $1 == cuda ]]; then export CUDA_PATH=$prefix; else export HPVM_TEST_NEWEST_CUDA=$prefix; fi
    # Clang looks for the layout of NVIDIA's own installer.
    found=("$prefix"/targets/*)
    [[ -e $prefix/include ]] || ln -s "${found[0]}/include" "$prefix/include"
    [[ -e $prefix/lib64 ]] || ln -s "${found[0]}/lib" "$prefix/lib64"
    ;;
  newest-*)
    found=("${1#newest-}")
    export "HPVM_TEST_NEWEST_${found[0]^^}=$prefix"
    ;;
  eigen5) export HPVM_TEST_EIGEN5=$prefix ;;
  gcc16)
    # Clang finds the library by the folder.
    found=("$prefix"/bin/*-linux-gnu-g++ "$prefix"/lib/gcc/*/16*)
    export HPVM_TEST_GCC16=${found[0]} HPVM_TEST_GCC16_FOLDER=${found[-1]}
    ;;
  libc++18) export HPVM_TEST_LIBCXX18=$prefix/include/c++/v1 ;;
  oldest-cmake) export HPVM_TEST_OLDEST_CMAKE=$prefix/bin/cmake ;;
  pocl) export HPVM_TEST_POCL=$prefix ;;
  intel-opencl) export HPVM_TEST_INTEL=$prefix ;;
  maturin) export HPVM_TEST_MATURIN=$prefix/bin ;;
  python) export HPVM_TEST_PYTHON=$prefix/bin ;;
  rusticl) export HPVM_TEST_RUSTICL=$prefix ;;
  esac
}
