//! The format that `docs/format.md` specifies, shared by hetero-dc and libdclib. It reads bytes
//! that may come from anyone, and has no `unsafe`.
//!
//! 1. `header`, `image`: where a snapshot's parts are
//! 2. `schema`: what its types are
//! 3. `validate`: whether its objects are what the schema says
//! 4. `value`: what they hold
//! 5. `changes`: how two snapshots of one graph differ
//!
//! `bundle` stands apart: it is the container of device code.

mod bits;
pub mod bundle;
pub mod changes;
#[cfg(test)]
mod golden;
pub mod header;
pub mod image;
pub mod kernels;
mod refusal;
pub mod schema;
pub mod validate;
pub mod value;

pub use refusal::{Cause, Refusal, Result};

pub const WORD: usize = 8;
