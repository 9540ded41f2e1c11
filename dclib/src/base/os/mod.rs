//! Every call to the system and the C library.
#![allow(unsafe_code)]

mod cache;
pub mod descriptor;
pub mod imports;
pub mod lock;
pub mod memory;
pub mod modules;
pub mod neighbours;
pub mod races;
mod thread_exit;

pub use cache::{PREFETCH_LEAD, prefetch, prefetch_to_write, stream_to};
pub use thread_exit::ThreadExit;
