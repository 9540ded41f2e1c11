//! Validates a snapshot, and makes it usable where it lies.

pub mod uses;
pub mod validate;
pub mod views;
