//! Finds the values that differ between two snapshots of one graph.
//!
//! The *fresh* snapshot has just been taken of the original, and is valid. The *changed* one need
//! not be, and its objects may lie in any order.
//!
//! 1. `pairing` finds each region's counterpart: at its own offset if all pointers are the same, and
//!    otherwise by following the pointers of both from their roots.
//! 2. `tables` confirms that counterparts have the same size and type.
//! 3. `values` compares each pair by its type, and `runs` its plain arrays. `set` keeps the result.
//!
//! `exchange` tells objects that a program has swapped from ones that were laid out in another
//! order, and `compare` runs these steps.

mod compare;
mod exchange;
mod pairing;
mod runs;
mod set;
mod tables;
#[cfg(test)]
mod tests;
mod values;

pub use compare::between;
pub use set::{Change, Changes, Numbers};
