//! The compilers for kernels.

mod clang;
mod target;
mod tools;

pub(crate) use clang::{Clang, UNOPTIMIZED};
pub use target::Target;
pub(crate) use tools::Tools;
