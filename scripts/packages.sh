# shellcheck shell=bash
# The system packages that each job needs. Sourced by build.sh.

readonly LLVM=22
readonly BUILD_PACKAGES=(g++ pkg-config "libclang1-$LLVM" "libclang-common-$LLVM-dev")
readonly DEMO_PACKAGES=("${BUILD_PACKAGES[@]}" libeigen3-dev)
readonly BENCH_PACKAGES=("${DEMO_PACKAGES[@]}" libcereal-dev)
readonly FUZZ_PACKAGES=("${BUILD_PACKAGES[@]}" "clang-$LLVM" "libclang-rt-$LLVM-dev"
  "libc++-$LLVM-dev" "libc++abi-$LLVM-dev")
# libclang 19 is there to be refused.
readonly TEST_PACKAGES=("${FUZZ_PACKAGES[@]}" libeigen3-dev libclang1-19 valgrind patch git
  libopenmpi-dev openmpi-bin)
readonly LINT_PACKAGES=("${BENCH_PACKAGES[@]}" "clang-$LLVM" "clang-format-$LLVM"
  "clang-tidy-$LLVM" shellcheck git libopenmpi-dev)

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
