//! hetero-dc reads a C or C++ file and writes the code that snapshots its types.
//!
//! ```text
//! input ──clang──▶ layout ──plan──▶ check ──▶ emit ──▶ output
//! ```
//!
//! `launch` runs that inside a compiler's command. `inspect` and `topic` stand apart: they read
//! snapshots, and need no source. So do `bundle` and `link`, which handle compiled device code.

pub mod bundle;
mod check;
mod clang;
mod cuda;
pub mod depfile;
pub mod diagnostic;
pub mod doctor;
mod emit;
pub mod explain;
pub mod flags;
pub mod input;
pub mod inspect;
pub mod kernel;
pub mod launch;
mod layout;
pub mod link;
pub mod output;
pub mod patch;
mod plan;
pub mod topic;
mod words;

use diagnostic::{Diagnostic, Diagnostics};
use input::Input;
use std::{ffi::OsString, path::PathBuf};

/// Each round instantiates templates one pointer further from the roots.
const MAX_PARSES: usize = 16;

pub struct Generated {
    /// What to append to the input. Empty if the file takes and uses no snapshot.
    pub code: String,
    /// The code has the fingerprints for a CUDA file's kernels, which its source must be told.
    pub knows_device_roots: bool,
    pub warnings: Vec<Diagnostic>,
    /// Those that exist on disk.
    pub included_files: Vec<PathBuf>,
}

pub fn generate(input: &Input, flags: &[OsString]) -> Result<Generated, Diagnostics> {
    generate_for(input, flags, !input.is_preprocessed())
}

/// `has_macros` says whether the code will be compiled after the source, with its macros defined.
fn generate_for(
    input: &Input,
    flags: &[OsString],
    has_macros: bool,
) -> Result<Generated, Diagnostics> {
    let is_cuda = cuda::is_cuda(input, flags);
    with_plan(input, flags, |plan| {
        let warnings = check::check(plan)?;
        let code = if input.has_generated_code() {
            String::new()
        } else {
            emit::emit(plan, has_macros, is_cuda)
        };
        let knows_device_roots =
            is_cuda && plan.roots.iter().any(|root| root.role == layout::Role::Read);
        Ok(Generated {
            code,
            knows_device_roots,
            warnings,
            included_files: plan.program.included_files.clone(),
        })
    })
}

/// Says what will happen to each pointer of each root, also to those that `generate` would refuse.
pub fn explain(
    input: &Input,
    flags: &[OsString],
    format: explain::Format,
) -> Result<String, Diagnostics> {
    with_plan(input, flags, |plan| Ok(explain::explain(plan, format)))
}

fn with_plan<T>(
    input: &Input,
    flags: &[OsString],
    finish: impl Fn(&plan::Plan) -> Result<T, Diagnostics>,
) -> Result<T, Diagnostics> {
    let (mut probes, mut parses) = (Vec::new(), 0);
    loop {
        let program = clang::read(input, flags, &probes)?;
        let plan = plan::Plan::new(&program);
        let asked = probes.len();
        for probe in plan.probes() {
            if !probes.contains(&probe) {
                probes.push(probe);
            }
        }
        parses += 1;
        if probes.len() == asked || parses == MAX_PARSES {
            return finish(&plan);
        }
    }
}
