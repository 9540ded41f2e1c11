#!/usr/bin/env bash
# install.sh PREFIX [HETERO_DC]: builds the project and installs it, with a hetero-dc that is already
# built if one is named. It installs no system package, so CMake and hetero-dc may call it too.
set -euo pipefail

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
TARGET=$(realpath -m "${CARGO_TARGET_DIR:-$ROOT/target}")
PREFIX=$(realpath -m -- "$1")
WORK=$(mktemp -d)
readonly ROOT TARGET PREFIX WORK
trap 'rm -r "$WORK"' EXIT

fail() {
  echo "install.sh: error: $*" >&2
  exit 1
}

build() {
  (cd "$ROOT" && CARGO_TARGET_DIR=$TARGET cargo build --locked --quiet "$@")
}

# A file that has not changed keeps its time, so that nothing is rebuilt for it.
install_tree() {
  local from=$1 to=$2 folder
  while IFS= read -r -d '' folder; do
    mkdir -p "$to/$folder"
    find "$from/$folder" -maxdepth 1 -type f -exec install -C -m 644 -t "$to/$folder" {} +
  done < <(cd "$from" && find . -type d -print0)
}

install_libraries() {
  local lib=$PREFIX/lib name compile=(c++ -std=c++17 -O2 -fPIC -I"$ROOT/dclib-cxx/include" -c)
  install -C -m 644 "$TARGET/release/libdclib.a" "$lib/libdclib.a"
  install -C "$TARGET/release/libdclib.so" "$lib/libdclib.so.1"
  ln -sf libdclib.so.1 "$lib/libdclib.so"
  "${compile[@]}" "$ROOT/dclib-cxx/new/operators.cc" -o "$WORK/new.o"
  # C programs link this one too, so it must need nothing of the C++ library.
  "${compile[@]}" -fno-exceptions "$ROOT/dclib-cxx/guard/operators.cc" -o "$WORK/guard.o"
  for name in new guard; do
    ar rcsD "$WORK/$name.a" "$WORK/$name.o"
    install -C -m 644 "$WORK/$name.a" "$lib/libdclib-$name.a"
  done
  # shellcheck disable=SC2016 # The loader expands $ORIGIN.
  cc -shared "$WORK/guard.o" -L"$lib" -ldclib -Wl,-soname,libdclib-guard.so.1,-z,nodelete \
    -Wl,-rpath,'$ORIGIN' -o "$WORK/guard.so"
  install -C "$WORK/guard.so" "$lib/libdclib-guard.so.1"
  ln -sf libdclib-guard.so.1 "$lib/libdclib-guard.so"
}

# FROM TO: the files of a folder, with the version filled in.
install_templates() {
  local template version
  version=$("$PREFIX/bin/hetero-dc" -V)
  for template in "$ROOT/dclib-cxx/$1"/*; do
    sed "s/@VERSION@/${version##* }/g" "$template" >"$WORK/file"
    install -C -D -m 644 "$WORK/file" "$PREFIX/$2/$(basename "$template" .in)"
  done
}

install_help() {
  local share=$WORK/share tool=$PREFIX/bin/hetero-dc
  mkdir -p "$share"/{man/man1,bash-completion/completions,zsh/site-functions,fish/vendor_completions.d}
  "$tool" manual "$share/man/man1"
  "$tool" completions bash >"$share/bash-completion/completions/hetero-dc"
  "$tool" completions zsh >"$share/zsh/site-functions/_hetero-dc"
  "$tool" completions fish >"$share/fish/vendor_completions.d/hetero-dc.fish"
  install_tree "$share" "$PREFIX/share"
}

command -v cargo >/dev/null || fail "cargo is missing; install Rust 1.88 or newer: https://rustup.rs"
command -v c++ >/dev/null || fail "c++ is missing; on Debian or Ubuntu: sudo apt-get install g++"
mkdir -p "$PREFIX/bin" "$PREFIX/lib" || fail "cannot write to $PREFIX; choose another PREFIX"
(($# > 1)) || build --profile tool -p hetero-dc
build --release -p dclib ||
  fail "libdclib did not build; it needs libclang: sudo apt-get install libclang1-22 libclang-common-22-dev"
tool=${2:-$TARGET/tool/hetero-dc}
[[ $tool -ef $PREFIX/bin/hetero-dc ]] || install -C "$tool" "$PREFIX/bin/hetero-dc"
install_libraries
install_tree "$ROOT/dclib-cxx/include" "$PREFIX/include"
install_tree "$ROOT/eigen-patch" "$PREFIX/include/hpvm-eigen-patch"
install_templates pkgconfig lib/pkgconfig
install_templates cmake lib/cmake/dclib
install_help
