//! `hetero-dc inspect`.

use crate::console::{Outcome, print};
use hetero_dc::{base::report::Format, commands::inspect};
use std::{
    io::{self, BufWriter},
    path::PathBuf,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// What hpvm::save or hpvm::send wrote, or a buffer's bytes; - is stdin
    file: PathBuf,

    #[arg(long, value_enum, default_value = "text")]
    format: Format,

    /// Show this many elements of each container; 0 is all [default: 20, and all in JSON]
    #[arg(long, value_name = "N")]
    max_elements: Option<usize>,

    /// Show this many levels below the root; 0 is all [default: 12, and all in JSON]
    #[arg(long, value_name = "N")]
    max_depth: Option<usize>,

    /// Only validate it, as hpvm::load does
    #[arg(long, conflicts_with_all = ["format", "max_elements", "max_depth"])]
    check: bool,

    /// With --check, leave out the checks that an honest program's graph can fail
    #[arg(long, requires = "check")]
    trusted: bool,
}

pub fn run(arguments: &Arguments) -> Outcome {
    let &Arguments { ref file, format, max_elements, max_depth, check, trusted } = arguments;
    if check {
        print(inspect::check(file, trusted)?.as_bytes())?;
        return Ok(Vec::new());
    }
    let options = inspect::Options { format, max_elements, max_depth };
    let mut stdout = BufWriter::with_capacity(64 << 10, io::stdout().lock());
    Ok(inspect::show(file, &options, &mut stdout)?)
}
