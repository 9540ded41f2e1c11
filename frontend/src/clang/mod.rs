//! All use of libclang. It ends here: the rest of the tool sees only `layout`.

mod api;
mod classes;
mod declarations;
mod entry_points;
mod extract;
mod invocation;
mod library;
mod names;
mod probes;

use crate::{
    cuda,
    diagnostic::{Code, Diagnostic, Diagnostics},
    input::Input,
    layout::{Probe, Program},
};
use api::Unit;
use invocation::Invocation;
pub use invocation::{HEADERS, parsing_flags};
use std::ffi::OsString;

/// Later errors mostly follow from the first few.
const MAX_ERRORS: usize = 10;

/// What will compile the generated code.
#[derive(Clone, Copy, PartialEq)]
enum Dialect {
    C,
    Cxx,
    Nvcc,
}

/// Parses the input, with the probes at its end.
pub fn read(input: &Input, flags: &[OsString], probes: &[Probe]) -> Result<Program, Diagnostics> {
    library::load()?;
    let mut errors = Vec::new();
    let is_cuda = cuda::is_cuda(input, flags);
    let dialect = match input.is_c() {
        true => Dialect::C,
        false if is_cuda && !cuda::is_for_clang(flags) => Dialect::Nvcc,
        false => Dialect::Cxx,
    };
    let translated = is_cuda
        .then(|| cuda::parsing_flags(input, flags, library::resource_folder()))
        .transpose()?;
    let flags = translated.as_deref().unwrap_or(flags);
    for invocation in Invocation::attempts(input, flags, probes) {
        let unit = Unit::parse(&invocation.path, &invocation.arguments, &invocation.files)
            .ok_or_else(|| {
                Diagnostic::error(
                    Code::Compile,
                    format!("libclang cannot parse {}", input.path.display()),
                )
                .remedy(
                    "check the flags after `--`; clang must understand each, such as -std=c++20",
                )
            })?;
        // After an error, the layouts that libclang gives may be wrong.
        errors = unit.errors();
        errors.retain(|error| !invocation.excuses(error));
        if errors.is_empty() {
            return extract::program(&unit, dialect);
        }
    }
    errors.truncate(MAX_ERRORS);
    if let Some(last) = errors.last_mut() {
        last.remedy =
            Some("fix the error, or pass the flags that the file compiles with after `--`".into());
    }
    Err(Diagnostics(errors))
}
