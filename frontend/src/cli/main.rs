//! The command line. Each module has a command's arguments, and prints its result.
#![forbid(unsafe_code)]

mod bundle;
mod console;
mod diff;
mod explain;
mod flags;
mod generate;
mod inspect;
mod kernel;
mod patch;
mod recordings;
mod setup;
mod topic;
mod wrap;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use console::report;
use hetero_dc::{
    base::diagnostic::Diagnostics,
    toolchain::words::{check_encodings, expand_at_files},
};
use std::{env, ffi::OsString, io, path::PathBuf, process::ExitCode, thread};

/// Passes over types recurse as deeply as the program nests one type inside another.
const STACK_SIZE: usize = 64 << 20;

/// Generates the code that snapshots a C or C++ program's types.
///
/// A source, file.cc, is left alone, and file.deepcopy.cc is written to be compiled in its place.
/// Preprocessor output named file.deepcopy.cc or file.ii is rewritten in place.
#[derive(Parser)]
#[command(name = "hetero-dc", version)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
struct CommandLine {
    #[command(subcommand)]
    command: Option<Command>,

    #[command(flatten)]
    generate: generate::Arguments,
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
    Patch(patch::Arguments),

    /// Print each root as a tree: every pointer, what will happen to it, and why
    Explain(explain::Arguments),

    /// Print a snapshot's header, type, bytes by type and field, and values; it needs no source
    Inspect(inspect::Arguments),

    /// Say how two versions of a type differ, and whether snapshots of the old one migrate
    ///
    /// The status is 0 if they are the same or migrate, 1 if they do not, and 2 after an error.
    Diff(diff::Arguments),

    /// List, print, measure, record or replay the topics in shared memory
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

fn run(arguments: &CommandLine) -> ExitCode {
    let with_status =
        |result: Result<ExitCode, Diagnostics>| result.unwrap_or_else(|errors| report(Err(errors)));
    report(match &arguments.command {
        Some(Command::Launch(arguments)) => return with_status(wrap::launch(arguments)),
        Some(Command::Link(arguments)) => return with_status(wrap::link(arguments)),
        Some(Command::Doctor) => return with_status(setup::doctor().map_err(Into::into)),
        Some(Command::Diff(arguments)) => return diff::run(arguments),
        Some(Command::Patch(arguments)) => patch::run(arguments),
        Some(Command::Explain(arguments)) => explain::run(arguments),
        Some(Command::Inspect(arguments)) => inspect::run(arguments),
        Some(Command::Topic(arguments)) => topic::run(arguments),
        Some(Command::Kernel(arguments)) => kernel::run(arguments),
        Some(Command::Bundle(arguments)) => bundle::run(arguments),
        Some(Command::Install { prefix }) => setup::install(prefix),
        Some(Command::Completions { shell }) => setup::completions(CommandLine::command(), *shell),
        Some(Command::Manual { folder }) => setup::manual(CommandLine::command(), folder),
        None => generate::run(&arguments.generate),
    })
}

fn parse_arguments() -> CommandLine {
    let mut words: Vec<OsString> = env::args_os().collect();
    // A compiler reads its own response files.
    if words.get(1).is_some_and(|first| first != "launch" && first != "link") {
        words = expand_at_files(&words);
    }
    let mut command = CommandLine::command();
    // Loading libclang takes longer than many a whole run.
    if words.get(1).is_some_and(|first| first == "--version") {
        command = command.long_version(&*hetero_dc::commands::doctor::long_version().leak());
    }
    CommandLine::from_arg_matches(&command.get_matches_from(words))
        .unwrap_or_else(|error| error.exit())
}

fn main() -> io::Result<ExitCode> {
    let words: Vec<_> = env::args_os().collect();
    // The launcher's flags are the compiler's business, unless it has to read them too.
    if words.get(1).is_none_or(|first| first != "launch")
        && let Err(error) = check_encodings(&words)
    {
        return Ok(report(Err(error.into())));
    }
    let arguments = parse_arguments();
    let worker = thread::Builder::new().stack_size(STACK_SIZE).spawn(move || run(&arguments))?;
    Ok(worker.join().unwrap_or(ExitCode::FAILURE))
}
