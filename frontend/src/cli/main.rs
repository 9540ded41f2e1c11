//! The command line.

use clap::Parser;
use hetero_dc::{
    diagnostic::{Diagnostic, Diagnostics},
    input::Input,
};
use std::{
    ffi::OsString,
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
    thread,
};

/// Passes over types recurse as deeply as the program nests one type inside another.
const STACK_SIZE: usize = 64 << 20;

/// Generates the code that snapshots a C++ program's types.
///
/// A source, file.cc, is left alone, and file.deepcopy.cc is written to be compiled in its place.
/// Preprocessor output named file.deepcopy.cc or file.ii is rewritten in place.
#[derive(Parser)]
#[command(name = "hetero-dc", version)]
struct Arguments {
    /// A C++ source, or the output of `c++ -E`
    file: PathBuf,

    /// Write here instead
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,

    /// The compiler flags that affect parsing, such as -std, -I and -D
    #[arg(last = true)]
    flags: Vec<OsString>,
}

fn run(arguments: &Arguments) -> Result<Vec<Diagnostic>, Diagnostics> {
    let input = Input::read(&arguments.file)?;
    let generated = hetero_dc::generate(&input, &arguments.flags)?;
    hetero_dc::output::write(&input, &generated, arguments.output.as_deref())?;
    Ok(generated.warnings)
}

fn report(result: Result<Vec<Diagnostic>, Diagnostics>) -> ExitCode {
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

fn main() -> io::Result<ExitCode> {
    let arguments = Arguments::parse();
    let worker =
        thread::Builder::new().stack_size(STACK_SIZE).spawn(move || report(run(&arguments)))?;
    Ok(worker.join().unwrap_or(ExitCode::FAILURE))
}
