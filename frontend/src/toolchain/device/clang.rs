//! Clang's command lines for kernels.

use super::Target;
use crate::toolchain::words::starts_with_any;
use std::{env::consts::ARCH, ffi::OsString, path::PathBuf, process::Command};

/// The user's flags that start so are about the host's machine code, its link or its debugger.
const HOST_ONLY: [&str; 19] = [
    "-m",
    "-O",
    "-g",
    "-W",
    "-l",
    "-L",
    "-pthread",
    "-fopenmp",
    "--offload-",
    "-fsanitize",
    "-flto",
    "-fstack-",
    "-fcf-protection",
    "--coverage",
    "-fprofile",
    "-fdebug-",
    "-ffile-",
    "--cuda-path",
    "--rocm-",
];

/// Libraries that see these use the host's vector instructions.
const VECTOR_MACROS: [&str; 7] = [
    "__MMX__",
    "__SSE__",
    "__SSE2__",
    "__SSE_MATH__",
    "__SSE2_MATH__",
    "__ARM_NEON",
    "__ARM_NEON__",
];

/// Which machine the source is compiled for, before its IR is made a device's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// The host, whose layouts and libraries it then surely has.
    Host,
    /// An NVIDIA GPU, for a source that has its built-in functions or its assembly.
    Ptx,
}

pub struct Clang {
    pub program: PathBuf,
    pub version: u32,
}

impl Clang {
    /// Products are not fused with sums, so that results are the host's, unless the user's flags say so.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args([
            "-w",
            "-Qunused-arguments",
            "-fno-crash-diagnostics",
            "-ffp-contract=off",
            "-O2",
        ]);
        command
    }

    /// For C or C++ that runs on `target`. `flags` are the user's.
    pub fn front_end(
        &self,
        target: &Target,
        dialect: Dialect,
        is_c: bool,
        flags: &[OsString],
    ) -> Command {
        let mut command = self.command();
        command
            .arg(if is_c { "-std=gnu11" } else { "-std=gnu++17" })
            .arg("-DHPVM_DC_BUILDS_KERNELS");
        if dialect == Dialect::Host {
            command.args(target.macros()).args(VECTOR_MACROS.map(|name| format!("-U{name}")));
            command.args(["-Xclang", "-mlong-double-64", "-fno-stack-protector"]);
        } else {
            command.args(target.code_generator(0)).arg("-nostdinc");
            command.args([&format!("-D__{ARCH}__"), "-D__linux__", "-D__unix__", "-D_GNU_SOURCE"]);
            // Libraries that see this macro expect CUDA's language.
            command.arg("-U__CUDA_ARCH__");
            // The target has no thread-local variables, which matters only if a kernel reaches one.
            command.args(["-Dthread_local=static", "-D__thread=", "-D_Thread_local="]);
            command.args((std::ffi::c_char::MIN == 0).then_some("-funsigned-char"));
        }
        command.arg("-D__builtin_ia32_pause()=");
        // Clang 15 knows the later standards by their provisional name only.
        let renamed = |flag: &OsString| match flag.to_str().and_then(|flag| flag.split_once("++")) {
            Some((start, "23" | "26" | "2c"))
                if start.starts_with("-std=") && self.version < 17 =>
            {
                format!("{start}++2b").into()
            }
            _ => flag.clone(),
        };
        command.args(flags.iter().filter(|flag| !starts_with_any(flag, &HOST_ONLY)).map(renamed));
        command
    }
}
