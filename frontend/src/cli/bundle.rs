//! `hetero-dc bundle`.

use crate::console::{Outcome, print};
use clap::{Args, Subcommand};
use hetero_dc::{
    base::diagnostic::Diagnostic,
    commands::bundle::{self, Container, Destination, Format, Keys, Selection},
};
use std::{ffi::OsString, path::PathBuf};

#[derive(Args)]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Make a bundle from files of device code
    Pack {
        /// One image: file=FILE,triple=TRIPLE, and any of arch=ARCH, kind=cuda and other keys
        #[arg(long, required = true, value_name = "KEY=VALUE,...")]
        image: Vec<OsString>,

        /// The bundle to write; - is stdout
        #[arg(short, long, value_name = "OUT")]
        output: PathBuf,
    },

    /// Print the images in a bundle, an ELF file or a static archive
    List {
        #[command(flatten)]
        images: Images,

        #[arg(long, value_enum, default_value = "text")]
        format: Format,
    },

    /// Write the images in a bundle, an ELF file or a static archive to files
    ///
    /// An image goes to the file= of its --image, or to -o. Otherwise it is named
    /// STEM-TRIPLE-ARCH.INDEX.EXTENSION, and the name is printed.
    Extract {
        #[command(flatten)]
        images: Images,

        /// Write the one selected image here; - is stdout
        #[arg(short, long, value_name = "OUT")]
        output: Option<PathBuf>,

        /// Write into this folder, which is made if it is missing
        #[arg(long, value_name = "DIR")]
        output_dir: Option<PathBuf>,

        /// Let a derived name replace a file that holds something else
        #[arg(long)]
        force: bool,
    },
}

#[derive(Args)]
struct Images {
    /// A bundle, an ELF file or a static archive; - is stdin
    file: PathBuf,

    /// Select the images that have all these keys, as in arch=sm_90,kind=cuda [default: all]
    #[arg(long, value_name = "KEY=VALUE,...")]
    image: Vec<OsString>,

    /// Select the images that `list` gives these numbers
    #[arg(long, value_name = "N,...", value_delimiter = ',')]
    index: Vec<usize>,
}

impl Images {
    fn open(&self) -> Result<(Container, Selection), Diagnostic> {
        let selection = Selection { keys: parse(&self.image)?, indices: self.index.clone() };
        Ok((Container::read(&self.file)?, selection))
    }
}

fn parse(images: &[OsString]) -> Result<Vec<Keys>, Diagnostic> {
    images.iter().map(|text| Keys::parse(text)).collect()
}

pub fn run(arguments: &Arguments) -> Outcome {
    match &arguments.command {
        Command::Pack { image, output } => bundle::pack(&parse(image)?, output)?,
        Command::List { images, format } => {
            let (container, selection) = images.open()?;
            print(bundle::list(&container, &selection, *format)?.as_bytes())?;
        }
        Command::Extract { images, output, output_dir, force } => {
            let (container, selection) = images.open()?;
            let (folder, file) = (output_dir.as_deref(), output.as_deref());
            let destination = Destination { folder, file, force: *force };
            print(bundle::extract(&container, &selection, &destination)?.as_bytes())?;
        }
    }
    Ok(Vec::new())
}
