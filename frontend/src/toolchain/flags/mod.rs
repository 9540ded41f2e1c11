//! Compilers' command lines: where they come from, and what each word of them means.

mod command;
mod database;
pub(crate) mod linker;
pub(crate) mod parsing;

pub(crate) use command::{CompilerCommand, Language, Role};
pub use database::{Entry, look_up};
