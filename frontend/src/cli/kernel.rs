//! `hetero-dc kernel`.

use crate::console::Outcome;
use hetero_dc::{
    commands::kernel::{self, Request},
    toolchain::device::Target,
};
use std::path::PathBuf;

/// CUDA gives a thread 512 KiB in all.
const MAX_STACK_SIZE: u64 = 500 << 10;

#[derive(clap::Args)]
pub struct Arguments {
    /// A C or C++ source with HPVM_KERNEL functions
    file: PathBuf,

    /// spirv64 or spir64 for OpenCL, or a GPU such as sm_90 or gfx90a; one image for each
    #[arg(long = "target", value_name = "TARGET", required = true, value_delimiter = ',')]
    targets: Vec<Target>,

    /// The bundle [default: FILE with the extension .bundle]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,

    /// Each thread's room for recursion and alloca, in kernels that have either
    #[arg(long, value_name = "BYTES", default_value_t = 32 << 10, value_parser = clap::value_parser!(u64).range(16..=MAX_STACK_SIZE))]
    stack_size: u64,

    /// Also write each image's LLVM IR into this folder, as TARGET.ll
    #[arg(long, value_name = "DIR")]
    emit_ir: Option<PathBuf>,

    /// Also write which files the bundle depends on, for make or Ninja
    #[arg(long, value_name = "FILE")]
    depfile: Option<PathBuf>,

    #[command(flatten)]
    flags: crate::flags::Arguments,
}

pub fn run(arguments: &Arguments) -> Outcome {
    let Arguments { file, targets, output, stack_size, emit_ir, depfile, flags } = arguments;
    let job = flags.job(file)?;
    let [path, ir_folder] =
        [output, emit_ir].map(|path| path.as_deref().map(|path| job.path(path)));
    let request = Request {
        targets,
        flags: &job.flags,
        output: path.as_deref(),
        ir_folder: ir_folder.as_deref(),
        stack_size: *stack_size,
    };
    let built = kernel::build(job.input.clone(), &request)?;
    if let Some(path) = depfile {
        job.write_depfile(
            path,
            output.as_deref().unwrap_or(job.as_given(&built.path)),
            &built.files,
        )?;
    }
    Ok(job.warnings)
}
