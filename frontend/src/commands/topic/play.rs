//! `hetero-dc topic play`.

use super::{
    errors::{about, diagnostic},
    listener::{PAUSE, join},
};
use crate::base::diagnostic::{Code, Diagnostic};
pub use hpvm_messages::recording::Selection;
use hpvm_messages::{
    Error, Feed,
    recording::{Encoding, Entry, Recording},
};
use hpvm_topic::{Access, Deadline, MAX_KEPT, Stamp, now};
use std::{
    collections::{BTreeSet, HashMap},
    path::Path,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

pub struct Request<'a> {
    pub file: &'a Path,
    pub access: Access,
    pub selection: Selection,
    /// How many times as fast as it was recorded. It is above zero.
    pub rate: f64,
    pub loops: bool,
    /// How many subscribers a topic must have before its first message.
    pub subscribers: usize,
    pub keeps_times: bool,
    pub is_trusted: bool,
}

struct Player<'a> {
    request: &'a Request<'a>,
    is_stopped: &'a AtomicBool,
    say: &'a dyn Fn(&str),
    /// It has met a message that is not from before the start.
    has_started: bool,
    feeds: HashMap<String, Feed>,
    /// The topics and encodings of the messages that are no snapshots.
    passed_over: BTreeSet<(String, String)>,
    /// When the start of the selection is played.
    origin: Instant,
    played: u64,
}

fn unreadable(path: &Path, error: &Error) -> Diagnostic {
    let path = path.to_string_lossy();
    match error {
        Error::Io(error) => {
            diagnostic(Code::Input, &format!("cannot read {path}: {error}; name a recording"))
        }
        other => diagnostic(Code::Recording, &format!("{path}: {other}")),
    }
}

impl Player<'_> {
    fn sleep_until(&self, since_origin: Duration) {
        while let Some(left) = since_origin
            .checked_sub(self.origin.elapsed())
            .filter(|_| !self.is_stopped.load(Relaxed))
        {
            thread::sleep(left.min(PAUSE));
        }
    }

    /// The time that it waits for subscribers is not the recording's.
    fn open(&mut self, topic: &str) -> Result<(), Diagnostic> {
        let (topic_in_use, began) = (join(topic.as_bytes(), self.request.access)?, Instant::now());
        let (count, mut is_told) = (self.request.subscribers, false);
        while !topic_in_use.wait_for_subscribers(count, &mut Deadline::after(PAUSE))
            && !self.is_stopped.load(Relaxed)
        {
            if !std::mem::replace(&mut is_told, true) {
                (self.say)(&format!(
                    "waiting until \"{}\" has {count} subscribers",
                    topic_in_use.name
                ));
            }
        }
        self.origin += began.elapsed();
        self.feeds.insert(topic.into(), Feed::new(&topic_in_use, self.request.is_trusted));
        Ok(())
    }

    /// `time` is how long after the start of the selection it was recorded.
    fn publish(&mut self, entry: &Entry, time: Duration) -> Result<(), Diagnostic> {
        let Entry { channel, times, bytes, .. } = entry;
        if !self.feeds.contains_key(&channel.topic) {
            self.open(&channel.topic)?;
        }
        self.sleep_until(self.scaled(time));
        let Some(feed) = self.feeds.get_mut(&channel.topic) else { return Ok(()) };
        let keep_last = channel.keep_last.min(MAX_KEPT) as u16;
        while !self.is_stopped.load(Relaxed) {
            let stamp = Stamp {
                time: if self.request.keeps_times { times.published } else { now() },
                keep_last,
                ..Stamp::default()
            };
            let published = feed.publish(&[bytes], stamp, &mut Deadline::after(PAUSE));
            if published.map_err(about(&feed.topic().name))? {
                self.played += 1;
                break;
            }
        }
        Ok(())
    }

    fn scaled(&self, time: Duration) -> Duration {
        Duration::try_from_secs_f64(time.as_secs_f64() / self.request.rate).unwrap_or(Duration::MAX)
    }

    /// Gives whether the file is cut short.
    fn play_once(&mut self) -> Result<bool, Diagnostic> {
        let failed = |error| unreadable(self.request.file, &error);
        let mut recording =
            Recording::open(self.request.file, self.request.selection.clone()).map_err(failed)?;
        let (mut count, mut time) = (0, Duration::ZERO);
        while !self.is_stopped.load(Relaxed)
            && let Some(entry) = recording.next_entry().map_err(failed)?
        {
            if !entry.channel.has(Encoding::Snapshot) {
                self.passed_over
                    .insert((entry.channel.topic.clone(), entry.channel.encoding.clone()));
                continue;
            }
            if count == 0 {
                self.origin = Instant::now();
            }
            time = Duration::from_nanos(
                entry.times.recorded.saturating_sub(recording.start_time().unwrap_or(0)),
            );
            self.has_started |= Some(entry.times.recorded) >= recording.start_time();
            self.publish(&entry, time)?;
            count += 1;
        }
        if self.request.loops && count > 0 {
            // The last message lasts as long as the others do on average.
            let gap = if count > 1 && !time.is_zero() {
                time.div_f64((count - 1) as f64)
            } else {
                Duration::from_secs(1)
            };
            self.sleep_until(self.scaled(time + gap));
        }
        Ok(recording.is_cut_short)
    }
}

/// Gives how many messages it has published, and any warnings.
pub fn run(
    request: &Request,
    is_stopped: &AtomicBool,
    say: &dyn Fn(&str),
) -> Result<(u64, Vec<Diagnostic>), Diagnostic> {
    let (feeds, passed_over) = Default::default();
    let mut player = Player {
        request,
        is_stopped,
        say,
        has_started: false,
        feeds,
        passed_over,
        origin: Instant::now(),
        played: 0,
    };
    let is_cut_short = player.play_once()?;
    while request.loops && player.played > 0 && !is_stopped.load(Relaxed) {
        player.play_once()?;
    }
    let problem = |text: String| unreadable(request.file, &Error::Recording(text));
    let unplayable = |(topic, encoding): &(String, String)| {
        problem(format!(
            "the messages of \"{topic}\" are in the encoding `{encoding}`, and only snapshots can be played; \
             record them without --encoding"
        ))
    };
    if player.played == 0 && !is_stopped.load(Relaxed) {
        let none = || {
            problem("it has no message to play; check --start and the names of the topics".into())
        };
        return Err(player.passed_over.first().map_or_else(none, unplayable));
    }
    let cut = "its recorder did not finish it, so its last moments may be missing; `mcap recover` gives it a proper end";
    let warnings =
        player.passed_over.iter().map(unplayable).chain(is_cut_short.then(|| problem(cut.into())));
    let late = "it ends before --start, so only its kept messages were played; start earlier";
    let is_late = !player.has_started && !is_stopped.load(Relaxed);
    let warnings = warnings.chain(is_late.then(|| problem(late.into())));
    Ok((player.played, warnings.map(Diagnostic::into_warning).collect()))
}
