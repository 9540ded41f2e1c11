//! Reads the values of any snapshot by its schema.

mod contents;
mod object;
mod snapshot;

pub(crate) use contents::inline_elements;
pub use object::{Array, Object};
pub use snapshot::Snapshot;
