//! The command line.

mod bundle;
mod kernel;
mod link;

use clap::{Args, Parser, Subcommand};
use hetero_dc::{
    diagnostic::{Code, Diagnostic, Diagnostics},
    explain::Format,
    input::Input,
    inspect,
    patch::Patch,
};
use std::{
    ffi::OsString,
    io::{self, BufWriter, Write},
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

    /// Print a snapshot's header, type, bytes by type and field, and values; it needs no source
    Inspect(InspectArguments),

    /// Compile the HPVM_KERNEL functions of an ordinary C++ source for devices, into a bundle
    Kernel(kernel::Arguments),

    /// Pack, list or extract device images, in the format of LLVM's offloading tools
    Bundle(bundle::Arguments),

    /// Run a CUDA link so that static archives give just the device code that the program uses
    Link(link::Arguments),
}

#[derive(Args)]
struct InspectArguments {
    /// What hpvm::save wrote, or a buffer's bytes; - is stdin
    file: PathBuf,

    #[arg(long, value_enum, default_value = "text")]
    format: Format,

    /// Show this many elements of each container; 0 is all [default: 20, and all in JSON]
    #[arg(long, value_name = "N")]
    max_elements: Option<usize>,

    /// Show this many levels below the root; 0 is all [default: 12, and all in JSON]
    #[arg(long, value_name = "N")]
    max_depth: Option<usize>,

    /// Only validate it, as hpvm::load does
    #[arg(long, conflicts_with_all = ["format", "max_elements", "max_depth"])]
    check: bool,

    /// With --check, leave out the checks that an honest program's graph can fail
    #[arg(long, requires = "check")]
    trusted: bool,
}

#[derive(Args)]
struct ExplainArguments {
    /// A C, C++ or CUDA source, or the output of the preprocessor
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
    /// A C, C++ or CUDA source, or the output of the preprocessor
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

fn run(arguments: &Arguments) -> ExitCode {
    report(match (&arguments.command, &arguments.generate) {
        (Some(Command::Patch(arguments)), _) => patch(arguments),
        (Some(Command::Explain(arguments)), _) => explain(arguments),
        (Some(Command::Inspect(arguments)), _) => inspect(arguments),
        (Some(Command::Kernel(arguments)), _) => kernel::run(arguments),
        (Some(Command::Bundle(arguments)), _) => bundle::run(arguments),
        (Some(Command::Link(arguments)), _) => match link::run(arguments) {
            Ok(compilers_status) => return compilers_status,
            Err(errors) => Err(errors),
        },
        (None, Some(arguments)) => generate(arguments),
        (None, None) => unreachable!("clap requires a file where there is no subcommand"),
    })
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

fn inspect(arguments: &InspectArguments) -> Outcome {
    let &InspectArguments { ref file, format, max_elements, max_depth, check, trusted } = arguments;
    if check {
        print(inspect::check(file, trusted)?.as_bytes())?;
        return Ok(Vec::new());
    }
    let options = inspect::Options { format, max_elements, max_depth };
    let mut stdout = BufWriter::with_capacity(64 << 10, io::stdout().lock());
    Ok(inspect::show(file, &options, &mut stdout)?.into_iter().collect())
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
    let worker = thread::Builder::new().stack_size(STACK_SIZE).spawn(move || run(&arguments))?;
    Ok(worker.join().unwrap_or(ExitCode::FAILURE))
}
