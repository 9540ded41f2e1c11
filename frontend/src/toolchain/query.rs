//! Asks a tool about itself: what it is, where it looks, and what it would run.

use super::{
    process::{self, CannotRun},
    words,
};
use crate::base::text::contains;
use std::{
    ffi::{OsStr, OsString},
    fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    process::Command,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vendor {
    Clang,
    Nvcc,
    Other,
}

impl Vendor {
    fn by_start(text: &str) -> Self {
        match text {
            _ if text.starts_with("nvcc") => Self::Nvcc,
            _ if text.starts_with("clang") => Self::Clang,
            _ => Self::Other,
        }
    }

    /// Names such as `c++` and `mpicxx` can stand for any compiler, so such a one is asked.
    pub fn of(compiler: &OsStr) -> Result<Self, CannotRun> {
        let name = Path::new(compiler).file_name().unwrap_or_default().to_string_lossy();
        match Self::by_start(&name) {
            Self::Other => version(compiler).map(|text| {
                if text.contains("clang version") { Self::Clang } else { Self::by_start(&text) }
            }),
            known => Ok(known),
        }
    }
}

/// What it prints for `--version`.
pub fn version(program: impl AsRef<OsStr>) -> Result<String, CannotRun> {
    let output = process::untranslated_output(Command::new(program).arg("--version"))?;
    Ok(String::from_utf8_lossy(&output.stdout).into())
}

/// The number after "version", as in "Debian clang version 22.1.8".
pub fn major(version: &str) -> Option<u32> {
    version.split_once("version ")?.1.split('.').next()?.parse().ok()
}

/// `None` if the program is missing or fails.
pub fn first_line(program: &str, arguments: &[&str]) -> Option<String> {
    let output = process::output(Command::new(program).args(arguments)).ok()?;
    let text = String::from_utf8_lossy(&output.stdout);
    text.lines().next().filter(|_| output.status.success()).map(Into::into)
}

/// Where clang looks for the host's C++ headers, with the library that `flags` choose.
pub fn system_folders(clang: &Path, flags: &[OsString]) -> Result<Vec<PathBuf>, CannotRun> {
    let is_choice =
        |flag: &&OsString| words::starts_with_any(flag, &["-stdlib=", "--sysroot=", "--gcc-"]);
    let mut command = Command::new(clang);
    command.args(flags.iter().filter(is_choice)).args(["-x", "c++", "-E", "-v", "-"]);
    let text = process::untranslated_output(&mut command)?.stderr;
    let lines =
        text.split(|&byte| byte == b'\n').skip_while(|line| !line.starts_with(b"#include <"));
    let folders = lines.skip(1).map_while(|line| line.strip_prefix(b" "));
    Ok(folders.filter_map(|folder| fs::canonicalize(OsStr::from_bytes(folder)).ok()).collect())
}

/// What clang's driver would do for a command.
#[derive(Default)]
pub struct DryRun {
    /// Each is a program and its arguments.
    pub jobs: Vec<Vec<OsString>>,
    /// What the driver itself has to say.
    pub warnings: Vec<u8>,
}

impl DryRun {
    /// The jobs keep their files in `folder`. There are none if the driver has an error to report.
    pub fn of<'a>(
        clang: &OsStr,
        arguments: impl IntoIterator<Item = &'a OsStr>,
        folder: &Path,
    ) -> Result<Self, CannotRun> {
        let output =
            process::output(Command::new(clang).arg("-###").args(arguments).env("TMPDIR", folder))?;
        Ok(if output.status.success() { Self::parse(&output.stderr) } else { Self::default() })
    }

    fn parse(mut text: &[u8]) -> Self {
        let mut run = Self::default();
        while !text.is_empty() {
            if text.starts_with(b" \"") {
                run.jobs.push(words::split_line(&mut text, b"\""));
                continue;
            }
            let line = text.split_inclusive(|&byte| byte == b'\n').next().unwrap_or(text);
            text = &text[line.len()..];
            if ["warning: ", "note: "].iter().any(|kind| contains(line, kind)) {
                run.warnings.extend(line);
            }
        }
        run
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dry_run_gives_jobs_and_warnings_and_drops_the_banner() {
        let text =
            b"clang version 22.1.8\nclang: warning: odd\n \"cc1\" \"a b\" \"c\\\"\"\n \"ld\"\n";
        let run = DryRun::parse(text);
        assert_eq!(run.jobs, [&["cc1", "a b", "c\""][..], &["ld"]]);
        assert_eq!(run.warnings, b"clang: warning: odd\n");
    }

    #[test]
    fn a_telling_name_needs_no_run() {
        let vendor = |name: &str| Vendor::of(name.as_ref()).ok();
        assert_eq!(vendor("/absent/clang++-22"), Some(Vendor::Clang));
        assert_eq!(vendor("/absent/nvcc"), Some(Vendor::Nvcc));
        // Under valgrind a missing program starts, and then says nothing.
        assert!(matches!(vendor("/absent/c++"), None | Some(Vendor::Other)));
    }
}
