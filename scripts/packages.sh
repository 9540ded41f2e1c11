# shellcheck shell=bash
# Installs the tools that a command lacks, from apt, conda-forge, PyPI and Debian 13. Sourced by build.sh.

# shellcheck source=scripts/llvm.sh
source "$ROOT/scripts/llvm.sh"
# shellcheck source=scripts/tools.sh
source "$ROOT/scripts/tools.sh"

readonly BUILD_TOOLS=(c++ libclang)
readonly DEMO_TOOLS=("${BUILD_TOOLS[@]}" pkg-config eigen)

# For each tool that has been asked for, why it is missing. That is empty if it is there.
declare -A ABSENCE=()

has_tool() {
  local what check packages conda trixie pip
  describe_tool "$1"
  "${check[@]}" >/dev/null 2>&1
}

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# PACKAGE...: whether apt's lists have them all.
apt_offers() {
  local package
  for package in "$@"; do
    [[ $(LC_ALL=C apt-cache policy "^${package//+/[+]}\$" 2>/dev/null) =~ Candidate:\ [0-9] ]] || return
  done
}

apt_install() {
  echo "build.sh: installing missing packages: $*" >&2
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends --no-remove "$@" >/dev/null
}

# TOOL...: updates apt's lists, unless it has found today that it offers none of these.
apt_update() {
  local tool what check packages conda trixie pip stamp=$TARGET/apt-updated is_due=
  [[ -n $(find "$stamp" -mtime -1 2>/dev/null) ]] || is_due=1
  for tool in "$@"; do
    describe_tool "$tool"
    ! apt_offers "${packages[@]}" || is_due=1
  done
  [[ -z $is_due ]] || { as_root apt-get update -qq >&2 && mkdir -p "$TARGET" && touch "$stamp"; }
}

# Sets LLVM to a version that apt offers, if there is one.
choose_llvm() {
  apt_offers "libclang1-$TESTED_LLVM" && LLVM=$TESTED_LLVM ||
    LLVM=$(apt-cache pkgnames libclang1- | sed -n 's/^libclang1-\([0-9]*\)$/\1/p' | newest_usable)
}

# TOOL...: installs those that apt offers.
install_from_apt() {
  local tool what check packages conda trixie pip offered=() all=()
  # One source that is out of reach is no reason to do without the others.
  apt_update "$@" || true
  [[ -n $LLVM ]] || choose_llvm
  for tool in "$@"; do
    describe_tool "$tool"
    if apt_offers "${packages[@]}"; then
      offered+=("$tool") all+=("${packages[@]}")
    fi
  done
  if ((${#all[@]} > 0)) && ! apt_install "${all[@]}" && ((${#offered[@]} > 1)) && as_root true; then
    for tool in "${offered[@]}"; do
      describe_tool "$tool"
      apt_install "${packages[@]}" || true
    done
  fi
}

conda_installer() {
  local name
  for name in micromamba mamba conda; do
    type -P "$name" && return
  done
}

install_from_conda() {
  local what check packages conda trixie pip prefix installer
  installer=$(conda_installer) || return 0
  describe_tool "$1"
  prefix=$(toolchain_folder "$1")
  echo "build.sh: installing into $prefix: ${conda[*]}" >&2
  rm -rf "$prefix"
  if "$installer" create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge \
    "${conda[@]}" >&2; then
    echo "${conda[*]}" >"$prefix/.packages"
  fi
}

install_from_pip() {
  local what check packages conda trixie pip prefix
  provide venv
  [[ -z ${ABSENCE[venv]} ]] || return 0
  describe_tool "$1"
  prefix=$(toolchain_folder "$1")
  echo "build.sh: installing into $prefix: ${pip[*]}" >&2
  if python3 -m venv --clear "$prefix" >&2 &&
    "$prefix/bin/pip" install --quiet --disable-pip-version-check "${pip[@]}" >&2; then
    echo "${pip[*]}" >"$prefix/.packages"
  fi
}

# Unpacks the tool and all that it needs into a folder. The packages come from this system's mirror of Debian.
install_from_trixie() {
  local what check packages conda trixie pip prefix mirror options
  # shellcheck disable=SC2016 # The field is apt's.
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 2>/dev/null | sed -n 1p) || return 0
  [[ -n $mirror ]] || return 0
  describe_tool "$1"
  prefix=$(toolchain_folder "$1")
  echo "build.sh: unpacking into $prefix: ${trixie[*]}" >&2
  rm -rf "$prefix"
  mkdir -p "$prefix"/apt/{lists,archives}/partial
  touch "$prefix/apt/status"
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" >"$prefix/apt/sources.list"
  options=(-qq -o "Dir::State=$prefix/apt" -o "Dir::State::status=$prefix/apt/status" -o "Dir::Cache=$prefix/apt"
    -o "Dir::Etc::SourceList=$prefix/apt/sources.list" -o Dir::Etc::SourceParts=- -o Debug::NoLocking=1)
  if apt-get "${options[@]}" update >&2 &&
    apt-get "${options[@]}" install -y --download-only --no-install-recommends "${trixie[@]}" >&2 &&
    printf '%s\0' "$prefix"/apt/archives/*.deb | xargs -0 -I{} dpkg-deb -x {} "$prefix"; then
    echo "${trixie[*]}" >"$prefix/.packages"
  fi
  rm -rf "$prefix/apt"
}

# TOOL: says that it is still missing, and why.
explain_absence() {
  local what check packages conda trixie pip
  describe_tool "$1"
  if ((${#pip[@]} > 0)); then
    echo "${ABSENCE[venv]:-$what, which could not be installed from PyPI}"
  elif ((${#trixie[@]} > 0)); then
    echo "$what, which comes from Debian 13; apt has no mirror of Debian here that offers it"
  elif ((${#conda[@]} > 0)) && conda_installer >/dev/null; then
    echo "$what, which could not be installed from conda-forge"
  elif ((${#conda[@]} > 0)); then
    echo "$what, which comes from conda-forge; install micromamba, mamba or conda"
  elif ! has_programs apt-get >/dev/null; then
    echo "$what; install what Debian calls ${packages[*]}"
  elif apt_offers "${packages[@]}"; then
    echo "$what; as root, run: apt-get install ${packages[*]}"
  else
    echo "$what; apt does not offer ${packages[*]} here"
  fi
}

# TOOL...: installs those that are missing, as far as it can, and fills in ABSENCE.
provide() {
  local tool what check packages conda trixie pip from_apt=() missing=()
  find_llvm
  for tool in "$@"; do
    [[ -z ${ABSENCE[$tool]+asked} ]] || continue
    ! ABSENCE[$tool]=$(obstacle_to "$tool") || continue
    describe_tool "$tool"
    ! has_tool "$tool" || continue
    missing+=("$tool")
    if ((${#conda[@]} > 0)); then
      install_from_conda "$tool"
    elif ((${#trixie[@]} > 0)); then
      install_from_trixie "$tool"
    elif ((${#pip[@]} > 0)); then
      install_from_pip "$tool"
    else
      from_apt+=("$tool")
    fi
  done
  if ((${#from_apt[@]} > 0)) && has_programs apt-get >/dev/null; then
    install_from_apt "${from_apt[@]}"
  fi
  for tool in "${missing[@]}"; do
    has_tool "$tool" || ABSENCE[$tool]=$(explain_absence "$tool")
  done
}

# TOOL...: the same, but the command cannot go on without them.
require() {
  local tool list=
  has_programs cargo >/dev/null || list=$'\n  Rust 1.88 or newer: https://rustup.rs'
  provide "$@"
  for tool in "$@"; do
    list+=${ABSENCE[$tool]:+$'\n  '${ABSENCE[$tool]}}
  done
  [[ -z $list ]] || fail "this command needs:$list"
  # For the build of dclib, and so that hetero-dc uses the same LLVM as the other tools.
  [[ -z ${LIBCLANG:-} ]] || export LLVM LIBCLANG_PATH=$LIBCLANG
}
