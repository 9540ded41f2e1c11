//! A topic's one file: `Control`, the rings, the records, the type's description, and then the
//! segments. It is sparse, and each part gets its pages when it is first needed.
#![allow(unsafe_code)]

use crate::{
    lock::Lock,
    os::Map,
    queue::{Position, Queue, Record, Row, State, SubscriberSet},
    sync::SET_WORDS,
};
use std::{
    fs::File,
    io,
    ops::Range,
    sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed},
};

/// The largest page size that Linux uses.
pub const GRANULE: usize = 64 << 10;
/// The last byte is the layout's version.
pub const MAGIC: [u8; 8] = *b"HPVMTOP1";
/// Of processes, of publishers, and of subscribers.
pub const MAX_MEMBERS: usize = 64 * SET_WORDS;
pub const MAX_SEGMENTS: usize = 1024;
pub const MAX_DEPTH: u64 = 1 << 16;
pub const MAX_RECORDS: usize = 1 << 18;
pub const MAX_KEPT: usize = 1024;
const MAX_DESCRIPTION: usize = 16 << 20;
const ROW_COUNT: usize = 4 * MAX_DEPTH as usize;

const ROWS: usize = size_of::<Control>().next_multiple_of(GRANULE);
// What `Control` has gained since the first release lies in its padding, so the two share topics.
const _: () = assert!(ROWS == 2 * GRANULE && size_of::<Row>() == 32);
const RECORDS: usize = ROWS + ROW_COUNT * size_of::<Row>();
pub const DESCRIPTION: usize = RECORDS + MAX_RECORDS * size_of::<Record>();
pub const SEGMENTS: usize = DESCRIPTION + MAX_DESCRIPTION;

/// An owner is a member's index plus one, or one of these.
pub const NOBODY: u32 = 0;
/// Its publisher has gone, and it is freed when no message needs it.
pub const ORPHAN: u32 = u32::MAX;

/// Bytes of the file that are only locked. The join lock is held to join, to leave and to remove it.
pub const JOIN_LOCK: Range<usize> = 0..1;
/// Shared by the members that have not begun to exit.
pub const STAYING: Range<usize> = 1..2;
/// One for each member, for as long as it can write.
pub const ALIVE: Range<usize> = 2..2 + MAX_MEMBERS;

pub fn alive(member: usize) -> Range<usize> {
    ALIVE.start + member..ALIVE.start + member + 1
}

/// Likewise, for each key to the lock. A member's index is used again, and a key is not.
pub fn key_alive(key: u32) -> Range<usize> {
    ALIVE.end + key as usize..ALIVE.end + key as usize + 1
}

pub fn ring_bytes(capacity: u64) -> Range<usize> {
    let len = capacity as usize * size_of::<Row>();
    ROWS + len..ROWS + 2 * len
}

pub fn record_bytes(records: Range<usize>) -> Range<usize> {
    RECORDS + records.start * size_of::<Record>()..RECORDS + records.end * size_of::<Record>()
}

/// What is reserved from the start. Without a subscriber the ring is the first row.
pub const FIXED_BYTES: Range<usize> = 0..ROWS + size_of::<Row>();

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Domain {
    Host,
    OpenCl,
    Cuda,
    Hip,
}

/// What a topic counts over all its processes.
#[derive(Clone, Copy)]
pub enum Count {
    /// From one domain to another.
    Copies,
    /// On the host, of a message that a process cannot use where it lies.
    PrivateCopies,
}

#[repr(C)]
pub struct EndpointEntry {
    pub owner: AtomicU32,
    pub domain: AtomicU32,
    /// Zero if it takes any type, 1 if it has the topic's, and otherwise what stands for its own version of that.
    pub version: AtomicU32,
    /// It is a subscriber that converts other versions of its type.
    pub migrates: AtomicU32,
    /// Names a subscriber's FIFO, or is zero.
    pub notifier: AtomicU64,
}

#[repr(C)]
pub struct SegmentEntry {
    /// Zero if it is free. Its remainder is its index.
    pub id: AtomicU64,
    pub owner: AtomicU32,
    pub offset: AtomicU64,
    pub len: AtomicU64,
    /// That its messages' pointers assume.
    pub address: AtomicU64,
}

/// A place for one of the messages that a publisher keeps for later subscribers.
#[repr(C)]
pub struct KeptEntry {
    /// Of the publisher's process. The entry is free if it is zero, or that process has died.
    pub key: AtomicU32,
    /// One more than the message's number, or zero.
    pub next: AtomicU64,
    pub row: Row,
}

/// The atomics outside `state` and `positions` are changed under `lock`, but for the counts.
#[repr(C)]
pub struct Control {
    pub magic: AtomicU64,
    pub lock: Lock,
    pub state: State,
    /// The subscribers whose FIFOs are empty.
    pub armed: SubscriberSet,
    pub fingerprint: AtomicU64,
    /// Zero while it has no type.
    pub description_len: AtomicU64,
    pub last_id: AtomicU64,
    /// How many records have their pages.
    pub record_count: AtomicU32,
    pub has_orphans: AtomicU32,
    pub counts: [AtomicU64; 2],
    /// Each member's process id, or zero.
    pub members: [AtomicU32; MAX_MEMBERS],
    pub publishers: [EndpointEntry; MAX_MEMBERS],
    pub subscribers: [EndpointEntry; MAX_MEMBERS],
    pub positions: [Position; MAX_MEMBERS],
    pub segments: [SegmentEntry; MAX_SEGMENTS],
    /// The subscribers that could not get the lock to arm their FIFOs. Each changes its own bit.
    pub unarmed: SubscriberSet,
    /// Zero until it is asked for.
    pub identity: AtomicU64,
    pub kept: [KeptEntry; MAX_KEPT],
}

impl Control {
    pub fn new_id(&self) -> u64 {
        self.last_id.fetch_add(1, Relaxed) + 1
    }

    #[inline]
    pub fn segment(&self, id: u64) -> &SegmentEntry {
        &self.segments[id as usize % MAX_SEGMENTS]
    }

    pub fn live_segments(&self) -> impl Iterator<Item = &SegmentEntry> {
        self.segments.iter().filter(|entry| entry.id.load(Relaxed) != 0)
    }
}

impl SegmentEntry {
    pub fn bytes(&self) -> Range<usize> {
        let offset = self.offset.load(Relaxed) as usize;
        offset..offset + self.len.load(Relaxed) as usize
    }
}

/// The mapping of all that precedes the description.
pub struct Tables(Map);

impl Tables {
    pub fn map(file: &File, is_writable: bool) -> io::Result<Self> {
        Map::sparse(file, DESCRIPTION, is_writable).map(Self)
    }

    /// For a new file, which is all zeros.
    pub fn initialize(&self) {
        self.control().magic.store(u64::from_ne_bytes(MAGIC), Relaxed);
    }

    #[inline]
    pub fn control(&self) -> &Control {
        // SAFETY: it is mapped and aligned, and any bytes are valid for its cells.
        unsafe { &*(self.0.start as *const Control) }
    }

    #[inline]
    pub fn queue(&self) -> Queue<'_> {
        let Control { state, positions, .. } = self.control();
        // SAFETY: as above.
        unsafe {
            let rows = std::slice::from_raw_parts((self.0.start + ROWS) as *const Row, ROW_COUNT);
            let records =
                std::slice::from_raw_parts((self.0.start + RECORDS) as *const Record, MAX_RECORDS);
            Queue { state, positions, rows, records }
        }
    }

    /// Those that may be touched.
    pub fn records(&self) -> &[Record] {
        &self.queue().records[..self.control().record_count.load(Relaxed) as usize]
    }
}
