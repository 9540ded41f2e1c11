//! What the writer's unit tests have in place of a C++ program: a table of `types` with the
//! functions that hetero-dc would generate, and a `Program` that builds objects of them.
#![allow(unsafe_code)]

mod generated;
mod program;
mod types;

pub use program::{Program, finished, validate};
pub use types::Name;
