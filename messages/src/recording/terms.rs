//! The names that a recording has for its parts, and what its library's errors mean.

use crate::Error;
use hpvm_format::schema::printable;
use mcap::McapError;

/// In a channel's metadata.
pub const KEEP_LAST: &str = "keep_last";
/// The record of metadata that has each topic's count.
pub const DROPPED: &str = "hpvm.dropped";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Encoding {
    Snapshot,
    Json,
}

impl Encoding {
    pub fn of_messages(self) -> &'static str {
        if self == Self::Json { "json" } else { "hpvm-snapshot" }
    }

    pub(super) fn of_schemas(self) -> &'static str {
        if self == Self::Json { "jsonschema" } else { "hpvm-description" }
    }
}

impl From<McapError> for Error {
    fn from(error: McapError) -> Self {
        match error {
            McapError::Io(error) if error.raw_os_error().is_some() => Self::Io(error),
            McapError::BadMagic => Self::Recording(
                "it is not an MCAP file; name one that `hetero-dc topic record` has written".into(),
            ),
            other => Self::Recording(format!(
                "the recording is damaged: {}; get a fresh copy of it, or try `mcap recover`",
                printable(&other.to_string())
            )),
        }
    }
}
