//! Links CUDA programs so that an archive gives its device code member by member, as it does its
//! host code. Left alone, nvcc takes all members, and clang all or none.
//!
//! 1. `clang`, `nvcc`: find the link's `inputs`, after compiling any sources
//! 2. `symbols`: what the device code of each defines and needs
//! 3. `choose`: the members that a trial of the host link takes, and those that device code needs
//! 4. `clang`, `nvcc`: run the link on archives of just those

mod archive;
mod choose;
mod clang;
mod cubin;
mod depfile;
mod inputs;
mod linker;
mod nvcc;
mod symbols;
mod tools;

use crate::base::diagnostic::Diagnostic;
use std::{
    ffi::{OsStr, OsString},
    path::Path,
    process::{Command, ExitStatus},
};

pub struct Linked {
    /// The compiler's or the linker's, which has already printed its own messages.
    pub status: ExitStatus,
    pub warnings: Vec<Diagnostic>,
}

/// Why a link ends early.
enum Stop {
    Error(Diagnostic),
    /// A step has failed, and has said why.
    Failed(ExitStatus),
}

impl From<Diagnostic> for Stop {
    fn from(error: Diagnostic) -> Self {
        Self::Error(error)
    }
}

type Result<T> = std::result::Result<T, Stop>;

/// The user's command.
struct Link<'a> {
    compiler: &'a OsStr,
    arguments: &'a [OsString],
    warnings: Vec<Diagnostic>,
}

impl Link<'_> {
    fn run_unchanged(&self) -> Result<ExitStatus> {
        tools::status(Command::new(self.compiler).args(self.arguments))
    }

    fn warn(&mut self, warning: Diagnostic) {
        self.warnings.push(Diagnostic { is_warning: true, ..warning });
    }

    /// Names such as `c++` and `mpicxx` can stand for any compiler.
    fn identity(&self) -> Result<String> {
        let name = Path::new(self.compiler).file_name().unwrap_or_default().to_string_lossy();
        if name.starts_with("nvcc") || name.starts_with("clang") {
            return Ok(name.into());
        }
        let version = tools::output(Command::new(self.compiler).arg("--version"))?.stdout;
        let version = String::from_utf8_lossy(&version);
        let is_clang = version.contains("clang version");
        Ok(if is_clang { "clang".into() } else { version.into() })
    }

    fn run(&mut self) -> Result<ExitStatus> {
        if self.arguments.iter().any(|word| word == "-c") {
            return self.run_unchanged();
        }
        match self.identity()? {
            name if name.starts_with("nvcc") => nvcc::link(self),
            name if name.starts_with("clang") => clang::link(self),
            _ => clang::link_without_clang(self),
        }
    }
}

/// Takes any command of a compiler. One that links no relocatable device code runs unchanged.
pub fn run(compiler: &OsStr, arguments: &[OsString]) -> std::result::Result<Linked, Diagnostic> {
    let mut link = Link { compiler, arguments, warnings: Vec::new() };
    match link.run() {
        Ok(status) | Err(Stop::Failed(status)) => Ok(Linked { status, warnings: link.warnings }),
        Err(Stop::Error(error)) => Err(error),
    }
}
