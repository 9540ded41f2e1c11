//! Converts a valid snapshot's objects by a plan, from the root on, into a new snapshot.
//!
//! `output` is that snapshot, `moves` says what has gone where, and `state` has both. `steps` does a
//! conversion, with `collections` and `pointers`. `locate` follows a pointer into an object whose fields
//! have moved. `agenda` does what has to wait.

mod agenda;
mod collections;
mod locate;
mod moves;
mod output;
mod pointers;
mod state;
mod steps;

pub use output::{Output, Room};
pub use state::{Reader, Run};
