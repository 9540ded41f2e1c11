//! The drivers, and the commands that the tests share.

use hpvm_tests::{Build, Flow, GCC, checkout, has, hetero_dc, stderr, succeed, toolchain};
use std::{
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

#[derive(Clone, Copy)]
pub enum Driver {
    /// The system's PoCL.
    Spir,
    /// PoCL 6.
    SpirV,
    /// It has an address space of its own, and checks every access.
    Oclgrind { finds_races: bool },
}

/// Those of the two that are there.
pub fn pocls() -> impl Iterator<Item = Driver> {
    [Driver::Spir, Driver::SpirV].into_iter().filter(|driver| driver.is_there())
}

/// If not, says what is skipped.
pub fn can_build_for(target: &str) -> bool {
    match target {
        "spir64" => has(&["clang-15"]),
        "spirv64" => has(&["clang-15", "llvm-spirv-15"]),
        _ => true,
    }
}

pub fn source(name: &str) -> PathBuf {
    checkout().join("tests/device").join(name)
}

pub fn build() -> Build {
    Build::new(GCC, Flow::Source, "dclib").with(["-isystem/usr/include/eigen3"])
}

/// `hetero-dc kernel`, which writes `k.bundle` in the build's folder.
pub fn kernel(build: &Build, source: &Path, targets: &[&str]) -> Command {
    let mut command = hetero_dc();
    command.arg("kernel").arg(source).arg("-o").arg(build.path("k.bundle"));
    command.args(targets.iter().flat_map(|target| ["--target", target]));
    command.arg("--").args(&build.flags);
    command
}

pub fn bundle(build: &Build, source: &Path, targets: &[&str]) -> PathBuf {
    assert_eq!(stderr(&build.step(&mut kernel(build, source, targets))), "");
    build.path("k.bundle")
}

impl Driver {
    /// If not, says what is skipped.
    pub fn is_there(self) -> bool {
        has(&[match self {
            Self::Spir => "pocl-icd",
            Self::SpirV => "pocl",
            Self::Oclgrind { .. } => "oclgrind",
        }])
    }

    /// Runs a program that must succeed and warn of nothing, and gives what it printed.
    pub fn run(self, build: &Build, program: &Path, arguments: &[&dyn AsRef<OsStr>]) -> String {
        let (mut command, log) = (Command::new(program), build.write("oclgrind.log", ""));
        match self {
            Self::Spir => _ = command.env("OCL_ICD_VENDORS", "pocl.icd"),
            Self::SpirV => _ = command.env("OCL_ICD_VENDORS", toolchain("HPVM_TEST_SPIRV_DRIVER")),
            Self::Oclgrind { finds_races } => {
                command = Command::new("oclgrind");
                command.args(finds_races.then_some("--data-races"));
                command.arg("--log").arg(&log).arg(program);
            }
        }
        // More threads than cores interleave the groups even on a small machine.
        command.env("POCL_CACHE_DIR", build.path("cache")).env("POCL_MAX_PTHREAD_COUNT", "4");
        let output = succeed(command.args(arguments.iter().map(|argument| argument.as_ref())));
        assert_eq!(fs::read_to_string(log).unwrap(), "");
        hpvm_tests::stdout(&output)
    }
}
