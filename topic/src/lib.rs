//! Passes bytes between processes through shared memory, without a daemon. It knows nothing of
//! types or devices; libdclib adds those. Each module uses only those listed before it:
//!
//! 1. `os`, `unnamed`, `forks`, `error`, `name`: system calls, and a topic's place in the file system
//! 2. `lock`, `queue`: the protocol, which `tests/protocol.rs` checks with loom; `layout`, `file`: the file
//! 3. `topic`: one process's part in a topic; `sweep`: clearing up after the dead; `bell`: descriptors
//! 4. `segment`, `writer`, `reader`: memory for messages, and the two ends; `status`: a look from outside
//!
//! A process may die between any two instructions. So every change to shared memory takes effect by
//! one store, and every clean-up can be repeated.

mod bell;
mod error;
mod file;
mod forks;
mod layout;
mod lock;
mod name;
mod os;
mod queue;
mod reader;
mod segment;
mod status;
mod sweep;
mod topic;
pub mod unnamed;
mod writer;

pub use error::{Cause, Error, Result};
pub use layout::{Count, Domain, MAX_DEPTH, MAX_RECORDS};
pub use name::{Access, Name};
pub use os::{Deadline, Watcher};
pub use queue::{Pinned, Token};
pub use reader::{Reader, Subscription};
pub use segment::{GRANULE, Segment};
pub use status::{Endpoint, Status, clean};
pub use topic::{Place, Topic, Type};
pub use writer::{Sent, Writer};

/// What `lock` and `queue` are made of. The tests give them loom's instead.
mod sync {
    pub use crate::os::{wait, wake_all};
    pub use std::sync::atomic::{AtomicU32, AtomicU64, fence};

    pub const SEAT_WORDS: usize = 4;
    pub const SPINS: usize = 100;
}
