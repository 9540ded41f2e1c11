//! `hetero-dc diff`.

use crate::{
    console::{print, report},
    flags,
};
use hetero_dc::{
    base::diagnostic::Diagnostics,
    commands::diff::{self, Verdict, Version},
};
use std::{
    path::{self, Path, PathBuf},
    process::ExitCode,
};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

#[derive(clap::Args)]
pub struct Arguments {
    /// A snapshot, or a source that takes or reads one
    old: PathBuf,

    /// The same, with the types that it is to be read as
    new: PathBuf,

    /// Compare only this root of OLD
    #[arg(long, value_name = "TYPE")]
    root: Option<String>,

    /// Also fail if the types differ and migrate
    #[arg(long)]
    exact: bool,

    #[arg(long, value_enum, default_value = "text")]
    format: Format,

    #[command(flatten)]
    compiler: flags::CompilerArgument,

    #[command(flatten)]
    flags: flags::Arguments,
}

type Versions<'a> = Box<dyn Iterator<Item = Result<Version, Diagnostics>> + 'a>;

fn versions<'a>(path: &'a Path, arguments: &Arguments) -> Result<Versions<'a>, Diagnostics> {
    if diff::is_snapshot(path) {
        return Ok(Box::new(Version::of_snapshots(path)?.map(|own| Ok(own?))));
    }
    let mut job = arguments.flags.job(path)?;
    let compiler = job.preprocess(&arguments.compiler)?;
    let version = Version::of_source(&job.input, &job.flags, compiler.as_ref());
    report(Ok(job.warnings));
    Ok(Box::new(std::iter::once(version)))
}

fn worst(arguments: &Arguments) -> Result<Verdict, Diagnostics> {
    // A database of flags moves the process to another folder.
    let old = path::absolute(&arguments.old).ok().filter(|_| arguments.flags.has_database());
    let mut all = Vec::new();
    if let Some(new) = versions(&arguments.new, arguments)?.next().transpose()? {
        for old in versions(old.as_ref().unwrap_or(&arguments.old), arguments)? {
            // The snapshots of one file are mostly alike.
            for found in diff::compare(&old?, &new, arguments.root.as_deref())? {
                if !all.contains(&found) {
                    all.push(found);
                }
            }
        }
    }
    print(
        match arguments.format {
            Format::Text => diff::text(&all),
            Format::Json => diff::to_json(&all),
        }
        .as_bytes(),
    )?;
    Ok(all.iter().map(|own| own.verdict).max().unwrap_or(Verdict::Same))
}

/// As with diff(1), the status is 1 for a difference that counts, and 2 for trouble.
pub fn run(arguments: &Arguments) -> ExitCode {
    match worst(arguments) {
        Ok(Verdict::Same) => ExitCode::SUCCESS,
        Ok(Verdict::Migrates) if !arguments.exact => ExitCode::SUCCESS,
        Ok(_) => ExitCode::FAILURE,
        Err(errors) => {
            report(Err(errors));
            ExitCode::from(2)
        }
    }
}
