//! One module for each command.

pub mod bundle;
pub mod diff;
pub mod doctor;
pub mod explain;
pub mod inspect;
pub mod install;
pub mod kernel;
pub mod launch;
pub mod link;
pub mod patch;
pub mod topic;
