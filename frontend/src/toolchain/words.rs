//! Command lines as text: response files, and the jobs that `clang -###` prints.

use crate::base::{
    diagnostic::{Code, Diagnostic},
    files::read_text,
};
use std::{
    cell::RefCell,
    ffi::{OsStr, OsString},
    io::ErrorKind,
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
            && let Ok(texts) = files.iter().map(read_text).collect::<Result<Vec<_>, _>>()
        {
            budget -= 1;
            left.truncate(left.len() - length);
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

/// Like `expand_at_files`, where no compiler is left to report a file that cannot be read.
pub fn expand_all_at_files(flags: &[OsString]) -> Result<Vec<OsString>, Diagnostic> {
    let flags = expand_at_files(flags);
    match flags.iter().find_map(|flag| after(flag, "@")) {
        Some(file) => Err(Diagnostic::error(
            Code::Input,
            format!("cannot read the flags in {}", file.display()),
        )
        .remedy("check the file's name and permissions, and that it does not name itself")),
        None => Ok(flags),
    }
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

/// Refuses a file that `expand_at_files` leaves unread for its encoding.
pub fn check_encodings(arguments: &[OsString]) -> Result<(), Diagnostic> {
    at_files(arguments).iter().try_for_each(|file| match read_text(file) {
        Err(cause) if cause.kind() == ErrorKind::InvalidData => {
            let message = format!("cannot read the flags in {}: {cause}", file.display());
            Err(Diagnostic::error(Code::Input, message).remedy("save it as UTF-8"))
        }
        _ => Ok(()),
    })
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

/// `list` has spaces between its words.
pub fn is_among(word: &OsStr, list: &str) -> bool {
    list.split(' ').any(|other| word == other)
}

pub fn starts_with_any(word: &OsStr, starts: &[&str]) -> bool {
    starts.iter().any(|start| word.as_bytes().starts_with(start.as_bytes()))
}

pub fn concat(parts: &[&OsStr]) -> OsString {
    parts.iter().copied().collect()
}
