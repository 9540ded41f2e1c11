//! The CUDA cases, without a GPU.
//!
//! `./build.sh test-gpu --pack` builds them as for a GPU. Here each then runs on `mock_driver/`,
//! which takes the place of CUDA's libraries, with clang's device-side IR of its kernels on the CPU.

mod input;
mod retarget;

use hpvm_tests::{
    CLANG, Cache, GCC, WARNINGS, assert_has, checkout, cuda, prefix, run, stderr, stdout, succeed,
    target,
};
use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};
use tempfile::TempDir;

/// The packed cases. They are moved once built, as they would be to another machine.
static PACK: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("cuda");
    let (built, moved) = (folder.join("built"), folder.join("moved here"));
    let _ = fs::remove_dir_all(&folder);
    let mut pack = Command::new(checkout().join("build.sh"));
    pack.env("HPVM_TEST_PREFIX", prefix()).env("HPVM_TEST_CACHED", env!("CARGO_BIN_EXE_cached"));
    succeed(pack.args(["test-gpu", "--pack"]).arg(&built).env("CARGO_TARGET_DIR", target()));
    fs::rename(built, &moved).unwrap();
    moved
});

/// The folder of the mock driver, which is called `libcuda.so.1`.
static MOCK_DRIVER: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("mock_driver");
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder).unwrap();
    let sources = checkout().join("tests/cuda/mock_driver");
    let mut command = Command::new(GCC);
    command
        .args(WARNINGS)
        .args(["-std=c++17", "-shared", "-fPIC", "-isystem"])
        .arg(cuda("include"));
    command.args(["machine.cc", "driver.cc", "runtime.cc"].map(|name| sources.join(name)));
    Cache::shared()
        .succeed(command.args(["-Wl,-soname,libcuda.so.1", "-o", "libcuda.so.1"]), &folder);
    folder
});

/// A file that was made on the way to one of the pack's programs.
fn work(program: &str, name: &str) -> PathBuf {
    LazyLock::force(&PACK);
    target().join("gpu/work").join(program).join(name)
}

fn device_ir(program: &str) -> String {
    let mut command = Command::new(CLANG);
    command.args(["-std=c++20", "--offload-arch=sm_90", "--cuda-device-only", "-O2"]);
    command.arg(format!("--cuda-path={}", cuda("").display())).arg("-isystem/usr/include/eigen3");
    command.arg("-I").arg(prefix().join("include")).arg("-I").arg(checkout().join("tests/support"));
    command.args(["-S", "-emit-llvm", "-o", "-"]).arg(work(program, "case.deepcopy.cu"));
    stdout(&Cache::shared().succeed(&command, TempDir::new().unwrap().path()))
}

/// Gives what the program printed.
fn on_mock_driver(ir: &str, program: &str, arguments: &[&str]) -> String {
    let folder = TempDir::new().unwrap();
    let (source, kernels) = (folder.path().join("kernels.ll"), folder.path().join("kernels.so"));
    fs::write(&source, retarget::retarget(ir)).unwrap();
    let mut clang = Command::new(CLANG);
    clang.args(["-w", "-O1", "-shared", "-fPIC", "-Wl,-Bsymbolic"]).arg(source);
    clang.arg(MOCK_DRIVER.join("libcuda.so.1")).arg("-o").arg(&kernels);
    Cache::shared().succeed(&clang, folder.path());

    let mut command = Command::new(PACK.join(program));
    command.current_dir(&*PACK).args(arguments).env("HPVM_TEST_KERNELS", kernels);
    let topics = TempDir::new_in("/dev/shm").unwrap();
    command.env("HPVM_TOPIC_DIR", topics.path());
    // The loader has to find the driver by its name. CUDA's runtime has to be pushed aside.
    command.env("LD_LIBRARY_PATH", &*MOCK_DRIVER);
    command.envs(arguments.is_empty().then_some(("LD_PRELOAD", "libcuda.so.1")));
    stdout(&succeed(&mut command))
}

fn loader_case(name: &str, arguments: &[&str]) -> String {
    let ir = fs::read_to_string(work(name, "ir/sm_90.ll")).unwrap();
    on_mock_driver(&ir, name, &[&[format!("{name}.bundle").as_str()], arguments].concat())
}

#[test]
fn own_kernels_relink_a_list_with_the_host_side_of_either_compiler() {
    let ir = device_ir("links-clang");
    for program in ["links", "links-clang"] {
        assert_eq!(
            on_mock_driver(&ir, program, &[]),
            "dclib: error: use_on_device: wrong type; name the type that was snapshotted\n"
        );
    }
}

#[test]
fn own_kernels_use_eigen_and_the_standard_library() {
    on_mock_driver(&device_ir("types"), "types", &[]);
}

#[test]
fn the_programs_have_machine_code_for_their_kernels() {
    for (program, kernel) in [("links", "reverse"), ("links-clang", "reverse"), ("types", "update")]
    {
        let dump =
            succeed(Command::new(cuda("bin/cuobjdump")).arg("-symbols").arg(PACK.join(program)));
        assert_has(&stdout(&dump), &["sm_90", &format!("STO_ENTRY      {kernel}")]);
    }
}

#[test]
fn the_loader_launches_with_each_kind_of_argument() {
    loader_case("launch", &["cuda"]);
}

#[test]
fn kernels_from_ordinary_cxx_use_the_standard_containers() {
    loader_case("containers", &["cuda"]);
}

#[test]
fn a_topics_messages_are_shared_on_the_device() {
    loader_case("domains", &["cuda"]);
}

#[test]
fn the_examples_match_the_host() {
    assert_has(&loader_case("matrix", &["cuda"]), &["2.25 999 6.25", "mock GPU matches the host"]);
    assert_has(&loader_case("tracer", &["picture.ppm", "cuda"]), &["mock GPU: 0 of 230400 pixels"]);
}

#[test]
fn altered_ptx_is_compiled_anew() {
    loader_case("ptx", &["--load-only"]);
}

/// libdevice's functions are in the GPU's own instructions, so they cannot run here.
#[test]
fn the_mathematical_functions_assemble() {
    let folder = TempDir::new().unwrap();
    let mut extract = hpvm_tests::hetero_dc();
    extract.current_dir(&folder).args(["bundle", "extract", "-o", "k.ptx"]);
    succeed(extract.arg(PACK.join("mathematics.bundle")));
    let mut ptxas = Command::new(cuda("bin/ptxas"));
    let output = succeed(ptxas.current_dir(&folder).args(["-arch=sm_90", "-v", "k.ptx"]));
    assert_has(&stderr(&output), &["Compiling entry function 'mathematics' for 'sm_90'"]);
}

#[test]
fn the_pack_runs_on_a_gpu_or_says_that_it_has_not() {
    let output = run(&mut Command::new(PACK.join("run")));
    if output.status.code() == Some(77) {
        assert_has(&stderr(&output), &["skipped", "no CUDA case was run"]);
    } else {
        assert!(output.status.success(), "{}", stdout(&output));
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn every_case_passes_on_a_real_gpu() {
    succeed(&mut Command::new(PACK.join("run")));
}
