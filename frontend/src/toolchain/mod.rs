//! All that finds, asks and runs a compiler or another tool, and reads what such a tool writes.

mod compiler;
pub(crate) mod cuda;
pub mod depfile;
pub mod device;
pub mod flags;
mod headers;
pub(crate) mod libclang;
pub(crate) mod objects;
pub(crate) mod process;
pub(crate) mod query;
pub(crate) mod scratch;
pub(crate) mod search;
pub mod words;

pub use compiler::Compiler;
pub(crate) use headers::HEADERS;
