//! Turns a source into the code that snapshots its types.
//!
//! ```text
//! input ──clang──▶ layout ──plan──▶ check ──▶ emit ──▶ output
//! ```

pub(crate) mod check;
mod clang;
pub(crate) mod emit;
pub(crate) mod layout;
pub mod output;
mod pipeline;
pub(crate) mod plan;

pub(crate) use pipeline::with_plan;
pub use pipeline::{Generated, generate, generate_for};
