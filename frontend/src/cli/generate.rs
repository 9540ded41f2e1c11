//! `hetero-dc FILE`, which generates code.

use crate::{console::Outcome, flags};
use hetero_dc::generate::{generate_for, output::write};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    /// A C, C++ or CUDA source, or the output of the preprocessor
    #[arg(required = true)]
    file: Option<PathBuf>,

    /// Write here instead
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,

    /// Also write which files the output depends on, for make or Ninja
    #[arg(long, value_name = "FILE")]
    depfile: Option<PathBuf>,

    /// Take the layouts of this target, such as aarch64-linux-gnu, and not the host's
    #[arg(long, value_name = "TRIPLE", conflicts_with = "compiler")]
    target: Option<String>,

    #[command(flatten)]
    compiler: flags::CompilerArgument,

    #[command(flatten)]
    flags: flags::Arguments,
}

pub fn run(arguments: &Arguments) -> Outcome {
    let file =
        arguments.file.as_deref().expect("clap requires a file where there is no subcommand");
    let mut job = arguments.flags.job(file)?;
    if let Some(triple) = &arguments.target {
        job.choose_target(triple);
    }
    let compiler = job.preprocess(&arguments.compiler)?;
    let generated = generate_for(&job.input, &job.flags, compiler.as_ref())?;
    let output = arguments.output.as_deref().map(|path| job.path(path));
    if let Some(path) = &arguments.depfile {
        // It comes first, since a new output with an old list could later be taken for up to date.
        let default = job.input.default_output();
        job.write_depfile(
            path,
            arguments.output.as_deref().unwrap_or(job.as_given(&default)),
            &generated.included_files,
        )?;
    }
    write(&job.input, &generated, output.as_deref())?;
    Ok([job.warnings, generated.warnings].concat())
}
