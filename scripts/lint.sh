# shellcheck shell=bash
# Formatters, linters and type checkers. Sourced by build.sh.

readonly LINT_PARTS=(shell format python rust headers tidy)
readonly LINT_WORK=$TARGET/lint
readonly LINT_CUDA=(-x cuda -std=c++20 --offload-arch=sm_90)

# PATHSPEC...: the project's files, also new ones, by their whole paths.
project_files() {
  local file
  git -C "$ROOT" ls-files -z --cached --others --exclude-standard -- "$@" |
    while IFS= read -r -d '' file; do
      [[ ! -f $ROOT/$file ]] || printf '%s\0' "$ROOT/$file"
    done
}

# XARGS_OPTION COMMAND...: runs checks side by side, but none that has passed on the same inputs.
check_each() {
  (cd "$LINT_WORK" && xargs -0 -r -P "$(nproc)" "$1" "$TARGET/debug/cached" "${@:2}")
}

# Sets `includes`, and builds what check_each needs.
prepare_compilers() {
  local others
  run_cargo build --locked --quiet -p hpvm-tests --bin cached
  mkdir -p "$LINT_WORK"
  generate_schemas
  "$ROOT/tests/topics/ros/generate.sh" "$LINT_WORK/ros"
  read -ra others < <(pkg-config --cflags-only-I eigen3 ompi-c Qt6Core)
  includes=("-I$ROOT"/{dclib-cxx/include,tests/support,eigen-patch} "${others[@]/#-I/-isystem}"
    -isystem/usr/include/{opencv4,trilinos} "-isystem$CUDA_PATH/include" "-isystem$BENCH_WORK" -DOMPI_SKIP_MPICXX
    "-isystem$LINT_WORK/ros" -isystem/usr/include/{rcutils,rosidl_runtime_{c,cpp},rosidl_typesupport_interface})
}

lint_rust() {
  local peer=(--manifest-path bench/peers/iceoryx2/Cargo.toml) part
  run_cargo fmt --check
  # The tests' dependencies turn on features that the product must not need.
  run_cargo check --locked --quiet --workspace
  run_cargo clippy --locked --quiet --workspace --all-targets --all-features -- -D warnings
  run_cargo fmt --check "${peer[@]}"
  run_cargo clippy --locked --quiet "${peer[@]}" -- -D warnings
  # In their own folders and as they are built, they share the macros and build scripts of those builds.
  for part in bridge python; do
    run_cargo fmt --check --manifest-path "$part/Cargo.toml"
    PYO3_NO_PYTHON=1 PYO3_BUILD_EXTENSION_MODULE=1 run_cargo clippy --locked --quiet --release --all-targets \
      --manifest-path "$part/Cargo.toml" --target-dir "$TARGET/$part" -- -D warnings
  done
}

lint_python() (
  cd "$ROOT" || exit
  "$HPVM_TEST_PYTHON/ruff" format --check --quiet --no-cache --exclude '*.md'
  "$HPVM_TEST_PYTHON/ruff" check --quiet --no-cache
  "$HPVM_TEST_PYTHON/mypy" --strict --no-error-summary "--cache-dir=$LINT_WORK/mypy" python/hpvm_deepcopy \
    examples/camera/plot.py
)

# Each script that can be run, and with it those that it sources.
lint_shell() (
  cd "$ROOT" || exit
  git grep -lzE --untracked '^#!/.*\b(ba)?sh$' -- ':!*.md' ':!*.rs' |
    xargs -0 shellcheck --external-sources --check-sourced
)

lint_format() {
  project_files '*.h' '*.hpp' '*.c' '*.cc' '*.cu' '*.cuh' '*.cl' |
    xargs -0 clang-format --dry-run --Werror
}

# Each header compiles on its own, without a warning.
lint_headers() {
  local includes strict compiler standard language target headers=$ROOT/dclib-cxx/include
  prepare_compilers
  strict=(-fsyntax-only -Wall -Wextra -Wpedantic -Wshadow -Werror "${includes[@]}")
  for compiler in g++ clang++; do
    for standard in c++17 c++23; do
      project_files 'dclib-cxx/*.h' 'dclib-cxx/*.hpp' ':!*/c_sites.h' ':!*/library/*' |
        check_each -n1 "$compiler" -x c++ "-std=$standard" -Wconversion "${strict[@]}"
    done
    # Those for devices are empty on the host, which ISO C forbids.
    project_files 'dclib-cxx/*.h' |
      check_each -n1 "$compiler" -x c -std=c11 -Wconversion -include stddef.h "${strict[@]}"
    project_files 'eigen-patch/*.hpp' | check_each -n1 "$compiler" -x c++ -std=c++17 "${strict[@]}"
  done
  project_files 'dclib-cxx/include/hpvm_dclib.hpp' |
    check_each -n1 "$HPVM_TEST_GCC16" -x c++ -std=c++26 -Wconversion "${strict[@]}"

  # The headers again, as each kind of device sees them.
  for language in CL1.2 CL2.0 CL3.0 clc++; do
    clang -x cl "-cl-std=$language" --target=spir64 "${strict[@]}" "$headers/hpvm_dclib.h"
  done
  clang++ "${LINT_CUDA[@]}" "--cuda-path=$CUDA_PATH" "${strict[@]}" "$headers/hpvm_dclib.hpp"
  for target in OPENCL CUDA AMD; do
    project_files 'dclib-cxx/*/library/*' | check_each -n1 clang++ -x c++ -std=c++17 -DHPVM_DC_BUILDS_KERNELS \
      "-DHPVM_DC_FOR_$target" -fno-builtin "${strict[@]}" -Wno-c99-extensions
  done
  clang++ -x c++ -std=c++17 -fopenmp "${strict[@]}" "$headers/hpvm_dclib.hpp"
}

# Gives each C++ file four words: itself, `--`, and the standard and library that its directives need.
with_dialects() {
  local file dialect
  while IFS= read -r -d '' file; do
    dialect=(-std=c++17 -stdlib=libstdc++)
    if grep -q '^// needs gcc 16$' "$file"; then
      dialect=(-std=c++26 "--gcc-install-dir=$HPVM_TEST_GCC16_FOLDER")
    elif grep -q '^// flags: -std=c++2' "$file"; then
      dialect[0]=-std=c++23
    fi
    printf '%s\0' "$file" -- "${dialect[@]}"
  done
}

lint_tidy() {
  local includes tidy=(clang-tidy --quiet)
  local cuda=("${LINT_CUDA[@]}" "--cuda-path=$CUDA_PATH" --cuda-host-only)
  prepare_compilers
  # The one case that must not compile is left out.
  project_files '*.cc' 'tests/random/*.hpp' ':!tests/cases/errors/compile_error.cc' | with_dialects |
    check_each -n4 "${tidy[@]}" "${includes[@]/#/--extra-arg=}"
  project_files '*.c' | check_each -I{} "${tidy[@]}" {} -- -std=c11 "${includes[@]}"
  project_files '*.cu' ':!tests/archives' | check_each -I{} "${tidy[@]}" {} -- "${cuda[@]}" "${includes[@]}"
  project_files 'tests/archives/*.cu' | check_each -I{} "${tidy[@]}" {} -- "${cuda[@]}" -fgpu-rdc \
    -nocudainc -include "$ROOT/tests/archives/prelude.cuh"
  project_files '*.cl' | check_each -I{} "${tidy[@]}" {} -- -cl-std=CL2.0 --target=spir64 \
    -include hpvm_dclib.h "${includes[@]}"
}

# PART...
require_for_lint() {
  local part tools=() compilers=("${DEMO_TOOLS[@]}" git g++ clang mpi opencl serializers cuda gcc16)
  compilers+=(abseil armadillo boost hip json kokkos opencv openmp protobuf qt6 rosidl)
  for part in "$@"; do
    case $part in
    shell) tools+=(git shellcheck) ;;
    format) tools+=(git clang-format) ;;
    python) tools+=(python) ;;
    rust) tools+=("${BUILD_TOOLS[@]}") ;;
    headers) tools+=("${compilers[@]}") ;;
    tidy) tools+=("${compilers[@]}" clang-tidy) ;;
    *) fail "lint has no $part; choose among ${LINT_PARTS[*]}" ;;
    esac
  done
  require "${tools[@]}"
  # The cache needs these.
  [[ " ${tools[*]} " != *" clang "* ]] || provide strace zstd
}

lint() {
  local part parts=("$@")
  (($# > 0)) || parts=("${LINT_PARTS[@]}")
  require_for_lint "${parts[@]}"
  # shellcheck source=scripts/bench.sh
  source "$ROOT/scripts/bench.sh"
  for part in "${parts[@]}"; do
    "lint_$part"
  done
  echo "build.sh: no findings"
}
