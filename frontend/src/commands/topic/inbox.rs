//! The messages that the recorder has taken and not yet written, so that a slow disk does not fill a topic.

use hpvm_messages::recording::Times;
use hpvm_topic::{Pinned, now};
use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::Instant,
};

/// It takes no further message once it has this much.
const MAX_BYTES: usize = 256 << 20;

pub struct Letter {
    /// Among those that are recorded.
    pub topic: usize,
    pub sequence: u64,
    pub keep_last: usize,
    pub times: Times,
    /// A snapshot at rest.
    pub words: Vec<u64>,
}

pub struct Inbox {
    state: Mutex<State>,
    /// The times follow a clock that is never set back.
    start: (Instant, u64),
}

#[derive(Default)]
struct State {
    letters: Vec<Letter>,
    /// Also of those that are being written.
    bytes: usize,
}

impl Inbox {
    pub fn new() -> Self {
        Self { state: Mutex::default(), start: (Instant::now(), now()) }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_full(&self) -> bool {
        self.state().bytes >= MAX_BYTES
    }

    pub fn add(&self, topic: usize, pinned: Pinned, words: Vec<u64>) {
        let mut state = self.state();
        let recorded = self.start.1 + self.start.0.elapsed().as_nanos() as u64;
        let published = if pinned.stamp.time == 0 { recorded } else { pinned.stamp.time };
        state.bytes += size_of_val(&words[..]);
        state.letters.push(Letter {
            topic,
            sequence: pinned.sequence,
            keep_last: pinned.stamp.keep_last.into(),
            times: Times { published, recorded },
            words,
        });
    }

    /// In the order of their times. Each must be passed to `finish`.
    pub fn take(&self) -> Vec<Letter> {
        std::mem::take(&mut self.state().letters)
    }

    pub fn finish(&self, letter: Letter) {
        self.state().bytes -= size_of_val(&letter.words[..]);
    }
}
