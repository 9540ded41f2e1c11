# shellcheck shell=bash
# Formatters, linters and type checkers. Sourced by build.sh.

cd "$ROOT" || exit

tracked() {
  git ls-files -z --cached --others --exclude-standard -- "$@"
}

in_parallel() {
  xargs -0 -r -n 1 -P "$(nproc)" "$@"
}

run_cargo fmt --check
run_cargo check --locked --quiet --workspace
run_cargo clippy --locked --quiet --workspace --all-targets -- -D warnings
peer=(--manifest-path bench/peers/iceoryx2/Cargo.toml)
run_cargo fmt --check "${peer[@]}"
run_cargo clippy --locked --quiet "${peer[@]}" -- -D warnings
shellcheck --external-sources --check-sourced build.sh .ci/run scripts/install.sh tests/cuda/run bench/build_times.sh
tracked '*.h' '*.hpp' '*.c' '*.cc' '*.cu' '*.cuh' '*.cl' |
  xargs -0 "clang-format-$LLVM" --dry-run --Werror

# shellcheck source=scripts/bench.sh
source "$ROOT/scripts/bench.sh"
generate_schemas
read -ra others < <(pkg-config --cflags-only-I eigen3 mpi-c)
includes=(-Idclib-cxx/include -Itests/support -Ieigen-patch "${others[@]/#-I/-isystem}"
  "-isystem$CUDA_PATH/include" "-isystem$BENCH_WORK" -DOMPI_SKIP_MPICXX)
strict=(-fsyntax-only -Wall -Wextra -Wpedantic -Wshadow -Werror "${includes[@]}")
for compiler in g++ "clang++-$LLVM"; do
  for standard in c++17 c++23; do
    tracked 'dclib-cxx/*.h' 'dclib-cxx/*.hpp' ':!*/c_sites.h' ':!*/device_library.hpp' |
      in_parallel "$compiler" -x c++ "-std=$standard" -Wconversion "${strict[@]}"
  done
  # Those for devices are empty on the host, which ISO C forbids.
  tracked 'dclib-cxx/*.h' |
    in_parallel "$compiler" -x c -std=c11 -Wconversion -include stddef.h "${strict[@]}"
  tracked 'eigen-patch/*.hpp' | in_parallel "$compiler" -x c++ -std=c++17 "${strict[@]}"
done

# The headers again, as each kind of device sees them.
cuda=(-x cuda -std=c++20 --offload-arch=sm_90 "--cuda-path=$CUDA_PATH")
for language in CL1.2 CL2.0 CL3.0 clc++; do
  "clang-$LLVM" -x cl "-cl-std=$language" --target=spir64 "${strict[@]}" dclib-cxx/include/hpvm_dclib.h
done
"clang++-$LLVM" "${cuda[@]}" "${strict[@]}" dclib-cxx/include/hpvm_dclib.hpp
for target in spir64 nvptx64; do
  "clang++-$LLVM" -x c++ -std=c++17 "--target=$target" -fno-builtin "${strict[@]}" \
    -Wno-c99-extensions \
    dclib-cxx/include/hpvm_dclib/detail/device_library.hpp
done

# The one case that must not compile is left out.
printf '%s\n' "${includes[@]}" >"$TARGET/compile_flags.txt"
sed -i "s|^-I|-I$ROOT/|" "$TARGET/compile_flags.txt"
tidy_cxx() {
  tracked '*.cc' 'tests/random/*.hpp' ':!tests/cases/errors/compile_error.cc' |
    xargs -0 grep -Z "$1" '^// flags: -std=c++2' |
    in_parallel "clang-tidy-$LLVM" --quiet -p "$TARGET" "--extra-arg=$2"
}
tidy_cxx --files-with-matches -std=c++23
tidy_cxx --files-without-match -std=c++17
tracked '*.c' | xargs -0 -I{} "clang-tidy-$LLVM" --quiet {} -- -std=c11 "${includes[@]}"
tidy_cuda() {
  xargs -0 -P "$(nproc)" -I{} "clang-tidy-$LLVM" --quiet {} -- "${cuda[@]}" --cuda-host-only "$@"
}
tracked 'tests/cuda/*.cu' | tidy_cuda "${includes[@]}"
tracked 'tests/archives/*.cu' | tidy_cuda -fgpu-rdc -nocudainc -include tests/archives/prelude.cuh
tracked '*.cl' | xargs -0 -I{} "clang-tidy-$LLVM" --quiet {} -- -cl-std=CL2.0 --target=spir64 \
  -include hpvm_dclib.h "${includes[@]}"
echo "build.sh: no findings"
