//! Runs other programs, and keeps the files that are passed to them.

use super::{Result, Stop};
use crate::{
    base::diagnostic::{Code, Diagnostic},
    commands::{bundle::shown_path, kernel::on_path},
};
use std::{
    cell::Cell,
    ffi::OsStr,
    fs, io,
    path::{Path, PathBuf},
    process::{Command, ExitStatus, Output, Stdio},
};
use tempfile::TempDir;

pub fn error(message: impl Into<String>) -> Diagnostic {
    Diagnostic::error(Code::Link, message)
}

fn cannot_run(command: &Command, cause: io::Error) -> Stop {
    let program = shown_path(command.get_program().as_ref());
    error(format!("cannot run {program}: {cause}")).remedy("install it, or give its path").into()
}

pub fn status(command: &mut Command) -> Result<ExitStatus> {
    command.status().map_err(|cause| cannot_run(command, cause))
}

/// A step whose failure is the link's.
pub fn step(command: &mut Command) -> Result<()> {
    let status = status(command)?;
    if status.success() { Ok(()) } else { Err(Stop::Failed(status)) }
}

pub fn output(command: &mut Command) -> Result<Output> {
    command.stdin(Stdio::null()).output().map_err(|cause| cannot_run(command, cause))
}

/// Gives what the tool printed. Its failure is an error of ours, since the user did not run it.
pub fn query(command: &mut Command) -> Result<Vec<u8>> {
    let output = output(command)?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    let program = shown_path(command.get_program().as_ref());
    let mut failure = error(format!("{program} cannot read the link's device code"));
    let said = String::from_utf8_lossy(&output.stderr);
    failure.notes.extend(said.lines().take(10).map(|line| (None, line.into())));
    Err(failure
        .remedy("install the one of your compiler's version, or build the objects again")
        .into())
}

/// The tool that is installed with `program`, or else the one on the path.
pub fn beside(program: &OsStr, tool: &str) -> Option<PathBuf> {
    let program = on_path(program);
    let target = program.as_ref().and_then(|path| path.canonicalize().ok());
    let siblings = program.into_iter().chain(target).map(|path| path.with_file_name(tool));
    let found = siblings.chain(on_path(tool)).find(|path| path.is_file())?;
    std::path::absolute(found).ok()
}

/// A temporary folder.
pub struct Scratch {
    root: TempDir,
    folders: Cell<usize>,
}

impl Scratch {
    pub fn new() -> Result<Self> {
        let root = tempfile::Builder::new().prefix("hetero-dc.").tempdir().map_err(no_room)?;
        Ok(Self { root, folders: Cell::new(0) })
    }

    pub fn folder(&self) -> Result<PathBuf> {
        let number = self.folders.replace(self.folders.get() + 1);
        let folder = self.root.path().join(number.to_string());
        fs::create_dir(&folder).map_err(no_room)?;
        Ok(folder)
    }

    /// Each file has a folder of its own, so it keeps the name that linkers print and match.
    pub fn write(&self, name: impl AsRef<Path>, bytes: &[u8]) -> Result<PathBuf> {
        let path = self.folder()?.join(name.as_ref().file_name().unwrap_or("input".as_ref()));
        fs::write(&path, bytes).map_err(no_room)?;
        Ok(path)
    }
}

pub fn no_room(cause: io::Error) -> Stop {
    error(format!("cannot use the link's temporary files: {cause}"))
        .remedy("set TMPDIR to a writable folder with room for copies of the archives")
        .into()
}
