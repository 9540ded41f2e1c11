//! What hetero-dc says of a `.cu` file.

use hpvm_tests::{Build, CLANG, Flow, GCC, assert_has, cuda, fail, hetero_dc, stderr, succeed};
use std::{path::Path, process::Command};

const START: &str = "#include <hpvm_dclib.hpp>\n";

fn generate(build: &Build, source: &Path, flags: &[&str]) -> Command {
    let mut command = hetero_dc();
    command.arg(source).args(["--", "-std=c++17"]).args(flags).arg(&build.flags[0]);
    command
}

fn build() -> Build {
    Build::new(GCC, Flow::Source, "dclib")
}

#[test]
fn a_layout_that_differs_on_the_device_does_not_compile() {
    let build = build();
    let text = "struct S {\n#ifdef __CUDA_ARCH__\nint pad;\n#endif\nint x; };\n\
                __global__ void k(HpvmBuf* buf) { use_on_device<S>(buf)->x = 1; }\n";
    succeed(&mut generate(&build, &build.write("k.cu", [START, text].concat()), &["-arch=sm_90"]));
    let mut nvcc = Command::new(cuda("bin/nvcc"));
    nvcc.current_dir(&build.folder).args(["-arch=sm_90", "-c", "k.deepcopy.cu", &build.flags[0]]);
    let output = hpvm_tests::run(&mut nvcc);
    assert!(!output.status.success());
    assert_has(&stderr(&output), &["this type's layout on the device is not the host's"]);
}

#[test]
fn what_nvcc_cannot_take_is_reported_and_clang_takes_it() {
    let build = build();
    let text = "struct Base { virtual ~Base() = default; };\n\
                namespace { struct Hidden : Base {}; }\n\
                class Owner { struct Part { int* p; } part; public: using Alias = Part; Base* base = hpvm_new<Hidden>(); };\n\
                template <> void hpvm_snapshot_custom(HpvmBuf&, Owner::Alias*, Owner::Alias*) {}\n\
                int main() { Owner owner; hpvm_do_snapshot(&owner); }\n";
    let source = build.write("k.cu", [START, text].concat());
    assert_has(
        &fail(&mut generate(&build, &source, &[])),
        &[
            "k.cu:3:20: warning: no snapshot can hold a `Hidden`",
            "give the namespace a name",
            "`Owner.part`, of type `Owner::Part`, has a hook",
            "for nvcc, make them public",
        ],
    );
    assert_eq!(stderr(&succeed(&mut generate(&build, &source, &["--offload-arch=sm_90"]))), "");
    let mut clang = Command::new(CLANG);
    clang.arg(format!("--cuda-path={}", cuda("").display())).current_dir(&build.folder);
    succeed(clang.args([
        "--offload-arch=sm_90",
        "-fsyntax-only",
        "k.deepcopy.cu",
        &build.flags[0],
    ]));
}

#[test]
fn a_missing_toolkit_is_named() {
    let build = build();
    let mut command = generate(&build, &build.write("k.cu", START), &[]);
    assert_has(
        &fail(command.env("CUDA_PATH", build.folder.path())),
        &["cuda_runtime.h was not found", "DC016", "set CUDA_PATH"],
    );
}
