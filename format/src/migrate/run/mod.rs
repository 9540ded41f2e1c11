//! Converts a valid snapshot's objects by a plan, from the root on, into a new snapshot.
//!
//! `output` is that snapshot, `moves` says what has gone where, and `state` has both. `steps` does a
//! conversion, with `collections` and their `nodes`, and `pointers` and their `sharing`. `interior` follows
//! a pointer into an object, where `locate` finds the field. `agenda` does what has to wait.

mod agenda;
mod collections;
mod interior;
mod locate;
mod moves;
mod nodes;
mod output;
mod pointers;
mod sharing;
mod state;
mod steps;

pub use output::{Output, Room};
pub use state::{Reader, Run};
