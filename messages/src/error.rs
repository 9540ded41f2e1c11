//! What can go wrong. Each message has the cause and then, after a semicolon, the remedy.

use hpvm_format::Refusal;
use std::{fmt, io};

#[derive(Debug)]
pub enum Error {
    Topic(hpvm_topic::Error),
    /// A message is no valid snapshot.
    Refused(Refusal),
    /// A file is no recording, or is damaged.
    Recording(String),
    Io(io::Error),
}

pub type Result<T = ()> = std::result::Result<T, Error>;

impl From<hpvm_topic::Error> for Error {
    fn from(error: hpvm_topic::Error) -> Self {
        Self::Topic(error)
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Topic(error) => error.message.fmt(out),
            Self::Refused(refusal) => refusal.fmt(out),
            Self::Recording(message) => message.fmt(out),
            Self::Io(error) => error.fmt(out),
        }
    }
}
