//! The exported functions, as declared in `heap.h`, `device.h`, `topic.h` and `detail/abi.h`.
//!
//! They do no work of their own. They take the promises that the headers ask of a caller, turn the
//! arguments into the safe types of the layers below, and report errors.
#![allow(unsafe_code)]

mod arguments;
mod classes;
mod device;
mod errors;
mod heap;
mod io;
mod launch;
mod parts;
mod registries;
mod snapshot;
mod start;
mod topic;
mod writer;
