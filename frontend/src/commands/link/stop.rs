//! The ways in which a link ends early.

use crate::{
    base::{
        diagnostic::{Code, Diagnostic},
        text::shown_path,
    },
    toolchain::{
        process::{self, CannotRun},
        scratch::ScratchError,
    },
};
use std::process::{Command, ExitStatus};

pub enum Stop {
    Error(Diagnostic),
    /// A step has failed, and has said why.
    Failed(ExitStatus),
}

pub type Result<T> = std::result::Result<T, Stop>;

pub fn error(message: impl Into<String>) -> Diagnostic {
    Diagnostic::error(Code::Link, message)
}

impl From<Diagnostic> for Stop {
    fn from(error: Diagnostic) -> Self {
        Self::Error(error)
    }
}

impl From<CannotRun> for Stop {
    fn from(CannotRun { program, cause }: CannotRun) -> Self {
        let message = format!("cannot run {}: {cause}", shown_path(&program));
        error(message).remedy("install it, or give its path").into()
    }
}

impl From<ScratchError> for Stop {
    fn from(ScratchError(cause): ScratchError) -> Self {
        error(format!("cannot use the link's temporary files: {cause}"))
            .remedy("set TMPDIR to a writable folder with room for copies of the archives")
            .into()
    }
}

/// Runs a step whose failure is the link's.
pub fn step(command: &mut Command) -> Result<()> {
    let status = process::status(command)?;
    if status.success() { Ok(()) } else { Err(Stop::Failed(status)) }
}
