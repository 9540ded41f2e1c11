//! The user's own queue and kernels, and OpenCL C through the loader.

use crate::support::{Driver, build, bundle, drivers, source};
use hpvm_tests::{Build, hetero_dc, needs, prefix, stderr, succeed};
use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

const SPIR: &str = "-x spir -spir-std=1.2";
const WITH_RACES: Driver = Driver::Oclgrind { finds_races: true };

static QUEUE: LazyLock<PathBuf> = LazyLock::new(|| {
    let mut build = build();
    build.libraries.push("-lOpenCL".into());
    let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join("queue");
    fs::copy(build.program(&[source("opencl/queue.cc")]), &kept).unwrap();
    kept
});

/// Drivers split their options at spaces, which the checkout's path may have.
fn include_options(build: &Build) -> String {
    for (link, folder) in [("dclib", prefix().join("include")), ("own", source("opencl"))] {
        std::os::unix::fs::symlink(folder, build.path(link)).unwrap();
    }
    format!("-I{0}/dclib -I{0}/own", build.folder.path().display())
}

fn check_spir(build: &Build, bitcode: &Path) {
    for way in ["helpers", "copies"] {
        Driver::Spir.run(build, &QUEUE, &[&way, &"400", &bitcode, &SPIR]);
    }
}

#[test]
fn opencl_c_runs_on_the_users_queue() {
    let (build, kernels) = (build(), source("opencl/list.cl"));
    let options = include_options(&build);
    for driver in drivers() {
        for way in ["helpers", "copies"] {
            driver.run(&build, &QUEUE, &[&way, &"400", &kernels, &options]);
        }
    }
    needs!("oclgrind");
    WITH_RACES.run(&build, &QUEUE, &[&"helpers", &"8", &kernels, &options]);
    // To Oclgrind, anything that one group hands to another is a race, whatever fences it has.
    let without_races = Driver::Oclgrind { finds_races: false };
    without_races.run(&build, &QUEUE, &[&"copies", &"8", &kernels, &options]);
}

#[test]
fn cxx_for_opencl_runs_on_the_users_queue() {
    needs!("clang-15", "pocl-icd");
    let build = build();
    let mut clang = Command::new("clang-15");
    clang.args(["--target=spir64", "-cl-std=clc++", "-O2", "-Xclang", "-no-opaque-pointers"]);
    clang.args(["-Wall", "-Wextra", "-Werror", "-emit-llvm", "-c", &build.flags[0]]);
    build.step(clang.arg(source("opencl/list.cl")).arg("-o").arg(build.path("k.bc")));
    check_spir(&build, &build.path("k.bc"));
}

#[test]
fn an_image_of_a_bundle_runs_on_the_users_queue() {
    needs!("clang-15", "pocl-icd");
    let build = build();
    let bundle = bundle(&build, &source("opencl/list.cc"), &["spir64"]);
    succeed(hetero_dc().args(["bundle", "extract", "-o"]).arg(build.path("k.bc")).arg(bundle));
    check_spir(&build, &build.path("k.bc"));
}

/// hetero-dc has no part in these kernels.
#[test]
fn ordinary_cxx_that_the_user_has_built_for_spir_runs() {
    needs!("clang-15", "pocl-icd");
    const ENTRY: &str = "void body_0(__global char*), body_1(__global char*);\n\
        __kernel void add_next_index(__global char* buf) { body_0(buf); }\n\
        __kernel void reverse(__global char* buf) { body_1(buf); }\n";
    const BODY: &str = "#include \"list.cc\"\n\
        using Global = __attribute__((opencl_global)) char*;\n\
        extern \"C\" void body_0(Global bytes) {\n\
          auto* buf = (HpvmBuf*)(char*)bytes; if (use_on_device<List>(buf)) add_next_index(buf); }\n\
        extern \"C\" void body_1(Global bytes) { reverse((HpvmBuf*)(char*)bytes); }\n";
    let build = build();
    let clang = || {
        let mut command = Command::new("clang-15");
        command.args([
            "--target=spir64",
            "-O2",
            "-Xclang",
            "-no-opaque-pointers",
            "-emit-llvm",
            "-c",
        ]);
        command.current_dir(&build.folder);
        command
    };
    let mut body = clang();
    body.args([
        "-std=c++17",
        "-fno-exceptions",
        "-Xclang",
        "-fsycl-is-device",
        "-U__SYCL_DEVICE_ONLY__",
    ]);
    body.args(["-Xclang", "-aux-triple", "-Xclang", "x86_64-pc-linux-gnu", &build.flags[0]]);
    let search = stderr(&succeed(Command::new("clang-15").args(["-xc++", "-E", "-v", "-"])));
    let folders = search.lines().skip_while(|line| !line.starts_with("#include <")).skip(1);
    body.args(folders.map_while(|line| Some(format!("-isystem{}", line.strip_prefix(' ')?))));
    build.step(body.arg("-I").arg(source("opencl")).arg(build.write("body.cc", BODY)));
    let mut entry = clang();
    entry.args(["-cl-std=CL2.0", "-Xclang", "-mlink-builtin-bitcode", "-Xclang", "body.bc"]);
    build.step(entry.arg(build.write("entry.cl", ENTRY)));
    check_spir(&build, &build.path("entry.bc"));
}

#[test]
fn a_kernel_is_altered_and_reloaded_and_each_failure_to_load_is_clear() {
    let build = build();
    let program = build.program(&[source("opencl/loader.cc")]);
    let (ptx, foreign) = (build.write("k.ptx", "code"), build.path("k.bundle"));
    let image = format!("--image=file={},triple=nvptx64-nvidia-cuda,arch=sm_90", ptx.display());
    succeed(hetero_dc().args(["bundle", "pack", &image, "-o"]).arg(&foreign));
    for driver in drivers().chain(WITH_RACES.is_there().then_some(WITH_RACES)) {
        driver.run(&build, &program, &[&foreign]);
    }
}
