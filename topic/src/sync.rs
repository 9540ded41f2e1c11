//! What `lock` and `queue` are made of. The tests give them loom's instead.

pub use crate::os::{wait, wake_all};
pub use std::sync::atomic::{AtomicU32, AtomicU64, fence};

pub const SET_WORDS: usize = 4;
pub const SPINS: usize = 100;
