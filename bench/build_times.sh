#!/usr/bin/env bash
# build_times.sh PREFIX CLANG: what the launcher, the header and hetero-dc add to a build.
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

# LABEL FIRST SECOND: the best of $rounds runs of two functions, which alternate.
compare() {
  for _ in $(seq "$rounds"); do
    echo "$(microseconds "$2") $(microseconds "$3")"
  done | awk -v label="$1" '
    NR == 1 || $1 < first { first = $1 }
    NR == 1 || $2 < second { second = $2 }
    END { printf "%-34s %9.3f %9.3f %6.2fx %+9.3f\n", label, first / 1e6, second / 1e6, first / second, (first - second) / 1e6 }'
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

rounds=15
launched() { "$PREFIX/bin/hetero-dc" launch g++ "${FLAGS[@]}" -c "$source" -o "$WORK/launched.o"; }
direct() { g++ "${FLAGS[@]}" -c "$source" -o "$WORK/direct.o"; }
printf '\n%-34s %9s %9s %7s %9s\n' "seconds" launcher g++ ratio added
source=$WORK/plain.cc
echo 'int main() {}' >"$source"
compare "an empty program" launched direct
printf '#include <%s>\n' iostream map string vector >"$WORK/library.hpp"
body='int main() { std::map<std::string, std::vector<int>> all{{"a", {1}}}; std::cout << all.size(); '
printf '#include "library.hpp"\n%s}\n' "$body" >"$source"
compare "the standard library" launched direct
echo '#include <hpvm_dclib.hpp>' >>"$WORK/library.hpp"
compare "and our header, unused" launched direct
printf '#include "library.hpp"\n%shpvm_do_snapshot(&all); }\n' "$body" >"$source"
compare "and a snapshot, unchanged" launched direct
afresh() { rm -r "$WORK/launched.o.deepcopy" && launched; }
compare "and a snapshot, changed" afresh direct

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

rounds=5
printf '\n%-34s %9s %9s %7s %9s\n' "seconds" hetero-dc "$CLANG" ratio added
source=$SOURCES/examples/estimator/track.cc
compare "Eigen and the standard library" generate parse
source=$WORK/types.cc
for count in 250 500 1000 2000; do
  many_types $count >"$source"
  compare "$count types" generate parse
done
