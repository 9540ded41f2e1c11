//! Builds each example of the README and of `docs/`, and runs those that need no GPU.

use crate::page::{Block, Page};
use hpvm_tests::{Build, Flow, GCC, cuda, hetero_dc, mpirun, needs, prefix, stderr, succeed};
use std::process::Command;
use tempfile::TempDir;

const LANGUAGES: [&str; 5] = ["c", "cmake", "cpp", "cuda", "opencl"];

/// The tutorial has a test of its own, and the contributors' guide shows parts of our sources.
const WITHOUT_WHOLE_PROGRAMS: [&str; 2] = ["tutorial", "CONTRIBUTING"];

/// Each is named by its page, and its place among that page's examples.
pub fn all() -> Vec<(String, Block)> {
    let mut examples = Vec::new();
    for page in Page::all() {
        let name = page.name().to_owned();
        if !WITHOUT_WHOLE_PROGRAMS.contains(&name.as_str()) {
            let blocks = page.blocks.into_iter();
            let blocks = blocks.filter(|block| LANGUAGES.contains(&block.language.as_str()));
            examples.extend(blocks.enumerate().map(|(n, block)| (format!("{name}::{n}"), block)));
        }
    }
    examples
}

pub fn check(Block { language, text }: &Block) {
    let build = |module| Build::new(GCC, Flow::Source, module);
    match language.as_str() {
        "c" => {
            let build = build("dclib").for_c();
            run(&build, &mut Command::new(build.program(&[build.write("example.c", text)])));
        }
        "cmake" => check_cmake(&build("dclib"), text),
        "cpp" if text.contains("hpvm_mpi") => check_mpi(&build("dclib"), text),
        "cpp" if text.contains("<Eigen/") => {
            needs!("eigen");
            check_cpp(&build("dclib-eigen"), text);
        }
        "cpp" if text.contains("<robot_msgs/") => {
            needs!("rosidl");
            check_cpp(&hpvm_tests::topics::with_ros_messages(), text);
        }
        "cpp" if text.contains("#pragma omp") => {
            check_cpp(&build("dclib").with(["-fopenmp"]), text)
        }
        "cpp" => check_cpp(&build("dclib"), text),
        "cuda" => check_cuda(&build("dclib"), text),
        _ => check_opencl(&build("dclib"), text),
    }
}

/// It must succeed, and warn of nothing.
fn run(build: &Build, command: &mut Command) {
    let topics = TempDir::new_in("/dev/shm").unwrap();
    command.env("HPVM_TOPIC_DIR", topics.path()).env("POCL_CACHE_DIR", build.path("cache"));
    assert_eq!(stderr(&succeed(command.current_dir(&build.folder))), "");
}

/// The same for a compiler, whose result is cached.
fn compile(build: &Build, command: &mut Command) {
    assert_eq!(stderr(&build.step(command.current_dir(&build.folder))), "");
}

fn check_cpp(build: &Build, text: &str) {
    let source = build.write("example.cc", text);
    if text.contains("HPVM_KERNEL") {
        needs!("clang-15", "pocl-icd");
        compile(build, hetero_dc().args(["kernel", "example.cc", "--target", "spir64"]));
    }
    run(build, &mut Command::new(build.program(&[source])));
}

fn check_cmake(build: &Build, text: &str) {
    needs!("cmake", "ninja");
    build.write("CMakeLists.txt", text);
    let program = "int main(int n, char**) { return !hpvm::try_snapshot(&n); }";
    build.write("app.cc", format!("#include <hpvm_dclib.hpp>\n{program}\n"));
    run(build, Command::new("cmake").args(["-GNinja", "."]).env("CMAKE_PREFIX_PATH", prefix()));
    run(build, &mut Command::new("ninja"));
    run(build, &mut Command::new(build.path("app")));
}

fn check_mpi(build: &Build, text: &str) {
    needs!("mpi");
    let mut launch = hetero_dc();
    launch.args(["launch", "mpicxx"]).args(&build.flags).arg(build.write("example.cc", text));
    compile(build, launch.args(&build.libraries));
    succeed(mpirun().arg(build.path("a.out")));
}

fn check_cuda(build: &Build, text: &str) {
    needs!("cuda");
    let flags = ["-std=c++20", "--expt-relaxed-constexpr", "-arch=sm_90", &build.flags[0]];
    compile(build, hetero_dc().arg(build.write("example.cu", text)).arg("--").args(flags));
    let mut nvcc = Command::new(cuda("bin/nvcc"));
    nvcc.args(flags).args(["example.deepcopy.cu", "-forward-unknown-to-host-compiler"]);
    let for_shell = |flag: &String| {
        if flag.starts_with("-Wl,") { flag.replace(' ', "\\ ") } else { flag.clone() }
    };
    compile(build, nvcc.args(build.libraries.iter().map(for_shell)));
}

fn check_opencl(build: &Build, text: &str) {
    let mut clang = Command::new("clang");
    clang.args(["--target=spir64", "-Wall", "-fsyntax-only", "-I"]).arg(prefix().join("include"));
    compile(build, clang.arg(build.write("example.cl", text)));
}
