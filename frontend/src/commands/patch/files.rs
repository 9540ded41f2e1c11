//! Finds, reads and writes the sources of a tree.

use crate::base::{
    diagnostic::{Code, Diagnostic, Diagnostics},
    files::{cannot_write, replace},
};
use std::{
    fmt::Display,
    fs, io,
    path::{Path, PathBuf},
};
use walkdir::{DirEntry, WalkDir};

const EXTENSIONS: &[&str] = &[
    "c", "h", "cc", "cp", "cpp", "cxx", "c++", "hh", "hpp", "hxx", "h++", "inc", "inl", "ipp",
    "tcc", "tpp", "txx",
];

pub struct File {
    pub path: PathBuf,
    /// The path from the tree's folder.
    pub name: PathBuf,
    pub text: Vec<u8>,
}

/// A byte in one of the tree's files.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub file: usize,
    pub offset: usize,
}

pub fn read_tree(folder: &Path) -> Result<Vec<File>, Diagnostics> {
    if let Err(error) = fs::read_dir(folder) {
        return Err(unreadable(folder, &error).remedy("name the folder of the sources").into());
    }
    let failure = |path: &Path, cause: &dyn Display| {
        unreadable(path, cause).remedy("make it readable, or move it out of the folder")
    };
    let (mut files, mut errors) = (Vec::new(), Vec::new());
    let walk = WalkDir::new(folder).min_depth(1).sort_by_file_name();
    for entry in walk.into_iter().filter_entry(|entry| !is_skipped(entry)) {
        match entry {
            Ok(entry) if is_source(&entry) => {
                let path = entry.into_path();
                let name = path.strip_prefix(folder).unwrap_or(&path).into();
                match read(&path) {
                    Ok(text) => files.push(File { path, name, text }),
                    Err(error) => errors.push(error),
                }
            }
            Ok(_) => {}
            Err(error) => {
                let cause = error.io_error().map_or_else(|| error.to_string(), ToString::to_string);
                errors.push(failure(error.path().unwrap_or(folder), &cause));
            }
        }
    }
    if errors.is_empty() { Ok(files) } else { Err(Diagnostics(errors)) }
}

fn read(path: &Path) -> Result<Vec<u8>, Diagnostic> {
    let text = fs::read(path).map_err(|error| {
        unreadable(path, &error).remedy("make it readable, or move it out of the folder")
    })?;
    // Passing over such a file would leave its calls unmatched without a word.
    let is_wide = matches!(text[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [0, ..] | [_, 0, ..]);
    if is_wide {
        return Err(unreadable(path, &"it is UTF-16, UTF-32 or binary")
            .remedy("save it as UTF-8, or move it out of the folder"));
    }
    Ok(text)
}

fn unreadable(path: &Path, cause: &dyn Display) -> Diagnostic {
    Diagnostic::error(Code::Input, format!("cannot read {}: {cause}", path.display()))
}

fn is_skipped(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    let is_our_header = name.split('.').next() == Some("hpvm_dclib");
    name.starts_with('.') || name.contains(".deepcopy.") || is_our_header
}

fn is_source(entry: &DirEntry) -> bool {
    let extension = entry.path().extension().unwrap_or_default();
    entry.file_type().is_file() && EXTENSIONS.iter().any(|e| extension.eq_ignore_ascii_case(e))
}

/// A half-patched tree mixes the two heaps, so every file is checked before the first is replaced.
pub fn write_all(changes: &[(&PathBuf, &[u8])]) -> Result<(), Diagnostics> {
    let refusals: Vec<_> = changes
        .iter()
        .filter_map(|(path, _)| Some(cannot_write(path, check_writable(path).err()?)))
        .map(|error| error.remedy("make it and its folder writable; no file has been changed"))
        .collect();
    if !refusals.is_empty() {
        return Err(Diagnostics(refusals));
    }
    for (done, (path, text)) in changes.iter().enumerate() {
        replace(path, text).map_err(|error| {
            cannot_write(path, error).remedy(format!(
                "check that the disk has room, and run again; {done} file(s) are already patched"
            ))
        })?;
    }
    Ok(())
}

fn check_writable(path: &Path) -> io::Result<()> {
    // Renaming over a file ignores its own permissions.
    if fs::metadata(path)?.permissions().readonly() {
        return Err(io::Error::other("it is read-only"));
    }
    fs::OpenOptions::new().write(true).open(path)?;
    tempfile::tempfile_in(path.parent().unwrap_or(Path::new("."))).map(drop)
}
