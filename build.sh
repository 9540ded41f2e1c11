#!/usr/bin/env bash
# Builds, tests and installs hpvm-deepcopy. Run it with no arguments for the commands.
set -euo pipefail

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
TARGET=$(realpath -m "${CARGO_TARGET_DIR:-$ROOT/target}")
# HPVM_TEST_PREFIX names an installation to use as it is, so that a run of the tests installs once.
STAGE=${HPVM_TEST_PREFIX:-$TARGET/stage}
readonly ROOT TARGET STAGE
export CARGO_TARGET_DIR=$TARGET

fail() {
  echo "build.sh: error: $*" >&2
  exit 1
}

# shellcheck source=scripts/packages.sh
source "$ROOT/scripts/packages.sh"

usage() {
  cat <<'END'
usage: ./build.sh COMMAND

  demo              send an object through a pipe to a second program
  test [SUITE] [NAME]      run the tests: all, those of one suite, or those with NAME in their names
  test --release ...       the same on the optimized build, which users get
  test-all          run every test on that build, also those that take too long for CI
  test-gpu          run the CUDA cases on this machine's GPU
  test-gpu --pack FOLDER   or only build them, for another machine
  install PREFIX    install bin/hetero-dc, include/, lib/ and share/ under PREFIX
  bridge PREFIX     install bin/hpvm-bridge, which joins the topics of several machines
  package [FOLDER]  make a relocatable tarball, a .deb and the Python package's wheel
  bench [PART...]   time snapshots beside other serializers; docs/performance.md has the parts
  memcheck          run the Rust unit tests under valgrind
  fuzz [FLAG...]    fuzz the validator for 30 minutes, or as these libFuzzer flags say
  fuzz bundle ...   the same for the reader of bundles, `fuzz migration` for migration, and
                    `fuzz libraries` for other libraries' types
  setup             install what all these need, so that they can run side by side
  lint [PART...]    check formatting, and run the linters: rust, python, shell, format, headers, tidy

Each installs the tools that it lacks, and says which. Without apt, it says what to install.
LLVM=N chooses a version of LLVM, from 20 on. The default is the newest that is installed.
END
}

run_cargo() {
  (cd "$ROOT" && cargo "$@")
}

install_into() {
  "$ROOT/scripts/install.sh" "$1"
}

update_stage() {
  [[ -n ${HPVM_TEST_PREFIX:-} ]] || install_into "$STAGE"
}

# FLAG...: cargo's. The bridge has a workspace of its own, since Zenoh takes minutes to build.
build_bridge() {
  run_cargo build --release --locked --quiet --manifest-path bridge/Cargo.toml --target-dir "$TARGET/bridge" "$@"
}

# SOURCE PROGRAM: builds against the staged install.
build_program() {
  local flags
  # pkg-config escapes the spaces in paths with backslashes, which `read` then honours.
  # shellcheck disable=SC2162
  read -a flags < <(PKG_CONFIG_PATH=$STAGE/lib/pkgconfig pkg-config --cflags --libs dclib-eigen)
  mkdir -p "$(dirname "$2")"
  "$STAGE/bin/hetero-dc" launch "${CXX:-c++}" -std=c++17 "$1" -o "$2" "${flags[@]}"
}

demo() {
  require "${DEMO_TOOLS[@]}"
  echo "Building hetero-dc, libdclib and the two programs of examples/pipe ..." >&2
  update_stage
  build_program "$ROOT/examples/pipe/send.cc" "$TARGET/demo/send"
  build_program "$ROOT/examples/pipe/receive.cc" "$TARGET/demo/receive"
  "$TARGET/demo/send" | "$TARGET/demo/receive"
}

case ${1:-} in
demo) demo ;;
test)
  # shellcheck source=scripts/test.sh
  source "$ROOT/scripts/test.sh"
  run_tests "${@:2}"
  ;;
test-all)
  # shellcheck source=scripts/test.sh
  source "$ROOT/scripts/test.sh"
  run_all_tests "${@:2}"
  ;;
test-gpu)
  # shellcheck source=scripts/gpu.sh
  source "$ROOT/scripts/gpu.sh"
  test_gpu "${@:2}"
  ;;
install)
  [[ $# == 2 && -n $2 ]] || fail "install needs one PREFIX, as in: ./build.sh install ~/.local"
  # Users need pkg-config next, unless they have CMake.
  provide "${BUILD_TOOLS[@]}" pkg-config
  require "${BUILD_TOOLS[@]}"
  install_into "$2"
  ;;
bridge)
  [[ $# == 2 && -n $2 ]] || fail "bridge needs one PREFIX, as in: ./build.sh bridge ~/.local"
  require c++
  mkdir -p "$2/bin" || fail "cannot write to $2; choose another PREFIX"
  echo "Building hpvm-bridge, which takes some minutes the first time ..." >&2
  build_bridge
  install -m 755 "$TARGET/bridge/release/hpvm-bridge" "$2/bin"
  ;;
package)
  # shellcheck source=scripts/package.sh
  source "$ROOT/scripts/package.sh"
  package "${@:2}"
  ;;
bench)
  # shellcheck source=scripts/bench.sh
  source "$ROOT/scripts/bench.sh"
  bench "${@:2}"
  ;;
memcheck)
  require "${BUILD_TOOLS[@]}" valgrind
  run_cargo test --locked --workspace --lib --config \
    "target.'cfg(unix)'.runner = 'valgrind -q --error-exitcode=9'"
  ;;
fuzz)
  # shellcheck source=scripts/fuzz.sh
  source "$ROOT/scripts/fuzz.sh"
  fuzz "${@:2}"
  ;;
lint)
  # shellcheck source=scripts/lint.sh
  source "$ROOT/scripts/lint.sh"
  lint "${@:2}"
  ;;
setup)
  # shellcheck source=scripts/test.sh
  source "$ROOT/scripts/test.sh"
  # shellcheck source=scripts/lint.sh
  source "$ROOT/scripts/lint.sh"
  mapfile -t suites < <(all_suites)
  provide_for_suites "${suites[@]}"
  require_for_lint "${LINT_PARTS[@]}"
  run_cargo fetch --locked --quiet
  ;;
help | -h | --help) usage ;;
*)
  usage >&2
  exit 2
  ;;
esac
