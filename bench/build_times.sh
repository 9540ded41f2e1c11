#!/usr/bin/env bash
# build_times.sh PREFIX CLANG: what hetero-dc and the header add to a build.
set -euo pipefail

readonly PREFIX=$1 CLANG=$2 FLAGS=(-std=c++17 -I"$1/include" -isystem /usr/include/eigen3)
SOURCES=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
WORK=$(mktemp -d)
trap 'rm -r "$WORK"' EXIT

microseconds() {
  local start=${EPOCHREALTIME//[!0-9]/}
  "$@"
  echo $((${EPOCHREALTIME//[!0-9]/} - start))
}

# LABEL FIRST SECOND: the best of five runs of two functions, which alternate.
compare() {
  for _ in 1 2 3 4 5; do
    echo "$(microseconds "$2") $(microseconds "$3")"
  done | awk -v label="$1" '
    NR == 1 || $1 < first { first = $1 }
    NR == 1 || $2 < second { second = $2 }
    END { printf "%-34s %9.2f %9.2f %6.2fx %+9.2f\n", label, first / 1e6, second / 1e6, first / second, (first - second) / 1e6 }'
}

generate() { "$PREFIX/bin/hetero-dc" "$source" -o "$WORK/out.deepcopy.cc" -- "${FLAGS[@]}"; }
parse() { "$CLANG" -fsyntax-only -w "${FLAGS[@]}" "$source"; }

# Each type holds containers and leads to two others, and the first reaches all.
many_types() {
  printf '#include <%s>\n' hpvm_dclib.hpp memory string vector
  for ((n = $1; n > 0; --n)); do
    echo "struct T$n { long id; std::string name; std::vector<float> values;"
    ((2 * n > $1)) || echo "  std::unique_ptr<T$((2 * n))> left;"
    ((2 * n + 1 > $1)) || echo "  T$((2 * n + 1))* right;"
    echo "};"
  done
  echo 'int main() { T1 root; hpvm_do_snapshot(&root); }'
}

printf '\n%-34s %9s %9s %7s %9s\n' "seconds" hetero-dc "$CLANG" ratio added
source=$SOURCES/examples/estimator/track.cc
compare "Eigen and the standard library" generate parse
source=$WORK/types.cc
for count in 250 500 1000 2000; do
  many_types $count >"$source"
  compare "$count types" generate parse
done

echo '#include <hpvm_dclib.hpp>' >"$WORK/with.cc"
: >"$WORK/without.cc"
with() { "$compiler" "${FLAGS[@]}" "$standard" -c "$WORK/with.cc" -o "$WORK/out.o"; }
without() { "$compiler" "${FLAGS[@]}" "$standard" -c "$WORK/without.cc" -o "$WORK/out.o"; }
printf '\n%-34s %9s %9s %7s %9s\n' "seconds" "header" "nothing" ratio added
for compiler in g++ "$CLANG"; do
  for standard in -std=c++17 -std=c++23; do
    compare "$compiler $standard" with without
  done
done
