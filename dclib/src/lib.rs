//! libdclib. Each layer uses only those listed before it:
//!
//! 1. `os`, `abi`, `units`, `error`: system calls, the C header's types, small shared types;
//!    `threads`: helpers for large snapshots; `shift`: the inner loop of relocation
//! 2. `heap`: the tracked heap; `schema`, `described`: generated type tables, and their stored form;
//!    `live`, `literals`: where snapshots and constant text lie; `trees`: red-black links
//! 3. `classes`, `vtables`: vtables across processes; `buffer`: a snapshot's memory; `accept`:
//!    validation; `relocate`: making a buffer usable where it lies
//! 4. `snapshot`: copying a graph; `io`: files and streams; `restore`, `write_back`: the ways back
//! 5. `device`: OpenCL and CUDA
//! 6. `topic`: publish and subscribe, on the crate `hpvm-topic`
//! 7. `ffi`: the exported functions
//!
//! The buffer's layout and its validator are the crate `hpvm-format`.

#[cfg(not(all(target_os = "linux", target_pointer_width = "64", target_endian = "little")))]
compile_error!("libdclib supports 64-bit little-endian Linux");

#[allow(unsafe_code, non_camel_case_types, dead_code, clippy::all, clippy::restriction)]
mod abi {
    include!(concat!(env!("OUT_DIR"), "/abi.rs"));
}
mod accept;
mod buffer;
mod classes;
mod described;
mod device;
mod error;
mod ffi;
mod heap;
mod io;
mod literals;
mod live;
mod os;
mod relocate;
mod restore;
mod schema;
mod shift;
mod snapshot;
mod threads;
mod topic;
mod trees;
mod units;
mod vtables;
mod write_back;
