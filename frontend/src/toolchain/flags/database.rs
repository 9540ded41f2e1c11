//! Reads a file's flags from `compile_commands.json`.

use super::{CompilerCommand, Role, parsing::for_parsing};
use crate::{
    base::{
        diagnostic::{Code, Diagnostic},
        files::{is_same_file, read_regular, read_text},
    },
    toolchain::words::{at_files, check_encodings},
};
use serde_json::Value;
use std::{
    env,
    ffi::{OsStr, OsString},
    io::ErrorKind,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

pub struct Entry {
    /// The compiler, after anything that runs it.
    pub program: Vec<OsString>,
    /// As that compiler has them.
    pub own_flags: Vec<OsString>,
    /// As `generate` takes them.
    pub flags: Vec<OsString>,
    /// That they were read from.
    pub files: Vec<PathBuf>,
    pub warnings: Vec<Diagnostic>,
}

fn words_of(entry: &Value) -> Option<Vec<OsString>> {
    let words: Vec<OsString> = match entry["arguments"].as_array() {
        Some(words) => {
            words.iter().map(|word| word.as_str().map(Into::into)).collect::<Option<_>>()?
        }
        None => shlex::split(entry["command"].as_str()?)?.into_iter().map(Into::into).collect(),
    };
    Some(words).filter(|words| !words.is_empty())
}

/// A unity build compiles only files that include the sources.
fn includes(file: &Path, source: &Path) -> bool {
    let text = read_regular(file).unwrap_or_default();
    let names = text.split(|&byte| byte == b'\n').filter_map(|line| {
        match line.strip_prefix(b"#include")?.trim_ascii() {
            [b'"', name @ .., b'"'] | [b'<', name @ .., b'>'] => Some(OsStr::from_bytes(name)),
            _ => None,
        }
    });
    names.map(|name| file.with_file_name(name)).any(|named| is_same_file(&named, source))
}

/// `place` is the database or its folder, and `source` is absolute. The process moves to the folder
/// that the flags' paths start from.
pub fn look_up(place: &Path, source: &Path) -> Result<Entry, Diagnostic> {
    let path = if place.is_dir() { place.join("compile_commands.json") } else { place.into() };
    let failure = |cause: &dyn std::fmt::Display| {
        Diagnostic::error(Code::Flag, format!("cannot take flags from {}: {cause}", path.display()))
            .remedy(
                "have the build write it again; for CMake, set CMAKE_EXPORT_COMPILE_COMMANDS=ON",
            )
    };
    let text = read_text(&path).map_err(|error| match error.kind() {
        ErrorKind::InvalidData => failure(&error).remedy("save it as UTF-8"),
        _ => failure(&error),
    })?;
    let entries: Vec<Value> = serde_json::from_slice(&text).map_err(|error| failure(&error))?;
    let home = std::path::absolute(&path).map_err(|error| failure(&error))?;
    let folder_of = |entry: &Value| Some(home.parent()?.join(entry["directory"].as_str()?));
    let files_of = || {
        let file_of = |entry: &Value| Some(folder_of(entry)?.join(entry["file"].as_str()?));
        entries.iter().filter_map(move |entry| Some((entry, file_of(entry)?)))
    };
    let mut own: Vec<_> = files_of().filter(|(_, file)| is_same_file(file, source)).collect();
    if own.is_empty() {
        own.extend(files_of().filter(|(_, file)| includes(file, source)));
    }
    let (mut found, mut files) = (Vec::new(), vec![home.clone()]);
    // The first is read last, so that the process ends up in its folder.
    for (entry, file) in own.iter().rev() {
        let (words, folder): (_, PathBuf) = words_of(entry)
            .zip(folder_of(entry))
            .ok_or_else(|| failure(&"the file's command cannot be split into words"))?;
        env::set_current_dir(&folder)
            .map_err(|error| failure(&format_args!("{}: {error}", folder.display())))?;
        check_encodings(&words)?;
        files.extend(at_files(&words));
        let command = CompilerCommand::parse(&words);
        let argument = command
            .arguments
            .iter()
            .find(|argument| is_same_file(argument.words[0].as_ref(), file));
        let Some(Role::Source(language)) = argument.map(|argument| argument.role) else {
            return Err(failure(&"the file's command does not compile it as C, C++ or CUDA"));
        };
        found.push((command.flags_for(language), command));
    }
    let (flags, command) = found.pop().ok_or_else(|| {
        failure(&format_args!("it has no command for {}", source.display()))
            .remedy("add the file to the build, or leave out -p and pass its flags after `--`")
    })?;
    let differs =
        |(other, _): &(Vec<OsString>, _)| for_parsing(other, false) != for_parsing(&flags, false);
    let warning = found.iter().any(differs).then(|| {
        let message = format!(
            "{} is compiled with several sets of flags, and the first is used",
            source.display()
        );
        Diagnostic::error(Code::Flag, message)
            .remedy("to serve each, build with `hetero-dc launch`")
            .into_warning()
    });
    let own_flags = command.flags().flatten().cloned().collect();
    Ok(Entry {
        program: command.program,
        own_flags,
        flags,
        files,
        warnings: warning.into_iter().collect(),
    })
}
