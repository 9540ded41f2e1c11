//! Recordings are MCAP files. `docs/recordings.md` says what is in them.

mod read;
mod skipping;
mod terms;
mod write;

pub use mcap::Compression;
pub use read::{Channel, Entry, Recording, Selection};
pub use terms::Encoding;
pub use write::{Layout, Recorder, Times};
