//! `hetero-dc kernel`: from an ordinary C++ source to a bundle of device images.
//!
//! ```text
//! source ──libclang──▶ source::Kernels ──compile──▶ IR ──limits──▶ image ──▶ bundle
//! ```
//!
//! The host's parse gives the kernels and the layouts. For each target, `compile` has clang build
//! the source with those layouts asserted, and keeps what the kernels reach; `limits` refuses what
//! is left that a device cannot run.

mod compile;
mod entry;
mod ir;
mod limits;
mod locate;
mod rewrite;
mod source;
mod spir;

use crate::{
    base::{
        diagnostic::{Diagnostic, Diagnostics},
        files,
        input::Input,
    },
    toolchain::{
        device::{Target, Tools},
        libclang,
    },
};
use compile::Compilation;
use hpvm_format::bundle;
use source::Kernels;
use std::{
    ffi::OsString,
    fs, io,
    path::{Path, PathBuf},
    thread,
};

pub struct Request<'a> {
    pub targets: &'a [Target],
    pub flags: &'a [OsString],
    pub output: Option<&'a Path>,
    pub ir_folder: Option<&'a Path>,
}

pub struct Built {
    pub path: PathBuf,
    /// The source and all that it includes.
    pub files: Vec<PathBuf>,
}

/// Writes nothing unless every target succeeds.
pub fn build(input: Input, request: &Request) -> Result<Built, Diagnostics> {
    let mut targets = Vec::new();
    for target in request.targets {
        targets.extend((!targets.contains(&target)).then_some(target));
    }
    let tools = targets.iter().map(|target| Tools::find(target)).collect::<Result<Vec<_>, _>>()?;
    let path = request.output.map_or_else(|| input.path.with_extension("bundle"), PathBuf::from);
    let kernels = Kernels::read(input, request.flags, &targets)?;
    check_output(&path, &kernels, request.output.is_some())?;

    let flags = libclang::accepted_flags(request.flags, false)?;
    let built: Vec<_> = thread::scope(|scope| {
        let jobs = targets.iter().zip(&tools).map(|(target, tools)| {
            scope.spawn(|| Compilation::new(&kernels, target, tools, &flags)?.run())
        });
        let jobs: Vec<_> = jobs.collect();
        jobs.into_iter()
            .map(|job| job.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    });
    // The targets mostly fail alike, so the first speaks for all.
    let built = built.into_iter().collect::<Result<Vec<_>, Diagnostics>>()?;

    let strings = kernels.manifest.strings();
    let images = targets.iter().zip(&built).map(|(target, built)| {
        let mut image = target.image(&built.image);
        image.strings.extend(strings.iter().map(|(key, value)| (key.as_bytes(), value.as_bytes())));
        image
    });
    for (folder, (target, built)) in
        request.ir_folder.into_iter().cycle().zip(targets.iter().zip(&built))
    {
        let path = folder.join(format!("{target}.ll"));
        let written =
            fs::create_dir_all(folder).and_then(|()| files::replace(&path, built.ir.as_bytes()));
        written.map_err(|error| unwritable(&path, &error))?;
    }
    let bytes = bundle::write(&images.collect::<Vec<_>>());
    files::write_output(&path, &bytes).map_err(|error| unwritable(&path, &error))?;
    Ok(Built { path, files: kernels.files })
}

fn unwritable(path: &Path, error: &io::Error) -> Diagnostic {
    files::cannot_write(path, error)
        .remedy("check that the folder exists, is writable and has room, or use -o")
}

fn check_output(path: &Path, kernels: &Kernels, is_chosen: bool) -> Result<(), Diagnostic> {
    let cause = if kernels.files.iter().any(|file| files::is_same_file(file, path)) {
        "it is one of the program's own sources"
    } else if !is_chosen
        && fs::read(path).is_ok_and(|old| !old.is_empty() && !bundle::is_bundle(&old))
    {
        "it exists, and is not a bundle"
    } else {
        return Ok(());
    };
    Err(files::cannot_write(path, cause).remedy("choose another name with -o"))
}
