//! libdclib, the runtime. Its modules are layers, and each uses only those above it here.
//!
//! | layer | job |
//! | --- | --- |
//! | [`base`] | errors, the operating system and raw memory |
//! | [`heap`] | the tracked heap |
//! | [`types`] | the program's types, as generated code describes them |
//! | [`order`] | puts sets, maps and hash tables in this process's order |
//! | [`write`](mod@write) | copies an object graph into a snapshot |
//! | [`read`] | validates a snapshot, and makes it usable where it lies |
//! | [`migrate`] | converts a snapshot of an earlier or later version of a type |
//! | [`rebuild`] | `restore` and `write_back` |
//! | [`io`] | files and streams |
//! | [`device`] | OpenCL and CUDA |
//! | [`topic`] | publish and subscribe, on the crate `hpvm-topic` |
//! | [`ffi`] | the exported functions |
//!
//! The layout of a snapshot and its validator are in the crate `hpvm-format`.
//!
//! A module that has `unsafe` code says so at its top, and offers safe types to the others, which forbid it.
//! A C caller's promise is taken once, in `ffi`, by the constructor of such a type.

#[cfg(not(all(target_os = "linux", target_pointer_width = "64", target_endian = "little")))]
compile_error!("libdclib supports 64-bit little-endian Linux");

mod base;

mod heap;

mod types;

mod order;

mod write;

mod read;

#[forbid(unsafe_code)]
mod migrate;

mod rebuild;

#[forbid(unsafe_code)]
mod io;

mod device;

mod topic;

mod ffi;
