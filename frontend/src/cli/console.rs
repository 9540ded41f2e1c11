//! Prints results and diagnostics.

use hetero_dc::base::diagnostic::{Code, Diagnostic, Diagnostics};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use std::{
    fmt::Display,
    io::{self, Write},
    process::ExitCode,
    sync::{Arc, atomic::AtomicBool},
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

/// A line of progress.
pub fn say(text: impl Display) {
    let _ = writeln!(io::stderr(), "hetero-dc: {text}");
}

/// The first signal sets this, so that the command can leave its topics cleanly. A second is for when it is stuck.
pub fn interruption() -> Arc<AtomicBool> {
    let is_stopped = Arc::new(AtomicBool::new(false));
    for signal in [SIGHUP, SIGINT, SIGTERM] {
        let _ = signal_hook::flag::register_conditional_default(signal, is_stopped.clone());
        let _ = signal_hook::flag::register(signal, is_stopped.clone());
    }
    is_stopped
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
