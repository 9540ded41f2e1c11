//! The cases for NVIDIA's and AMD's GPUs, without one.
//!
//! `./build.sh test-gpu --pack` builds them as for a GPU. Here each then runs on `mock_driver/`,
//! which takes the place of CUDA's or HIP's libraries, with clang's device-side IR of its kernels on the CPU.

mod code;
mod input;
mod retarget;

use hpvm_tests::{
    CLANG, Cache, GCC, WARNINGS, assert_has, checkout, cuda, has, needs, prefix, run, stderr,
    stdout, succeed, target,
};
use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};
use tempfile::TempDir;

fn has_amd() -> bool {
    has(&["lld", "ocml"])
}

/// The packed cases. They are moved once built, as they would be to another machine.
static PACK: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("cuda");
    let (built, moved) = (folder.join("built"), folder.join("moved here"));
    let _ = fs::remove_dir_all(&folder);
    let mut pack = Command::new(checkout().join("build.sh"));
    pack.env("HPVM_TEST_PREFIX", prefix()).env("HPVM_TEST_CACHED", env!("CARGO_BIN_EXE_cached"));
    pack.envs(has_amd().then_some(("AMD_ARCH", "gfx90a")));
    succeed(pack.args(["test-gpu", "--pack"]).arg(&built).env("CARGO_TARGET_DIR", target()));
    fs::rename(built, &moved).unwrap();
    moved
});

static MOCK_CUDA: LazyLock<PathBuf> =
    LazyLock::new(|| mock_driver("libcuda.so.1", &["driver.cc", "runtime.cc"]));
static MOCK_HIP: LazyLock<PathBuf> = LazyLock::new(|| mock_driver("libamdhip64.so.7", &["hip.cc"]));

/// Builds a library of that name in a folder of its own.
fn mock_driver(name: &str, sources: &[&str]) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("mock-{name}"));
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder).unwrap();
    let mut command = Command::new(GCC);
    command
        .args(WARNINGS)
        .args(["-std=c++17", "-O1", "-shared", "-fPIC", "-isystem"])
        .arg(cuda("include"));
    command.args(
        sources
            .iter()
            .chain(&["machine.cc"])
            .map(|own| checkout().join("tests/cuda/mock_driver").join(own)),
    );
    Cache::shared().succeed(command.args([&format!("-Wl,-soname,{name}"), "-o", name]), &folder);
    folder.join(name)
}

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
fn on_mock_driver(driver: &Path, ir: &str, program: &str, arguments: &[&str]) -> String {
    let folder = TempDir::new().unwrap();
    let (source, kernels) = (folder.path().join("kernels.ll"), folder.path().join("kernels.so"));
    fs::write(&source, retarget::retarget(ir)).unwrap();
    let mut clang = Command::new(CLANG);
    clang.args(["-w", "-O1", "-shared", "-fPIC", "-Wl,-Bsymbolic"]).arg(source);
    clang.arg(driver).args(["-lm", "-o"]).arg(&kernels);
    Cache::shared().succeed(&clang, folder.path());

    let mut command = Command::new(PACK.join(program));
    command.current_dir(&*PACK).args(arguments).env("HPVM_TEST_KERNELS", kernels);
    let topics = TempDir::new_in("/dev/shm").unwrap();
    command.env("HPVM_TOPIC_DIR", topics.path());
    // The loader has to find the driver by its name. CUDA's runtime has to be pushed aside.
    command.env("LD_LIBRARY_PATH", driver.parent().unwrap());
    command.envs(arguments.is_empty().then_some(("LD_PRELOAD", "libcuda.so.1")));
    stdout(&succeed(&mut command))
}

fn from_bundle(driver: &Path, target: &str, name: &str, arguments: &[&str]) -> String {
    let ir = fs::read_to_string(work(name, &format!("ir/{target}.ll"))).unwrap();
    on_mock_driver(driver, &ir, name, &[&[format!("{name}.bundle").as_str()], arguments].concat())
}

/// With CUDA and with HIP it prints these. The device is its last argument.
fn loader_case(name: &str, arguments: &[&str], printed: &[&str]) {
    assert_has(&from_bundle(&MOCK_CUDA, "sm_90", name, &[arguments, &["cuda"]].concat()), printed);
    needs!("lld", "ocml");
    assert_has(&from_bundle(&MOCK_HIP, "gfx90a", name, &[arguments, &["mock"]].concat()), printed);
}

#[test]
fn own_kernels_relink_a_list_with_the_host_side_of_either_compiler() {
    let ir = device_ir("links-clang");
    for program in ["links", "links-clang"] {
        assert_eq!(
            on_mock_driver(&MOCK_CUDA, &ir, program, &[]),
            "dclib: error: use_on_device: wrong type; name the type that was snapshotted\n"
        );
    }
}

#[test]
fn own_kernels_use_eigen_and_the_standard_library() {
    on_mock_driver(&MOCK_CUDA, &device_ir("types"), "types", &[]);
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
    loader_case("launch", &[], &[]);
}

#[test]
fn kernels_from_ordinary_cxx_use_the_standard_containers() {
    loader_case("containers", &[], &[]);
}

#[test]
fn a_topics_messages_are_shared_on_the_device() {
    loader_case("domains", &[], &[]);
}

#[test]
fn kernels_call_virtual_functions_and_function_pointers() {
    loader_case("virtuals", &[], &[]);
}

#[test]
fn kernels_recurse_use_constants_and_are_templates() {
    loader_case("language", &[], &[]);
}

#[test]
fn a_failure_ends_the_launch_and_printf_prints() {
    loader_case(
        "failures",
        &[],
        &["before\n0%  2.50|ab  |ac|3 -1099511627776 200 z 0xff\n", "its string\nafter\n"],
    );
}

#[test]
fn groups_share_memory_meet_at_barriers_and_reduce() {
    loader_case("groups", &[], &[]);
}

#[test]
fn a_loop_keeps_its_graph_on_the_device() {
    loader_case("steps", &[], &[]);
}

/// The makers' own are in the GPUs' instructions, so the host's take their place here.
#[test]
fn kernels_call_the_right_mathematical_functions() {
    loader_case("mathematics", &[], &[]);
}

#[test]
fn the_examples_match_the_host() {
    loader_case("matrix", &[], &["2.25 999 6.25", "mock GPU matches the host"]);
    loader_case("tracer", &["picture.ppm"], &["mock GPU: 0 of 230400 pixels"]);
}

#[test]
fn the_device_that_a_bundle_has_an_image_for_is_chosen() {
    needs!("lld", "ocml");
    assert_has(
        &from_bundle(&MOCK_HIP, "gfx90a", "matrix", &["hip"]),
        &["mock GPU matches the host"],
    );
}

#[test]
fn altered_ptx_is_compiled_anew() {
    from_bundle(&MOCK_CUDA, "sm_90", "ptx", &["--load-only"]);
}

#[test]
fn the_pack_runs_on_a_gpu_or_says_that_it_has_not() {
    let output = run(&mut Command::new(PACK.join("run")));
    if output.status.code() == Some(77) {
        assert_has(&stderr(&output), &["skipped", "no case was run"]);
    } else {
        assert!(output.status.success(), "{}", stdout(&output));
    }
}

#[test]
#[ignore = "needs a GPU"]
fn every_case_passes_on_a_real_gpu() {
    succeed(&mut Command::new(PACK.join("run")));
}
