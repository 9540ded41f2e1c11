//! `hetero-dc kernel`: from an ordinary C or C++ source to a bundle of device images.
//!
//! 1. `source` parses it as the host does, for the kernels and the layouts; `templates` helps
//! 2. `front` has clang compile it with the code of `wrapper`, and with the `pragmas` that hold
//! 3. `passes` edit that `ir`, and `faults` refuses what is left that no device can run
//! 4. clang makes PTX or AMD's code of it, and `opencl` SPIR or SPIR-V
//!
//! `compile` has the order of the last three.

mod compile;
mod faults;
mod front;
mod ir;
mod opencl;
mod passes;
mod pragmas;
mod source;
mod templates;
mod wrapper;

use crate::{
    base::{
        diagnostic::{Diagnostic, Diagnostics},
        files,
        input::Input,
    },
    toolchain::{
        device::{Dialect, Target, Tools},
        libclang,
    },
};
use compile::Compilation;
use front::Front;
use hpvm_format::{bundle, kernels::Manifest};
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
    /// Each thread's bytes for recursion and `alloca`.
    pub stack_size: u64,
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
    let (flags, source) = (libclang::accepted_flags(request.flags, false)?, input.path.clone());
    let instances = || {
        templates::instances(&Front::new(
            &tools[0].clang,
            targets[0],
            Dialect::Host,
            &source,
            &flags,
        )?)
    };
    let kernels = Kernels::read(input, request.flags, &targets, instances)?;
    check_output(&path, &kernels, request.output.is_some())?;

    let mut compilations: Vec<Compilation> = Vec::new();
    for (&target, tools) in targets.iter().zip(&tools) {
        let stack_size = request.stack_size;
        match compilations.iter_mut().find(|own| own.targets[0].0.is_like(target)) {
            Some(own) => own.targets.push((target, tools)),
            None => compilations.push(Compilation {
                kernels: &kernels,
                targets: vec![(target, tools)],
                flags: &flags,
                stack_size,
            }),
        }
    }
    let mut built = run_all(&compilations)?;
    built.sort_by_key(|(target, _)| targets.iter().position(|own| own == target));

    let strings: Vec<_> = built
        .iter()
        .map(|(_, own)| {
            Manifest { details: Some(own.details.clone()), ..kernels.manifest.clone() }.strings()
        })
        .collect();
    let images = built.iter().zip(&strings).map(|((target, built), strings)| {
        let mut image = target.image(&built.image);
        image.strings.extend(strings.iter().map(|(key, value)| (key.as_bytes(), value.as_bytes())));
        image
    });
    for (folder, (target, built)) in request.ir_folder.into_iter().cycle().zip(&built) {
        let path = folder.join(format!("{target}.ll"));
        let written =
            fs::create_dir_all(folder).and_then(|()| files::replace(&path, built.ir.as_bytes()));
        written.map_err(|error| unwritable(&path, &error))?;
    }
    let bytes = bundle::write(&images.collect::<Vec<_>>());
    files::write_output(&path, &bytes).map_err(|error| unwritable(&path, &error))?;
    Ok(Built { path, files: kernels.files })
}

/// The targets mostly fail alike, so each fault is reported for the first that has it.
fn run_all<'a>(
    compilations: &[Compilation<'a>],
) -> Result<Vec<(&'a Target, compile::Built)>, Diagnostics> {
    let results: Vec<_> = thread::scope(|scope| {
        let jobs: Vec<_> = compilations.iter().map(|own| scope.spawn(|| own.run())).collect();
        jobs.into_iter()
            .map(|job| job.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    });
    let (mut built, mut errors) = (Vec::new(), Vec::<Diagnostic>::new());
    for (compilation, result) in compilations.iter().zip(results) {
        match result {
            Ok(images) => built.extend(compilation.targets.iter().map(|own| own.0).zip(images)),
            Err(Diagnostics(mut more)) => {
                let key = |own: &Diagnostic| {
                    (own.location.clone().map(|own| (own.file, own.line)), own.remedy.clone())
                };
                more.retain(|own| errors.iter().all(|other| key(other) != key(own)));
                errors.extend(more);
            }
        }
    }
    if errors.is_empty() { Ok(built) } else { Err(Diagnostics(errors)) }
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
