//! Builds each example of the README and of `docs/`, and runs those that need no GPU.

use hpvm_tests::{Build, Flow, GCC, checkout, cuda, hetero_dc, mpirun, prefix, stderr, succeed};
use libtest_mimic::{Arguments, Trial};
use std::{fs, process::Command};
use tempfile::TempDir;

const LANGUAGES: [&str; 5] = ["c", "cmake", "cpp", "cuda", "opencl"];

fn check(language: &str, example: &str) {
    let build =
        Build::new(GCC, Flow::Source, if language == "cuda" { "dclib" } else { "dclib-eigen" });
    let topics = TempDir::new_in("/dev/shm").unwrap();
    let quietly = |command: &mut Command| {
        command.env("HPVM_TOPIC_DIR", topics.path());
        let command = command.current_dir(&build.folder).env("POCL_CACHE_DIR", build.path("cache"));
        assert_eq!(stderr(&succeed(command)), "");
    };
    match language {
        "c" => {
            let build = Build::new(GCC, Flow::Source, "dclib-eigen").for_c();
            quietly(&mut Command::new(build.program(&[build.write("example.c", example)])));
        }
        "cmake" => {
            build.write("CMakeLists.txt", example);
            build.write("app.cc", "#include <hpvm_dclib.hpp>\nint main(int n, char**) { return !hpvm::try_snapshot(&n); }\n");
            quietly(
                Command::new("cmake").args(["-GNinja", "."]).env("CMAKE_PREFIX_PATH", prefix()),
            );
            quietly(&mut Command::new("ninja"));
            quietly(&mut Command::new(build.path("app")));
        }
        "cpp" if example.contains("hpvm_mpi") => {
            let source = build.write("example.cc", example);
            quietly(
                hetero_dc()
                    .args(["launch", "mpicxx"])
                    .args(&build.flags)
                    .arg(source)
                    .args(&build.libraries),
            );
            succeed(mpirun().arg(build.path("a.out")));
        }
        "cpp" => {
            let source = build.write("example.cc", example);
            if example.contains("HPVM_KERNEL") {
                quietly(hetero_dc().args(["kernel", "example.cc", "--target", "spir64"]));
            }
            quietly(&mut Command::new(build.program(&[source])));
        }
        "cuda" => {
            let flags = ["-std=c++20", "--expt-relaxed-constexpr", "-arch=sm_90", &build.flags[0]];
            quietly(hetero_dc().arg(build.write("example.cu", example)).arg("--").args(flags));
            let mut nvcc = Command::new(cuda("bin/nvcc"));
            nvcc.args(flags).args(["example.deepcopy.cu", "-forward-unknown-to-host-compiler"]);
            let for_shell = |flag: &String| {
                if flag.starts_with("-Wl,") { flag.replace(' ', "\\ ") } else { flag.clone() }
            };
            quietly(nvcc.args(build.libraries.iter().map(for_shell)));
        }
        _ => {
            let mut clang = Command::new("clang-22");
            clang.args(["--target=spir64", "-Wall", "-fsyntax-only"]).arg("-I");
            quietly(clang.arg(prefix().join("include")).arg(build.write("example.cl", example)));
        }
    }
}

fn main() {
    let mut pages: Vec<_> =
        fs::read_dir(checkout().join("docs")).unwrap().map(|entry| entry.unwrap().path()).collect();
    pages.push(checkout().join("README.md"));
    pages.sort();
    let mut trials = Vec::new();
    for page in pages {
        let text = fs::read_to_string(&page).unwrap();
        let blocks =
            text.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
        for (index, (language, example)) in
            blocks.filter(|(language, _)| LANGUAGES.contains(language)).enumerate()
        {
            let (language, example) = (language.to_owned(), example.to_owned());
            let name = format!("docs::{}::{index}", page.file_stem().unwrap().display());
            trials.push(Trial::test(name, move || {
                check(&language, &example);
                Ok(())
            }));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
