//! Topics' messages for programs that have none of their types: `hetero-dc topic`, the bridge and the Python
//! package. Each message is read by the schema that it carries.
//!
//! The modules follow, lowest first, and each uses only those before it.
#![forbid(unsafe_code)]

mod error;

/// The types that recent messages have described.
mod types;

/// Relocating a message.
mod moving;

/// A subscriber.
mod tap;

/// A publisher, which validates what it is given.
mod feed;

/// MCAP files.
#[cfg(feature = "recording")]
pub mod recording;

pub use error::{Error, Result};
pub use feed::Feed;
pub use moving::at_rest;
pub use tap::{Taken, Tap};
pub use types::Types;
