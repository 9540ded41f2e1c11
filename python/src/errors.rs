//! The package's exceptions.

use hpvm_format::Cause;
use hpvm_messages::Error;
use pyo3::{
    PyErr, create_exception,
    exceptions::{PyMemoryError, PyOSError, PyValueError},
};
use std::path::Path;

create_exception!(
    hpvm_deepcopy,
    SnapshotError,
    PyValueError,
    "The bytes are no snapshot or recording, or are damaged."
);
create_exception!(hpvm_deepcopy, TopicError, PyOSError, "A topic cannot be used.");

pub fn raised(error: impl Into<Error>) -> PyErr {
    about("", error)
}

/// `subject` ends with a colon and a space, unless it is empty.
pub fn about(subject: &str, error: impl Into<Error>) -> PyErr {
    match error.into() {
        Error::Io(error) => error.into(),
        Error::Refused(refusal) if refusal.cause() == Cause::OutOfMemory => {
            PyMemoryError::new_err(())
        }
        Error::Topic(error) => TopicError::new_err(format!("{subject}{}", error.message)),
        other => SnapshotError::new_err(format!("{subject}{other}")),
    }
}

/// The system's errors become what `open` raises.
pub fn about_file(path: &Path, error: impl Into<Error>) -> PyErr {
    match error.into() {
        Error::Io(error) if error.raw_os_error().is_some() => PyOSError::new_err((
            error.raw_os_error(),
            error.kind().to_string(),
            path.as_os_str().to_owned(),
        )),
        other => about(&format!("{}: ", path.display()), other),
    }
}
