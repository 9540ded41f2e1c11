//! A look at a topic, which needs no part in it.

use crate::{
    Domain, Name, Result, Topic,
    file::{self, LockedFile},
    kept,
    layout::{self, EndpointEntry, Tables},
    os, topic,
};
use std::{fs::File, os::unix::fs::MetadataExt, sync::atomic::Ordering::Relaxed};

/// What only subscribers have is zero for a publisher.
pub struct Endpoint {
    pub process: u32,
    pub domain: Domain,
    pub depth: u64,
    pub holds_back: bool,
    pub waiting: u64,
    pub dropped: u64,
}

/// It is read without the lock, so its numbers may be of different moments.
#[derive(Default)]
pub struct Status {
    /// No process uses it any more.
    pub is_stale: bool,
    /// Of its type, or empty.
    pub description: Vec<u8>,
    pub publishers: Vec<Endpoint>,
    pub subscribers: Vec<Endpoint>,
    pub published: u64,
    /// By `Count`.
    pub counts: [u64; 2],
    /// The messages that some subscriber holds.
    pub held: usize,
    pub segments: usize,
    /// The sum of its publishers'.
    pub keep_last: usize,
    /// Of shared memory, in all.
    pub bytes: u64,
}

fn bytes_of(file: &File) -> u64 {
    file.metadata().map_or(0, |about| about.blocks() * 512)
}

impl Status {
    /// `None` if there is no such topic.
    pub fn read(name: &Name) -> Result<Option<Self>> {
        let Some(LockedFile { file, has_members }) = LockedFile::open(name, false)? else {
            return Ok(None);
        };
        if !has_members {
            return Ok(Some(Self { is_stale: true, bytes: bytes_of(&file), ..Self::default() }));
        }
        let tables = Tables::map(&file, false).map_err(|error| file::failure(name, &error))?;
        Ok(Some(Self::of(&file, &tables)))
    }

    /// `file` is an opening that has no member's lock.
    fn of(file: &File, tables: &Tables) -> Self {
        let (control, queue) = (tables.control(), tables.queue());
        let living = |entry: &EndpointEntry| {
            let member = entry.owner.load(Relaxed).checked_sub(1)? as usize;
            let domain = *[Domain::Host, Domain::OpenCl, Domain::Cuda, Domain::Hip]
                .get(entry.domain.load(Relaxed) as usize)?;
            let process = control.members.get(member)?.load(Relaxed);
            let own =
                Endpoint { process, domain, depth: 0, holds_back: false, waiting: 0, dropped: 0 };
            os::is_range_locked(file, layout::alive(member)).then_some(own)
        };
        let subscriber = |subscriber: usize| {
            Some(Endpoint {
                depth: queue.positions[subscriber].depth.load(Relaxed),
                holds_back: queue.state.holding_back.contains(subscriber),
                waiting: queue.waiting(subscriber),
                dropped: queue.dropped(subscriber),
                ..living(&control.subscribers[subscriber])?
            })
        };
        Self {
            is_stale: false,
            description: topic::description(file, control),
            publishers: control.publishers.iter().filter_map(living).collect(),
            subscribers: queue.state.active.iter().filter_map(subscriber).collect(),
            published: queue.head(),
            counts: control.counts.each_ref().map(|count| count.load(Relaxed)),
            held: tables.records().iter().filter(|record| !record.holders.is_empty()).count(),
            segments: control.live_segments().count(),
            keep_last: kept::in_use(control, |key| {
                os::is_range_locked(file, layout::key_alive(key))
            })
            .count(),
            bytes: bytes_of(file),
        }
    }
}

impl Topic {
    pub fn status(&self) -> Status {
        self.sweep();
        Status::of(&self.file, &self.tables)
    }
}

/// Frees what the dead have left, and gives whether that was the whole topic.
pub fn clean(name: &Name) -> Result<bool> {
    match LockedFile::open(name, false)? {
        None => Ok(false),
        Some(opened) if opened.has_members => Topic::enter(name, opened, |_, _| ()).map(|_| false),
        Some(opened) => {
            let _ = opened.file.set_len(0);
            file::remove(name).map(|()| true).map_err(|error| file::failure(name, &error))
        }
    }
}
