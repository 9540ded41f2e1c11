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
  # Both builds go to the same place, so that what was compiled against one serves the other.
  export HPVM_TEST_PREFIX=$TARGET/test-stage
  "$ROOT/scripts/install.sh" "${quick[@]}" "$HPVM_TEST_PREFIX"
  run_cargo test --locked --workspace --no-fail-fast "${suite[@]}" -- "$@"
}

run_all_tests() {
  LARGE=1 run_tests --release "$@"
}
