# shellcheck shell=bash
# The benchmarks. Sourced by build.sh.

readonly BENCH_WORK=$TARGET/bench
readonly WORKLOADS=(scene shared graph records tree map small dense estimator hierarchy vector deque unique)
readonly BENCH_FLAGS=(-std=c++17 -O2 -DNDEBUG -pthread -I"$STAGE/include" -I"$BENCH_WORK"
  -isystem /usr/include/eigen3)

generate_schemas() {
  mkdir -p "$BENCH_WORK"
  flatc --cpp -o "$BENCH_WORK" "$ROOT/bench/peers/schema.fbs"
  capnp compile "-oc++:$BENCH_WORK" "--src-prefix=$ROOT/bench/peers" "$ROOT/bench/peers/schema.capnp"
}

# COMPILER NAME SOURCE... [-- LIBRARY...]: hetero-dc reads the first source.
build_benchmark() {
  local compiler=$1 program=$BENCH_WORK/$1/$2 sources=() objects=() source
  shift 2
  while (($# > 0)) && [[ $1 != -- ]]; do
    sources+=("$1")
    shift
  done
  mkdir -p "$BENCH_WORK/$compiler"
  "$STAGE/bin/hetero-dc" "${sources[0]}" -o "$program.deepcopy.cc" -- "${BENCH_FLAGS[@]}"
  sources[0]=$program.deepcopy.cc
  for source in "${sources[@]}"; do
    objects+=("$BENCH_WORK/$compiler/${source##*/}.o")
  done
  (cd "$BENCH_WORK/$compiler" && for source in "${sources[@]}"; do
    printf '%s\0' "$source" -o "${source##*/}.o"
  done | xargs -0 -n 3 -P "$(nproc)" "$compiler" "${BENCH_FLAGS[@]}" -c)
  local libraries
  # shellcheck disable=SC2162 # pkg-config escapes the spaces in paths with backslashes.
  read -a libraries < <(PKG_CONFIG_PATH=$STAGE/lib/pkgconfig pkg-config --libs dclib)
  "$compiler" -pthread "${objects[@]}" -o "$program" "${libraries[@]}" "${@:2}"
}

# A run of all the workloads under g++ redraws the README's chart.
bench_compare() {
  local compiler chart
  generate_schemas
  for compiler in ${CXX:-g++ clang++}; do
    build_benchmark "$compiler" compare "$ROOT"/bench/{dclib,compare,workloads,peers/{cereal,boost,flatbuffers,capnp}}.cc \
      "$BENCH_WORK/schema.capnp.c++" -- -lboost_serialization -lcapnp -lkj -llz4
    chart=$BENCH_WORK/$compiler/speed.svg
    [[ $compiler != g++ || $# != 0 ]] || chart=$ROOT/docs/speed.svg
    printf '\n==== %s ====\n' "$("$compiler" --version | head -n 1)"
    # cereal and Boost recurse through the whole graph.
    (ulimit -s 1048576 && "$BENCH_WORK/$compiler/compare" "--chart=$chart" "$@")
  done
}

bench_scale() {
  build_benchmark "${CXX:-g++}" scale "$ROOT"/bench/{dclib,scale,workloads}.cc
  "$BENCH_WORK/${CXX:-g++}/scale"
}

# NAME [SOURCE...] [-- LIBRARY...]
bench_program() {
  build_benchmark "${CXX:-g++}" "$1" "$ROOT/bench/$1.cc" "${@:2}"
  "$BENCH_WORK/${CXX:-g++}/$1"
}

# It runs on the first OpenCL device that takes one of the images.
bench_kernels() {
  require clang-15
  build_benchmark "${CXX:-g++}" kernels "$ROOT/bench/kernels.cc"
  "$STAGE/bin/hetero-dc" kernel "$ROOT/bench/kernels.cc" --target spirv64,spir64 -o "$BENCH_WORK/kernels.bundle" \
    -- "${BENCH_FLAGS[@]}"
  "$BENCH_WORK/${CXX:-g++}/kernels" "$BENCH_WORK/kernels.bundle" "$ROOT/bench/kernels.cl"
}

bench_topics() {
  run_cargo build --release --locked --quiet --manifest-path bench/peers/iceoryx2/Cargo.toml
  build_benchmark "${CXX:-g++}" topics "$ROOT"/bench/{topics,workloads}.cc
  "$BENCH_WORK/${CXX:-g++}/topics" "$TARGET/release/iceoryx2-peer"
}

bench_recording() {
  build_benchmark "${CXX:-g++}" recording "$ROOT/bench/recording.cc"
  "$BENCH_WORK/${CXX:-g++}/recording" "$STAGE/bin/hetero-dc" "$BENCH_WORK/recording.mcap"
}

bench_bridge() {
  build_bridge --bins --examples
  build_benchmark "${CXX:-g++}" bridge "$ROOT/bench/bridge.cc"
  "$BENCH_WORK/${CXX:-g++}/bridge" "$TARGET"/bridge/release/{hpvm-bridge,examples/zenoh-peer}
}

bench() {
  local part parts=("$@") workloads=()
  (($# > 0)) || parts=(compare scale libraries migration heap upload kernels topics recording bridge build)
  for part in "${parts[@]}"; do
    if [[ " ${WORKLOADS[*]} " == *" $part "* ]]; then
      workloads+=("$part")
    elif [[ ! $part =~ ^(compare|scale|libraries|migration|heap|upload|kernels|topics|recording|bridge|build)$ ]]; then
      fail "bench has no $part; choose among compare, scale, libraries, migration, heap, upload, kernels, topics, recording, bridge, build, ${WORKLOADS[*]}"
    fi
  done
  require "${DEMO_TOOLS[@]}" g++ clang opencl pocl-icd serializers
  update_stage
  ((${#workloads[@]} == 0)) || bench_compare "${workloads[@]}"
  for part in "${parts[@]}"; do
    case $part in
    compare) bench_compare ;;
    scale) bench_scale ;;
    libraries) bench_program libraries -- -lboost_serialization ;;
    migration | heap) bench_program "$part" ;;
    upload) bench_program upload -- -lOpenCL ;;
    kernels) bench_kernels ;;
    topics) bench_topics ;;
    recording) bench_recording ;;
    bridge) bench_bridge ;;
    build) "$ROOT/bench/build_times.sh" "$STAGE" clang++ ;;
    esac
  done
}
