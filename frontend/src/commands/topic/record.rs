//! `hetero-dc topic record`. A thread for each topic copies its messages to the inbox, and this one writes them.

use super::{
    errors::{about, diagnostic},
    hz::in_units,
    inbox::{Inbox, Letter},
    json, json_schema,
    listener::Listener,
};
use crate::base::{
    diagnostic::{Code, Diagnostic},
    text::escaped,
};
use hpvm_format::{
    image::Image,
    schema::TypeId,
    value::{Reader, Snapshot},
};
pub use hpvm_messages::recording::{Compression, Encoding};
use hpvm_messages::{
    Error, Types, at_rest,
    recording::{Layout, Recorder},
};
use hpvm_topic::Access;
use std::{
    collections::HashMap,
    fmt,
    fs::{self, File},
    io::ErrorKind,
    path::Path,
    sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

/// How long the writer sleeps when it has nothing to write. Waking it for each message would cost more.
const NAP: Duration = Duration::from_millis(5);
const REPORT_INTERVAL: Duration = Duration::from_secs(1);

pub struct Request<'a> {
    pub names: Vec<&'a [u8]>,
    pub access: Access,
    pub output: &'a Path,
    /// Over all topics.
    pub count: Option<u64>,
    pub encoding: Encoding,
    pub compression: Option<Compression>,
    pub depth: Option<u64>,
    pub holds_back: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Progress {
    pub messages: u64,
    pub bytes: u64,
    pub dropped: u64,
}

struct Source {
    listener: Listener,
    /// For want of room in the inbox.
    refused: AtomicU64,
}

/// What the topics' threads share.
struct Taking {
    inbox: Inbox,
    /// How many more messages are wanted.
    left: AtomicU64,
    is_over: AtomicBool,
    holds_back: bool,
}

struct Writing<'a> {
    request: &'a Request<'a>,
    sources: &'a [Source],
    recorder: Recorder,
    types: Types,
    /// By the topic, the type's fingerprint and `keep_last`.
    channels: HashMap<(usize, u64, usize), u16>,
    messages: u64,
}

impl fmt::Display for Progress {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(
            out,
            "{} messages, {}, {} dropped",
            self.messages,
            in_units(self.bytes as f64),
            self.dropped
        )
    }
}

impl Source {
    fn dropped(&self) -> u64 {
        self.listener.tap.reader().skipped() + self.refused.load(Relaxed)
    }

    fn take_all(&self, index: usize, taking: &Taking) -> Result<(), Diagnostic> {
        let Listener { tap, topic } = &self.listener;
        // What waits at the end was published before it.
        let mut rest = None;
        while taking.left.load(Relaxed) > 0 {
            if taking.is_over.load(Relaxed)
                && *rest.get_or_insert_with(|| tap.reader().waiting()) == 0
            {
                break;
            }
            if taking.holds_back && taking.inbox.is_full() {
                thread::sleep(NAP);
                continue;
            }
            rest = rest.map(|rest| rest - 1);
            let Some(taken) = self.listener.next()? else {
                rest = rest.map(|_| 0);
                continue;
            };
            if !taking.holds_back && taking.inbox.is_full() {
                self.refused.fetch_add(1, Relaxed);
            } else if taking.left.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok()
            {
                let words = taken
                    .image()
                    .and_then(|image| Ok(at_rest(&image)?))
                    .map_err(about(&topic.name))?;
                taking.inbox.add(index, taken.held.pinned(), words);
            }
        }
        Ok(())
    }
}

fn shown(path: &Path) -> String {
    escaped(&path.to_string_lossy())
}

fn create(path: &Path) -> Result<File, Diagnostic> {
    // A pipe or a device loses nothing by being written to.
    let is_stream = fs::metadata(path).is_ok_and(|about| !about.is_file() && !about.is_dir());
    File::options().write(true).create_new(!is_stream).open(path).map_err(|error| {
        let failure =
            Diagnostic::error(Code::Output, format!("cannot create {}: {error}", shown(path)));
        failure.remedy(match error.kind() {
            ErrorKind::AlreadyExists => {
                "a recording never replaces a file; remove it, or choose another name"
            }
            _ => "choose a folder that exists, and that you may write to",
        })
    })
}

fn unwritable(path: &Path, error: &Error) -> Diagnostic {
    let remedy = "all but the last chunk of it can be read; make room, and record to another file";
    Diagnostic::error(Code::Output, format!("cannot write {}: {error}", shown(path))).remedy(remedy)
}

impl Writing<'_> {
    fn progress(&self) -> Progress {
        let dropped = self.sources.iter().map(Source::dropped).sum();
        Progress { messages: self.messages, bytes: self.recorder.bytes, dropped }
    }

    fn write(&mut self, letter: &Letter) -> Result<(), Diagnostic> {
        let (source, &Request { encoding, output, .. }) =
            (&self.sources[letter.topic], self.request);
        let (name, failed) = (&source.listener.topic.name, |error| unwritable(output, &error));
        let image = Image::new(bytemuck::cast_slice(&letter.words)).map_err(about(name))?;
        let checker = self.types.of(&image).map_err(about(name))?;
        let snapshot = Snapshot::new(&image, &checker);
        let keep_last = letter.keep_last;
        let key = (letter.topic, image.header.fingerprint, keep_last);
        let channel = match self.channels.get(&key) {
            Some(&known) => known,
            None => {
                let described = (encoding == Encoding::Json)
                    .then(|| json_schema::of_root(&mut Reader::new(&snapshot)));
                let (topic, type_name) = (&name.to_string(), &checker.schema().name(TypeId::ROOT));
                let schema = described.as_deref().unwrap_or(image.schema());
                let id = self.recorder.add_channel(&Layout {
                    topic,
                    keep_last,
                    encoding,
                    type_name,
                    schema,
                });
                *self.channels.entry(key).or_insert(id.map_err(failed)?)
            }
        };
        let text = (encoding == Encoding::Json)
            .then(|| json::encode(&snapshot))
            .transpose()
            .map_err(about(name))?;
        let bytes = text.as_deref().unwrap_or(image.bytes);
        self.recorder.write(channel, letter.sequence, letter.times, bytes).map_err(failed)?;
        self.messages += 1;
        Ok(())
    }

    /// Until `is_done`, which is asked before each look at the inbox.
    fn write_all(
        &mut self,
        inbox: &Inbox,
        mut is_done: impl FnMut() -> bool,
        report: &mut dyn FnMut(Progress),
    ) -> Result<(), Diagnostic> {
        let mut reported = Instant::now();
        loop {
            let (is_last, letters) = (is_done(), inbox.take());
            let is_idle = letters.len() < 1000;
            for letter in letters {
                self.write(&letter)?;
                inbox.finish(letter);
                self.recorder
                    .end_old_chunk()
                    .map_err(|error| unwritable(self.request.output, &error))?;
            }
            if is_last {
                return Ok(());
            }
            self.recorder
                .end_old_chunk()
                .map_err(|error| unwritable(self.request.output, &error))?;
            if reported.elapsed() >= REPORT_INTERVAL {
                report(self.progress());
                reported = Instant::now();
            }
            if is_idle {
                thread::sleep(NAP);
            }
        }
    }
}

/// Records until it has its count or `is_stopped`. It reports when it has subscribed, and then every second. Gives the
/// totals, and a warning for each topic that has dropped messages, or has had none.
pub fn run(
    request: &Request,
    is_stopped: &AtomicBool,
    report: &mut dyn FnMut(Progress),
) -> Result<(Progress, Vec<Diagnostic>), Diagnostic> {
    let mut sources: Vec<Source> = Vec::new();
    for name in &request.names {
        let listener = Listener::open(name, request.access, request.depth, request.holds_back)?;
        if sources.iter().all(|other| other.listener.topic.name != listener.topic.name) {
            sources.push(Source { listener, refused: 0.into() });
        }
    }
    let recorder = Recorder::new(create(request.output)?, request.compression);
    let recorder = recorder.map_err(|error| unwritable(request.output, &error))?;
    let (types, channels) = Default::default();
    let mut writing =
        Writing { request, sources: &sources, recorder, types, channels, messages: 0 };
    let left = request.count.unwrap_or(u64::MAX).into();
    let taking =
        Taking { inbox: Inbox::new(), left, is_over: false.into(), holds_back: request.holds_back };
    report(writing.progress());
    let ended = thread::scope(|scope| {
        let taking = &taking;
        let start = |(index, source): (usize, &'_ Source)| {
            let taken = source.take_all(index, taking);
            taking.is_over.store(true, Relaxed);
            taken
        };
        let threads: Vec<_> =
            sources.iter().enumerate().map(|own| scope.spawn(move || start(own))).collect();
        let is_done = || {
            taking.is_over.fetch_or(is_stopped.load(Relaxed), Relaxed);
            threads.iter().all(|thread| thread.is_finished())
        };
        let written = writing.write_all(&taking.inbox, is_done, report);
        taking.left.store(0, Relaxed);
        let joined = threads
            .into_iter()
            .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        joined.fold(written, Result::and)
    });
    // After a failure to write, what followed would make the cut chunk look whole.
    if ended.as_ref().is_err_and(|error| error.code == Code::Output) {
        return ended.map(|()| Default::default());
    }
    let dropped = sources.iter().map(|own| (own.listener.topic.name.to_string(), own.dropped()));
    writing.recorder.finish(dropped.clone()).map_err(|error| unwritable(request.output, &error))?;
    let warning = |(name, count)| {
        let message = format!(
            "{count} messages of \"{name}\" came too fast to be recorded; \
             use a faster disk, or add --hold-back to have the publishers wait"
        );
        diagnostic(Code::Topic, &message).into_warning()
    };
    let is_silent = |(index, _): &(usize, _)| writing.channels.keys().all(|own| own.0 != *index);
    let silent = sources.iter().enumerate().filter(is_silent).map(|(_, own)| {
        let name = &own.listener.topic.name;
        let message = format!(
            "no message of \"{name}\" has come; check its name with `hetero-dc topic list`"
        );
        diagnostic(Code::Topic, &message).into_warning()
    });
    let warnings = dropped.filter(|own| own.1 > 0).map(warning).chain(silent);
    ended.map(|()| (writing.progress(), warnings.collect()))
}
