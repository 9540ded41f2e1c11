//! Runs a link command.

use crate::diagnostic::{Code, Diagnostic};
use std::{
    ffi::{OsStr, OsString},
    process::{Command, ExitStatus},
};

pub fn run(compiler: &OsStr, arguments: &[OsString]) -> Result<ExitStatus, Diagnostic> {
    Command::new(compiler).args(arguments).status().map_err(|error| {
        Diagnostic::error(Code::Link, format!("cannot run {}: {error}", compiler.display()))
    })
}
