//! `hetero-dc kernel`.

use crate::Outcome;
use hetero_dc::{
    input::Input,
    kernel::{self, Request, Target},
};
use std::{ffi::OsString, path::PathBuf};

#[derive(clap::Args)]
pub struct Arguments {
    /// A C++ source with HPVM_KERNEL functions
    file: PathBuf,

    /// spir64 or spirv64 for OpenCL, or an NVIDIA architecture such as sm_90; one image for each
    #[arg(long = "target", value_name = "TARGET", required = true, value_delimiter = ',')]
    targets: Vec<Target>,

    /// The bundle [default: FILE with the extension .bundle]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,

    /// Also write each image's LLVM IR into this folder, as TARGET.ll
    #[arg(long, value_name = "DIR")]
    emit_ir: Option<PathBuf>,

    /// The flags that the host program is compiled with, such as -std, -I and -D
    #[arg(last = true)]
    flags: Vec<OsString>,
}

pub fn run(arguments: &Arguments) -> Outcome {
    let Arguments { file, targets, output, emit_ir, flags } = arguments;
    let request =
        Request { targets, flags, output: output.as_deref(), ir_folder: emit_ir.as_deref() };
    kernel::build(Input::read(file)?, &request)?;
    Ok(Vec::new())
}
