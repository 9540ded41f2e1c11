//! Clang's command lines for a device.

use super::Target;
use crate::toolchain::words::starts_with_any;
use std::{env::consts::ARCH, ffi::OsString, path::Path, process::Command};

/// Prepares code for the optimizer, and does not run it.
pub const UNOPTIMIZED: [&str; 3] = ["-O2", "-Xclang", "-disable-llvm-passes"];

/// The user's flags that start so are about the host's machine code, or its link.
const HOST_ONLY: [&str; 15] = [
    "-m",
    "-O",
    "-g",
    "-W",
    "-l",
    "-L",
    "-pthread",
    "-fopenmp",
    "-fsanitize",
    "-flto",
    "-fstack-",
    "-fcf-protection",
    "--coverage",
    "-fprofile",
    "--cuda-path",
];

pub struct Clang<'a> {
    pub program: &'a Path,
    pub target: &'a Target,
}

impl Clang<'_> {
    /// Products are not fused with sums, so that results are the host's, unless the user's flags say so.
    pub fn command(&self) -> Command {
        let mut command = Command::new(self.program);
        command.args(self.target.flags()).args([
            "-w",
            "-Qunused-arguments",
            "-fno-crash-diagnostics",
            "-ffp-contract=off",
        ]);
        command
    }

    /// For C++ as the host sees it. SYCL's mode gives SPIR generic pointers, and the host's macros.
    pub fn cxx(&self) -> Command {
        let mut command = self.command();
        command
            .args(["-x", "c++", "-std=gnu++17", "-S", "-emit-llvm", "-nostdinc"])
            .args(UNOPTIMIZED);
        if self.target.is_opencl() {
            command.args([
                "-Xclang",
                "-fsycl-is-device",
                "-U__SYCL_DEVICE_ONLY__",
                "-Xclang",
                "-aux-triple",
                "-Xclang",
            ]);
            command.arg(format!("{ARCH}-unknown-linux-gnu"));
        } else {
            command.args([&format!("-D__{ARCH}__"), "-D__linux__", "-D__unix__", "-D_GNU_SOURCE"]);
            // Clang would make these an instruction that the target lacks.
            for name in ["modf", "modff"] {
                command
                    .args([format!("-fno-builtin-{name}"), format!("-D__builtin_{name}=::{name}")]);
            }
            // Libraries that see this macro expect CUDA's language.
            command.args(["-U__CUDA_ARCH__", "-D__builtin_ia32_pause()="]);
            // The target has no thread-local variables, which matters only if a kernel reaches one.
            command.args(["-Dthread_local=static", "-D__thread="]);
        }
        command.args((std::ffi::c_char::MIN == 0).then_some("-funsigned-char"));
        command
    }

    /// What the user's flags for the host mean on the device.
    pub fn portable(&self, flags: &[OsString]) -> Vec<OsString> {
        // Clang 15 knows the later standards by their provisional name only.
        let renamed = |flag: OsString| match flag.to_str().and_then(|flag| flag.split_once("++")) {
            Some((start, "23" | "26" | "2c"))
                if start.starts_with("-std=") && self.target.is_opencl() =>
            {
                format!("{start}++2b").into()
            }
            _ => flag,
        };
        flags
            .iter()
            .filter(|flag| !starts_with_any(flag, &HOST_ONLY))
            .cloned()
            .map(renamed)
            .collect()
    }
}
