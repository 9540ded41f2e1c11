//! Puts the user's files back into the linker's `--dependency-file`. A build system would otherwise
//! miss their changes, and link again every time for want of the temporary copies.

use super::stop::{Result, error};
use crate::{
    base::{
        files,
        text::{replaced, shown_path},
    },
    toolchain::depfile::escaped,
};
use std::{
    ffi::{OsStr, OsString},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

/// `copies` has each temporary file, and the file that it stands for.
pub fn restore(arguments: &[OsString], copies: &[(PathBuf, PathBuf)]) -> Result<()> {
    let words =
        arguments.iter().flat_map(|word| word.as_bytes().split(|byte| b",=".contains(byte)));
    let mut words = words.skip_while(|word| *word != b"--dependency-file");
    let Some(path) = words.nth(1).map(|path| Path::new(OsStr::from_bytes(path))) else {
        return Ok(());
    };
    let Some(mut text) = files::read_regular(path) else {
        return Ok(());
    };
    for (copy, original) in copies {
        // lld escapes names for make, and GNU ld does not.
        for copy in [escaped(copy), copy.as_os_str().as_bytes().into()] {
            text = replaced(&text, &copy, &escaped(original));
        }
    }
    files::replace(path, &text).map_err(|cause| {
        error(format!("cannot write {}: {cause}", shown_path(path)))
            .remedy("check that its folder is writable and has room")
            .into()
    })
}
