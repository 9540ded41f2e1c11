//! `hetero-dc bundle`.

use super::{Outcome, print};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print the images in a bundle
    List { file: PathBuf },
}

pub fn run(arguments: &Arguments) -> Outcome {
    let Command::List { file } = &arguments.command;
    print(hetero_dc::bundle::list(file)?.as_bytes())?;
    Ok(Vec::new())
}
