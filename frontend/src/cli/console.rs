//! Prints results and diagnostics.

use hetero_dc::base::diagnostic::{Code, Diagnostic, Diagnostics};
use std::{
    io::{self, Write},
    process::ExitCode,
};

/// The warnings of a command that succeeds, or the errors of one that fails.
pub type Outcome = Result<Vec<Diagnostic>, Diagnostics>;

pub fn print(bytes: &[u8]) -> Result<(), Diagnostic> {
    print_if_wanted(bytes).map(drop)
}

/// Gives whether anything still reads stdout.
pub fn print_if_wanted(bytes: &[u8]) -> Result<bool, Diagnostic> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        // A reader such as `head` may stop when it has seen enough.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Diagnostic::error(Code::Output, format!("cannot write to stdout: {error}")))
        }
        written => Ok(written.is_ok()),
    }
}

pub fn report(result: Outcome) -> ExitCode {
    let (diagnostics, status) = match result {
        Ok(warnings) => (warnings, ExitCode::SUCCESS),
        Err(Diagnostics(errors)) => (errors, ExitCode::FAILURE),
    };
    for diagnostic in diagnostics {
        // The status still tells, if stderr is closed.
        let _ = io::stderr().write_all(diagnostic.to_string().as_bytes());
    }
    status
}
