//! The user's command, and the warnings about it.

use super::stop::Result;
use crate::{base::diagnostic::Diagnostic, toolchain::process};
use std::{
    ffi::{OsStr, OsString},
    process::{Command, ExitStatus},
};

pub struct Link<'a> {
    pub compiler: &'a OsStr,
    pub arguments: &'a [OsString],
    pub warnings: Vec<Diagnostic>,
}

impl Link<'_> {
    pub fn run_unchanged(&self) -> Result<ExitStatus> {
        Ok(process::status(Command::new(self.compiler).args(self.arguments))?)
    }

    pub fn warn(&mut self, warning: Diagnostic) {
        self.warnings.push(warning.into_warning());
    }
}
