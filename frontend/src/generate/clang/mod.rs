//! Reads layouts from libclang's syntax tree. The passes after it see only `layout`.

mod classes;
mod damage;
mod declarations;
mod entry_points;
mod extract;
mod names;
mod probes;

use super::layout::{Probe, Program, Shape};
use crate::{
    base::{
        diagnostic::{Diagnostic, Diagnostics},
        input::Input,
    },
    toolchain::{Compiler, libclang},
};
use std::ffi::OsString;

pub struct Reading {
    pub program: Program,
    /// The errors that libclang has passed over, the likeliest to matter first.
    pub doubts: Vec<Diagnostic>,
}

/// Parses the input, with the probes at its end.
pub fn read(
    input: &Input,
    flags: &[OsString],
    compiler: Option<&Compiler>,
    probes: &[Probe],
) -> Result<Reading, Diagnostics> {
    let appendix = probes::code(probes, input.is_c(), input.is_preprocessed());
    let parsed = libclang::parse(input, flags, compiler, &appendix)?;
    let damage = damage::find(parsed.unit.cursor(), &parsed.passed_over);
    if let Some(error) = damage.annotation {
        return Err(error.remedy("write the annotated type in a way that clang takes too").into());
    }
    let (mut program, mut doubts) = (extract::program(&parsed)?, Vec::new());
    for (location, error) in damage.types {
        for layout in &mut program.layouts {
            if layout.location.as_ref() == Some(&location) {
                layout.shape = Shape::Unknown;
                doubts.push(error.clone());
            }
        }
    }
    doubts.dedup();
    if doubts.is_empty() {
        let mut errors = parsed.passed_over;
        errors.sort_by_key(|error| error.is_in_system_header);
        doubts.extend(errors.into_iter().map(|error| error.diagnostic));
    }
    Ok(Reading { program, doubts })
}
