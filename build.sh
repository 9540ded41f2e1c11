#!/usr/bin/env bash
# Builds, tests and installs hpvm-deepcopy. Run it with no arguments for the commands.
set -euo pipefail

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
TARGET=$(realpath -m "${CARGO_TARGET_DIR:-$ROOT/target}")
readonly ROOT TARGET STAGE=$TARGET/stage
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
  test [NAME]       run all tests, or those whose names contain NAME
  test-gpu          run the CUDA cases on this machine's GPU
  test-gpu --pack FOLDER   or only build them, for another machine
  install PREFIX    install bin/hetero-dc, include/ and lib/ under PREFIX
  bench [PART...]   time snapshots beside other serializers; docs/performance.md has the parts
  memcheck          run the Rust unit tests under valgrind
  fuzz [FLAG...]    fuzz the validator for 30 minutes, or as these libFuzzer flags say
  fuzz bundle ...   the same for the reader of bundles
  setup             install what all these need, so that they can run side by side
  lint              check formatting, and run the linters

Each installs the system packages that it lacks, and says which.
END
}

run_cargo() {
  command -v cargo >/dev/null || fail "cargo is missing; install Rust 1.88 or newer: https://rustup.rs"
  (cd "$ROOT" && cargo "$@")
}

install_tree() {
  local from=$1 to=$2 file
  while IFS= read -r -d '' file; do
    install -C -D -m 644 "$from/$file" "$to/$file"
  done < <(cd "$from" && find . -type f -print0)
}

install_operators() {
  local lib=$1/lib work name compile=(g++ -std=c++17 -O2 -fPIC -I"$ROOT/dclib-cxx/include" -c)
  work=$(mktemp -d)
  "${compile[@]}" "$ROOT/dclib-cxx/new/operators.cc" -o "$work/new.o"
  # C programs link this one too, so it must need nothing of the C++ library.
  "${compile[@]}" -fno-exceptions "$ROOT/dclib-cxx/guard/operators.cc" -o "$work/guard.o"
  for name in new guard; do
    ar rcsD "$work/$name.a" "$work/$name.o"
    install -C -m 644 "$work/$name.a" "$lib/libdclib-$name.a"
  done
  # shellcheck disable=SC2016 # The loader expands $ORIGIN.
  gcc -shared "$work/guard.o" -L"$lib" -ldclib -Wl,-soname,libdclib-guard.so.1,-z,nodelete \
    -Wl,-rpath,'$ORIGIN' -o "$work/guard.so"
  install -C "$work/guard.so" "$lib/libdclib-guard.so.1"
  ln -sf libdclib-guard.so.1 "$lib/libdclib-guard.so"
  rm -r "$work"
}

install_into() {
  local prefix=$1 module version work
  run_cargo build --profile tool --locked --quiet -p hetero-dc
  run_cargo build --release --locked --quiet -p dclib
  mkdir -p "$prefix/lib/pkgconfig" || fail "cannot write to $prefix; choose another PREFIX"
  install -C -D "$TARGET/tool/hetero-dc" "$prefix/bin/hetero-dc"
  install -C -m 644 "$TARGET/release/libdclib.a" "$prefix/lib/libdclib.a"
  install -C "$TARGET/release/libdclib.so" "$prefix/lib/libdclib.so.1"
  ln -sf libdclib.so.1 "$prefix/lib/libdclib.so"
  install_operators "$prefix"
  install_tree "$ROOT/dclib-cxx/include" "$prefix/include"
  install_tree "$ROOT/eigen-patch" "$prefix/include/hpvm-eigen-patch"
  version=$("$prefix/bin/hetero-dc" --version)
  for module in "$ROOT"/dclib-cxx/pkgconfig/*.pc.in; do
    work=$(mktemp)
    sed "s/@VERSION@/${version##* }/g" "$module" >"$work"
    install -C -m 644 "$work" "$prefix/lib/pkgconfig/$(basename "$module" .in)"
    rm "$work"
  done
}

# Builds SOURCE into PROGRAM against the staged install, with any further compiler flags.
build_program() {
  local source=$1 program=$2 flags libs
  shift 2
  # pkg-config escapes the spaces in paths with backslashes, which `read` then honours.
  # shellcheck disable=SC2162
  read -a flags < <(PKG_CONFIG_PATH=$STAGE/lib/pkgconfig pkg-config --cflags dclib-eigen)
  # shellcheck disable=SC2162
  read -a libs < <(PKG_CONFIG_PATH=$STAGE/lib/pkgconfig pkg-config --libs dclib-eigen)
  mkdir -p "$(dirname "$program")"
  "$STAGE/bin/hetero-dc" "$source" -o "$program.deepcopy.cc" -- -std=c++17 "$@" "${flags[@]}"
  "${CXX:-g++}" -std=c++17 "$@" "${flags[@]}" "$program.deepcopy.cc" -o "$program" "${libs[@]}"
}

demo() {
  require_packages "${DEMO_PACKAGES[@]}"
  echo "Building hetero-dc, libdclib and the two programs of examples/pipe ..." >&2
  install_into "$STAGE"
  build_program "$ROOT/examples/pipe/send.cc" "$TARGET/demo/send" -O1
  build_program "$ROOT/examples/pipe/receive.cc" "$TARGET/demo/receive" -O1
  "$TARGET/demo/send" | "$TARGET/demo/receive"
}

case ${1:-} in
demo) demo ;;
test)
  require_packages "${TEST_PACKAGES[@]}"
  require_cuda
  require_spirv_driver
  run_cargo test --locked --workspace --no-fail-fast -- "${@:2}"
  ;;
test-gpu)
  # shellcheck source=scripts/gpu.sh
  source "$ROOT/scripts/gpu.sh"
  test_gpu "${@:2}"
  ;;
install)
  [[ $# == 2 && -n $2 ]] || fail "install needs one PREFIX, as in: ./build.sh install ~/.local"
  require_packages "${BUILD_PACKAGES[@]}"
  install_into "$(realpath -m -- "$2")"
  ;;
bench)
  # shellcheck source=scripts/bench.sh
  source "$ROOT/scripts/bench.sh"
  bench "${@:2}"
  ;;
memcheck)
  require_packages "${TEST_PACKAGES[@]}"
  run_cargo test --locked --workspace --lib --config \
    "target.'cfg(unix)'.runner = 'valgrind -q --error-exitcode=9'"
  ;;
fuzz)
  # shellcheck source=scripts/fuzz.sh
  source "$ROOT/scripts/fuzz.sh"
  fuzz "${@:2}"
  ;;
lint)
  require_packages "${LINT_PACKAGES[@]}"
  require_cuda
  # shellcheck source=scripts/lint.sh
  source "$ROOT/scripts/lint.sh"
  ;;
setup)
  require_packages "${TEST_PACKAGES[@]}" "${LINT_PACKAGES[@]}"
  require_cuda
  require_spirv_driver
  run_cargo fetch --locked --quiet
  ;;
help | -h | --help) usage ;;
*)
  usage >&2
  exit 2
  ;;
esac
