//! What needs no knowledge of the program's types: errors, the operating system and raw memory.
//!
//! Raw memory lies behind these types, whose methods are safe:
//!
//! | type | stands for |
//! | --- | --- |
//! | `program::ProgramMemory`, `ProgramMemoryMut` | the program's objects, on the word of the C caller |
//! | `buffer::Buffer` | the memory of a snapshot that libdclib owns |
//! | `snapshot::SnapshotMut`, `SharedSnapshot` | a finished snapshot, to be relocated where it lies |
//! | `os::memory::Mapping` | pages from the kernel |
//! | `os::modules::ModuleBytes` | constants of the loaded program, such as vtables |

pub mod abi;
pub mod address;
pub mod buffer;
pub mod changes;
pub mod error;
pub mod literals;
pub mod os;
pub mod own_addresses;
pub mod program;
pub mod relocation;
pub mod small_views;
pub mod snapshot;
pub mod snapshot_ranges;
pub mod threads;
