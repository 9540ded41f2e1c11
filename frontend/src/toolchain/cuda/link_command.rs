//! Splits a command with which nvcc links into its options and files.

use super::flags::{expand_options_files, items, value};
use crate::toolchain::words::{after, is_among, is_one_of};
use std::{ffi::OsString, path::Path};

// Each list has the short and the long names of some options.
pub const STOP_BEFORE_DEVICE_LINK: &str = "-c --compile -dc --device-c -dw --device-w -E --preprocess \
    -M --generate-dependencies -MM --generate-nonsystem-dependencies -cuda --cuda -ptx --ptx \
    -cubin --cubin -fatbin --fatbin -optix-ir --optix-ir -ltoir --ltoir -lib --lib -nodlink --no-device-link \
    -r --host-relocatable-link -dryrun --dryrun -clean --clean-targets -V --version -h --help";

const TAKE_ANY_TEXT: &str = "-include --pre-include -MF --dependency-output -MT -time --time \
    --dependency-target-name -ccbin --compiler-bindir -arbin --archiver-binary -D --define-macro \
    -Xcompiler --compiler-options -Xlinker --linker-options -Xarchive --archive-options -Xptxas \
    --ptxas-options -Xnvlink --nvlink-options -run-args --run-args -e --entries";

const CHOOSE_LAST_STEP: &str = "-link --link -dlink --device-link -run --run";

pub enum Role {
    Output,
    LastStep,
    Language,
    Libraries(Vec<OsString>),
    Folders(Vec<OsString>),
    File,
    Other,
}

/// An option with its value, or a file.
pub struct Argument {
    pub words: Vec<OsString>,
    pub role: Role,
}

/// The role of the argument that starts `words`, and how many words it has.
fn role_of(words: &[OsString]) -> (Role, usize) {
    let word = &words[0];
    let list = |short, long| {
        let (list, length) = value(words, short, long).or(after(word, short).zip(Some(1)))?;
        Some((items(list), length))
    };
    if is_among(word, TAKE_ANY_TEXT) {
        (Role::Other, words.len().min(2))
    } else if is_among(word, CHOOSE_LAST_STEP) {
        (Role::LastStep, 1)
    } else if let Some((_, length)) = value(words, "-o", "--output-file") {
        (Role::Output, length)
    } else if let Some((_, length)) = value(words, "-x", "--x") {
        (Role::Language, length)
    } else if let Some((_, length)) = value(words, "-ldir", "--libdevice-directory") {
        (Role::Other, length)
    } else if is_one_of(word, &["-lineinfo", "-lto", "-ltoir", "-lib"]) {
        (Role::Other, 1)
    } else if let Some((names, length)) = list("-l", "--library") {
        (Role::Libraries(names), length)
    } else if let Some((folders, length)) = list("-L", "--library-path") {
        (Role::Folders(folders), length)
    } else if after(word, "-").is_none() && Path::new(word).is_file() {
        (Role::File, 1)
    } else {
        (Role::Other, 1)
    }
}

pub fn parse(arguments: &[OsString]) -> Vec<Argument> {
    let words = expand_options_files(arguments);
    let (mut parsed, mut rest) = (Vec::new(), words.as_slice());
    while !rest.is_empty() {
        let (role, length) = role_of(rest);
        parsed.push(Argument { words: rest[..length].into(), role });
        rest = &rest[length..];
    }
    parsed
}
