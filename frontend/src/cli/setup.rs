//! The commands that serve an installation.

use crate::{Outcome, print};
use clap::CommandFactory;
use hetero_dc::{
    base::diagnostic::{Code, Diagnostic},
    commands::doctor,
};
use std::{
    env, io,
    path::{Path, PathBuf},
    process::{Command, ExitCode},
};

/// Where `cargo install` has left the sources. A package, which has the library, has none.
const SOURCES: &str = match option_env!("HETERO_DC_SOURCES") {
    Some(folder) => folder,
    None => concat!(env!("CARGO_MANIFEST_DIR"), "/.."),
};

pub fn doctor() -> Result<ExitCode, Diagnostic> {
    let report = doctor::examine();
    print(report.text.as_bytes())?;
    Ok(if report.is_healthy { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

pub fn completions(shell: clap_complete::Shell) -> Outcome {
    let mut text = Vec::new();
    clap_complete::generate(shell, &mut crate::Arguments::command(), "hetero-dc", &mut text);
    print(&text)?;
    Ok(Vec::new())
}

pub fn manual(folder: &Path) -> Outcome {
    clap_mangen::generate_to(crate::Arguments::command(), folder).map_err(|error| {
        Diagnostic::error(Code::Output, format!("cannot write to {}: {error}", folder.display()))
            .remedy("check that the folder exists, is writable and has room")
    })?;
    Ok(Vec::new())
}

pub fn install(prefix: &Path) -> Outcome {
    let script = PathBuf::from(SOURCES).join("scripts/install.sh");
    let failure = |cause: &dyn std::fmt::Display| {
        Diagnostic::error(
            Code::Toolchain,
            format!("cannot install the headers and libdclib: {cause}"),
        )
    };
    if SOURCES.is_empty() || !script.is_file() {
        return Err(failure(&"the sources that this hetero-dc was built from are not here")
            .remedy(
                "run `./build.sh install PREFIX` in a checkout, or unpack the release's tarball",
            )
            .into());
    }
    let run = || -> io::Result<bool> {
        let scratch = tempfile::tempdir()?;
        let mut command = Command::new(&script);
        command.arg(prefix).arg(env::current_exe()?);
        command.envs(
            env::var_os("CARGO_TARGET_DIR")
                .is_none()
                .then_some(("CARGO_TARGET_DIR", scratch.path())),
        );
        Ok(command.status()?.success())
    };
    match run() {
        Ok(true) => Ok(Vec::new()),
        Ok(false) => Err(failure(&"a step has failed").remedy("mend what it has printed").into()),
        Err(error) => Err(failure(&error)
            .remedy("check that bash is installed, and that TMPDIR has room")
            .into()),
    }
}
