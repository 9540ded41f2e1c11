//! Builds C++ programs the ways that users do, against an installed copy of the project.
//!
//! Each module uses only those before it: `process`, `tools`, `cache`, `build`, `pair`, `topics`,
//! `network`.

mod build;
mod cache;
pub mod network;
pub mod pair;
mod process;
mod tools;
pub mod topics;

pub use build::{Build, Flow, WARNINGS, other_gccs};
pub use cache::Cache;
pub use process::{assert_has, fail, run, say_skipped, say_test_skipped, stderr, stdout, succeed};
pub use tools::{
    CLANG, GCC, absence, checkout, cuda, has, hetero_dc, mpirun, pkg_config, prefix,
    system_headers, target, toolchain,
};
