//! What the bridge says of one topic. A peer cannot make it say much.

use hpvm_topic::Name;
use std::{
    fmt::Display,
    io::{self, Write},
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

/// Between two warnings of one kind.
const QUIET: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
pub enum Event {
    Sent,
    Received,
    /// For want of room in a queue.
    Dropped,
    /// As too large or not valid.
    Refused,
    /// One or more messages have not arrived.
    Gap,
    /// It has stopped reading from the network.
    Stall,
}

pub struct Log {
    name: String,
    counts: [AtomicU64; 6],
    warned: Mutex<[Option<Instant>; 6]>,
}

pub fn say(text: impl Display) {
    let _ = io::stderr().write_all(format!("hpvm-bridge: {text}\n").as_bytes());
}

impl Log {
    pub fn new(name: &Name) -> Self {
        Self { name: name.to_string(), counts: Default::default(), warned: Mutex::default() }
    }

    pub fn say(&self, text: impl Display) {
        say(format_args!("{}: {text}", self.name));
    }

    pub fn count(&self, event: Event, count: u64) -> u64 {
        self.counts[event as usize].fetch_add(count, Relaxed) + count
    }

    pub fn warn(&self, event: Event, count: u64, why: impl Display) {
        let total = self.count(event, count);
        let warned =
            &mut self.warned.lock().unwrap_or_else(PoisonError::into_inner)[event as usize];
        if warned.is_none_or(|when| when.elapsed() >= QUIET) {
            *warned = Some(Instant::now());
            let why = why.to_string().replace(char::is_control, " ");
            say(format_args!("warning: {}: {why} ({total} so far)", self.name));
        }
    }

    pub fn sum_up(&self) {
        let [sent, received, dropped, refused, gaps, _] =
            self.counts.each_ref().map(|own| own.load(Relaxed));
        self.say(format_args!(
            "{sent} sent, {received} received, {dropped} dropped, {refused} refused, {gaps} gaps"
        ));
    }
}
