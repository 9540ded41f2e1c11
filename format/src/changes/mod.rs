//! Finds the values that differ between two snapshots of one graph.
//!
//! The *fresh* snapshot has just been taken of the original, and is valid. The *changed* one need
//! not be, and its objects may lie in any order.
//!
//! 1. `pairing` follows the pointers of both from their roots, and finds each region's counterpart.
//! 2. `tables` confirms that counterparts have the same size and type.
//! 3. `values` compares each pair by its type, and `runs` its plain arrays.
//! 4. `keys` refuses a change that a container would not survive.
//!
//! `exchange` tells objects that a program has swapped from ones that were laid out in another
//! order, and `compare` runs these steps.

mod compare;
mod exchange;
mod keys;
mod pairing;
mod runs;
mod tables;
#[cfg(test)]
mod tests;
mod values;

pub use compare::between;
pub use values::Change;
