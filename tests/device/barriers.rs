//! Random kernels with barriers in loops and branches, which drivers for the CPU are prone to miscompile.

use crate::support::{build, built};
use fastrand::Rng;
use std::env;

const KERNELS: usize = 8;

const START: &str = r#"#include "check.hpp"
#include <vector>
struct Data { std::vector<unsigned> cells; unsigned limit; };
#define START(name) HPVM_KERNEL void name(HpvmBuf* buf, unsigned seed) { \
  HPVM_GROUP_SHARED unsigned tile[16]; \
  Data& data = *use_on_device<Data>(buf); \
  const unsigned own = hpvm::local_id(), index = hpvm::global_id(); \
  [[maybe_unused]] const unsigned group = hpvm::group_id() + seed; \
  unsigned x = index; \
  tile[own] = x; hpvm::barrier(); x += tile[15 - own]; hpvm::barrier();
void check(const hpvm::DeviceProgram& program, const char* name, void (*kernel)(HpvmBuf*, unsigned)) {
  for (unsigned seed = 0; seed < 3; ++seed) {
    const Data data = {std::vector<unsigned>(64), 41};
    auto on_host = hpvm_do_snapshot(&data), on_device = hpvm_do_snapshot(&data);
    const auto expected = on_host.view();
    const auto size = hpvm::LaunchSize(64).in_groups_of(16);
    hpvm::run_on_host(size, kernel, on_host.buf, seed);
    test::ok(program.launch(name, size, on_device, seed));
    if (on_device.view()->cells != expected->cells) std::printf("%s differs\n", name);
  }
}
"#;

/// Each takes another way through the compiler.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// Its barriers are in no branch.
    Looping,
    Branching,
    Failing,
}

/// With `may_wait`, all threads of a group run it.
fn statements(random: &mut Rng, depth: u32, may_wait: bool, kind: Kind) -> String {
    let each = (0..random.u32(1..4)).map(|_| {
        let (n, counter) = (random.u32(2..5), format!("i{depth}"));
        let choice = random.u32(if depth == 0 { 3..8 } else { 0..8 });
        let is_alike = may_wait && random.u32(..3) > 0 && (choice == 2 || kind != Kind::Looping);
        let value = if is_alike { "group" } else { ["own", "x"][random.usize(..2)] };
        let inner = |random: &mut Rng| statements(random, depth - 1, is_alike, kind);
        match choice {
            0 => format!("if ({value} % {n} == 0) {{ {} }}", inner(random)),
            1 => format!(
                "if ({value} % {n} == 1) {{ {} }} else {{ {} }}",
                inner(random),
                inner(random)
            ),
            2 => format!(
                "for (unsigned {counter} = {value} % {n}; {counter} > 0; --{counter}) {{ {} }}",
                inner(random)
            ),
            3 | 4 if may_wait => format!(
                "tile[own] = x; hpvm::barrier(); x += tile[(own + {n}) % 16]; hpvm::barrier();"
            ),
            5 if may_wait => "x += hpvm::group_sum(x);".into(),
            6 if kind == Kind::Failing => "x += data.cells.at(index);".into(),
            7 => "if (index < data.limit) data.cells[index] += x;".into(),
            _ => format!("x = x % 2 == 0 ? {n} : x * {n} + 1;"),
        }
    });
    each.collect::<Vec<_>>().join("\n")
}

fn program(seed: u64) -> String {
    let (mut random, mut text, mut calls) = (Rng::with_seed(seed), START.to_owned(), String::new());
    for index in 0..KERNELS {
        let code = statements(
            &mut random,
            2,
            true,
            [Kind::Looping, Kind::Branching, Kind::Looping, Kind::Failing][index % 4],
        );
        let end = ["data.cells[index] += x;", "if (index < data.limit) data.cells[index] += x;"]
            [random.usize(..2)];
        text += &format!("START(k{index})\n{code}\n{end} }}\n");
        calls += &format!("check(program, \"k{index}\", k{index});\n");
    }
    format!(
        "{text}int main(int, char** argv) {{\nconst auto program = test::ok(test::ok(hpvm::Device::open_for(argv[1])).load_file(argv[1]));\n{calls}}}"
    )
}

#[test]
fn random_kernels_with_barriers_match_the_host() {
    for seed in 0..if env::var_os("LARGE").is_some() { 12 } else { 1 } {
        let (build, text) = (build(), program(seed));
        let (bundle, program, drivers) = built(&build, &[build.write("k.cc", &text)]);
        // It shows if the test fails.
        eprintln!("{text}");
        for driver in drivers {
            assert_eq!(driver.run(&build, &program, &[&bundle]), "", "{driver:?}, seed {seed}");
        }
    }
}
