# shellcheck shell=bash
# The coverage-guided fuzzers. Sourced by build.sh.

readonly FUZZ_WORK=$TARGET/fuzz

# Runs a cargo build with libFuzzer's coverage and with overflow checks, in a folder of its own.
# Prints the folder that holds what it built.
build_with_coverage() {
  local host coverage=(-Cpasses=sancov-module -Coverflow-checks=on)
  coverage+=(-Cllvm-args=-sanitizer-coverage-{level=4,inline-8bit-counters,pc-table,trace-compares})
  # With a target named, the flags leave build scripts alone.
  host=$(rustc --print host-tuple)
  CARGO_PROFILE_RELEASE_LTO=off RUSTFLAGS=${coverage[*]} run_cargo "$@" --release --locked --quiet \
    --target "$host" --target-dir "$FUZZ_WORK" && echo "$FUZZ_WORK/$host/release"
}

# Runs NAME.fuzzer on NAME.corpus, with any further libFuzzer flags.
run_fuzzer() {
  local name=$FUZZ_WORK/$1
  mkdir -p "$name.corpus"
  "$name.fuzzer" -max_total_time=1800 -timeout=10 -rss_limit_mb=8192 -print_final_stats=1 \
    -print_funcs=0 "-artifact_prefix=$FUZZ_WORK/" "${@:2}" "$name.corpus"
}

# CORPUS: writes a zoo whose types have changed, and starts the corpus with the stored ones.
seed_migration() {
  mkdir -p "$FUZZ_WORK/changed" "$1"
  sed -f "$ROOT/tests/migrate/zoo.sed" "$ROOT/tests/support/zoo.hpp" >"$FUZZ_WORK/changed/zoo.hpp"
  cp "$ROOT"/tests/golden/format-1/zoo-* "$1"
}

fuzz_validator() {
  local built library=${FUZZ_LIBRARY:-libstdc++} linked=()
  update_stage
  built=$(build_with_coverage rustc -p dclib --crate-type staticlib)
  local flags=(-std=c++17 -I"$STAGE/include" -I"$ROOT/tests/support")
  if [[ ${1:-} == libraries ]]; then
    shift
    require abseil armadillo boost json opencv
    flags+=(-DFUZZ_LIBRARIES -isystem/usr/include/opencv4 -DARMA_DONT_USE_{WRAPPER,BLAS,LAPACK})
    library=libraries linked=(-lopencv_core)
  elif [[ ${1:-} == migration ]]; then
    shift
    flags=(-I"$FUZZ_WORK/changed" "${flags[@]}" -DFUZZ_MIGRATION "-stdlib=$library")
    library=migration-$library
    seed_migration "$FUZZ_WORK/$library.corpus"
  else
    flags+=("-stdlib=$library")
  fi
  local name=$FUZZ_WORK/$library
  "$STAGE/bin/hetero-dc" "$ROOT/tests/fuzz/validator.cc" -o "$name.deepcopy.cc" -- "${flags[@]}"
  clang++ "${flags[@]}" -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
    -D_GLIBCXX_ASSERTIONS "$name.deepcopy.cc" "$built/libdclib.a" "${linked[@]}" -l:libstdc++.so.6 \
    -o "$name.fuzzer"
  # What a damaged graph's raw pointers own cannot be known, so it is leaked.
  ASAN_OPTIONS=detect_leaks=0 run_fuzzer "$library" "$@"
}

# Starts the corpus with a bundle, an object that holds it, and an archive of both.
seed_bundles() (
  mkdir -p "$FUZZ_WORK/bundle.corpus"
  cd "$FUZZ_WORK/bundle.corpus" || exit
  printf 'code' >seed.s
  run_cargo run --locked --quiet -p hetero-dc -- bundle pack -o "$PWD/seed.bundle" \
    --image=file=/dev/null,triple=spir64,feature=+a --image=file=/dev/stdin,triple=nvptx64,arch=sm_90,kind=cuda <seed.s
  clang -x c -c /dev/null -Xclang -fembed-offload-object=seed.bundle -o seed.o
  cp seed.o seed-with-a-long-name.o
  ar rcsD seed.a seed.bundle seed-with-a-long-name.o
)

fuzz_bundle() {
  local built
  built=$(build_with_coverage build -p hpvm-tests --features fuzz --example fuzz_bundle)
  clang++ -fsanitize=fuzzer "$built/examples/libfuzz_bundle.a" -o "$FUZZ_WORK/bundle.fuzzer"
  seed_bundles
  run_fuzzer bundle -malloc_limit_mb=64 "$@"
}

fuzz() {
  local tools=("${BUILD_TOOLS[@]}" clang sanitizers)
  [[ ${FUZZ_LIBRARY:-} != libc++ ]] || tools+=(libc++)
  require "${tools[@]}"
  if [[ ${1:-} == bundle ]]; then
    fuzz_bundle "${@:2}"
  else
    fuzz_validator "$@"
  fi
}
