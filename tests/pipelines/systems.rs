//! `build.sh` on systems that lack tools. Each is a folder of programs, which is the whole `PATH`.

use crate::project::Project;
use hpvm_tests::{assert_has, checkout, run, stderr};

const SHELL_TOOLS: &str = "bash basename cat cut dirname env find grep ln mkdir mktemp readlink \
    realpath rm sed sort tail touch uniq";

/// It offers LLVM 21 and whatever has no version, and notes what it is asked to install.
const APT: [(&str, &str); 3] = [
    ("apt-get", "[[ $1 != install ]] || echo \"${@:6}\" >>installed"),
    (
        "apt-cache",
        "case $* in pkgnames*) printf 'libclang1-%s\\n' 19 21 ;; *-15* | *-22*) ;; *) echo Candidate: 1 ;; esac",
    ),
    ("sudo", "\"$@\""),
];

/// It has these of this system's programs, and these scripts.
fn system(programs: &str, scripts: &[(&str, &str)]) -> Project {
    let project = Project::new(&[("no-libclang/.keep", ""), ("bin/.keep", "")]);
    for (name, script) in scripts {
        project.write(format!("bin/{name}"), format!("#!/usr/bin/env bash\n{script}\n"));
        project.sh(&format!("chmod +x bin/{name}"));
    }
    project.sh(&format!(
        "for name in {SHELL_TOOLS} {programs}; do ln -s \"$(type -P $name)\" bin; done"
    ));
    project
}

/// Gives its exit status and its stderr.
fn build_sh(system: &Project, settings: &str, arguments: &str) -> (Option<i32>, String) {
    let script = format!(
        "env -i PATH=$PWD/bin HOME=$PWD CARGO_TARGET_DIR=$PWD/target {settings} \"$0\" {arguments}"
    );
    let output = run(system.command(&script).arg(checkout().join("build.sh")));
    (output.status.code(), stderr(&output))
}

const NO_LIBCLANG: &str = "LIBCLANG_PATH=$PWD/no-libclang";

#[test]
fn without_apt_it_names_all_that_is_missing() {
    let (status, printed) = build_sh(&system("", &[]), NO_LIBCLANG, "demo");
    assert_eq!((status, printed.lines().count()), (Some(1), 6), "{printed}");
    assert_has(
        &printed,
        &["Rust 1.88", "a C++ compiler", "libclang 20 or newer", "pkg-config", "Eigen's headers"],
    );
}

#[test]
fn apt_is_asked_for_just_what_the_command_needs_in_a_version_that_it_has() {
    for (command, packages) in [
        ("install prefix", "g++ libclang1-21 libclang-common-21-dev pkg-config\n"),
        ("lint shell format", "git shellcheck clang-format-21\n"),
    ] {
        let system = system("", &APT);
        let (status, printed) = build_sh(&system, NO_LIBCLANG, command);
        assert_eq!(status, Some(1));
        assert_has(&printed, &["as root, run: apt-get install g"]);
        assert_eq!(system.read("installed").split_inclusive('\n').next(), Some(packages));
    }
}

#[test]
fn a_suite_whose_tool_cannot_be_had_is_skipped_but_not_in_ci() {
    let settings = "LIBCLANG_PATH=\"$LIBCLANG_PATH\" HPVM_TEST_PREFIX=unused";
    for (conda, cause) in [("other", "install micromamba"), ("conda", "could not be installed")] {
        let scripts = [("cargo", "exit 9"), (conda, "exit 1")];
        let system = system("ar cc c++ gcc g++ pkg-config clang clang++", &scripts);
        let (status, printed) = build_sh(&system, settings, "test cuda");
        assert_eq!(status, Some(0), "{printed}");
        assert_has(&printed, &["skipped", "it needs CUDA 12.4", cause, "the suite cuda"]);
        let (status, printed) =
            build_sh(&system, &format!("{settings} HPVM_TEST_NO_SKIPS=1"), "test cuda");
        assert_eq!(status, Some(1));
        assert_has(&printed, &["this command needs", "CUDA 12.4"]);
    }
}

#[test]
fn a_version_that_cannot_serve_is_refused() {
    let system = system("", &[]);
    assert_has(&build_sh(&system, "LLVM=19", "demo").1, &["LLVM is 19", "from 20 on"]);
    assert_has(&build_sh(&system, "GCC_VERSIONS=new", "test").1, &["GCC_VERSIONS has new"]);
}
