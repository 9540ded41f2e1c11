//! The errors of a parse, and where in the syntax tree they lie.

use super::{Place, Unit, location, text};
use crate::base::diagnostic::{Code, Diagnostic};
use clang_sys::*;

pub struct Error {
    pub diagnostic: Diagnostic,
    pub place: Place,
    /// libclang has given up on much of what follows.
    pub is_fatal: bool,
    pub is_in_system_header: bool,
}

impl Error {
    pub fn is_failed_assertion(&self) -> bool {
        self.diagnostic.message.starts_with("static assertion failed")
    }
}

impl Unit {
    pub fn errors(&self) -> Vec<Error> {
        let describe = |raw| {
            (
                location(query!(clang_getDiagnosticLocation(raw))),
                text(query!(clang_getDiagnosticSpelling(raw))),
            )
        };
        let mut errors = Vec::new();
        for index in 0..query!(clang_getNumDiagnostics(self.raw)) {
            let raw = query!(clang_getDiagnostic(self.raw, index));
            let severity = query!(clang_getDiagnosticSeverity(raw));
            if severity >= CXDiagnostic_Error {
                let (location, message) = describe(raw);
                let set = query!(clang_getChildDiagnostics(raw));
                let notes = (0..query!(clang_getNumDiagnosticsInSet(set)))
                    .map(|index| describe(query!(clang_getDiagnosticInSet(set, index))))
                    .collect();
                let at = query!(clang_getDiagnosticLocation(raw));
                errors.push(Error {
                    diagnostic: Diagnostic {
                        notes,
                        ..Diagnostic::error(Code::Compile, message).at(location)
                    },
                    place: Place::of(at),
                    is_fatal: severity == CXDiagnostic_Fatal,
                    is_in_system_header: query!(clang_Location_isInSystemHeader(at)) != 0,
                });
            }
            query!(clang_disposeDiagnostic(raw));
        }
        errors
    }
}
