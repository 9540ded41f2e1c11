//! Lays out a graph of which a traversal has copied some bytes twice.
//!
//! That happens when a part is met before its whole: the root inside a larger block, an element
//! before its container. The traversal has still seen every region, so a `Plan` merges those that
//! overlap, and `copy_by_plan` starts a second traversal that copies each byte once.
#![forbid(unsafe_code)]

mod apply;
mod plan;
#[cfg(test)]
mod tests;

pub use apply::copy_by_plan;
pub use plan::Plan;
