//! A finished snapshot where it lies, in a `Buffer` or in the program's own memory.
//!
//! To read one, `hpvm_format`'s `Image` is enough. The types here change one: they relocate it, and count
//! its uses.

mod buffers;
#[cfg(test)]
pub mod example;
mod in_place;
mod slots;
mod small;

pub use in_place::{SharedBytes, SharedSnapshot, SnapshotMut};
pub use slots::{check_slots, damaged_vtable};
pub use small::SmallSnapshot;
