//! Reads, compares and replaces files.

use super::diagnostic::{Code, Diagnostic};
use encoding_rs::{Encoding, UTF_8};
use std::{
    fmt::Display,
    fs::{self, Metadata, Permissions},
    io::{self, Write},
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::Path,
};
use tempfile::TempPath;

pub fn cannot_write(path: &Path, cause: impl Display) -> Diagnostic {
    Diagnostic::error(Code::Output, format!("cannot write {}: {cause}", path.display()))
}

/// The same under all of a file's names.
pub fn identity(metadata: &Metadata) -> (u64, u64) {
    (metadata.dev(), metadata.ino())
}

pub fn is_same_file(a: &Path, b: &Path) -> bool {
    let identity_of = |path| fs::metadata(path).ok().as_ref().map(identity);
    identity_of(a).is_some_and(|a| Some(a) == identity_of(b))
}

/// Whether it exists and is no regular file, as a pipe or a device.
pub fn is_stream(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|metadata| !metadata.is_file())
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Leaves a pipe alone, since it can be read only once and may never end.
pub fn read_regular(path: &Path) -> Option<Vec<u8>> {
    path.is_file().then(|| fs::read(path).ok())?
}

/// Writes a file beside `target` that can be renamed to it, with the permissions of the `old` one.
pub fn stage(target: &Path, bytes: &[u8], old: Option<Metadata>) -> io::Result<TempPath> {
    let mut file = tempfile::Builder::new()
        .prefix(".hetero-dc.")
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder_of(target))?;
    if let Some(old) = old {
        file.as_file().set_permissions(old.permissions())?;
    }
    file.write_all(bytes)?;
    Ok(file.into_temp_path())
}

/// No reader ever sees a part of the new text.
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    // A symbolic link stays one.
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.into());
    Ok(stage(&path, bytes, fs::metadata(&path).ok())?.persist(&path)?)
}

/// A file that would not change keeps its time, so that a build has nothing to do.
pub fn replace_if_changed(path: &Path, bytes: &[u8]) -> io::Result<()> {
    if fs::read(path).is_ok_and(|old| old == bytes) { Ok(()) } else { replace(path, bytes) }
}

/// Like `replace_if_changed`, for a name that the user has chosen and that may be a stream's.
pub fn write_output(path: &Path, bytes: &[u8]) -> io::Result<()> {
    if is_stream(path) { fs::write(path, bytes) } else { replace_if_changed(path, bytes) }
}

/// A file of flags or commands, without its byte order mark. Its bytes need not be UTF-8.
pub fn read_text(path: impl AsRef<Path>) -> io::Result<Vec<u8>> {
    let mut bytes = fs::read(path)?;
    let (encoding, mark) = Encoding::for_bom(&bytes).unwrap_or((UTF_8, 0));
    if encoding == UTF_8 && !bytes.contains(&0) {
        return Ok(bytes.split_off(mark));
    }
    let cause = match encoding == UTF_8 {
        true => "it has zero bytes, as UTF-16 text has".into(),
        false => format!("it is encoded in {}", encoding.name()),
    };
    Err(io::Error::new(io::ErrorKind::InvalidData, cause))
}
