//! The drivers, and the commands that the tests share.

use hpvm_tests::{Build, Flow, GCC, checkout, has, hetero_dc, run, stderr, succeed, toolchain};
use std::{
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Driver {
    /// The system's PoCL, which on Debian 12 takes SPIR only.
    Spir,
    Pocl6,
    Pocl7,
    Intel,
    /// Mesa's, on llvmpipe.
    Rusticl,
    /// It has an address space of its own, and checks every access.
    Oclgrind {
        finds_races: bool,
    },
}

/// Those that are there, of all that run bundles.
pub fn drivers() -> impl Iterator<Item = Driver> {
    use Driver::*;
    [Spir, Pocl6, Pocl7, Intel, Rusticl].into_iter().filter(|driver| driver.is_there())
}

/// If not, says what is skipped.
pub fn can_build_for(target: &str) -> bool {
    match target {
        "spir64" => has(&["clang-15"]),
        "gfx90a" => has(&["lld"]),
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

/// Each SPIR-V image in it is validated.
pub fn bundle(build: &Build, source: &Path, targets: &[&str]) -> PathBuf {
    assert_eq!(stderr(&build.step(&mut kernel(build, source, targets))), "");
    let path = build.path("k.bundle");
    if targets.contains(&"spirv64") {
        let image = build.write("k.spv", image(&path, "spirv64"));
        succeed(Command::new("spirv-val").args(["--target-env", "spv1.0"]).arg(&image));
        // Its rules for OpenCL know no extensions.
        let said =
            stderr(&run(Command::new("spirv-val").args(["--target-env", "opencl1.2"]).arg(image)));
        assert!(
            said.is_empty() || said.contains("Capability Int64Atomics is not allowed"),
            "{said}"
        );
    }
    path
}

/// The first whose triple starts so.
pub fn image(bundle: &Path, triple: &str) -> Vec<u8> {
    let bytes = fs::read(bundle).unwrap();
    let images = hpvm_format::bundle::read(&bytes).unwrap();
    images.iter().find(|image| image.triple().starts_with(triple.as_bytes())).unwrap().bytes.into()
}

impl Driver {
    /// If not, says what is skipped.
    pub fn is_there(self) -> bool {
        has(match self {
            Self::Spir => &["pocl-icd"],
            Self::Pocl6 => &["pocl"],
            Self::Pocl7 => &["newest-pocl"],
            Self::Intel => &["intel-opencl"],
            Self::Rusticl => &["rusticl", "libclc"],
            Self::Oclgrind { .. } => &["oclgrind"],
        })
    }

    /// The program sees this driver alone.
    pub fn command(self, build: &Build, program: &Path) -> Command {
        let vendors = |variable| format!("{}/etc/OpenCL/vendors", toolchain(variable));
        let mut command = Command::new(program);
        match self {
            Self::Spir => _ = command.env("OCL_ICD_VENDORS", "pocl.icd"),
            Self::Pocl6 => _ = command.env("OCL_ICD_VENDORS", vendors("HPVM_TEST_POCL")),
            Self::Pocl7 => _ = command.env("OCL_ICD_VENDORS", vendors("HPVM_TEST_NEWEST_POCL")),
            Self::Intel => {
                command.env("OCL_ICD_VENDORS", vendors("HPVM_TEST_INTEL"));
                command.env("LD_LIBRARY_PATH", toolchain("HPVM_TEST_INTEL") + "/lib");
            }
            // It needs the C library of the system that it comes from.
            Self::Rusticl => {
                let libraries = toolchain("HPVM_TEST_RUSTICL") + "/usr/lib/x86_64-linux-gnu";
                command = Command::new(format!("{libraries}/ld-linux-x86-64.so.2"));
                command.args(["--library-path", &libraries]).arg(program);
                command.env("OCL_ICD_VENDORS", vendors("HPVM_TEST_RUSTICL") + "/rusticl.icd");
                command.env("RUSTICL_ENABLE", "llvmpipe").env("RUSTICL_FEATURES", "fp64");
                command.env("MESA_SHADER_CACHE_DIR", build.path("cache"));
            }
            Self::Oclgrind { finds_races } => {
                command = Command::new("oclgrind");
                command.args(finds_races.then_some("--data-races"));
                command.arg("--log").arg(build.path("oclgrind.log")).arg(program);
            }
        }
        // More threads than cores interleave the groups even on a small machine.
        command.env("POCL_CACHE_DIR", build.path("cache")).env("POCL_MAX_PTHREAD_COUNT", "4");
        command
    }

    /// Runs a program that must succeed and warn of nothing, and gives what it printed.
    pub fn run(self, build: &Build, program: &Path, arguments: &[&dyn AsRef<OsStr>]) -> String {
        let (mut command, log) = (self.command(build, program), build.write("oclgrind.log", ""));
        eprintln!("on {self:?}");
        let output = succeed(command.args(arguments.iter().map(|argument| argument.as_ref())));
        assert_eq!(fs::read_to_string(log).unwrap(), "");
        hpvm_tests::stdout(&output)
    }
}

/// Builds the first source for OpenCL, and all for the host. Gives the drivers that can run it too.
pub fn built(
    build: &Build,
    sources: &[PathBuf],
) -> (PathBuf, PathBuf, impl Iterator<Item = Driver> + use<>) {
    let has_spir = can_build_for("spir64");
    let bundle =
        bundle(build, &sources[0], if has_spir { &["spir64", "spirv64"] } else { &["spirv64"] });
    (bundle, build.program(sources), drivers().filter(move |&own| has_spir || own != Driver::Spir))
}
