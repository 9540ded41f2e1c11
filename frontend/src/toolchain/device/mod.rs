//! The compilers for kernels.

mod clang;
mod mathematics;
mod target;
mod tools;

pub(crate) use clang::{Clang, Dialect};
pub(crate) use mathematics::Mathematics;
pub use target::Target;
pub(crate) use tools::Tools;
