//! What every layer uses.

pub mod diagnostic;
pub mod report;
