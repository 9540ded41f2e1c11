//! Passes bytes between processes through shared memory, without a daemon. It knows nothing of
//! types or devices; libdclib adds those.
//!
//! A process may die between any two instructions. So every change to shared memory takes effect by
//! one store, and every clean-up can be repeated.
//!
//! The modules follow, lowest first, and each uses only those before it. Only `os`, `forks`,
//! `layout` and `memory` have `unsafe`.

/// The system calls that the standard library lacks.
mod os;

/// Files that a forked child does not inherit.
mod forks;

/// Files that get their name last.
#[forbid(unsafe_code)]
pub mod unnamed;

#[forbid(unsafe_code)]
mod error;

/// A topic's place in the file system.
#[forbid(unsafe_code)]
mod name;

#[forbid(unsafe_code)]
mod sync;

/// With `queue`, the protocol, which `tests/protocol.rs` checks with loom.
#[forbid(unsafe_code)]
mod lock;

#[forbid(unsafe_code)]
mod queue;

/// What lies where in a topic's file.
mod layout;

/// Opening and removing that file.
#[forbid(unsafe_code)]
mod file;

/// Subscribers' descriptors.
#[forbid(unsafe_code)]
mod notifier;

/// Freeing what closed and killed endpoints have left.
#[forbid(unsafe_code)]
mod cleanup;

/// Which types its endpoints may have together.
#[forbid(unsafe_code)]
mod typing;

/// One process's part in a topic.
#[forbid(unsafe_code)]
mod topic;

/// `keep_last`.
#[forbid(unsafe_code)]
mod kept;

/// Memory for messages.
#[forbid(unsafe_code)]
mod segment;

#[forbid(unsafe_code)]
mod free_list;

/// Allocators.
#[forbid(unsafe_code)]
pub mod pool;

#[forbid(unsafe_code)]
mod writer;

#[forbid(unsafe_code)]
mod flight;

#[forbid(unsafe_code)]
mod reader;

/// Messages' bytes.
mod memory;

/// A look from outside.
#[forbid(unsafe_code)]
mod status;

pub use error::{Cause, Error, Result};
pub use flight::InFlight;
pub use layout::{Count, Domain, GRANULE, MAX_DEPTH, MAX_KEPT, MAX_RECORDS};
pub use memory::{HeldMessage, LastSegment, OwnedMessage};
pub use name::{Access, Name};
pub use os::{Deadline, Watcher, now};
pub use queue::{Pinned, Stamp, Token};
pub use reader::{Reader, Subscription};
pub use segment::Segment;
pub use status::{Endpoint, Status, clean};
pub use topic::{Place, Topic};
pub use typing::{Type, Typing};
pub use writer::{Sent, Writer};
