//! hetero-dc reads a C or C++ file and writes the code that snapshots its types.

pub mod base;
pub mod commands;
pub mod generate;
pub mod toolchain;
