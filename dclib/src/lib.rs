//! libdclib. Each layer uses only those listed before it:
//!
//! 1. `os`, `abi`, `units`, `error`: system calls, the C header's types, small shared types
//! 2. `heap`: the tracked heap; `schema`: generated type tables; `format`: the buffer's layout
//! 3. `classes`, `symbols`: vtables across processes; `buffer`: a snapshot's memory; `relocate`:
//!    making a buffer usable where it lies
//! 4. `snapshot`: copying a graph
//! 5. `ffi`: the exported functions

#[cfg(not(all(target_os = "linux", target_pointer_width = "64", target_endian = "little")))]
compile_error!("libdclib supports 64-bit little-endian Linux");

#[allow(unsafe_code, non_camel_case_types, dead_code, clippy::all, clippy::restriction)]
mod abi {
    include!(concat!(env!("OUT_DIR"), "/abi.rs"));
}
mod buffer;
mod classes;
mod error;
mod ffi;
mod format;
mod heap;
mod os;
mod relocate;
mod schema;
mod snapshot;
mod symbols;
mod units;
