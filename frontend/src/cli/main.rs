//! The command line.

use clap::{Args, Parser, Subcommand};
use hetero_dc::{
    diagnostic::{Code, Diagnostic, Diagnostics},
    explain::Format,
    input::Input,
    patch::Patch,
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

/// Generates the code that snapshots a C or C++ program's types.
///
/// A source, file.cc, is left alone, and file.deepcopy.cc is written to be compiled in its place.
/// Preprocessor output named file.deepcopy.cc or file.ii is rewritten in place.
#[derive(Parser)]
#[command(name = "hetero-dc", version)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,

    #[command(flatten)]
    generate: Option<GenerateArguments>,
}

#[derive(Subcommand)]
enum Command {
    /// Print a diff that moves a source tree's allocations to the tracked heap
    ///
    /// The calls that cannot be converted safely are left alone, and listed on stderr.
    Patch(PatchArguments),

    /// Print each root as a tree: every pointer, what will happen to it, and why
    Explain(ExplainArguments),
}

#[derive(Args)]
struct ExplainArguments {
    /// A C or C++ source, or the output of the preprocessor
    file: PathBuf,

    #[arg(long, value_enum, default_value = "text")]
    format: Format,

    /// The compiler flags that affect parsing, such as -std, -I and -D
    #[arg(last = true)]
    flags: Vec<OsString>,
}

#[derive(Args)]
struct PatchArguments {
    /// The folder of C and C++ sources
    dir: PathBuf,

    /// Apply the diff as well
    #[arg(long)]
    write: bool,
}

#[derive(Args)]
struct GenerateArguments {
    /// A C or C++ source, or the output of the preprocessor
    file: PathBuf,

    /// Write here instead
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,

    /// The compiler flags that affect parsing, such as -std, -I and -D
    #[arg(last = true)]
    flags: Vec<OsString>,
}

/// The warnings of a command that succeeds, or the errors of one that fails.
type Outcome = Result<Vec<Diagnostic>, Diagnostics>;

fn run(arguments: &Arguments) -> Outcome {
    match (&arguments.command, &arguments.generate) {
        (Some(Command::Patch(arguments)), _) => patch(arguments),
        (Some(Command::Explain(arguments)), _) => explain(arguments),
        (None, Some(arguments)) => generate(arguments),
        (None, None) => unreachable!("clap requires a file where there is no subcommand"),
    }
}

fn generate(arguments: &GenerateArguments) -> Outcome {
    let input = Input::read(&arguments.file)?;
    let generated = hetero_dc::generate(&input, &arguments.flags)?;
    hetero_dc::output::write(&input, &generated, arguments.output.as_deref())?;
    Ok(generated.warnings)
}

fn explain(arguments: &ExplainArguments) -> Outcome {
    let input = Input::read(&arguments.file)?;
    print(hetero_dc::explain(&input, &arguments.flags, arguments.format)?.as_bytes())?;
    Ok(Vec::new())
}

fn patch(arguments: &PatchArguments) -> Outcome {
    let patch = Patch::plan(&arguments.dir)?;
    if arguments.write {
        patch.write()?;
    }
    let printed = print(&patch.diff());
    let _ = io::stderr().write_all(patch.listing().as_bytes());
    printed?;
    Ok(Vec::new())
}

fn print(bytes: &[u8]) -> Result<(), Diagnostic> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        // A reader such as `head` may stop when it has seen enough.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Diagnostic::error(Code::Output, format!("cannot write to stdout: {error}")))
        }
        _ => Ok(()),
    }
}

fn report(result: Outcome) -> ExitCode {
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
