//! The command line.

mod bundle;
mod flags;
mod kernel;
mod setup;
mod topic;
mod wrap;

use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};
use hetero_dc::{
    base::{
        diagnostic::{Code, Diagnostic, Diagnostics},
        report::Format,
    },
    commands::{inspect, patch::Patch},
};
use std::{
    env,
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
    generate: GenerateArguments,
}

#[derive(Subcommand)]
enum Command {
    /// Run a compiler's command, with generated code for each source that needs it
    ///
    /// Put it before the compiler: CXX="hetero-dc launch g++", or "hetero-dc launch ccache g++".
    Launch(wrap::Arguments),

    /// Print a diff that moves a source tree's allocations to the tracked heap
    ///
    /// The calls that cannot be converted safely are left alone, and listed on stderr.
    Patch(PatchArguments),

    /// Print each root as a tree: every pointer, what will happen to it, and why
    Explain(ExplainArguments),

    /// Print a snapshot's header, type, bytes by type and field, and values; it needs no source
    Inspect(InspectArguments),

    /// List, describe, print or clear up the topics in shared memory
    Topic(topic::Arguments),

    /// Compile the HPVM_KERNEL functions of an ordinary C++ source for devices, into a bundle
    Kernel(kernel::Arguments),

    /// Pack, list or extract device images, in the format of LLVM's offloading tools
    Bundle(bundle::Arguments),

    /// Run a CUDA link so that static archives give just the device code that the program uses
    Link(wrap::Arguments),

    /// Say what is installed, what is missing and how to get it
    Doctor,

    /// After `cargo install`: build and install the headers, libdclib and this program under PREFIX
    Install { prefix: PathBuf },

    /// Print the completions for a shell
    Completions { shell: clap_complete::Shell },

    /// Write the manual pages into a folder
    #[command(hide = true)]
    Manual { folder: PathBuf },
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

    #[command(flatten)]
    flags: flags::Arguments,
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
    #[arg(required = true)]
    file: Option<PathBuf>,

    /// Write here instead
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,

    /// Also write which files the output depends on, for make or Ninja
    #[arg(long, value_name = "FILE")]
    depfile: Option<PathBuf>,

    /// Take the layouts of this target, such as aarch64-linux-gnu, and not the host's
    #[arg(long, value_name = "TRIPLE")]
    target: Option<String>,

    #[command(flatten)]
    flags: flags::Arguments,
}

/// The warnings of a command that succeeds, or the errors of one that fails.
type Outcome = Result<Vec<Diagnostic>, Diagnostics>;

fn run(arguments: &Arguments) -> ExitCode {
    let with_status =
        |result: Result<ExitCode, Diagnostics>| result.unwrap_or_else(|errors| report(Err(errors)));
    report(match &arguments.command {
        Some(Command::Launch(arguments)) => return with_status(wrap::launch(arguments)),
        Some(Command::Link(arguments)) => return with_status(wrap::link(arguments)),
        Some(Command::Doctor) => return with_status(setup::doctor().map_err(Into::into)),
        Some(Command::Patch(arguments)) => patch(arguments),
        Some(Command::Explain(arguments)) => explain(arguments),
        Some(Command::Inspect(arguments)) => inspect(arguments),
        Some(Command::Topic(arguments)) => topic::run(arguments),
        Some(Command::Kernel(arguments)) => kernel::run(arguments),
        Some(Command::Bundle(arguments)) => bundle::run(arguments),
        Some(Command::Install { prefix }) => setup::install(prefix),
        Some(Command::Completions { shell }) => setup::completions(*shell),
        Some(Command::Manual { folder }) => setup::manual(folder),
        None => generate(&arguments.generate),
    })
}

fn generate(arguments: &GenerateArguments) -> Outcome {
    let file =
        arguments.file.as_deref().expect("clap requires a file where there is no subcommand");
    let mut job = arguments.flags.job(file)?;
    job.flags.extend(arguments.target.iter().map(|triple| format!("--target={triple}").into()));
    let generated = hetero_dc::generate::generate(&job.input, &job.flags)?;
    let output = arguments.output.as_deref().map(|path| job.path(path));
    if let Some(path) = &arguments.depfile {
        // It comes first, since a new output with an old list could later be taken for up to date.
        let default = job.input.default_output();
        job.write_depfile(
            path,
            arguments.output.as_deref().unwrap_or(job.as_given(&default)),
            &generated.included_files,
        )?;
    }
    hetero_dc::generate::output::write(&job.input, &generated, output.as_deref())?;
    Ok([job.warnings, generated.warnings].concat())
}

fn explain(arguments: &ExplainArguments) -> Outcome {
    let job = arguments.flags.job(&arguments.file)?;
    print(
        hetero_dc::commands::explain::explain(&job.input, &job.flags, arguments.format)?.as_bytes(),
    )?;
    Ok(job.warnings)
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
    print_if_wanted(bytes).map(drop)
}

/// Gives whether anything still reads stdout.
fn print_if_wanted(bytes: &[u8]) -> Result<bool, Diagnostic> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        // A reader such as `head` may stop when it has seen enough.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Diagnostic::error(Code::Output, format!("cannot write to stdout: {error}")))
        }
        written => Ok(written.is_ok()),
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

fn parse_arguments() -> Arguments {
    let mut words: Vec<OsString> = env::args_os().collect();
    // A compiler reads its own response files.
    if words.get(1).is_some_and(|first| first != "launch" && first != "link") {
        words = hetero_dc::toolchain::flags::expand_at_files(&words);
    }
    let mut command = Arguments::command();
    // Loading libclang takes longer than many a whole run.
    if words.get(1).is_some_and(|first| first == "--version") {
        command = command.long_version(&*hetero_dc::commands::doctor::long_version().leak());
    }
    Arguments::from_arg_matches(&command.get_matches_from(words))
        .unwrap_or_else(|error| error.exit())
}

fn main() -> io::Result<ExitCode> {
    let arguments = parse_arguments();
    let worker = thread::Builder::new().stack_size(STACK_SIZE).spawn(move || run(&arguments))?;
    Ok(worker.join().unwrap_or(ExitCode::FAILURE))
}
