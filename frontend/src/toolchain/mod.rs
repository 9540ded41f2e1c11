//! Finds, asks and runs compilers and other tools.

pub(crate) mod cuda;
pub mod depfile;
pub mod flags;
pub(crate) mod words;
