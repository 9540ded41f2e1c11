//! Runs other programs. Each command words a `CannotRun` in its own way.

use crate::base::diagnostic::{Code, Diagnostic};
use std::{
    ffi::OsString,
    io,
    os::unix::process::CommandExt,
    path::PathBuf,
    process::{Command, ExitStatus, Output, Stdio},
};

/// A program could not be started.
pub struct CannotRun {
    pub program: PathBuf,
    pub cause: io::Error,
}

impl CannotRun {
    fn new(command: &Command, cause: io::Error) -> Self {
        Self { program: command.get_program().into(), cause }
    }

    pub fn diagnostic(&self, remedy: &str) -> Diagnostic {
        let message = format!("cannot run {}: {}", self.program.display(), self.cause);
        Diagnostic::error(Code::Toolchain, message).remedy(remedy)
    }
}

/// `words` is a program and its arguments.
pub fn command_of(words: &[OsString]) -> Command {
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    command
}

/// It reads and prints as if the user had run it.
pub fn status(command: &mut Command) -> Result<ExitStatus, CannotRun> {
    command.status().map_err(|cause| CannotRun::new(command, cause))
}

/// It reads nothing, and all that it prints is kept.
pub fn output(command: &mut Command) -> Result<Output, CannotRun> {
    command.stdin(Stdio::null()).output().map_err(|cause| CannotRun::new(command, cause))
}

/// Like `output`, for text that is parsed and so must not be translated.
pub fn untranslated_output(command: &mut Command) -> Result<Output, CannotRun> {
    output(command.env("LC_ALL", "C"))
}

/// Like `status`, but what it prints to stderr is held back and given too.
pub fn messages(command: &mut Command) -> Result<(ExitStatus, Vec<u8>), CannotRun> {
    command.stdin(Stdio::inherit()).stdout(Stdio::inherit()).stderr(Stdio::piped());
    let output = command.output().map_err(|cause| CannotRun::new(command, cause))?;
    Ok((output.status, output.stderr))
}

/// Turns this process into the command, and so returns only on failure.
pub fn exec(command: &mut Command) -> CannotRun {
    let cause = command.exec();
    CannotRun::new(command, cause)
}
