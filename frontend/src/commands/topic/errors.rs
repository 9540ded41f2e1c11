//! Diagnostics from the errors of topics and their messages.

use crate::base::{
    diagnostic::{Code, Diagnostic},
    text::escaped,
};
use hpvm_messages::Error;
use hpvm_topic::Name;

/// `message` ends with a remedy, after a semicolon.
pub fn diagnostic(code: Code, message: &str) -> Diagnostic {
    match escaped(message).rsplit_once("; ") {
        Some((cause, remedy)) => Diagnostic::error(code, cause).remedy(remedy),
        None => Diagnostic::error(code, escaped(message)),
    }
}

pub fn failure(error: hpvm_topic::Error) -> Diagnostic {
    diagnostic(Code::Topic, &error.message)
}

pub fn about<E: Into<Error>>(name: &Name) -> impl Fn(E) -> Diagnostic {
    move |error| {
        let error = error.into();
        let code = if matches!(error, Error::Refused(_)) { Code::Snapshot } else { Code::Topic };
        diagnostic(code, &format!("topic \"{name}\": {error}"))
    }
}
