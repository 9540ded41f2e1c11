//! `hetero-dc link` and `hetero-dc launch`, which run a compiler's command.

use crate::console::report;
use hetero_dc::{
    base::diagnostic::Diagnostics,
    commands::{
        launch::{self, Launched},
        link::{self, Linked},
    },
};
use std::{
    ffi::OsString,
    io::{self, Write},
    os::unix::process::ExitStatusExt,
    process::{ExitCode, ExitStatus},
};

#[derive(clap::Args)]
pub struct Arguments {
    /// The compiler and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND", value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

fn exit_code(status: ExitStatus) -> ExitCode {
    // A shell reports a signal the same way.
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    code.map_or(ExitCode::FAILURE, |code| ExitCode::from(code as u8))
}

pub fn link(arguments: &Arguments) -> Result<ExitCode, Diagnostics> {
    let Linked { status, warnings } = link::run(&arguments.command[0], &arguments.command[1..])?;
    report(Ok(warnings));
    Ok(exit_code(status))
}

pub fn launch(arguments: &Arguments) -> Result<ExitCode, Diagnostics> {
    let Launched { status, warnings } = launch::run(&arguments.command)?;
    let _ = io::stderr().write_all(warnings.as_bytes());
    Ok(exit_code(status))
}
