//! The tracked heap: an allocator that takes any address to its block in constant time.
//!
//! A small block comes from the thread's `cache`, which trades batches with `central`, which cuts
//! them from a `span`, which `pages` maps. A large block is a span of its own.
//!
//! `new_arrays` knows the blocks from `new[]` that lie on the program's usual heap.

mod allocate;
mod block;
mod cache;
mod central;
mod classes;
mod label;
pub mod new_arrays;
mod pages;
mod span;
mod tags;
#[cfg(test)]
mod tests;

pub use allocate::{DEFAULT_ALIGN, allocate, free, reallocate};
pub use block::{Block, Likeness, Misuse, block_around};
pub use label::Contents;
pub use span::Slot;
pub use tags::{Tag, TagId};

use crate::base::os::lock::ForkLock;

/// In the order in which they nest.
pub static LOCKS: [&dyn ForkLock; 3] = [&tags::REGISTRY, &central::CLASSES, &pages::PAGES];

/// Does now the set-up that a `fork` could otherwise catch another thread inside.
pub fn prepare() {
    cache::thread_exit();
}
