# shellcheck shell=bash
# Finds the system's LLVM, whatever its version and the names of its programs. Sourced by build.sh.

readonly OLDEST_LLVM=20
# The one to install on a system that has none.
readonly TESTED_LLVM=22
# For each version, a link to each program under its plain name, which the scripts and the tests use.
readonly LLVM_LINKS=$TARGET/llvm

# Every clang on the PATH.
clangs() {
  local name
  for name in $(compgen -c clang | grep -xE 'clang(-?[0-9]+)?' | sort -u); do
    type -aP "$name" | grep -vF "$LLVM_LINKS/" || true
  done
}

# PROGRAM: its major version.
version_of() {
  "$1" --version 2>/dev/null | sed -nE '/version [0-9]/{s/.*version ([0-9]+).*/\1/p;q}'
}

# Prints "VERSION FILE" for each libclang that has its own headers, such as stddef.h.
libclangs() {
  local file folder version folders=()
  if [[ -n ${LIBCLANG_PATH:-} ]]; then
    folders=("$LIBCLANG_PATH")
  else
    IFS=: read -ra folders <<<"${LD_LIBRARY_PATH:-}:${LIBRARY_PATH:-}:${PATH//://../lib:}/../lib"
    while IFS= read -r file; do
      file=$(realpath "$file")
      folders+=("${file%/*/*}"/lib{,64})
    done < <(clangs)
    folders+=(/usr/{,local/}lib{,64}{,/*-linux-gnu,/llvm*/lib*,/llvm/*/lib*} /{opt,usr/local}/llvm*/lib*)
  fi
  for folder in "${folders[@]}"; do
    for file in "$folder"{,/libclang.so*,/libclang-[0-9]*.so*}; do
      [[ -f $file ]] || continue
      file=$(realpath "$file") version='*'
      [[ ! ${file##*/} =~ ^libclang(-|\.so\.)(1[4-9]|[2-9][0-9]) ]] || version=${BASH_REMATCH[2]}
      headers_of "$file" "$version"
    done
  done
}

# LIBRARY VERSION: prints the line for `libclangs`. VERSION is * if the library's name does not tell it.
headers_of() {
  local folder=$1 header
  while folder=${folder%/*} && [[ -n $folder ]]; do
    # shellcheck disable=SC2231 # VERSION is a pattern.
    for header in "$folder"/{,lib/,llvm-$2/lib/}clang/$2/include/stddef.h; do
      [[ ! -f $header || ! $header =~ /([0-9]+)/include/stddef.h$ ]] || echo "${BASH_REMATCH[1]} $1"
    done | grep . && return
    [[ $2 != '*' ]] || return 0
  done
}

# Sets LLVM to the newest version that is installed, unless the user has chosen one or there is none.
find_llvm() {
  local clang
  if [[ -n ${LLVM:-} ]]; then
    [[ $LLVM =~ ^[0-9]+$ && $LLVM -ge $OLDEST_LLVM ]] ||
      fail "LLVM is $LLVM; set it to a major version from $OLDEST_LLVM on, or unset it"
    return
  fi
  LLVM=$(libclangs | newest_usable)
  [[ -n $LLVM ]] || LLVM=$(clangs | while IFS= read -r clang; do version_of "$clang"; done | newest_usable)
}

# Of lines that start with a version, prints the highest version that is not too old.
newest_usable() {
  local version
  version=$(cut -d ' ' -f 1 | sort -n | tail -n 1)
  ((${version:-0} < OLDEST_LLVM)) || echo "$version"
}

# Sets LIBCLANG to LLVM's library.
has_libclang() {
  LIBCLANG=$(libclangs | sed -n "s/^${LLVM:-none} //p" | sed -n 1p)
  [[ -n $LIBCLANG ]]
}

# NAME...: whether LLVM has these programs. Links those that it has into LLVM_LINKS, on the PATH.
has_llvm_programs() {
  local name program links=$LLVM_LINKS/${LLVM:-}
  [[ -n ${LLVM:-} ]] || return
  for name in "$@"; do
    program=$(llvm_program "$name") || return
    mkdir -p "$links"
    [[ $(readlink "$links/$name") == "$program" ]] || ln -sfn "$program" "$links/$name"
  done
  [[ $PATH == "$links":* ]] || export PATH=$links:$PATH
}

# NAME: prints the program's own file.
llvm_program() {
  local program
  while IFS= read -r program; do
    if [[ $program != "$LLVM_LINKS"/* && $("$program" --version 2>/dev/null) =~ (version|LLD)\ $LLVM\. ]]; then
      realpath "$program"
      return
    fi
  done < <(
    type -aP "$1-$LLVM" "$1$LLVM" "$1"
    # Some systems keep the programs of each version in a folder that is not on the PATH.
    has_libclang && type -P "${LIBCLANG%/*/*}/bin/$1"
  )
  return 1
}
