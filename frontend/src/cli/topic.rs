//! `hetero-dc topic`.

use crate::console::{Outcome, print, print_if_wanted};
use clap::Subcommand;
use hetero_dc::{
    base::{
        diagnostic::{Code, Diagnostic},
        report::Format,
    },
    commands::{
        inspect::Options,
        topic::{self, Access, Echo},
    },
};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use std::{
    ffi::OsString,
    io::{self, Write},
    os::unix::ffi::OsStrExt,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,

    /// Take your group's topics, and not your own
    #[arg(long, global = true)]
    group: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Print a line for each topic
    List,

    /// Print a topic's type, memory, copies and endpoints
    Info { name: OsString },

    /// Print each new message, until interrupted; it never holds a publisher back
    Echo(EchoArguments),

    /// Free what killed processes have left; nothing that is in use is touched
    Clean { name: Option<OsString> },
}

#[derive(clap::Args)]
struct EchoArguments {
    name: OsString,

    /// Stop after this many messages
    #[arg(short = 'n', long, value_name = "N")]
    count: Option<u64>,

    /// JSON has one line for each message
    #[arg(long, value_enum, default_value = "text")]
    format: Format,

    /// Let this many messages wait while one is printed
    #[arg(long, value_name = "N", default_value = "16")]
    depth: u64,

    /// Show this many elements of each container; 0 is all [default: 20, and all in JSON]
    #[arg(long, value_name = "N")]
    max_elements: Option<usize>,

    /// Show this many levels below the root; 0 is all [default: 12, and all in JSON]
    #[arg(long, value_name = "N")]
    max_depth: Option<usize>,
}

pub fn run(arguments: &Arguments) -> Outcome {
    let access = if arguments.group { Access::Group } else { Access::User };
    let (text, warnings) = match &arguments.command {
        Command::List => topic::list(access)?,
        Command::Info { name } => (topic::info(name.as_bytes(), access)?, Vec::new()),
        Command::Clean { name } => topic::clean(name.as_ref().map(|name| name.as_bytes()), access)?,
        Command::Echo(arguments) => return echo(arguments, access),
    };
    print(text.as_bytes())?;
    Ok(warnings)
}

fn echo(arguments: &EchoArguments, access: Access) -> Outcome {
    let &EchoArguments { ref name, count, format, depth, max_elements, max_depth } = arguments;
    // The first signal lets it leave the topic cleanly. A second is for when stdout blocks.
    let is_stopped = Arc::new(AtomicBool::new(false));
    for signal in [SIGHUP, SIGINT, SIGTERM] {
        let _ = signal_hook::flag::register_conditional_default(signal, is_stopped.clone());
        let _ = signal_hook::flag::register(signal, is_stopped.clone());
    }
    let echo = Echo::open(name.as_bytes(), access, depth)?;
    if !echo.has_publisher() {
        let _ = writeln!(io::stderr(), "hetero-dc: waiting for a publisher");
    }
    let (mut left, mut dropped) = (count.unwrap_or(u64::MAX), 0);
    while left > 0 && !is_stopped.load(Relaxed) {
        if let Some(text) = echo.next(&Options { format, max_elements, max_depth })? {
            dropped = echo.skipped();
            left = if print_if_wanted(&text)? { left - 1 } else { 0 };
        }
    }
    let warning =
        Diagnostic::error(Code::Topic, format!("{dropped} messages came too fast to be printed"));
    let warning =
        Diagnostic { is_warning: true, ..warning.remedy("raise --depth, or lower --max-elements") };
    Ok((dropped > 0).then_some(warning).into_iter().collect())
}
