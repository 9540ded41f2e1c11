//! Finds the inputs on a command line in the syntax of GNU ld, which compilers share.

use crate::toolchain::words::{after, concat, is_one_of};
use std::{
    ffi::{OsStr, OsString},
    path::PathBuf,
};

/// An option with its value, or a file.
pub struct Argument<'a> {
    pub words: &'a [OsString],
    /// The object, archive or library that it names.
    pub input: Option<PathBuf>,
    /// Whether `--whole-archive` holds for it.
    pub is_whole: bool,
}

/// The options whose value, in the next word, can be the name of an object or an archive.
const TAKE_A_NAME: [&str; 11] = [
    "-o",
    "--output",
    "-L",
    "--library-path",
    "-h",
    "-soname",
    "-R",
    "--just-symbols",
    "-exclude-libs",
    "--exclude-libs",
    "--out-implib",
];

#[derive(Clone, Copy, Default)]
struct State {
    is_static: bool,
    is_whole: bool,
}

/// The value of the option that starts `words`, and how many words it has.
fn value<'a>(words: &'a [OsString], short: &str, long: &str) -> Option<(&'a OsStr, usize)> {
    if is_one_of(&words[0], &[short, long]) {
        return Some((words.get(1)?, 2));
    }
    let joined = after(&words[0], long).and_then(|rest| after(rest, "="));
    Some((joined.or(after(&words[0], short))?, 1))
}

/// Every `-L` serves every `-l`, wherever it stands.
fn folders(words: &[OsString]) -> Vec<PathBuf> {
    let root = words.iter().rev().find_map(|word| after(word, "--sysroot=")).unwrap_or_default();
    let folders = (0..words.len()).filter_map(|at| value(&words[at..], "-L", "--library-path"));
    let rooted = |folder| after(folder, "=").map_or(folder.into(), |rest| concat(&[root, rest]));
    folders.map(|(folder, _)| rooted(folder).into()).collect()
}

/// The file that `-lNAME` stands for.
pub fn find_library(name: &OsStr, folders: &[PathBuf], is_static: bool) -> Option<PathBuf> {
    let extensions = &[".so", ".a"][usize::from(is_static)..];
    let names: Vec<_> = match after(name, ":") {
        Some(exact) => vec![exact.into()],
        None => {
            extensions.iter().map(|end| concat(&["lib".as_ref(), name, end.as_ref()])).collect()
        }
    };
    let paths = folders.iter().flat_map(|folder| names.iter().map(|name| folder.join(name)));
    paths.into_iter().find(|path| path.is_file())
}

pub fn parse(words: &[OsString]) -> Vec<Argument<'_>> {
    let (folders, mut parsed) = (folders(words), Vec::new());
    let (mut state, mut saved, mut rest) = (State::default(), Vec::new(), words);
    while let Some(word) = rest.first() {
        let option = after(word, "-").map(|option| after(option, "-").unwrap_or(option));
        match option.and_then(OsStr::to_str).unwrap_or_default() {
            "Bstatic" | "static" | "dn" | "non_shared" => state.is_static = true,
            "Bdynamic" | "dy" | "call_shared" => state.is_static = false,
            "whole-archive" => state.is_whole = true,
            "no-whole-archive" => state.is_whole = false,
            "push-state" => saved.push(state),
            "pop-state" => state = saved.pop().unwrap_or(state),
            _ => {}
        }
        let (input, length) = match value(rest, "-l", "--library") {
            Some((name, length)) => (find_library(name, &folders, state.is_static), length),
            None if is_one_of(word, &TAKE_A_NAME) => (None, rest.len().min(2)),
            None => (option.is_none().then(|| word.into()), 1),
        };
        parsed.push(Argument { words: &rest[..length], input, is_whole: state.is_whole });
        rest = &rest[length..];
    }
    parsed
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inputs_are_told_from_values_and_know_the_linkers_state() {
        let folder = tempfile::tempdir().unwrap();
        let [shared, archive] = ["libx.so", "libx.a"].map(|name| folder.path().join(name));
        [&shared, &archive].iter().for_each(|file| std::fs::write(file, "").unwrap());
        let text =
            "-o out.o a.o --push-state -Bstatic --whole-archive -l x --pop-state -lx -lmissing -L";
        let words: Vec<_> = text.split(' ').map(Into::into).chain([folder.path().into()]).collect();
        let inputs = parse(&words).into_iter().filter_map(|own| Some((own.input?, own.is_whole)));
        assert_eq!(
            Vec::from_iter(inputs),
            [("a.o".into(), false), (archive, true), (shared, false)]
        );
    }
}
