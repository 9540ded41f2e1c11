//! A publisher's memory for messages: a stretch of the topic's file, which every process maps at the
//! same address, so that the pointers in it need no relocation.

use crate::{
    Error, Result, Topic,
    forks::{OwnFile, locked},
    layout::{self, MAX_SEGMENTS},
    os::{self, Map, RangeLock},
};
use std::{
    fs::File,
    hash::{BuildHasher, RandomState},
    io,
    ops::Range,
    sync::{
        Arc,
        atomic::{
            AtomicBool,
            Ordering::{Relaxed, Release},
        },
    },
};

const HUGE_PAGE: usize = 2 << 20;
/// Just below the lowest place of a position-independent program. The kernel puts nothing here, and the
/// sanitizers leave it to the program; higher up, clang's AddressSanitizer reserves terabytes.
const ADDRESSES: Range<usize> = 0x5500_0000_0000..0x5550_0000_0000;

/// An entry of the table. Its memory is freed once it is dropped and no message needs it.
struct Entry {
    topic: Arc<Topic>,
    id: u64,
}

pub struct Segment {
    /// Read-only, unless a message has been lent from it.
    pinned: Arc<Map>,
    is_open_for_loans: AtomicBool,
    writable: Map,
    /// The folder, on which a lock tells all other publishers that these addresses are taken.
    _reservation: Option<OwnFile>,
    entry: Entry,
}

impl Entry {
    fn new(topic: &Arc<Topic>, len: usize) -> Result<Self> {
        let (_guard, control) = (topic.lock_soon()?, topic.control());
        let index = control.segments.iter().position(|entry| entry.id.load(Relaxed) == 0);
        let index = index
            .ok_or_else(|| Error::too_many("publishers' segments with messages", MAX_SEGMENTS))?;
        let mut taken: Vec<_> = control.live_segments().map(|entry| entry.bytes()).collect();
        taken.sort_by_key(|bytes| bytes.start);
        let offset = taken.iter().fold(layout::SEGMENTS, |free, bytes| {
            if free + len <= bytes.start { free } else { bytes.end }
        });
        let (entry, id) =
            (&control.segments[index], control.new_id() * MAX_SEGMENTS as u64 + index as u64);
        entry.owner.store(topic.owner_id, Relaxed);
        entry.offset.store(offset as u64, Relaxed);
        entry.len.store(len as u64, Relaxed);
        entry.id.store(id, Release);
        Ok(Self { topic: topic.clone(), id })
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        locked(&self.topic.dropped_segments).push(self.id);
        // Otherwise the next sweep frees it.
        let _ = self.topic.sweep_soon();
    }
}

/// Any address works, but one that a subscriber has in use costs it a copy of each message.
fn pin(topic: &Topic, bytes: Range<usize>) -> io::Result<(Map, Option<OwnFile>)> {
    let places = ADDRESSES.len().saturating_sub(bytes.len()) / HUGE_PAGE;
    let random = RandomState::new();
    for attempt in 0..places.min(32) {
        let start = ADDRESSES.start
            + random.hash_one((attempt, std::process::id())) as usize % places * HUGE_PAGE;
        let (map, addresses) =
            (Map::new(&topic.file, bytes.clone(), false, start)?, start..start + bytes.len());
        let folder = OwnFile::open(File::options().read(true), topic.name.folder()).ok();
        let reservation = folder
            .filter(|folder| os::lock_range(folder, RangeLock::Shared, addresses.clone()).is_ok());
        if map.start == start
            && !reservation.as_ref().is_some_and(|folder| os::is_range_locked(folder, addresses))
        {
            return Ok((map, reservation));
        }
    }
    Ok((Map::new(&topic.file, bytes, false, 0)?, None))
}

impl Segment {
    /// It has at least `len` bytes.
    pub fn new(topic: &Arc<Topic>, len: usize) -> Result<Self> {
        let entry = Entry::new(topic, len.next_multiple_of(layout::GRANULE))?;
        let (shared, failed) =
            (topic.control().segment(entry.id), |error| Error::io("map shared memory", &error));
        topic.reserve(shared.bytes())?;
        let writable = Map::new(&topic.file, shared.bytes(), true, 0).map_err(failed)?;
        let (pinned, _reservation) = pin(topic, shared.bytes()).map_err(failed)?;
        shared.address.store(pinned.start as u64, Relaxed);
        let pinned = Arc::new(pinned.watched(topic.watcher));
        locked(&topic.maps).push((entry.id, pinned.clone()));
        Ok(Self { pinned, is_open_for_loans: false.into(), writable, _reservation, entry })
    }

    #[inline]
    pub fn id(&self) -> u64 {
        self.entry.id
    }

    /// Where subscribers see it.
    #[inline]
    pub(crate) fn pinned(&self) -> Range<usize> {
        self.pinned.start..self.pinned.start + self.pinned.len
    }

    /// Where its publisher writes it.
    #[inline]
    pub(crate) fn writable(&self) -> usize {
        self.writable.start
    }

    /// Takes the page faults of writing now.
    pub fn populate(&self) {
        self.writable.populate();
    }

    /// Lets this process write at the pinned addresses too, which a message's own pointers lead to.
    #[inline]
    pub(crate) fn open_for_loans(&self) -> Result {
        if !self.is_open_for_loans.load(Relaxed) {
            self.pinned
                .allow(true)
                .map_err(|error| Error::io("make shared memory writable", &error))?;
            self.is_open_for_loans.store(true, Relaxed);
        }
        Ok(())
    }
}
