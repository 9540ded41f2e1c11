# shellcheck shell=bash
# Runs the tests. Sourced by build.sh.

# Whether NAME is a test program of one of the crates.
is_suite() {
  [[ -f $ROOT/tests/$1.rs || -f $ROOT/tests/$1/main.rs ]] ||
    compgen -G "$ROOT/*/tests/$1.rs" >/dev/null
}

# [--release] [SUITE] [ARGUMENT...]: each test program gets the arguments.
run_tests() {
  local quick=(--quick) suite=()
  if [[ ${1:-} == --release ]]; then
    quick=()
    shift
  fi
  if [[ ${1:-} == unit ]]; then
    require_packages "${BUILD_PACKAGES[@]}"
    run_cargo test --locked --workspace --no-fail-fast --lib -- "${@:2}"
    return
  fi
  if is_suite "${1:-}"; then
    suite=(--test "$1")
    shift
  fi
  require_packages "${TEST_PACKAGES[@]}"
  require_test_toolchains
  if [[ -z ${HPVM_TEST_PREFIX:-} ]]; then
    # Both builds go to the same place, so that what was compiled against one serves the other.
    export HPVM_TEST_PREFIX=$TARGET/test-stage
    "$ROOT/scripts/install.sh" "${quick[@]}" "$HPVM_TEST_PREFIX"
  fi
  run_cargo test --locked --workspace --no-fail-fast "${suite[@]}" -- "$@"
}

# Every test at its full size, and then the checks that CI has too little time for.
run_all_tests() {
  (($# == 0)) || fail "test-all takes no arguments; ./build.sh test --release takes a suite and a name"
  # 24 seeds meet every combination of compiler, flow, library and module.
  export LARGE=1 SEEDS=${SEEDS:-0..24} KILLS=${KILLS:-5000}
  run_tests --release
  "$ROOT/build.sh" memcheck
  "$ROOT/build.sh" fuzz -seed=1 -runs=100000 -verbosity=0
  FUZZ_LIBRARY=libc++ "$ROOT/build.sh" fuzz -seed=1 -runs=100000 -verbosity=0
  "$ROOT/build.sh" fuzz bundle -seed=1 -runs=100000 -verbosity=0
  echo "build.sh: all tests have passed"
}
