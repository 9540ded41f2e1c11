//! The launcher's own failures.

use crate::{
    base::{diagnostic::Diagnostic, files},
    toolchain::process::CannotRun,
};
use std::{io, path::Path};

pub fn cannot_run(error: CannotRun) -> Diagnostic {
    error.diagnostic("install it, or give its path after `launch`")
}

pub fn unwritable(path: &Path, error: &io::Error) -> Diagnostic {
    files::cannot_write(path, error)
        .remedy("check that the object's folder exists, is writable and has room")
}
