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
shellcheck --external-sources --check-sourced build.sh .ci/run
tracked '*.h' '*.hpp' '*.c' '*.cc' | xargs -0 "clang-format-$LLVM" --dry-run --Werror

read -ra others < <(pkg-config --cflags-only-I eigen3 mpi-c)
includes=(-Idclib-cxx/include -Itests/support -Ieigen-patch "${others[@]/#-I/-isystem}" -DOMPI_SKIP_MPICXX)
strict=(-fsyntax-only -Wall -Wextra -Wpedantic -Wshadow -Werror "${includes[@]}")
for compiler in g++ "clang++-$LLVM"; do
  for standard in c++17 c++23; do
    tracked 'dclib-cxx/*.h' 'dclib-cxx/*.hpp' ':!*/c_sites.h' |
      in_parallel "$compiler" -x c++ "-std=$standard" -Wconversion "${strict[@]}"
  done
  tracked 'dclib-cxx/*.h' | in_parallel "$compiler" -x c -std=c11 -Wconversion "${strict[@]}"
  tracked 'eigen-patch/*.hpp' | in_parallel "$compiler" -x c++ -std=c++17 "${strict[@]}"
done

# The one case that must not compile is left out.
printf '%s\n' -std=c++23 -Wno-undefined-internal "${includes[@]}" >"$TARGET/compile_flags.txt"
sed -i "s|^-I|-I$ROOT/|" "$TARGET/compile_flags.txt"
tracked '*.cc' ':!tests/cases/errors/compile_error.cc' |
  in_parallel "clang-tidy-$LLVM" --quiet -p "$TARGET"
tracked 'tests/random/*.hpp' | in_parallel "clang-tidy-$LLVM" --quiet -p "$TARGET"
tracked '*.c' | xargs -0 -I{} "clang-tidy-$LLVM" --quiet {} -- -std=c11 "${includes[@]}"
echo "build.sh: no findings"
