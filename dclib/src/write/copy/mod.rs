//! Copies objects and all the storage that they own. It follows no raw pointer.
//!
//! Generated code does most of that, and calls back for the rest. The `Copier` is all that those
//! callbacks can reach. Besides the bytes, it makes three things:
//!
//! - `copies`: the record of what went where, in which raw pointers are later looked up
//! - `blocks` and `classes`: the tables that end the snapshot, and `controls`, the counts of shared objects
//! - `leftovers`: what it has met and leaves to a later step
#![forbid(unsafe_code)]

mod address_map;
mod blocks;
mod classes;
mod controls;
mod copier;
mod copies;
mod directory;
pub mod extent;
pub mod forms;
mod forwarding;
pub mod hidden;
mod holdings;
pub mod hooks;
mod index;
pub mod inference;
mod kept_forms;
mod leftovers;
pub mod locals;
pub mod named;
mod noted;
mod objects;
pub mod owned;
mod owners;
mod pointer;
pub mod polymorphic;
pub mod presumed;
mod regions;
mod relatives;
mod root;
mod terminators;
#[cfg(test)]
mod tests;
mod trace;

pub use address_map::Cell;
pub use controls::Sharing;
pub use copier::{Copier, State};
pub use copies::Copies;
pub use forwarding::{Entry, Key, Status};
pub use leftovers::Doubt;
pub use objects::{copy_region, copy_unique};
pub use owners::Owner;
pub use pointer::Pointer;
pub use regions::{Origin, Region};
pub use root::{RootObject, copy_owning_root, finish_owning_root};
pub use terminators::LONG_TEXT;
pub use trace::{Part, Trace};
