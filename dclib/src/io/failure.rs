//! Turns the system's errors into messages with a remedy.

use crate::base::error::{Code, Error};
use std::{fmt::Display, io};

/// `action` completes "cannot ...".
pub fn failure(action: impl Display, error: &io::Error) -> Error {
    use io::ErrorKind::*;
    let (code, remedy) = match error.kind() {
        BrokenPipe | ConnectionReset | ConnectionAborted => {
            (Code::Closed, "the peer has closed the connection")
        }
        OutOfMemory => return Error::OUT_OF_MEMORY,
        NotFound | NotADirectory | IsADirectory => (Code::Io, "check the path"),
        PermissionDenied | ReadOnlyFilesystem => (Code::Io, "check the permissions"),
        StorageFull | QuotaExceeded | FileTooLarge => (Code::Io, "make room, or raise the limit"),
        WouldBlock | TimedOut => (Code::Io, "the descriptor's timeout has passed"),
        _ => (Code::Io, "check the file or the descriptor"),
    };
    Error::new(code, format!("cannot {action}: {error}; {remedy}"))
}
