//! Lists of dependencies in make's syntax, which Ninja and CMake read too.

use crate::base::{diagnostic::Diagnostic, files};
use std::{
    collections::HashSet,
    fs, io,
    os::unix::ffi::OsStrExt,
    path::{Component, Path, PathBuf},
};

/// As GCC and clang write a name.
pub(crate) fn escaped(path: &Path) -> Vec<u8> {
    let (mut text, mut backslashes) = (Vec::new(), 0);
    for &byte in path.as_os_str().as_bytes() {
        match byte {
            b' ' | b'\t' => text.extend(vec![b'\\'; backslashes + 1]),
            b'#' => text.push(b'\\'),
            b'$' => text.push(b'$'),
            _ => {}
        }
        backslashes = if byte == b'\\' { backslashes + 1 } else { 0 };
        text.push(byte);
    }
    text
}

/// Ninja cancels a `..` against the name before it, which may be a symbolic link.
fn direct(path: &Path) -> PathBuf {
    let has_detour =
        path.is_absolute() && path.components().any(|part| part == Component::ParentDir);
    let resolved = || Some(fs::canonicalize(path.parent()?).ok()?.join(path.file_name()?));
    has_detour.then(resolved).flatten().unwrap_or_else(|| path.into())
}

fn rules(target: &Path, source: &Path, headers: &[PathBuf]) -> Result<Vec<u8>, &'static str> {
    let name = |path: &Path| {
        if path.as_os_str().as_bytes().contains(&b'\n') {
            return Err("one of its files has a line break in its name");
        }
        Ok(escaped(path).split(|&byte| byte == b':').collect::<Vec<_>>().join(&b"\\:"[..]))
    };
    let mut seen = HashSet::new();
    let headers =
        headers.iter().map(|header| direct(header)).filter(|header| seen.insert(header.clone()));
    let headers = headers.map(|header| name(&header)).collect::<Result<Vec<_>, _>>()?;
    let mut text = [name(target)?, name(source)?].join(&b": "[..]);
    headers.iter().for_each(|header| text.extend([b" \\\n ", header.as_slice()].concat()));
    text.push(b'\n');
    // With a rule of its own, a header that has been deleted does not stop make.
    headers.iter().for_each(|header| text.extend([header.as_slice(), b":\n"].concat()));
    Ok(text)
}

/// Says that `target` depends on `source` and `headers`.
pub fn write(
    path: &Path,
    target: &Path,
    source: &Path,
    headers: &[PathBuf],
) -> Result<(), Diagnostic> {
    let failure = |cause: &dyn std::fmt::Display| files::cannot_write(path, cause);
    let mut named = [target, source].into_iter().chain(headers.iter().map(PathBuf::as_path));
    if named.any(|file| file == path || files::is_same_file(file, path)) {
        return Err(failure(&"it is one of the program's own files")
            .remedy("choose another name with --depfile"));
    }
    let text = rules(target, source, headers)
        .map_err(|cause| failure(&cause).remedy("rename it, since make cannot spell that"))?;
    if files::is_stream(path) { fs::write(path, text) } else { files::replace(path, &text) }
        .map_err(|error| {
            failure(&error).remedy("check that the folder exists, is writable and has room")
        })
}

/// Passes each name in `text`, still escaped, through `rename`. An empty one is dropped, with its
/// rule if it is a target.
fn renamed(mut text: &[u8], mut rename: impl FnMut(&[u8]) -> Vec<u8>) -> Vec<u8> {
    let mut result = Vec::new();
    while !text.is_empty() {
        let is_end = |&at: &usize| {
            let is_escaped = text[..at].ends_with(b"\\") && text[at] != b'\n';
            text[at..].starts_with(b"\\\n") || (text[at].is_ascii_whitespace() && !is_escaped)
        };
        let (word, rest) = text.split_at((0..text.len()).find(is_end).unwrap_or(text.len()));
        let (name, colon) = word.split_at(word.len() - usize::from(word.ends_with(b":")));
        let new = if name.is_empty() { Vec::new() } else { rename(name) };
        if name.is_empty() || !new.is_empty() {
            result.extend([&new, colon].concat());
        }
        result.extend(rest.first());
        text = rest.get(1..).unwrap_or_default();
    }
    result
}

/// Renames the files in another tool's list, if it has written one.
pub(crate) fn rename(path: &Path, rename: impl FnMut(&[u8]) -> Vec<u8>) -> io::Result<()> {
    if path.is_file() { files::replace(path, &renamed(&fs::read(path)?, rename)) } else { Ok(()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_names() {
        let headers = ["c:\\ d.h", "c:\\ d.h"].map(PathBuf::from);
        let text = rules("a $b.o".as_ref(), "#1 'x'.cc".as_ref(), &headers).unwrap();
        let header = r"c\:\\\ d.h";
        assert_eq!(text, format!("a\\ $$b.o: \\#1\\ 'x'.cc \\\n {header}\n{header}:\n").as_bytes());
        assert!(rules("a\nb".as_ref(), "c".as_ref(), &[]).is_err());
    }

    #[test]
    fn a_dropped_name_takes_its_rule_along() {
        let text = renamed(b"a.o : x\\ y.h gone \\\n z.h\ngone:\nz.h:\n", |name| match name {
            b"gone" => Vec::new(),
            _ => name.to_ascii_uppercase(),
        });
        assert_eq!(text, b"A.O : X\\ Y.H  \\\n Z.H\n\nZ.H:\n");
    }
}
