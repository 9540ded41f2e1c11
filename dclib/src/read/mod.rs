//! Validates a snapshot, and makes it usable where it lies.

pub mod built;
pub mod live;
#[forbid(unsafe_code)]
pub mod uses;
#[forbid(unsafe_code)]
pub mod validate;
#[forbid(unsafe_code)]
pub mod views;
