//! Snapshots as messages. The crate `hpvm-topic` passes tokens between processes; this gives them
//! types and memory domains.
//!
//! 1. `memory`: the bytes of a process's own pools
//! 2. `prototype`, `block`, `outbox`, `writing`: a publisher's messages in shared memory
//! 3. `store`, `copies`: messages in one process's own memory or on its devices, and who shares them
//! 4. `shared`: what a process's endpoints on one topic have in common
//! 5. `publisher`, `subscriber`

mod block;
mod copies;
mod domain;
mod locked;
mod memory;
mod outbox;
mod prototype;
pub mod publisher;
mod shared;
mod store;
pub mod subscriber;
mod writing;

pub use domain::Domain;
pub use shared::{LOCK, Shared, leave_at_exit};
