//! Links with nvcc, whose device link takes every member of every archive that it is given.

use super::{
    archive,
    choose::{TRIAL_FLAGS, choose},
    clang, depfile,
    inputs::{Flavor, Inputs, read_linkable},
    request::Link,
    stop::{Result, error, step},
    symbols,
};
use crate::toolchain::{
    cuda::link_command::{Argument, Role, STOP_BEFORE_DEVICE_LINK, parse},
    flags::linker::find_library,
    process,
    scratch::Scratch,
    search::beside,
    words::{concat, is_among, is_one_of},
};
use object::{Object, ObjectSymbol};
use std::{
    collections::HashSet,
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
    process::{Command, ExitStatus},
};

fn has_extension(path: &OsStr, extensions: &[&str]) -> bool {
    Path::new(path).extension().is_some_and(|extension| is_one_of(extension, extensions))
}

fn files(arguments: &[Argument]) -> impl Iterator<Item = &OsString> {
    let files = arguments.iter().filter(|argument| matches!(argument.role, Role::File));
    files.map(|argument| &argument.words[0])
}

fn defines_main(object: &OsStr) -> bool {
    let bytes = read_linkable(object.as_ref()).unwrap_or_default();
    object::File::parse(&*bytes).is_ok_and(|file| {
        file.symbols().any(|symbol| symbol.name() == Ok("main") && !symbol.is_undefined())
    })
}

/// An argument of the link.
enum Word {
    Other(OsString),
    /// Left out of a trial.
    Final(OsString),
    Input(usize),
}

pub fn link(link: &mut Link) -> Result<ExitStatus> {
    let mut arguments = parse(link.arguments);
    let has = |options| arguments.iter().any(|argument| is_among(&argument.words[0], options));
    if has(STOP_BEFORE_DEVICE_LINK) {
        return link.run_unchanged();
    }
    let is_device_link = has("-dlink --device-link");
    clang::warn_of_lost_code(link)?;
    // Without `main`, the host code that decides is yet to come.
    if !scan(&arguments, is_device_link)?.0.has_archive()
        || is_device_link && !files(&arguments).any(|file| defines_main(file))
    {
        return link.run_unchanged();
    }
    let all_members = |cause: String| error(format!("nvcc links every archive member: {cause}"));
    let Some(cuobjdump) = beside(link.compiler, "cuobjdump") else {
        link.warn(all_members("cuobjdump is missing".into()).remedy("install it beside nvcc"));
        return link.run_unchanged();
    };
    if files(&arguments).any(|file| has_extension(file, &["cubin", "ptx", "fatbin"])) {
        let warning = all_members("an input is a bare device image".into());
        link.warn(warning.remedy("link objects from -dc"));
        return link.run_unchanged();
    }

    let scratch = Scratch::new()?;
    compile_sources(link.compiler, &mut arguments, &scratch)?;
    let (mut inputs, words) = scan(&arguments, is_device_link)?;
    let mut replacements: Vec<_> = inputs.files.iter().map(|file| file.path.clone()).collect();
    let mut copies = Vec::new();
    if let Some(unread) = symbols::read_nvccs(&mut inputs, &cuobjdump, &scratch)? {
        let name = inputs.name_of(&inputs.units[unread]);
        let warning =
            all_members(format!("{name} has only PTX or LTO code, which shows no symbols"));
        link.warn(warning.remedy("compile it for a real GPU too, as -arch=sm_90 does"));
    } else {
        choose(&mut inputs, &scratch, |trial_files| {
            trial(link.compiler, &words, trial_files, &scratch)
        })?;
        for (number, file) in inputs.files.iter().enumerate().filter(|(_, file)| file.is_archive) {
            let units = inputs.units_of(number).iter();
            let kept = archive::of(units.filter(|unit| unit.is_taken || !unit.has_device_code));
            replacements[number] = scratch.write_apart(&file.path, &kept)?;
            copies.push((replacements[number].clone(), file.path.clone()));
        }
    }
    let words = words.into_iter().map(|word| match word {
        Word::Other(word) | Word::Final(word) => word,
        Word::Input(file) => replacements[file].clone().into(),
    });
    let words: Vec<_> = words.collect();
    let status = process::status(Command::new(link.compiler).args(&words))?;
    depfile::restore(&words, &copies)?;
    Ok(status)
}

/// Replaces each source by its object.
fn compile_sources(nvcc: &OsStr, arguments: &mut Vec<Argument>, scratch: &Scratch) -> Result<()> {
    let is_flag = |argument: &&Argument| matches!(argument.role, Role::Other | Role::Language);
    let flags: Vec<_> = arguments.iter().filter(is_flag).flat_map(|a| a.words.clone()).collect();
    let has_language = arguments.iter().any(|argument| matches!(argument.role, Role::Language));
    arguments.retain(|argument| !matches!(argument.role, Role::Language));
    for argument in arguments.iter_mut().filter(|argument| matches!(argument.role, Role::File)) {
        let source = &mut argument.words[0];
        if has_language || has_extension(source, &["cu", "c", "cc", "cpp", "cxx"]) {
            let name = Path::new(source).with_extension("o");
            let object = scratch.new_folder()?.join(name.file_name().unwrap_or_default());
            step(Command::new(nvcc).args(&flags).arg("-c").arg(&source).arg("-o").arg(&object))?;
            *source = object.into();
        }
    }
    Ok(())
}

fn scan(arguments: &[Argument], is_device_link: bool) -> Result<(Inputs, Vec<Word>)> {
    let mut folders = Vec::new();
    for argument in arguments {
        if let Role::Folders(more) = &argument.role {
            folders.extend(more.iter().map(PathBuf::from));
        }
    }
    let (mut inputs, mut scanned) = (Inputs::default(), Vec::new());
    let mut input = |path: Option<PathBuf>, word: OsString| -> Result<Word> {
        // nvlink knows its own runtime by name, and leaves it out where it is not needed.
        let path = path.filter(|path| !path.ends_with("libcudadevrt.a"));
        let file = path.map(|path| inputs.add(&path, Flavor::Nvcc)).transpose()?.flatten();
        Ok(file.map_or(Word::Other(word), Word::Input))
    };
    for Argument { words, role } in arguments {
        match role {
            Role::File => scanned.push(input(Some(words[0].clone().into()), words[0].clone())?),
            Role::Libraries(names) => {
                for name in names {
                    let word = concat(&["--library=".as_ref(), name]);
                    scanned.push(input(find_library(name, &folders, false), word)?);
                }
            }
            Role::Output | Role::LastStep => scanned.extend(words.iter().cloned().map(Word::Final)),
            // CMake passes it to every device link, whatever the objects are for.
            _ if is_device_link && is_one_of(&words[0], &["-shared", "--shared"]) => {
                scanned.push(Word::Final(words[0].clone()));
            }
            _ => scanned.extend(words.iter().cloned().map(Word::Other)),
        }
    }
    Ok((inputs, scanned))
}

fn trial(
    nvcc: &OsStr,
    words: &[Word],
    trial_files: &[Vec<PathBuf>],
    scratch: &Scratch,
) -> Result<Command> {
    let (mut command, mut seen) = (Command::new(nvcc), HashSet::new());
    for word in words {
        match *word {
            Word::Other(ref word) => command.arg(word),
            // nvcc searches all archives as one group, so once is enough.
            Word::Input(file) if seen.insert(file) => command.args(&trial_files[file]),
            Word::Input(_) | Word::Final(_) => continue,
        };
    }
    command.args(["-nodlink", "-Xlinker", &TRIAL_FLAGS.join(","), "-o"]);
    command.arg(scratch.new_folder()?.join("trial"));
    Ok(command)
}
