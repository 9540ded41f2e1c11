//! The format that `docs/format.md` specifies, shared by hetero-dc and libdclib. It reads bytes
//! that may come from anyone, and has no `unsafe`.
//!
//! 1. `header`, `image`: where a snapshot's parts are; `symbols`: filling in its vtable pointers;
//!    `compressed`: how it is packed
//! 2. `schema`: what its types are
//! 3. `containers`: how each library container is laid out, walked, checked and linked
//! 4. `validate`: whether its objects are what the schema says
//! 5. `value`: what they hold
//! 6. `changes`: how two snapshots of one graph differ
//! 7. `migrate`: how a snapshot becomes one of types that have changed
//!
//! `bundle` and `kernels` stand apart: they describe device code.
#![forbid(unsafe_code)]

pub const WORD: usize = 8;

mod refusal;

pub mod header;

pub mod bits;

pub mod image;

pub mod symbols;

pub mod compressed;

pub mod schema;

pub mod containers;

pub mod validate;

pub mod value;

pub mod changes;

pub mod migrate;

pub mod bundle;

pub mod kernels;

#[cfg(test)]
mod golden;

pub use refusal::{Cause, Refusal, Result};
