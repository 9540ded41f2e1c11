#!/usr/bin/env bash
# install.sh [--quick] PREFIX [HETERO_DC]: builds the project and installs it, with a hetero-dc that is
# already built if one is named. It installs no system package, so CMake and hetero-dc may call it too.
# --quick builds incrementally and optimizes little, for tests. A file that has not changed keeps its
# time, so that nothing is rebuilt for it.
set -euo pipefail

TOOL_PROFILE=tool LIBRARY_PROFILE=release
if [[ $1 == --quick ]]; then
  TOOL_PROFILE=quick LIBRARY_PROFILE=quick
  shift
fi

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
TARGET=$(realpath -m "${CARGO_TARGET_DIR:-$ROOT/target}")
PREFIX=$(realpath -m -- "$1")
readonly ROOT TARGET PREFIX TOOL_PROFILE LIBRARY_PROFILE

fail() {
  echo "install.sh: error: $*" >&2
  exit 1
}

build() {
  (cd "$ROOT" && CARGO_TARGET_DIR=$TARGET cargo build --locked --quiet "$@")
}

# PART PROGRAM: has make_PART fill $TARGET/parts/PART, unless that was done from the same sources
# and with the same PROGRAM.
update_part() {
  local folder=$TARGET/parts/$1 digest
  digest=$(cd "$ROOT" && {
    sha256sum <"$2"
    find scripts/install.sh dclib-cxx -type f -print0 | sort -z | xargs -0 sha256sum
  } | sha256sum)
  [[ ! -f $folder.digest || $(<"$folder.digest") != "$digest" ]] || return 0
  rm -rf "$folder" "$folder.digest"
  mkdir "$folder"
  "make_$1" "$folder"
  echo "$digest" >"$folder.digest"
}

make_operators() {
  local name compile=(c++ -std=c++17 -O2 -fPIC -I"$ROOT/dclib-cxx/include" -c)
  "${compile[@]}" "$ROOT/dclib-cxx/new/operators.cc" -o "$1/new.o"
  # C programs link this one too, so it must need nothing of the C++ library.
  # A sanitizer follows frame pointers through it, and one object file links whole from an archive.
  for name in operators arrays; do
    "${compile[@]}" -fno-exceptions -fasynchronous-unwind-tables -fno-omit-frame-pointer \
      "$ROOT/dclib-cxx/guard/$name.cc" -o "$1/$name.o"
  done
  cc -r -nostdlib "$1/operators.o" "$1/arrays.o" -o "$1/guard.o"
  for name in new guard; do
    ar rcsD "$1/libdclib-$name.a" "$1/$name.o"
  done
  # shellcheck disable=SC2016 # The loader expands $ORIGIN.
  cc -shared "$1/guard.o" -L"$PREFIX/lib" -ldclib -Wl,-soname,libdclib-guard.so.1,-z,nodelete \
    -Wl,-rpath,'$ORIGIN' -o "$1/libdclib-guard.so"
}

# FROM TO VERSION: the files of a folder, with the version filled in.
fill_templates() {
  local template
  mkdir -p "$2"
  for template in "$ROOT/dclib-cxx/$1"/*; do
    sed "s/@VERSION@/$3/g" "$template" >"$2/$(basename "$template" .in)"
  done
}

# What describes the installation: to pkg-config, CMake, man and the shells.
make_descriptions() {
  local share=$1/share tool=$PREFIX/bin/hetero-dc version
  version=$("$tool" -V)
  fill_templates pkgconfig "$1/lib/pkgconfig" "${version##* }"
  fill_templates cmake "$1/lib/cmake/dclib" "${version##* }"
  mkdir -p "$share"/{man/man1,bash-completion/completions,zsh/site-functions,fish/vendor_completions.d}
  "$tool" manual "$share/man/man1"
  "$tool" completions bash >"$share/bash-completion/completions/hetero-dc"
  "$tool" completions zsh >"$share/zsh/site-functions/_hetero-dc"
  "$tool" completions fish >"$share/fish/vendor_completions.d/hetero-dc.fish"
}

# MODE FROM TO. `install -C` would still set an unchanged file's mode, and with it its change time.
install_file() {
  cmp -s "$2" "$3" || install -D -m "$@"
}

install_tree() {
  local file
  while IFS= read -r -d '' file; do
    install_file 644 "$1/$file" "$2/$file"
  done < <(find "$1" -type f -printf '%P\0')
}

# FOLDER NAME: both forms of a library.
install_library() {
  local to=$PREFIX/lib/$2
  install_file 644 "$1/$2.a" "$to.a"
  install_file 755 "$1/$2.so" "$to.so.1"
  [[ $(readlink "$to.so") == "$2.so.1" ]] || ln -sf "$2.so.1" "$to.so"
}

command -v cargo >/dev/null || fail "cargo is missing; install Rust 1.88 or newer: https://rustup.rs"
command -v c++ >/dev/null || fail "c++ is missing; on Debian or Ubuntu: sudo apt-get install g++"
mkdir -p "$PREFIX/bin" "$PREFIX/lib" || fail "cannot write to $PREFIX; choose another PREFIX"
(($# > 1)) || build --profile "$TOOL_PROFILE" -p hetero-dc
tool=${2:-$TARGET/$TOOL_PROFILE/hetero-dc}
# The library's build reads its C header with libclang, which the tool is better at finding.
libclang=$("$tool" --version | sed -n 's|^libclang: .*clang version .*, at /|/|p')
[[ -z $libclang ]] || export LIBCLANG_PATH=$libclang
if ! build --profile "$LIBRARY_PROFILE" -p dclib; then
  [[ -n $libclang ]] || fail "libdclib did not build; install libclang 20 or newer with its headers, or set LIBCLANG_PATH"
  fail "libdclib did not build with $libclang; '$tool doctor' checks that its headers are there"
fi

# Installs from the same build folder take turns.
mkdir -p "$TARGET/parts"
exec {lock}>>"$TARGET/parts/lock"
flock "$lock"

install_file 755 "$tool" "$PREFIX/bin/hetero-dc"
install_library "$TARGET/$LIBRARY_PROFILE" libdclib
update_part operators "$(command -v c++)"
install_library "$TARGET/parts/operators" libdclib-guard
install_file 644 "$TARGET/parts/operators/libdclib-new.a" "$PREFIX/lib/libdclib-new.a"
update_part descriptions "$tool"
install_tree "$TARGET/parts/descriptions" "$PREFIX"
install_tree "$ROOT/dclib-cxx/include" "$PREFIX/include"
install_tree "$ROOT/eigen-patch" "$PREFIX/include/hpvm-eigen-patch"
