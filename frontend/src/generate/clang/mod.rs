//! Reads layouts from libclang's syntax tree. The passes after it see only `layout`.

mod classes;
mod declarations;
mod entry_points;
mod extract;
mod names;
mod probes;

use super::layout::{Probe, Program};
use crate::{
    base::{diagnostic::Diagnostics, input::Input},
    toolchain::libclang,
};
use std::ffi::OsString;

/// Parses the input, with the probes at its end.
pub fn read(input: &Input, flags: &[OsString], probes: &[Probe]) -> Result<Program, Diagnostics> {
    let appendix = probes::code(probes, input.is_c(), input.is_preprocessed());
    extract::program(&libclang::parse(input, flags, &appendix)?)
}
