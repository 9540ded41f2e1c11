//! The ways back from a snapshot to ordinary objects.

pub mod restore;
pub mod write_back;
