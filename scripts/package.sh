# shellcheck shell=bash
# Makes the tarball, the Debian package and the wheel. Sourced by build.sh.

# FORMAT: a dependency on any version of a package of LLVM, also on those of the next years.
any_llvm() {
  seq -s ' | ' -f "$1" "$((TESTED_LLVM + 8))" -1 "$OLDEST_LLVM"
}

# TREE VERSION: adapts a copy of the installed tree, in TREE/usr, to its fixed place.
describe_deb() {
  local tree=$1 glibc
  # shellcheck disable=SC2016 # These are pkg-config's variables.
  sed -i -e 's|^prefix=.*|prefix=/usr|' -e 's| -Wl,-rpath,${libdir}||' -e 's|,-L${libdir}||' \
    "$tree"/usr/lib/pkgconfig/*.pc
  mv "$tree/usr/share/zsh/site-functions" "$tree/usr/share/zsh/vendor-completions"
  mv "$tree/usr/share/doc/hpvm-deepcopy/LICENSE" "$tree/usr/share/doc/hpvm-deepcopy/copyright"
  gzip -9n "$tree"/usr/share/man/man1/*
  glibc=$(getconf GNU_LIBC_VERSION)
  mkdir "$tree/DEBIAN"
  echo "activate-noawait ldconfig" >"$tree/DEBIAN/triggers"
  cat >"$tree/DEBIAN/control" <<END
Package: hpvm-deepcopy
Version: $2
Architecture: $(dpkg --print-architecture)
Maintainer: The hpvm-deepcopy project
Section: devel
Priority: optional
Installed-Size: $(du -sk "$tree/usr" | cut -f1)
Depends: libc6 (>= ${glibc##* }), libgcc-s1, $(any_llvm 'libclang1-%g'),
 $(any_llvm 'libclang-common-%g-dev')
Recommends: g++ | c++-compiler, pkg-config
Suggests: cmake, libeigen3-dev, clang-22 | clang-19, lld, opencl-icd
Description: deep copies of C and C++ object graphs in one buffer
 hetero-dc reads a program and generates the code that copies its own types.
 libdclib packs a graph into one buffer, which is usable in place in a kernel,
 a file or another process.
END
}

# FOLDER
make_wheel() {
  local work
  provide maturin
  if [[ -n ${ABSENCE[maturin]} ]]; then
    echo "build.sh: no wheel was made, since that needs ${ABSENCE[maturin]}" >&2
    return
  fi
  work=$(mktemp -d)
  PATH=$HPVM_TEST_MATURIN:$PATH CARGO_TARGET_DIR=$TARGET/python \
    maturin build --quiet --release --manifest-path "$ROOT/python/Cargo.toml" --out "$work" >&2
  echo "$1/$(basename "$work"/*.whl)"
  mv "$work"/*.whl "$1"
  rmdir "$work"
}

package() {
  (($# <= 1)) || fail "package takes only a FOLDER"
  local out work version name
  out=$(realpath -m -- "${1:-$TARGET/package}")
  mkdir -p "$out" || fail "cannot write to $out; choose another folder"
  require "${BUILD_TOOLS[@]}"
  work=$(mktemp -d)
  umask 022
  HETERO_DC_SOURCES='' install_into "$work/usr"
  version=$("$work/usr/bin/hetero-dc" -V)
  version=${version##* }
  name=hpvm-deepcopy-$version-$(uname -m)-linux
  strip "$work/usr/bin/hetero-dc" "$work"/usr/lib/*.so.1
  strip --strip-debug "$work"/usr/lib/*.a
  mkdir -p "$work/usr/share/doc/hpvm-deepcopy"
  cp -r "$ROOT"/{README.md,CONTRIBUTING.md,LICENSE,docs} "$work/usr/share/doc/hpvm-deepcopy"
  # S keeps the links' targets as they are.
  tar -C "$work" --owner=0 --group=0 --sort=name --transform "s|^usr|$name|S" -czf "$out/$name.tar.gz" usr
  echo "$out/$name.tar.gz"
  if command -v dpkg-deb >/dev/null; then
    describe_deb "$work" "$version"
    chmod 755 "$work"
    name=hpvm-deepcopy_${version}_$(dpkg --print-architecture).deb
    dpkg-deb --root-owner-group -Zgzip -z6 --build "$work" "$out/$name" >/dev/null
    echo "$out/$name"
  else
    echo "build.sh: there is no dpkg-deb, so no .deb was made" >&2
  fi
  rm -r "$work"
  make_wheel "$out"
}
