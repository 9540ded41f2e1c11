//! The commands that serve an installation.

use crate::console::{Outcome, print};
use hetero_dc::{
    base::diagnostic::{Code, Diagnostic},
    commands::{doctor, install},
};
use std::{path::Path, process::ExitCode};

pub fn doctor() -> Result<ExitCode, Diagnostic> {
    let report = doctor::examine();
    print(report.text.as_bytes())?;
    Ok(if report.is_healthy { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

pub fn completions(mut command: clap::Command, shell: clap_complete::Shell) -> Outcome {
    let mut text = Vec::new();
    clap_complete::generate(shell, &mut command, "hetero-dc", &mut text);
    print(&text)?;
    Ok(Vec::new())
}

pub fn manual(command: clap::Command, folder: &Path) -> Outcome {
    clap_mangen::generate_to(command, folder).map_err(|error| {
        Diagnostic::error(Code::Output, format!("cannot write to {}: {error}", folder.display()))
            .remedy("check that the folder exists, is writable and has room")
    })?;
    Ok(Vec::new())
}

pub fn install(prefix: &Path) -> Outcome {
    install::install(prefix)?;
    Ok(Vec::new())
}
