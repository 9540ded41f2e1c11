//! What can go wrong. Each message has the cause and the remedy; the caller adds the topic's name.

use std::{fmt::Display, io};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    Invalid,
    /// A table or the file system has no room.
    Full,
    TooLarge,
    Misaligned,
    /// Another process has the topic's lock. `Topic::wait_for_lock` waits for it.
    Busy,
    Incompatible,
    /// With the description of the type that the topic has.
    WrongType(Vec<u8>),
    Io,
}

#[derive(Debug)]
pub struct Error {
    pub cause: Cause,
    pub message: String,
}

pub type Result<T = ()> = std::result::Result<T, Error>;

impl Error {
    pub fn new(cause: Cause, message: impl Into<String>) -> Self {
        Self { cause, message: message.into() }
    }

    /// `action` completes "cannot ...".
    pub(crate) fn io(action: impl Display, error: &io::Error) -> Self {
        use io::ErrorKind::*;
        let (cause, remedy) = match error.kind() {
            StorageFull | QuotaExceeded => (
                Cause::Full,
                "shared memory is full: run `hetero-dc topic clean`, enlarge it (docker has \
                 --shm-size), or lower the subscribers' depths",
            ),
            FileTooLarge => (
                Cause::Io,
                "raise the process's limit on the size of files (ulimit -f), which counts the holes \
                 in a topic's file too",
            ),
            OutOfMemory => (Cause::Full, "raise the process's limit on memory"),
            WouldBlock => (Cause::Full, "raise the process's limit on locked memory"),
            _ if error.raw_os_error() == Some(libc::EMFILE) => {
                (Cause::Io, "raise the limit on open files")
            }
            _ => (
                Cause::Io,
                "check that /dev/shm, or HPVM_TOPIC_DIR, is a tmpfs that you may write to",
            ),
        };
        Self::new(cause, format!("cannot {action}: {error}; {remedy}"))
    }

    #[cold]
    pub(crate) fn busy() -> Self {
        Self::new(
            Cause::Busy,
            "another process does not let go of the topic's lock, as when a debugger has stopped it; \
             let it continue, or end it",
        )
    }

    pub(crate) fn too_many(what: &str, limit: usize) -> Self {
        Self::new(Cause::Full, format!("it has {limit} {what}, which is the limit; close some"))
    }
}
