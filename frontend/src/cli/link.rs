//! `hetero-dc link`.

use hetero_dc::{
    diagnostic::Diagnostics,
    link::{self, Linked},
};
use std::{ffi::OsString, os::unix::process::ExitStatusExt, process::ExitCode};

#[derive(clap::Args)]
pub struct Arguments {
    /// The link command, starting with nvcc or clang++
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode, Diagnostics> {
    let Linked { status, warnings } = link::run(&arguments.command[0], &arguments.command[1..])?;
    super::report(Ok(warnings));
    // A shell reports a signal the same way.
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    Ok(code.map_or(ExitCode::FAILURE, |code| ExitCode::from(code as u8)))
}
