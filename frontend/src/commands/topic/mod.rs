//! `hetero-dc topic`: lists, describes, prints and clears up topics. Like `inspect`, it needs no source.

use crate::{
    base::diagnostic::{Code, Diagnostic},
    commands::inspect::{self, names::Names},
};
use hpvm_format::{
    header::{self, Header},
    schema::{Description, TypeId},
};
pub use hpvm_topic::Access;
use hpvm_topic::{
    Count, Deadline, Domain, Endpoint, Name, Pinned, Reader, Status, Subscription, Topic,
};
use std::{fmt::Write, sync::Arc, time::Duration};

/// A subscriber to a topic of any type, which never holds a publisher back.
pub struct Echo {
    reader: Reader,
    topic: Arc<Topic>,
}

fn failure(error: hpvm_topic::Error) -> Diagnostic {
    match error.message.rsplit_once("; ") {
        Some((cause, remedy)) => Diagnostic::error(Code::Topic, cause).remedy(remedy),
        None => Diagnostic::error(Code::Topic, error.message),
    }
}

fn about(name: &Name) -> impl Fn(hpvm_topic::Error) -> Diagnostic {
    move |error| {
        failure(hpvm_topic::Error {
            message: format!("topic \"{name}\": {}", error.message),
            ..error
        })
    }
}

fn as_warning(error: Diagnostic) -> Diagnostic {
    Diagnostic { is_warning: true, ..error }
}

fn type_of(status: &Status) -> String {
    match Description::decode(&status.description) {
        _ if status.is_stale => "(stale)".into(),
        Ok(description) => Names::new(&description.schema).of(TypeId::ROOT).to_string(),
        Err(_) => "(none yet)".into(),
    }
}

/// A topic that cannot be read is a warning.
pub fn list(access: Access) -> Result<(String, Vec<Diagnostic>), Diagnostic> {
    let (names, mut warnings) = (Name::all(access).map_err(failure)?, Vec::new());
    let width = names.iter().map(|name| name.to_string().chars().count()).fold(5, usize::max);
    let mut text =
        format!("{:width$}  publishers  subscribers  published        bytes  type\n", "topic");
    for name in &names {
        match Status::read(name) {
            Ok(Some(status)) => {
                let Status { publishers, subscribers, published, bytes, .. } = &status;
                let (publishers, subscribers, ty) =
                    (publishers.len(), subscribers.len(), type_of(&status));
                let _ = writeln!(
                    text,
                    "{name:width$}  {publishers:10}  {subscribers:11}  {published:9}  {bytes:11}  {ty}"
                );
            }
            Ok(None) => {}
            Err(error) => warnings.push(as_warning(about(name)(error))),
        }
    }
    Ok((text, warnings))
}

pub fn info(name: &[u8], access: Access) -> Result<String, Diagnostic> {
    let name = Name::new(name, access).map_err(failure)?;
    let status = Status::read(&name).map_err(about(&name))?.ok_or_else(|| {
        Diagnostic::error(Code::Topic, format!("there is no topic \"{name}\""))
            .remedy("`hetero-dc topic list` shows yours, and with --group your group's")
    })?;
    let mut text = String::new();
    let mut row =
        |title: &str, value: &dyn std::fmt::Display| _ = writeln!(text, "{title:15} {value}");
    row("topic", &name);
    row("file", &name.path().display());
    row("type", &type_of(&status));
    row("shared bytes", &status.bytes);
    if status.is_stale {
        return Ok(text + "No process uses it; `hetero-dc topic clean` removes it.\n");
    }
    row("segments", &status.segments);
    row("published", &status.published);
    row("held", &status.held);
    row("copies", &status.counts[Count::Copies as usize]);
    row("private copies", &status.counts[Count::PrivateCopies as usize]);
    let place = |own: &Endpoint| {
        let domain = match own.domain {
            Domain::Host => "host",
            Domain::OpenCl => "OpenCL",
            Domain::Cuda => "CUDA",
            Domain::Hip => "HIP",
        };
        format!("process {}, {domain}", own.process)
    };
    status.publishers.iter().for_each(|own| row("publisher", &place(own)));
    for own @ Endpoint { depth, holds_back, waiting, dropped, .. } in &status.subscribers {
        let policy = if *holds_back { "holds back" } else { "drops the oldest" };
        row(
            "subscriber",
            &format!(
                "{}, depth {depth}, {policy}, {waiting} waiting, {dropped} dropped",
                place(own)
            ),
        );
    }
    Ok(text)
}

/// Without a name it takes all topics, and one that it cannot clean is a warning.
pub fn clean(name: Option<&[u8]>, access: Access) -> Result<(String, Vec<Diagnostic>), Diagnostic> {
    let names =
        name.map_or_else(|| Name::all(access), |name| Name::new(name, access).map(|own| vec![own]));
    let (mut text, mut warnings) = (String::new(), Vec::new());
    for own in &names.map_err(failure)? {
        match hpvm_topic::clean(own).map_err(about(own)) {
            Ok(true) => _ = writeln!(text, "removed {own}"),
            Ok(false) => {}
            Err(error) if name.is_some() => return Err(error),
            Err(error) => warnings.push(as_warning(error)),
        }
    }
    Ok((text, warnings))
}

impl Echo {
    /// The topic need not exist yet.
    pub fn open(name: &[u8], access: Access, depth: u64) -> Result<Self, Diagnostic> {
        let name = Name::new(name, access).map_err(failure)?;
        let topic = Arc::new(Topic::join(&name, |_, _| ()).map_err(about(&name))?);
        let reader = Reader::new(
            &topic,
            hpvm_topic::Typing::Any,
            Subscription { depth, holds_back: false, domain: Domain::Host },
        );
        Ok(Self { reader: reader.map_err(about(&name))?, topic })
    }

    pub fn has_publisher(&self) -> bool {
        !self.topic.status().publishers.is_empty()
    }

    /// How many messages came before the last one that it has given, and were not given.
    pub fn skipped(&self) -> u64 {
        self.reader.skipped()
    }

    fn copy(&self, pinned: Pinned) -> Result<Vec<u8>, Diagnostic> {
        let read = |len| self.topic.read(pinned.token, len).map_err(about(&self.topic.name));
        let start = read(header::SIZE)?;
        Header::read(&start).map_or(Ok(start), |header| read(header.size as usize))
    }

    /// The next message as text, unless none comes in a short while.
    pub fn next(&self, options: &inspect::Options) -> Result<Option<Vec<u8>>, Diagnostic> {
        let Some(pinned) = self.reader.pin() else {
            self.reader.wait(&mut Deadline::after(Duration::MAX));
            return Ok(None);
        };
        let bytes = self.copy(pinned);
        self.reader.advance(pinned, true);
        self.reader.release(pinned.token);
        inspect::message(&bytes?, pinned.sequence, options).map(Some)
    }
}
