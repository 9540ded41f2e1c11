//! The public headers, which `build.rs` has put into the program.

/// Each has its name and its text.
pub const HEADERS: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/headers.rs"));
