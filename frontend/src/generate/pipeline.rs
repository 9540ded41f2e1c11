//! Runs the passes in order.

use super::{check, clang, emit, layout, plan};
use crate::{
    base::{
        diagnostic::{Code, Diagnostic, Diagnostics},
        input::{self, Input},
    },
    toolchain::{Compiler, cuda},
};
use std::{ffi::OsString, path::PathBuf};

/// Each round instantiates templates one pointer further from the roots.
const MAX_PARSES: usize = 16;

const MAX_DOUBTS: usize = 3;

#[derive(Default)]
pub struct Generated {
    /// What to append to the input. Empty if the file takes and uses no snapshot.
    pub code: String,
    /// The code has the fingerprints for a CUDA file's kernels, which its source must be told.
    pub knows_device_roots: bool,
    /// What comes before the source in output that may grow stale. It turns on the code's checks for that.
    pub stale_prologue: String,
    pub warnings: Vec<Diagnostic>,
    /// Those that exist on disk.
    pub included_files: Vec<PathBuf>,
}

pub fn generate(input: &Input, flags: &[OsString]) -> Result<Generated, Diagnostics> {
    generate_for(input, flags, None)
}

/// If there is a `compiler`, it has preprocessed the input, and the code is to follow the source.
pub fn generate_for(
    input: &Input,
    flags: &[OsString],
    compiler: Option<&Compiler>,
) -> Result<Generated, Diagnostics> {
    let has_macros = compiler.is_some() || !input.is_preprocessed();
    // There is nothing to add, and libclang cannot read the checks that were chosen for GCC.
    if input.is_preprocessed() && input.has_generated_code() {
        let included_files = compiler.map(|own| own.included_files(input)).unwrap_or_default();
        return Ok(Generated { included_files, ..Generated::default() });
    }
    let is_cuda = cuda::is_cuda(input, flags);
    let mut variants = with_plans(input, flags, compiler, |plan| {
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
            stale_prologue: emit::stale_prologue(plan),
            warnings,
            included_files: compiler.map_or_else(
                || plan.program.included_files.clone(),
                |compiler| compiler.included_files(input),
            ),
        })
    })?;
    variants.dedup_by(|(_, stricter), (_, before)| stricter.code == before.code);
    let (_, mut generated) = variants.remove(0);
    if has_macros && !generated.code.is_empty() && input::is_module_unit(&input.text) {
        return Err(input::module_refusal(&input.path).into());
    }
    for (rules, Generated { code, .. }) in variants {
        generated.code = format!(
            "/* Compilers differ on a layout. */\n#if {}\n{code}#else\n{}#endif\n",
            rules.condition(),
            generated.code
        );
    }
    Ok(generated)
}

/// With the layouts of the input's compiler, or with clang's if the input does not tell.
pub(crate) fn with_plan<T>(
    input: &Input,
    flags: &[OsString],
    compiler: Option<&Compiler>,
    finish: impl Fn(&plan::Plan) -> Result<T, Diagnostics>,
) -> Result<T, Diagnostics> {
    Ok(with_plans(input, flags, compiler, finish)?.swap_remove(0).1)
}

/// One result for each way in which the input's compiler may lay the types out.
fn with_plans<T>(
    input: &Input,
    flags: &[OsString],
    compiler: Option<&Compiler>,
    finish: impl Fn(&plan::Plan) -> Result<T, Diagnostics>,
) -> Result<Vec<(clang::Rules, T)>, Diagnostics> {
    let (mut probes, mut parses) = (Vec::new(), 0);
    let reading = loop {
        let reading = clang::read(input, flags, compiler, &probes)?;
        let asked = probes.len();
        for probe in plan::Plan::new(&reading.program).probes() {
            if !probes.contains(&probe) {
                probes.push(probe);
            }
        }
        parses += 1;
        if probes.len() == asked || parses == MAX_PARSES {
            break reading;
        }
    };
    let doubts = reading.doubts.clone();
    let programs = reading.for_each_compiler(input).into_iter();
    let results = programs.map(|(rules, program)| Ok((rules, finish(&plan::Plan::new(&program))?)));
    results.collect::<Result<_, _>>().map_err(|errors| with_doubts(errors, doubts))
}

/// A type may lack a layout only because libclang could not read it.
fn with_doubts(Diagnostics(mut errors): Diagnostics, doubts: Vec<Diagnostic>) -> Diagnostics {
    let lacks_layout =
        |error: &&mut Diagnostic| [Code::Incomplete, Code::Unsupported].contains(&error.code);
    if let Some(error) = errors.iter_mut().find(lacks_layout) {
        if error.code == Code::Unsupported && !doubts.is_empty() {
            let remedy = error.remedy.get_or_insert_default();
            *remedy = format!(
                "rewrite what libclang cannot read in a way that clang takes too, or {remedy}"
            );
        }
        error.notes.extend(doubts.into_iter().take(MAX_DOUBTS).map(|doubt| {
            (
                doubt.location,
                format!("libclang cannot read this as your compiler does: {}", doubt.message),
            )
        }));
    }
    Diagnostics(errors)
}
