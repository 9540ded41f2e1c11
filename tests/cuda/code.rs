//! What a stand-in cannot show, read from the code that a GPU would get.

use hpvm_tests::{Build, Flow, GCC, assert_has, cuda, hetero_dc, needs, stderr, stdout, succeed};
use regex::Regex;
use std::{fs, process::Command};

/// Builds an image of `text`, as `image` in the build's folder.
fn built(text: &str, target: &str, clang: &str) -> Build {
    let build = Build::new(GCC, Flow::Source, "dclib");
    let source = build.write(
        "k.cc",
        ["#include <hpvm_dclib/kernel.hpp>\n#include <atomic>\n#include <vector>\n", text].concat(),
    );
    let mut kernel = hetero_dc();
    kernel
        .env("HPVM_KERNEL_CLANG", clang)
        .arg("kernel")
        .arg(source)
        .args(["--target", target, "--"]);
    build.step(kernel.args(&build.flags));
    succeed(
        hetero_dc()
            .current_dir(&build.folder)
            .args(["bundle", "extract", "k.bundle", "-o", "image"]),
    );
    build
}

/// Gives the PTX, and what ptxas says of it.
fn assembled(text: &str, clang: &str) -> (String, String) {
    let build = built(text, "sm_90", clang);
    let mut ptxas = Command::new(cuda("bin/ptxas"));
    let said =
        stderr(&succeed(ptxas.current_dir(&build.folder).args(["-arch=sm_90", "-v", "image"])));
    (fs::read_to_string(build.path("image")).unwrap(), said)
}

/// The instructions of the loader's entry point that match, in their order.
fn instructions<'a>(ptx: &'a str, kernel: &str, pattern: &str) -> Vec<&'a str> {
    let code = ptx
        .split(".entry ")
        .find(|own| own.starts_with(&format!("hpvm_launch_{kernel}(")))
        .unwrap();
    Regex::new(pattern).unwrap().find_iter(code).map(|own| own.as_str()).collect()
}

const ATOMICS: &str = "using namespace std;
    HPVM_KERNEL void acquires(int* x) { x[1] = ((atomic<int>*)x)->exchange(1, memory_order_acquire); }
    HPVM_KERNEL void releases(int* x) { ((atomic<int>*)x)->store(0, memory_order_release); }
    HPVM_KERNEL void loads(int* x) { x[1] = ((atomic<int>*)x)->load(memory_order_acquire); }
    HPVM_KERNEL void orders(int* x) { ((atomic<int>*)x)->compare_exchange_strong(x[1], 2); }
    HPVM_KERNEL void counts(int* x) { x[1] = ((atomic<int>*)x)->fetch_add(1, memory_order_relaxed); }
    HPVM_KERNEL void by_pragma(int* x) {
    #pragma omp atomic capture
      x[1] = x[0] += 2;
    }";

#[test]
fn an_atomic_keeps_its_order_in_ptx() {
    needs!("clang-19");
    for clang in ["", "clang-19"] {
        let ptx = assembled(ATOMICS, clang).0;
        for (kernel, expected) in [
            ("acquires", &["atom", "membar.gl"][..]),
            ("releases", &["membar.gl", "st.volatile"]),
            ("loads", &["ld.volatile", "membar.gl"]),
            ("orders", &["membar.gl", "atom", "membar.gl"]),
            ("counts", &["atom"]),
            ("by_pragma", &["atom"]),
        ] {
            assert_eq!(
                instructions(&ptx, kernel, r"\batom\b|membar\.\w+|\w+\.volatile"),
                expected,
                "{kernel} by {clang}"
            );
        }
    }
}

#[test]
fn an_atomic_keeps_its_order_for_amd() {
    needs!("lld", "llvm");
    let build = built(ATOMICS, "gfx90a", "");
    let code = stdout(&succeed(
        Command::new("llvm-objdump")
            .arg("--disassemble-symbols=hpvm_launch_acquires")
            .arg(build.path("image")),
    ));
    assert_has(code.split_once("atomic_swap").expect(&code).1, &["buffer_wbinvl1"]);
}

#[test]
fn the_loaders_entry_point_has_no_relocation_loop() {
    let (ptx, said) = assembled(
        "HPVM_KERNEL void twice(HpvmBuf* buf) { (*use_on_device<std::vector<int>>(buf))[hpvm::global_id()] *= 2; }",
        "",
    );
    let registers = |entry: &str| -> u32 {
        let pattern = format!(r"(?s)entry function '{entry}'.*?Used (\d+) registers");
        Regex::new(&pattern).unwrap().captures(&said).expect(&said)[1].parse().unwrap()
    };
    assert!(instructions(&ptx, "twice", "membar").is_empty());
    assert!(registers("hpvm_launch_twice") <= 20 && registers("twice") > 20, "{said}");
}

#[test]
fn the_version_of_ptx_allows_alloca_and_large_parameters() {
    let grows =
        "HPVM_KERNEL void k(int* x) { volatile int own[*x]; own[x[1]] = 1; x[2] = own[0]; }";
    assert_has(&assembled(grows, "").0, &[".version 7.8"]);
    let large =
        "struct Table { int all[2000]; }; HPVM_KERNEL void k(Table t, int* x) { *x = t.all[*x]; }";
    assert_has(&assembled(large, "").0, &[".version 8.1"]);
}

#[test]
fn a_kernel_may_have_ptx_of_its_own() {
    let text = "HPVM_KERNEL void k(unsigned* x) {
        #ifdef __NVPTX__
          asm(\"mov.u32 %0, %%laneid;\" : \"=r\"(x[0]));
          x[1] = __nvvm_read_ptx_sreg_smid();
        #endif
        }";
    assert_has(&assembled(text, "").0, &["%laneid", "%smid"]);
}

#[test]
fn every_bundle_of_the_pack_assembles() {
    for name in ["tracer", "mathematics", "virtuals", "language", "failures", "groups"] {
        let build = Build::new(GCC, Flow::Source, "dclib");
        let mut extract = hetero_dc();
        extract.args(["bundle", "extract", "--image", "arch=sm_90", "-o"]).arg(build.path("k.ptx"));
        succeed(extract.arg(crate::PACK.join(format!("{name}.bundle"))));
        let said =
            stderr(&build.step(Command::new(cuda("bin/ptxas")).current_dir(&build.folder).args([
                "-arch=sm_90",
                "-v",
                "k.ptx",
            ])));
        // The driver sizes a stack that ptxas can bound, and gives any other 1 KB.
        assert!(said.contains("Compiling entry function") && !said.contains("warning"), "{said}");
    }
}
