//! hetero-dc reads a C++ file and writes the code that snapshots its types.
//!
//! ```text
//! input ──clang──▶ layout ──plan──▶ check ──▶ emit ──▶ output
//! ```

mod check;
mod clang;
pub mod diagnostic;
mod emit;
pub mod input;
mod layout;
pub mod output;
pub mod patch;
mod plan;

use diagnostic::{Diagnostic, Diagnostics};
use input::Input;
use std::{ffi::OsString, path::PathBuf};

/// Each round instantiates templates one pointer further from the roots.
const MAX_PARSES: usize = 16;

pub struct Generated {
    /// What to append to the input. Empty if the file takes and uses no snapshot.
    pub code: String,
    pub warnings: Vec<Diagnostic>,
    pub included_files: Vec<PathBuf>,
}

pub fn generate(input: &Input, flags: &[OsString]) -> Result<Generated, Diagnostics> {
    let mut probes = Vec::new();
    let mut parses = 1;
    loop {
        let program = clang::read(input, flags, &probes)?;
        let plan = plan::Plan::new(&program);

        let mut more = plan.probes();
        more.retain(|probe| !probes.contains(probe));
        if !more.is_empty() && parses < MAX_PARSES {
            probes.append(&mut more);
            parses += 1;
            continue;
        }

        let warnings = check::check(&plan)?;
        let code = if input.has_generated_code() { String::new() } else { emit::emit(&plan) };
        return Ok(Generated { code, warnings, included_files: program.included_files.clone() });
    }
}
