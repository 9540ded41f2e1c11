//! Command lines as text: response files, and the jobs that `clang -###` prints.

use std::{
    cell::RefCell,
    ffi::{OsStr, OsString},
    fs,
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::PathBuf,
};

/// Files that name each other would otherwise never end.
const MAX_FILES: usize = 2000;

/// Takes the words up to the end of the line. A backslash escapes any byte.
pub fn split_line(text: &mut &[u8], quotes: &[u8]) -> Vec<OsString> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<Vec<u8>>, None);
    while let Some(&byte) = text.split_off_first() {
        if byte == b'\\' {
            word.get_or_insert_default().extend(text.split_off_first());
        } else if quote == Some(byte) {
            quote = None;
        } else if quote.is_none() && quotes.contains(&byte) {
            quote = Some(byte);
            word.get_or_insert_default();
        } else if quote.is_some() || !byte.is_ascii_whitespace() {
            word.get_or_insert_default().push(byte);
        } else if byte == b'\n' {
            break;
        } else {
            words.extend(word.take());
        }
    }
    words.into_iter().chain(word).map(OsString::from_vec).collect()
}

/// Replaces each option that names files by the words in them. `files_of` sees the words that are
/// left, last first, and gives how many of them the next option has, and its files. An option whose
/// files cannot be read stays, for the compiler to report.
pub fn expand(
    arguments: &[OsString],
    quotes: &[u8],
    files_of: impl Fn(&[OsString]) -> Option<(usize, Vec<OsString>)>,
) -> Vec<OsString> {
    let mut left: Vec<_> = arguments.iter().rev().cloned().collect();
    let (mut expanded, mut budget) = (Vec::new(), MAX_FILES);
    while !left.is_empty() {
        if let Some((length, files)) = files_of(&left).filter(|_| budget > 0)
            && let Ok(texts) = files.iter().map(fs::read).collect::<Result<Vec<_>, _>>()
        {
            budget -= 1;
            left.truncate(left.len() - length);
            let texts: Vec<_> = texts
                .iter()
                .map(|text| text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text))
                .collect();
            let texts = texts.join(&b'\n');
            let (mut text, start) = (texts.as_slice(), left.len());
            while !text.is_empty() {
                left.extend(split_line(&mut text, quotes));
            }
            left[start..].reverse();
        } else {
            expanded.extend(left.pop());
        }
    }
    expanded
}

/// Expands `@file`, as GCC, LLVM and their linkers do.
pub fn expand_at_files(arguments: &[OsString]) -> Vec<OsString> {
    expand(arguments, b"\"'", |left| Some((1, vec![after(left.last()?, "@")?.into()])))
}

/// The files that `expand_at_files` reads.
pub fn at_files(arguments: &[OsString]) -> Vec<PathBuf> {
    let files = RefCell::new(Vec::new());
    expand(arguments, b"\"'", |left| {
        let file = after(left.last()?, "@")?;
        files.borrow_mut().extend(std::path::absolute(file).ok().filter(|path| path.is_file()));
        Some((1, vec![file.into()]))
    });
    files.into_inner()
}

/// The contents of an `@file`.
pub fn joined(words: &[OsString]) -> Vec<u8> {
    let mut text = Vec::new();
    for word in words {
        text.push(b'"');
        for &byte in word.as_bytes() {
            text.extend(b"\\\"".contains(&byte).then_some(b'\\'));
            text.push(byte);
        }
        text.extend(b"\"\n");
    }
    text
}

pub fn after<'a>(word: &'a OsStr, prefix: &str) -> Option<&'a OsStr> {
    word.as_bytes().strip_prefix(prefix.as_bytes()).map(OsStr::from_bytes)
}

pub fn is_one_of(word: &OsStr, words: &[&str]) -> bool {
    words.iter().any(|other| word == *other)
}

pub fn concat(parts: &[&OsStr]) -> OsString {
    parts.iter().copied().collect()
}

pub fn replaced(text: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let (mut result, mut done) = (Vec::with_capacity(text.len()), 0);
    for start in memchr::memmem::find_iter(text, old) {
        result.extend_from_slice(&text[done..start]);
        result.extend_from_slice(new);
        done = start + old.len();
    }
    result.extend_from_slice(&text[done..]);
    result
}
