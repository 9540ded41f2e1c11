//! The command line.

use std::path::PathBuf;

/// Joins the named topics of this machine with those of others. Run one on each.
#[derive(clap::Parser)]
#[command(version, group(clap::ArgGroup::new("topics").required(true).multiple(true)))]
pub struct Arguments {
    /// A topic whose messages go both ways
    #[arg(value_name = "NAME", group = "topics")]
    pub names: Vec<String>,

    /// A topic whose messages only leave this machine
    #[arg(long, value_name = "NAME", group = "topics")]
    pub send: Vec<String>,

    /// A topic whose messages only arrive here
    #[arg(long, value_name = "NAME", group = "topics")]
    pub receive: Vec<String>,

    /// Accept other bridges here, as in tcp/192.168.1.5:7447
    #[arg(short, long, value_name = "ENDPOINT")]
    pub listen: Vec<String>,

    /// Connect to the bridge there, and again whenever the connection is lost
    #[arg(short, long, value_name = "ENDPOINT")]
    pub connect: Vec<String>,

    /// Zenoh's own configuration, as for TLS
    #[arg(long, value_name = "FILE.json5")]
    pub config: Option<PathBuf>,

    /// Take your group's topics, and not your own
    #[arg(long)]
    pub group: bool,

    #[command(flatten)]
    pub rules: Rules,
}

/// What is done with each message.
#[derive(Clone, Copy, clap::Args)]
pub struct Rules {
    /// Neither send nor accept a larger message
    #[arg(long, value_name = "BYTES", default_value_t = 64 << 20, value_parser = clap::value_parser!(u64).range(256..=1 << 40))]
    pub max_size: u64,

    /// Let this many of a topic's messages wait to be sent [default: as many as fit in 256 MiB, from 16 to 16383]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=hpvm_topic::MAX_DEPTH))]
    pub depth: Option<u64>,

    /// Make the publishers wait rather than drop a message
    #[arg(long)]
    pub hold_back: bool,

    /// Accept what only a trusted sender may send, as `trusted` in hpvm::ReadOptions does
    #[arg(long)]
    pub trusted: bool,
}
