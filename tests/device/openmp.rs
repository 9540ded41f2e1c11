//! Snapshots in `#pragma omp target`, and in Kokkos.

use crate::support::source;
use hpvm_tests::{Build, CLANG, Flow, GCC, assert_has, hetero_dc, needs, stdout, succeed};
use std::process::Command;

/// LLVM's device on the host has its own copies of the code and of what is mapped.
const OFFLOADING: [&str; 2] = ["-fopenmp", "-fopenmp-targets=x86_64-pc-linux-gnu"];

fn printed(build: &Build, name: &str) -> String {
    stdout(&succeed(&mut Command::new(build.program(&[source(name)]))))
}

#[test]
fn a_target_region_uses_a_snapshot() {
    needs!("openmp", "offload");
    for (flow, level) in [(Flow::Source, "-O0"), (Flow::Launcher, "-O2")] {
        let build = || Build::new(CLANG, flow, "dclib").with(OFFLOADING).with([level]);
        assert_eq!(printed(&build(), "openmp/target.cc"), "on a device\n");
        assert_eq!(printed(&build().for_c(), "openmp/target.c"), "on a device\n");
    }
}

#[test]
fn a_target_region_that_stays_on_the_host_uses_a_snapshot() {
    needs!("openmp");
    for compiler in [GCC, CLANG] {
        assert_eq!(
            printed(
                &Build::new(compiler, Flow::Source, "dclib").with(["-fopenmp"]),
                "openmp/target.cc"
            ),
            ""
        );
    }
}

#[test]
fn a_target_region_for_a_gpu_calls_nothing_of_the_hosts() {
    needs!("openmp");
    for arch in ["sm_90", "gfx90a"] {
        let build = Build::new(CLANG, Flow::Source, "dclib").with([
            "-fopenmp",
            "-nogpulib",
            &format!("--offload-arch={arch}"),
        ]);
        let generated = build.path("generated.cc");
        build.step(
            hetero_dc()
                .arg(source("openmp/target.cc"))
                .arg("-o")
                .arg(&generated)
                .arg("--")
                .args(&build.flags),
        );
        let ir = stdout(
            &build.step(
                build
                    .compiler()
                    .args([
                        "--cuda-feature=+ptx78",
                        "--offload-device-only",
                        "-S",
                        "-emit-llvm",
                        "-o",
                        "-",
                    ])
                    .arg(generated),
            ),
        );
        assert_has(&ir, &["hpvm_dc_relocate_together"]);
        assert_eq!(
            ir.lines().find(|line| line.starts_with("declare") && line.contains("hpvm")),
            None
        );
    }
}

#[test]
fn kokkos_uses_a_snapshot() {
    needs!("kokkos");
    let mut build = Build::new(GCC, Flow::Source, "dclib").with(["-isystem/usr/include/trilinos"]);
    build.libraries.push("-ltrilinos_kokkoscore".into());
    printed(&build, "openmp/kokkos.cc");
}
