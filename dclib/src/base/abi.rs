//! The types and constants of the C headers, as bindgen translates them.
#![allow(unsafe_code, non_camel_case_types, dead_code, clippy::all, clippy::restriction)]

include!(concat!(env!("OUT_DIR"), "/abi.rs"));
