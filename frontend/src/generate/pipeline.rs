//! Runs the passes in order.

use super::{check, clang, emit, layout, plan};
use crate::{
    base::{
        diagnostic::{Diagnostic, Diagnostics},
        input::Input,
    },
    toolchain::cuda,
};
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
pub(crate) fn generate_for(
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

pub(crate) fn with_plan<T>(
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
