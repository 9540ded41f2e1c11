//! `hetero-dc topic record` and `play`.

use crate::console::{Outcome, interruption, say};
use hetero_dc::commands::topic::{Access, play, record};
use signal_hook::consts::SIGXFSZ;
use std::{
    ffi::OsString,
    io::{self, IsTerminal, Write},
    os::unix::ffi::OsStrExt,
    path::PathBuf,
    sync::{Arc, atomic::AtomicBool},
    time::Duration,
};

#[derive(clap::Args)]
pub struct Record {
    #[arg(required = true, value_name = "NAME")]
    names: Vec<OsString>,

    /// The file to create; it must not exist
    #[arg(short, long, value_name = "FILE.mcap")]
    output: PathBuf,

    /// Stop after this many messages, over all the topics
    #[arg(short = 'n', long, value_name = "COUNT")]
    count: Option<u64>,

    /// JSON is for Foxglove and PlotJuggler, and cannot be played
    #[arg(long, alias = "format", value_enum, default_value = "snapshot")]
    encoding: Encoding,

    #[arg(long, value_enum, default_value = "none")]
    compression: Compression,

    /// Let this many of a topic's messages wait [default: as many as fit in 256 MiB, from 16 to 16383]
    #[arg(long, value_name = "N")]
    depth: Option<u64>,

    /// Make the publishers wait rather than drop a message
    #[arg(long)]
    hold_back: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Encoding {
    Snapshot,
    Json,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Compression {
    None,
    Lz4,
    Zstd,
}

#[derive(clap::Args)]
pub struct Play {
    #[arg(value_name = "FILE.mcap")]
    file: PathBuf,

    /// Play only these topics
    #[arg(value_name = "NAME")]
    names: Vec<String>,

    /// Play this many times as fast; `inf` makes no pauses
    #[arg(short, long, default_value = "1", value_parser = rate)]
    rate: f64,

    /// Start again at the end, until interrupted
    #[arg(short, long = "loop")]
    loops: bool,

    /// Start this many seconds after the recording's first message
    #[arg(short, long, value_name = "SECONDS", default_value = "0", value_parser = seconds)]
    start: Duration,

    /// Before a topic's first message, wait until it has this many subscribers
    #[arg(long, value_name = "N", default_value = "0")]
    wait_for_subscribers: usize,

    /// Give each message the time at which it was first published
    #[arg(long)]
    original_times: bool,

    /// Accept what only a trusted sender may send, as `trusted` in hpvm::ReadOptions does
    #[arg(long)]
    trusted: bool,
}

fn rate(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|&rate| rate > 0.0).ok_or("give a number above zero, such as 0.5")
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let time = text.parse().ok().and_then(|own| Duration::try_from_secs_f64(own).ok());
    time.ok_or("give a number of seconds that is not negative, such as 2.5")
}

pub fn record(arguments: &Record, access: Access) -> Outcome {
    let request = record::Request {
        names: arguments.names.iter().map(|name| name.as_bytes()).collect(),
        access,
        output: &arguments.output,
        count: arguments.count,
        encoding: match arguments.encoding {
            Encoding::Snapshot => record::Encoding::Snapshot,
            Encoding::Json => record::Encoding::Json,
        },
        compression: match arguments.compression {
            Compression::None => None,
            Compression::Lz4 => Some(record::Compression::Lz4),
            Compression::Zstd => Some(record::Compression::Zstd),
        },
        depth: arguments.depth,
        holds_back: arguments.hold_back,
    };
    // Reaching `ulimit -f` is then an error like a full disk, and not the end of the process.
    let _ = signal_hook::flag::register(SIGXFSZ, Arc::new(AtomicBool::new(false)));
    // A terminal has one line that changes, and a log gets a line every ten seconds.
    let (is_terminal, mut reports) = (io::stderr().is_terminal(), 0);
    let outcome = record::run(&request, &interruption(), &mut |progress| {
        if is_terminal {
            let _ = write!(io::stderr(), "\r\x1b[Khetero-dc: recording: {progress}");
        } else if reports % 10 == 0 {
            say(format_args!("recording: {progress}"));
        }
        reports += 1;
    });
    if is_terminal {
        let _ = write!(io::stderr(), "\r\x1b[K");
    }
    let (total, warnings) = outcome?;
    say(format_args!("recorded {total}"));
    Ok(warnings)
}

pub fn play(arguments: &Play, access: Access) -> Outcome {
    let start = u64::try_from(arguments.start.as_nanos()).unwrap_or(u64::MAX);
    let request = play::Request {
        file: &arguments.file,
        access,
        selection: play::Selection { topics: arguments.names.clone(), start },
        rate: arguments.rate,
        loops: arguments.loops,
        subscribers: arguments.wait_for_subscribers,
        keeps_times: arguments.original_times,
        is_trusted: arguments.trusted,
    };
    let (count, warnings) = play::run(&request, &interruption(), &|text| say(text))?;
    say(format_args!("played {count} messages"));
    Ok(warnings)
}
