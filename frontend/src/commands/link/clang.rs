//! Links with clang. Its driver says which jobs it would run; those that compile run as they are,
//! and the last, `clang-linker-wrapper`, gets other inputs.

use super::{
    archive,
    choose::{TRIAL_FLAGS, choose},
    cubin, depfile,
    inputs::{Flavor, Inputs},
    request::Link,
    stop::{Result, error, step},
    symbols,
};
use crate::{
    base::text::{contains, shown_path},
    toolchain::{
        flags::linker,
        objects::{self, archive::offset_in},
        process,
        query::DryRun,
        scratch::Scratch,
        words::{self, after, concat, expand_at_files, is_one_of},
    },
};
use std::{
    collections::HashSet,
    env,
    ffi::{OsStr, OsString},
    io::{self, Write},
    mem,
    path::{Path, PathBuf},
    process::{Command, ExitStatus},
};

/// In bytes. Longer command lines go through a file.
const MAX_COMMAND: usize = 100_000;

/// An argument of the linker.
enum Word {
    Other(OsString),
    /// A file with device code, by its place in `Inputs::files`.
    Input {
        file: usize,
        is_whole: bool,
    },
}

struct Jobs {
    /// Each is a program and its arguments.
    before: Vec<Vec<OsString>>,
    linker: OsString,
    arguments: Vec<OsString>,
    /// What the driver itself has to say.
    warnings: Vec<u8>,
}

impl Jobs {
    /// Gives none if the driver has an error to report, or does not link.
    fn of(link: &Link, extra: Option<&str>, scratch: &Scratch) -> Result<Option<Self>> {
        let arguments =
            extra.map(OsStr::new).into_iter().chain(link.arguments.iter().map(AsRef::as_ref));
        let DryRun { jobs: mut before, warnings } =
            DryRun::of(link.compiler, arguments, &scratch.new_folder()?)?;
        let last = before.pop().unwrap_or_default();
        Ok(match &*last {
            [linker, arguments @ ..] if !arguments.iter().any(|word| word == "-cc1") => {
                let arguments = expand_at_files(arguments);
                Some(Self { before, linker: linker.clone(), arguments, warnings })
            }
            _ => None,
        })
    }

    fn links_device_code(&self) -> bool {
        contains(self.linker.as_encoded_bytes(), "clang-linker-wrapper")
    }
}

/// Looks for clang's device code among the linker's inputs.
fn scan(arguments: &[OsString]) -> Result<(Inputs, Vec<Word>)> {
    let (mut inputs, mut scanned) = (Inputs::default(), Vec::new());
    for linker::Argument { words, input, is_whole } in linker::parse(arguments) {
        match input.map(|path| inputs.add(&path, Flavor::Clang)).transpose()?.flatten() {
            Some(file) => scanned.push(Word::Input { file, is_whole }),
            None => scanned.extend(words.iter().cloned().map(Word::Other)),
        }
    }
    Ok((inputs, scanned))
}

/// Such a link passes device code on to a later one.
fn is_partial(arguments: &[OsString]) -> bool {
    arguments.iter().any(|word| is_one_of(word, &["-r", "--relocatable"]))
}

pub fn link(link: &mut Link) -> Result<ExitStatus> {
    if link.arguments.iter().any(|word| word == "-###") {
        return link.run_unchanged();
    }
    let scratch = Scratch::new()?;
    let mut jobs = Jobs::of(link, None, &scratch)?;
    if let Some(plain) = jobs.take_if(|jobs| !jobs.links_device_code())
        && !is_partial(&plain.arguments)
        && !scan(&plain.arguments)?.0.files.is_empty()
    {
        // Without it, clang drops the device code of objects too.
        jobs = Jobs::of(link, Some("--offload-link"), &scratch)?;
    }
    let Some(jobs) = jobs.filter(Jobs::links_device_code) else { return link.run_unchanged() };
    if !Path::new(&jobs.linker).is_file() {
        return Err(error("clang-linker-wrapper is missing, and clang links device code with it")
            .remedy("install the clang-tools package of your clang's version")
            .into());
    }
    let _ = io::stderr().write_all(&jobs.warnings);
    for job in &jobs.before {
        step(&mut process::command_of(job))?;
    }

    let (mut inputs, words) = scan(&jobs.arguments)?;
    let wrapper = LinkerWrapper { program: &jobs.linker, path: search_path(link), words, scratch };
    symbols::read_clangs(&mut inputs, wrapper.program, &wrapper.scratch)?;
    if inputs.has_archive() {
        choose(&mut inputs, &wrapper.scratch, |trial_files| wrapper.trial(trial_files))?;
    }
    check_architectures(&inputs, link);
    let repaired = repair_declarations(&mut inputs);
    wrapper.run(&inputs, &repaired, &jobs.arguments)
}

/// Other compilers ignore clang's device code without a word.
pub fn link_without_clang(link: &mut Link) -> Result<ExitStatus> {
    warn_of_lost_code(link)?;
    link.run_unchanged()
}

pub fn warn_of_lost_code(link: &mut Link) -> Result<()> {
    let arguments = expand_at_files(link.arguments);
    if !is_partial(&arguments)
        && let Some(first) = scan(&arguments)?.0.files.first()
    {
        let (compiler, file) = (shown_path(link.compiler.as_ref()), shown_path(&first.path));
        let message = format!("{compiler} leaves out the device code that clang put in {file}");
        link.warn(error(message).remedy("link with clang++"));
    }
    Ok(())
}

/// The wrapper looks for the toolkit on the path, even where the driver was told of one.
fn search_path(link: &Link) -> Option<OsString> {
    let arguments = expand_at_files(link.arguments);
    let toolkit = arguments.iter().rev().find_map(|word| after(word, "--cuda-path="))?;
    let path = env::var_os("PATH")?;
    env::join_paths(env::split_paths(&path).chain([Path::new(toolkit).join("bin")])).ok()
}

/// The device code is linked for each architecture apart, so one can lack a kernel unnoticed.
fn check_architectures(inputs: &Inputs, link: &mut Link) {
    let known = || {
        inputs.units.iter().filter(|unit| unit.is_taken && !unit.symbols.architectures.is_empty())
    };
    let Some(first) = known().find(|unit| !inputs.files[unit.file].is_archive) else { return };
    let lacking = known().find_map(|unit| {
        Some((unit, first.symbols.architectures.difference(&unit.symbols.architectures).next()?))
    });
    if let Some((unit, architecture)) = lacking {
        let (name, first) = (inputs.name_of(unit), inputs.name_of(first));
        let message = format!("{name} has no device code for {architecture}, which {first} has");
        link.warn(error(message).remedy(format!("compile it with --offload-arch={architecture}")));
    }
}

/// Gives the files that have changed. What cannot be read is left for nvlink to judge.
fn repair_declarations(inputs: &mut Inputs) -> HashSet<usize> {
    let taken = inputs.units.iter_mut().filter(|unit| unit.is_taken);
    let kernels = taken.flat_map(|unit| mem::take(&mut unit.symbols.kernels)).collect();
    let mut repaired = HashSet::new();
    for unit in inputs.units.iter_mut().filter(|unit| unit.is_taken && unit.has_device_code) {
        let mut copy = None;
        for image in objects::images_in(&unit.bytes).unwrap_or_default() {
            for (at, byte) in cubin::repairs(image.bytes, &kernels).unwrap_or_default() {
                let copy = copy.get_or_insert_with(|| unit.bytes.to_vec());
                copy[offset_in(&unit.bytes, image.bytes) + at] = byte;
            }
        }
        if let Some(copy) = copy {
            unit.bytes = copy.into();
            repaired.insert(unit.file);
        }
    }
    repaired
}

struct LinkerWrapper<'a> {
    program: &'a OsStr,
    path: Option<OsString>,
    words: Vec<Word>,
    scratch: Scratch,
}

impl LinkerWrapper<'_> {
    fn command(&self, arguments: &[OsString]) -> Result<Command> {
        let mut command = Command::new(self.program);
        command.envs(self.path.iter().map(|path| ("PATH", path)));
        // After a failure, it leaves its own temporary files behind.
        command.env("TMPDIR", self.scratch.new_folder()?);
        if arguments.iter().map(|word| word.len()).sum::<usize>() <= MAX_COMMAND {
            command.args(arguments);
        } else {
            let file = self.scratch.write_apart("arguments", &words::joined(arguments))?;
            command.arg(concat(&["@".as_ref(), file.as_ref()]));
        }
        Ok(command)
    }

    fn trial(&self, trial_files: &[Vec<PathBuf>]) -> Result<Command> {
        let (mut arguments, mut seen) = (Vec::<OsString>::new(), HashSet::new());
        let program = self.scratch.new_folder()?.join("trial");
        for word in &self.words {
            match *word {
                Word::Other(_) if arguments.last().is_some_and(|last| last == "-o") => {
                    arguments.push(program.clone().into());
                }
                Word::Other(ref word) => arguments.push(word.clone()),
                Word::Input { file, .. } => {
                    // Only the last of them is an archive, which may be searched again.
                    let files = &trial_files[file];
                    let start = if seen.insert(file) { 0 } else { files.len() - 1 };
                    arguments.extend(files[start..].iter().map(Into::into));
                }
            }
        }
        // Given a ready image, the wrapper links no device code. A bare ELF header passes for one.
        let mut image = [0; 64];
        image[..7].copy_from_slice(b"\x7fELF\x02\x01\x01");
        image[16] = 1;
        let image = self.scratch.write_apart("image", &image)?;
        arguments.push(concat(&["--override-image=openmp=".as_ref(), image.as_ref()]));
        arguments.extend(TRIAL_FLAGS.map(Into::into));
        self.command(&arguments)
    }

    fn run(
        &self,
        inputs: &Inputs,
        repaired: &HashSet<usize>,
        original: &[OsString],
    ) -> Result<ExitStatus> {
        let mut copies = Vec::new();
        let mut copy = |path: &Path, bytes: &[u8]| -> Result<OsString> {
            let copy = self.scratch.write_apart(path, bytes)?;
            copies.push((copy.clone(), path.to_owned()));
            Ok(copy.into())
        };
        let mut replacements = Vec::new();
        for (number, file) in inputs.files.iter().enumerate() {
            let units = inputs.units_of(number);
            replacements.push(if file.is_archive {
                let taken = archive::of(units.iter().filter(|unit| unit.is_taken));
                // The code that registers the device image is not in the trial, and may need these.
                let rest = units.iter().filter(|unit| !unit.is_taken && !unit.has_device_code);
                (Some(copy(&file.path, &taken)?), copy(&file.path, &archive::of(rest))?)
            } else if repaired.contains(&number) {
                (None, copy(&file.path, &units[0].bytes)?)
            } else {
                (None, file.path.clone().into())
            });
        }
        let mut arguments = Vec::new();
        for word in &self.words {
            match *word {
                Word::Other(ref word) => arguments.push(word.clone()),
                Word::Input { file, is_whole } => {
                    let (taken, rest) = &mut replacements[file];
                    if let Some(taken) = taken.take() {
                        arguments.extend(["--whole-archive".into(), taken]);
                        arguments.extend((!is_whole).then(|| "--no-whole-archive".into()));
                    }
                    arguments.push(rest.clone());
                }
            }
        }
        let status = process::status(&mut self.command(&arguments)?)?;
        depfile::restore(original, &copies)?;
        Ok(status)
    }
}
