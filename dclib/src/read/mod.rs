//! Validates a snapshot, and makes it usable where it lies.

pub mod relocate;
pub mod validate;
