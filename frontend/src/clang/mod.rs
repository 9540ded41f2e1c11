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
    flags,
    input::Input,
    layout::{Probe, Program},
};
use api::Unit;
pub use invocation::HEADERS;
use invocation::Invocation;
pub use library::describe;
use std::ffi::{OsStr, OsString};

/// Later errors mostly follow from the first few.
const MAX_ERRORS: usize = 10;

/// What will compile the generated code.
#[derive(Clone, Copy, PartialEq)]
enum Dialect {
    C,
    Cxx,
    Nvcc,
}

/// Those of a compiler's flags that bear on parsing, and that clang has.
pub fn accepted(flags: &[OsString], is_preprocessed: bool) -> Result<Vec<OsString>, Diagnostic> {
    library::load()?;
    flags::without_foreign(flags::for_parsing(flags, is_preprocessed), |flags: &[&OsStr]| {
        let arguments: Vec<_> =
            ["-w".as_ref()].iter().chain(flags).map(|&flag| flag.into()).collect();
        let empty = [("empty.cc".into(), b"".into())];
        Unit::parse("empty.cc".as_ref(), &arguments, &empty)
            .is_some_and(|unit| unit.errors().is_empty())
    })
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
    let flags = accepted(translated.as_deref().unwrap_or(flags), input.is_preprocessed())?;
    for invocation in Invocation::attempts(input, &flags, probes) {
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
            let is_quadruple = invocation.arguments.iter().any(|flag| flag == "-mlong-double-128");
            return extract::program(&unit, dialect, is_quadruple);
        }
    }
    errors.truncate(MAX_ERRORS);
    if let Some(last) = errors.last_mut() {
        last.remedy =
            Some("fix the error, or pass the flags that the file compiles with after `--`".into());
    }
    Err(Diagnostics(errors))
}
