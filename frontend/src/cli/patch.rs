//! `hetero-dc patch`.

use crate::console::{Outcome, print};
use hetero_dc::commands::patch::Patch;
use std::{
    io::{self, Write},
    path::PathBuf,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder of C and C++ sources
    dir: PathBuf,

    /// Apply the diff as well
    #[arg(long)]
    write: bool,
}

pub fn run(arguments: &Arguments) -> Outcome {
    let patch = Patch::plan(&arguments.dir)?;
    if arguments.write {
        patch.write()?;
    }
    let printed = print(&patch.diff());
    let _ = io::stderr().write_all(patch.listing().as_bytes());
    printed?;
    Ok(Vec::new())
}
