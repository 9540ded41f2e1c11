//! Safe wrappers around C libraries.

pub mod libclang;
