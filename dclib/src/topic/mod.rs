//! Snapshots as messages. The crate `hpvm-topic` passes tokens between processes; this gives them
//! types, allocators and memory domains.
//!
//! 1. `free_list`, `pool`: the allocators, which deal in offsets; `memory`: the bytes at those
//! 2. `prototype`, `block`, `outbox`, `writing`: a publisher's messages in shared memory
//! 3. `store`, `copies`: messages in one process's own memory or on its devices, and who shares them
//! 4. `shared`: what a process's endpoints on one topic have in common
//! 5. `publisher`, `subscriber`

mod block;
mod copies;
mod domain;
mod free_list;
mod locked;
mod memory;
mod outbox;
pub mod pool;
mod prototype;
pub mod publisher;
mod shared;
mod store;
pub mod subscriber;
mod writing;

pub use domain::Domain;
pub use shared::{LOCK, Shared, leave_at_exit};
