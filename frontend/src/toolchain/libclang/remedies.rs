//! Says why a parse has failed, and what would help.

use super::{Target, invocation::Invocation};
use crate::{
    base::{
        diagnostic::{Code, Diagnostic},
        input::{self, Input},
    },
    sys::libclang::Unit,
};

/// Later errors mostly follow from the first few.
const MAX_ERRORS: usize = 10;

/// What to report of a failed parse. If the target is unsupported, no mending of the file would help.
pub fn explained(
    mut errors: Vec<Diagnostic>,
    input: &Input,
    invocation: &Invocation,
    unit: &Unit,
) -> Vec<Diagnostic> {
    let target = match Target::of(unit) {
        Ok(target) => target,
        Err(refusal) => return vec![refusal],
    };
    if let Some(import) = errors.iter().find(|error| is_about_import(&error.message)) {
        return vec![unreadable_import().at(import.location.clone())];
    }
    errors.truncate(MAX_ERRORS);
    let is_in_library = |error: &Diagnostic| {
        error.location.as_ref().is_some_and(|at| invocation.is_foreign_library(&at.file))
    };
    let is_missing_file =
        errors.last().is_some_and(|last| last.message.ends_with("file not found"));
    let remedy = if errors.first().is_some_and(is_in_library) {
        if input.contains("hetero_dc_saw_clang") {
            "install a libclang that is as new as the clang that has preprocessed this file".into()
        } else {
            "run hetero-dc where the file was preprocessed: since g++ 13, it reads the C++ \
             library's headers again from their folder"
                .into()
        }
    } else if input.is_preprocessed() && input::first_line_marker(&input.text).is_none() {
        "fix the error, or preprocess without -P: hetero-dc needs the line markers to tell your \
         code from the compiler's headers"
            .into()
    } else if is_missing_file && target.is_foreign() {
        format!(
            "if that is a system header, install a cross compiler for {}, or pass \
             --sysroot=FOLDER after `--`; otherwise pass its -I there",
            target.triple
        )
    } else if is_missing_file && !input.is_preprocessed() {
        "pass the flags that the file compiles with after `--`; if that header comes with your \
         compiler, name the compiler with --compiler"
            .into()
    } else {
        "fix the error, or pass the flags that the file compiles with after `--`; if your compiler \
         takes this code, build with the launcher or --compiler"
            .into()
    };
    if let Some(last) = errors.last_mut() {
        last.remedy = Some(remedy);
    }
    errors
}

pub fn unreadable_import() -> Diagnostic {
    let message = "libclang cannot read a C++20 module or header unit that this file imports; it \
                   reads only those that clang of its own version has built with the same flags";
    Diagnostic::error(Code::Module, message).remedy(input::MODULE_REMEDY)
}

fn is_about_import(message: &str) -> bool {
    (message.starts_with("module '") && message.ends_with("' not found"))
        || message.starts_with("module file ")
        || message.contains("header unit")
}
