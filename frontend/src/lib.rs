//! hetero-dc reads a C or C++ file and writes the code that snapshots its types.
//!
//! Its layers follow, lowest first. Each uses only those before it, and `cli/main.rs`, which parses
//! the command line and prints, uses them all.

/// Diagnostics, files, text and the input file.
#[forbid(unsafe_code)]
pub mod base;

/// The only layer with `unsafe`.
mod sys;

/// Compilers and other tools: finding them, their flags, and running them.
#[forbid(unsafe_code)]
pub mod toolchain;

/// From a source to its generated code.
#[forbid(unsafe_code)]
pub mod generate;

/// One folder for each command.
#[forbid(unsafe_code)]
pub mod commands;
