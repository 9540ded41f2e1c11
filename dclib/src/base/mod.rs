//! What needs no knowledge of the program's types: errors, the operating system and raw memory.

pub mod abi;
pub mod address;
pub mod buffer;
pub mod error;
pub mod literals;
pub mod os;
pub mod program;
pub mod relocation;
pub mod snapshot;
pub mod snapshot_ranges;
pub mod threads;
