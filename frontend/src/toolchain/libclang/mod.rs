//! Finds libclang, and has it parse. `generate::clang` reads the result.

mod dialect;
mod invocation;
mod library;
mod parse;
mod remedies;
mod standard_library;
mod target;

pub use dialect::Dialect;
pub use invocation::HEADER_FOLDER;
pub use library::describe;
pub use parse::{Parsed, accepted_flags, parse};
pub use target::Target;
