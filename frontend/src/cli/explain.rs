//! `hetero-dc explain`.

use crate::{
    console::{Outcome, print},
    flags,
};
use hetero_dc::{base::report::Format, commands::explain::explain};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    /// A C, C++ or CUDA source, or the output of the preprocessor
    file: PathBuf,

    #[arg(long, value_enum, default_value = "text")]
    format: Format,

    #[command(flatten)]
    compiler: flags::CompilerArgument,

    #[command(flatten)]
    flags: flags::Arguments,
}

pub fn run(arguments: &Arguments) -> Outcome {
    let mut job = arguments.flags.job(&arguments.file)?;
    let compiler = job.preprocess(&arguments.compiler)?;
    print(explain(&job.input, &job.flags, compiler.as_ref(), arguments.format)?.as_bytes())?;
    Ok(job.warnings)
}
