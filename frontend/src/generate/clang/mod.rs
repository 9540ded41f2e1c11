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
mod target;

use crate::{
    base::diagnostic::{Code, Diagnostic, Diagnostics},
    generate::{
        input::Input,
        layout::{Probe, Program},
    },
    toolchain::{cuda, flags},
};
use api::Unit;
pub use invocation::HEADERS;
use invocation::Invocation;
pub use library::describe;
use std::ffi::{OsStr, OsString};
use target::Target;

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
        parse_nothing(Dialect::Cxx, flags).is_some_and(|unit| unit.errors().is_empty())
    })
}

fn parse_nothing(dialect: Dialect, flags: &[impl AsRef<OsStr>]) -> Option<Unit> {
    let name = if dialect == Dialect::C { "empty.c" } else { "empty.cc" };
    let arguments: Vec<_> =
        ["-w".into()].into_iter().chain(flags.iter().map(|flag| flag.as_ref().into())).collect();
    Unit::parse(name.as_ref(), &arguments, &[(name.into(), b"".into())])
}

/// libclang gives no reason when it refuses to start.
fn unparsed(input: &Input, dialect: Dialect, flags: &[OsString]) -> Diagnostic {
    let path = input.path.display();
    match flags::first_refused(flags, |flags| parse_nothing(dialect, flags).is_some()) {
        Some(words) => {
            let flag = words.join(" ".as_ref());
            let message = format!("libclang refuses `{}` for {path}", flag.display());
            Diagnostic::error(Code::Compile, message).remedy(match flags::target_of(words) {
                Some(_) => "give a triple that clang knows, such as aarch64-linux-gnu",
                None => "correct that flag or leave it out; clang must understand it",
            })
        }
        None => Diagnostic::error(Code::Compile, format!("libclang cannot parse {path}"))
            .remedy("check the flags after `--`; clang must understand each, such as -std=c++20"),
    }
}

/// What to report of a failed parse. If the target is unsupported, no mending of the file would help.
fn with_remedy(mut errors: Vec<Diagnostic>, unit: &Unit) -> Vec<Diagnostic> {
    let target = match Target::of(unit) {
        Ok(target) => target,
        Err(refusal) => return vec![refusal],
    };
    errors.truncate(MAX_ERRORS);
    if let Some(last) = errors.last_mut() {
        last.remedy = Some(if target.is_foreign() && last.message.ends_with("file not found") {
            format!(
                "if that is a system header, install a cross compiler for {}, or pass \
                 --sysroot=FOLDER after `--`; otherwise pass its -I there",
                target.triple
            )
        } else {
            "fix the error, or pass the flags that the file compiles with after `--`".into()
        });
    }
    errors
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
            .ok_or_else(|| unparsed(input, dialect, &flags))?;
        // After an error, the layouts that libclang gives may be wrong.
        errors = unit.errors();
        errors.retain(|error| !invocation.excuses(error));
        if errors.is_empty() {
            let is_quadruple = invocation.arguments.iter().any(|flag| flag == "-mlong-double-128");
            return extract::program(&unit, dialect, is_quadruple);
        }
        errors = with_remedy(errors, &unit);
    }
    Err(Diagnostics(errors))
}
