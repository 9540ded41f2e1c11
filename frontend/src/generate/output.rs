//! Joins the input with the generated code, and writes the result atomically.

use super::pipeline::Generated;
use crate::base::{
    diagnostic::Diagnostic,
    files::{self, folder_of, is_same_file},
    input::{self, Flow, GENERATED_MARK, Input},
};
use std::{
    fs, io,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

/// The source is not a header, though it is included like one.
const BEFORE_INCLUDE: &str = r#"#ifdef __clang__
#pragma clang diagnostic ignored "-Wheader-hygiene"
#else
#pragma GCC diagnostic ignored "-Wsubobject-linkage"
#endif
"#;

/// Writes to `chosen`, or to the input's default output. A file that would not change is left alone.
pub fn write(
    input: &Input,
    generated: &Generated,
    chosen: Option<&Path>,
) -> Result<(), Diagnostic> {
    let path = chosen.map_or_else(|| input.default_output(), PathBuf::from);
    let failure = |cause: &dyn std::fmt::Display| files::cannot_write(&path, cause);
    let io_failure = |error: io::Error| {
        failure(&error).remedy("check that the folder exists, is writable and has room, or use -o")
    };
    let is_stream = files::is_stream(&path);
    let old = if is_stream { None } else { fs::read(&path).ok() };

    let own_source = (input.flow == Flow::Source).then_some(&input.path);
    if own_source.into_iter().chain(&generated.included_files).any(|file| is_same_file(file, &path))
    {
        return Err(failure(&"it is one of the program's own sources")
            .remedy("choose another name with -o"));
    }
    let is_derived = |text: &[u8]| {
        text.is_empty()
            || input::generated_start(text).is_some()
            || input::first_line_marker(text).is_some()
    };
    if chosen.is_none() && input.flow == Flow::Source && !old.as_deref().is_none_or(is_derived) {
        return Err(
            failure(&"it exists, and hetero-dc did not write it").remedy("move it away, or use -o")
        );
    }

    let text = match input.flow {
        Flow::InPlace => appended(input, &generated.code),
        Flow::Source => {
            let folder = (!is_stream).then(|| folder_of(&path));
            let mut text = before_include(generated, input.is_c()).into_bytes();
            text.extend(generated.stale_prologue.bytes());
            text.extend(include_line(&input.path, folder).map_err(io_failure)?);
            text.extend(GENERATED_MARK.bytes().chain(generated.code.bytes()));
            text
        }
    };
    files::write_output(&path, &text).map_err(io_failure)
}

pub(crate) fn before_include(generated: &Generated, is_c: bool) -> String {
    let knows = if generated.knows_device_roots { "#define HPVM_DC_KNOWS_ROOTS 2\n" } else { "" };
    [if is_c { "" } else { BEFORE_INCLUDE }, knows].concat()
}

fn appended(input: &Input, code: &str) -> Vec<u8> {
    let preprocessed = &input.text;
    let mut text = preprocessed.to_vec();
    if code.is_empty() {
        return text;
    }
    if !text.ends_with(b"\n") {
        text.push(b'\n');
    }
    text.extend(GENERATED_MARK.bytes());
    // Without a line marker, errors and debug information would point past the source's end. The
    // name follows the usual `file.cc` to `file.deepcopy.cc`, so the text depends on no path.
    if let Some(source) = input::first_line_marker(preprocessed) {
        let stem =
            source.iter().rposition(|&byte| byte == b'.').map_or(source, |dot| &source[..dot]);
        let extension: &[u8] = if input.is_c() { b"c" } else { b"cc" };
        let line = memchr::memchr_iter(b'\n', &text).count() + 2;
        text.extend(
            [format!("# {line} \"").as_bytes(), stem, b".deepcopy.", extension, b"\"\n"].concat(),
        );
    }
    text.extend(code.bytes());
    text
}

/// Angle brackets serve only an absolute path.
pub(crate) fn spelled_include(path: &Path) -> Option<Vec<u8>> {
    let brackets = [*b"\"\""].into_iter().chain(path.is_absolute().then_some(*b"<>"));
    let path = path.as_os_str().as_bytes();
    let is_safe = |[_, close]: &[u8; 2]| {
        !path.iter().any(|byte| [*close, b'\n', b'\r'].contains(byte)) && !path.ends_with(b"\\")
    };
    let [open, close] = brackets.into_iter().find(is_safe)?;
    Some([b"#include ".as_slice(), &[open], path, &[close, b'\n']].concat())
}

/// Includes `source` from a file in `folder`, by a relative path where the syntax allows one.
pub(crate) fn include_line(source: &Path, folder: Option<&Path>) -> io::Result<Vec<u8>> {
    // The file's own name is kept, since includes are looked up beside a link and not its target.
    let absolute =
        fs::canonicalize(folder_of(source))?.join(source.file_name().unwrap_or_default());
    let folder = folder.map(fs::canonicalize).transpose()?;
    let relative = folder.and_then(|folder| pathdiff::diff_paths(&absolute, folder));
    let line = relative.iter().chain([&absolute]).find_map(|path| spelled_include(path));
    line.ok_or_else(|| {
        io::Error::other(
            "no #include can spell the source's path; rename it, or preprocess it first",
        )
    })
}
