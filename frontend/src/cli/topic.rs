//! `hetero-dc topic`.

use crate::{
    console::{Outcome, interruption, print, print_if_wanted, say},
    recordings,
};
use clap::Subcommand;
use hetero_dc::{
    base::{
        diagnostic::{Code, Diagnostic},
        report::Format,
    },
    commands::{
        inspect::Options,
        topic::{self, Access, Echo, Meter},
    },
};
use std::{
    ffi::OsString,
    os::unix::ffi::OsStrExt,
    sync::atomic::Ordering::Relaxed,
    time::{Duration, Instant},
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

    /// Print a topic's rate and bandwidth every second, until interrupted
    Hz {
        name: OsString,

        /// Stop after this many messages
        #[arg(short = 'n', long, value_name = "N")]
        count: Option<u64>,
    },

    /// Write topics' messages to an MCAP file, until interrupted
    Record(recordings::Record),

    /// Publish the messages of a recording again
    Play(recordings::Play),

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
        Command::Hz { name, count } => return hz(name.as_bytes(), *count, access),
        Command::Record(arguments) => return recordings::record(arguments, access),
        Command::Play(arguments) => return recordings::play(arguments, access),
    };
    print(text.as_bytes())?;
    Ok(warnings)
}

fn echo(arguments: &EchoArguments, access: Access) -> Outcome {
    let &EchoArguments { ref name, count, format, depth, max_elements, max_depth } = arguments;
    let is_stopped = interruption();
    let echo = Echo::open(name.as_bytes(), access, depth)?;
    if !echo.has_publisher() {
        say("waiting for a publisher");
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

fn hz(name: &[u8], count: Option<u64>, access: Access) -> Outcome {
    const INTERVAL: Duration = Duration::from_secs(1);
    let is_stopped = interruption();
    let mut meter = Meter::open(name, access)?;
    let mut is_quiet = !meter.has_publisher();
    if is_quiet {
        say("waiting for a publisher");
    }
    let (mut left, mut reported) = (count.unwrap_or(u64::MAX), Instant::now());
    while left > 0 && !is_stopped.load(Relaxed) {
        left -= u64::from(meter.count_next()?);
        if reported.elapsed() >= INTERVAL {
            let line = meter.report();
            reported = Instant::now();
            if !std::mem::replace(&mut is_quiet, line.is_none()) && line.is_none() {
                say("too few new messages to tell a rate");
            }
            if !print_if_wanted(line.unwrap_or_default().as_bytes())? {
                break;
            }
        }
    }
    print(meter.report().unwrap_or_default().as_bytes())?;
    Ok(Vec::new())
}
