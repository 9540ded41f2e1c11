# shellcheck shell=bash
# Runs the tests. Sourced by build.sh.

# The unit tests, and then each test program of each crate.
all_suites() {
  local file
  echo unit
  for file in "$ROOT"/tests/{*.rs,*/main.rs} "$ROOT"/*/tests/*.rs; do
    file=${file%/main.rs}
    basename "$file" .rs
  done
}

# The versions of g++ to test besides the system's, oldest first, as tools.
other_gccs() {
  local version versions
  IFS=', :' read -ra versions <<<"${GCC_VERSIONS:-16}"
  for version in "${versions[@]}"; do
    [[ $version =~ ^[0-9]+$ ]] || fail "GCC_VERSIONS has $version; list major versions, as in: 13 15"
  done
  printf 'gcc%s\n' "${versions[@]}" | sort -uV
}

# SUITE: sets `needs`, without which the suite is skipped, and `uses`, which its tests ask for one by one.
describe_suite() {
  # The cache uses strace and zstd.
  needs=(g++ pkg-config clang) uses=(strace zstd)
  case $1 in
  unit | layers | protocol) needs=() uses=() ;;
  archives) needs+=(cuda llvm offload) uses+=(clang-19 lld newest-cuda) ;;
  bridge) uses+=(ip openssl) ;;
  bundle) needs+=(llvm offload) uses+=(clang-19) ;;
  compilers) uses+=(libc++ gcc16 "${GCCS[@]}") ;;
  corpus)
    uses+=(boost eigen jemalloc libc++ libc++18 lld sanitizers tcmalloc valgrind gcc16 "${GCCS[@]}")
    uses+=(abseil armadillo json opencv protobuf qt5 qt6 newest-{abseil,armadillo,boost,json,opencv,protobuf})
    ;;
  cuda) needs+=(cuda eigen hip) uses+=(clang-19 lld llvm ocml) ;;
  device)
    needs+=(eigen opencl spirv-val)
    uses+=(abseil boost clang-15 clang-19 cuda eigen5 gcc16 json kokkos libc++ lld offload opencv openmp)
    uses+=(intel-opencl libclc newest-pocl oclgrind pocl pocl-icd rusticl)
    ;;
  docs) uses+=(clang-15 cmake cuda eigen mpi ninja pocl-icd rosidl) ;;
  eigen) uses+=(eigen eigen5 sanitizers) ;;
  harness) needs=(g++ pkg-config) ;;
  inspect) needs+=(eigen) uses+=(abseil boost eigen5 gcc16 json libc++ lz4 opencv) ;;
  migrate) uses+=(boost eigen libc++ mpi opencv sanitizers) ;;
  patch) needs=(g++ git patch) uses=() ;;
  pipelines)
    uses+=(aarch64 ccache clangd cmake cuda dpkg-deb eigen eigen5 git llvm make maturin meson ninja
      oldest-cmake gcc16 "${GCCS[@]}")
    ;;
  programs) uses+=(abseil boost eigen eigen5 jemalloc json opencv sanitizers tcmalloc valgrind) ;;
  python)
    needs+=(maturin python)
    uses+=(abseil armadillo boost clang-15 eigen eigen5 ip json libc++ newest-opencv opencv pocl-icd)
    ;;
  random) needs+=(libc++ sanitizers) ;;
  recordings) ;;
  stale) uses+=(gcc16 "${GCCS[@]}") ;;
  storage) uses+=(boost eigen eigen5 gcc16 libc++ mpi sanitizers) ;;
  tool) needs+=(eigen) uses+=(libclang-19 libc++ gcc16 "${GCCS[@]}") ;;
  topics) uses+=(clang-15 pocl-icd rosidl sanitizers) ;;
  *) needs+=(eigen libc++) uses+=(cmake eigen5 gcc16 "${GCCS[@]}") ;;
  esac
}

# SUITE...: installs their tools, and tells the tests which are missing and where the others are.
provide_for_suites() {
  local suite tool needs uses tools=("${BUILD_TOOLS[@]}") drivers=()
  tool=$(other_gccs)
  mapfile -t GCCS <<<"$tool"
  for suite in "$@"; do
    describe_suite "$suite"
    tools+=("${needs[@]}" "${uses[@]}")
  done
  # The versions of other packages follow from these.
  require "${BUILD_TOOLS[@]}"
  provide "${tools[@]}"
  [[ -z ${HPVM_TEST_NO_SKIPS:-} ]] || require "${tools[@]}"
  HPVM_TEST_TOOLS=$(for tool in "${!ABSENCE[@]}"; do echo "$tool=${ABSENCE[$tool]}"; done)
  export HPVM_TEST_TOOLS
  for tool in "${GCCS[@]}"; do
    [[ -n ${ABSENCE[$tool]-unused} ]] || drivers+=("$TOOLCHAINS/$tool"/bin/*-linux-gnu-g++)
  done
  ((${#drivers[@]} == 0)) || HPVM_TEST_GCCS=$(IFS=: && echo "${drivers[*]}") && export HPVM_TEST_GCCS
}

# WHAT TOOL...: if one of the tools is missing, notes that WHAT is skipped, as a test would.
is_skipped() {
  local tool
  for tool in "${@:2}"; do
    if [[ -n ${ABSENCE[$tool]:-} ]]; then
      printf '%s\t%s\n' "it needs ${ABSENCE[$tool]}" "$1" >>"$HPVM_TEST_SKIPPED"
      return
    fi
  done
  return 1
}

# Cargo counts a skipped test as passed, so they are listed at the end, by their reasons.
report_skipped() {
  local reason name last=
  [[ ! -s $HPVM_TEST_SKIPPED ]] || echo "build.sh: these were skipped, in whole or in part:"
  sort "$HPVM_TEST_SKIPPED" | uniq -c | while IFS=$'\t' read -r reason name; do
    [[ $reason =~ ^\ *([0-9]+)\ (.*) ]]
    [[ ${BASH_REMATCH[2]} == "$last" ]] || echo "  because ${BASH_REMATCH[2]}"
    last=${BASH_REMATCH[2]}
    ((BASH_REMATCH[1] == 1)) || name+=" (${BASH_REMATCH[1]} times)"
    echo "    $name"
  done
  rm "$HPVM_TEST_SKIPPED"
}

# [--release] [SUITE] [ARGUMENT...]: each test program gets the arguments.
run_tests() {
  local quick=(--quick) suites suite needs uses targets=() status=0
  if [[ ${1:-} == --release ]]; then
    quick=()
    shift
  fi
  mapfile -t suites < <(all_suites)
  if [[ -n ${1:-} && " ${suites[*]} " == *" $1 "* ]]; then
    suites=("$1")
    shift
  fi
  provide_for_suites "${suites[@]}"
  if [[ -z ${HPVM_TEST_PREFIX:-} && ${suites[*]} != unit ]]; then
    # Both builds go to the same place, so that what was compiled against one serves the other.
    export HPVM_TEST_PREFIX=$TARGET/test-stage
    "$ROOT/scripts/install.sh" "${quick[@]}" "$HPVM_TEST_PREFIX"
  fi
  HPVM_TEST_SKIPPED=$(mktemp)
  export HPVM_TEST_SKIPPED
  for suite in "${suites[@]}"; do
    describe_suite "$suite"
    if [[ $suite == unit ]]; then
      targets+=(--lib)
    elif ! is_skipped "the suite $suite" "${needs[@]}"; then
      targets+=(--test "$suite")
    fi
  done
  for suite in "${GCCS[@]}"; do
    is_skipped "the tests under g++ ${suite#gcc}" "$suite" || true
  done
  ((${#targets[@]} == 0)) || run_cargo test --locked --workspace --no-fail-fast "${targets[@]}" -- "$@" || status=$?
  [[ ${#suites[@]} == 1 ]] || run_cargo test --locked --workspace --doc -- "$@" || status=$?
  report_skipped >&2
  return "$status"
}

# Every test at its full size, and then the checks that CI has too little time for.
run_all_tests() {
  (($# == 0)) || fail "test-all takes no arguments; ./build.sh test --release takes a suite and a name"
  # 24 seeds meet every combination of compiler, flow, library and module.
  export LARGE=1 SEEDS=${SEEDS:-0..24} KILLS=${KILLS:-5000} GCC_VERSIONS=${GCC_VERSIONS:-13 14 15 16}
  run_tests --release
  "$ROOT/build.sh" memcheck
  "$ROOT/build.sh" fuzz -seed=1 -runs=100000 -verbosity=0
  FUZZ_LIBRARY=libc++ "$ROOT/build.sh" fuzz -seed=1 -runs=100000 -verbosity=0
  "$ROOT/build.sh" fuzz libraries -seed=1 -runs=100000 -verbosity=0
  "$ROOT/build.sh" fuzz migration -seed=1 -runs=100000 -verbosity=0
  "$ROOT/build.sh" fuzz bundle -seed=1 -runs=100000 -verbosity=0
  echo "build.sh: all tests have passed"
}
