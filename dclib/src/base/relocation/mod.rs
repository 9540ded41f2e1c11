//! Adds a constant to the pointers that a bitmap marks. It needs to know no type.

mod objects;
mod words;

pub use objects::{HEADER_WORDS, relocate};
pub use words::{Relocation, ones};
