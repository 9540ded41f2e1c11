//! A topic's queue: a ring of tokens that every subscriber reads at its own pace.
//!
//! Messages are numbered. One *waits* for a subscriber while it is past that one's cursor and among
//! the last `depth`, so dropping the oldest takes no write. A subscriber *holds* a message by its bit
//! in the message's record. A message that neither waits nor is held is free.
//!
//! Publishing and registering need the topic's lock. Taking and releasing need none: a subscriber sets
//! its bit and then checks that the message still waits, while a publisher checks that it no longer
//! waits and then reads the bits. With a fence in each, at least one sees the other.

use crate::sync::{self, AtomicU32, AtomicU64, SET_WORDS, fence};
use std::{
    sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst},
    time::Duration,
};

/// Where a message lies. The default is for one that has no copy in shared memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Token {
    /// No two segments of a topic ever have the same id, and none has zero.
    pub segment: u64,
    pub offset: u64,
    pub record: u32,
}

/// What a publisher says of a message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stamp {
    /// Nanoseconds since 1970. The first release's publishers leave it zero.
    pub time: u64,
    /// Its bytes are a stranger's, and have been checked only by their own schema.
    pub is_untrusted: bool,
    /// A bridge has brought it from another machine.
    pub is_remote: bool,
    /// Its publisher's. The writer fills it in.
    pub keep_last: u16,
}

/// A message that a subscriber holds.
#[derive(Clone, Copy)]
pub struct Pinned {
    pub sequence: u64,
    pub token: Token,
    pub stamp: Stamp,
    /// It is from before the subscriber's time, and its publisher has kept it.
    pub is_kept: bool,
}

/// The message was dropped while it was being pinned.
pub struct Overtaken;

/// A set of subscribers.
#[derive(Default)]
#[repr(C)]
pub struct SubscriberSet([AtomicU64; SET_WORDS]);

/// Lets threads sleep until something changes. It is odd while one may be asleep, so that the usual
/// change makes no system call.
#[derive(Default)]
#[repr(C, align(64))]
pub struct Signal(AtomicU32);

#[derive(Default)]
#[repr(C, align(64))]
pub struct Head {
    /// The number of the next message.
    next: AtomicU64,
    /// Zero, or a power of two above every depth. The ring is `rows[capacity..2 * capacity]`.
    capacity: AtomicU64,
}

#[derive(Default)]
#[repr(C)]
pub struct State {
    head: Head,
    pub arrival: Signal,
    /// For a place in a queue, and for a subscriber's coming or going.
    pub room: Signal,
    pub active: SubscriberSet,
    pub holding_back: SubscriberSet,
}

/// One subscriber's place in the queue. Only that subscriber writes it.
#[derive(Default)]
#[repr(C, align(64))]
pub struct Position {
    cursor: AtomicU64,
    pub depth: AtomicU64,
    /// Of the messages before the cursor.
    pub dropped: AtomicU64,
}

/// A token and a stamp. The first release has only the lower half of the third word, and not the fourth.
#[derive(Default)]
#[repr(C)]
pub struct Row([AtomicU64; 4]);

#[derive(Default)]
#[repr(C, align(64))]
pub struct Record {
    pub holders: SubscriberSet,
    /// Of its last message.
    pub segment: AtomicU64,
    /// The process that may use it for messages.
    pub owner: AtomicU32,
}

#[derive(Clone, Copy)]
pub struct Queue<'a> {
    pub state: &'a State,
    pub positions: &'a [Position],
    pub rows: &'a [Row],
    pub records: &'a [Record],
}

impl Token {
    pub fn is_shared(self) -> bool {
        self.segment != 0
    }
}

impl SubscriberSet {
    /// Gives whether it is new.
    #[inline]
    pub fn insert(&self, subscriber: usize) -> bool {
        self.0[subscriber / 64].fetch_or(1 << (subscriber % 64), Release) & 1 << (subscriber % 64)
            == 0
    }

    #[inline]
    pub fn remove(&self, subscriber: usize) {
        self.0[subscriber / 64].fetch_and(!(1 << (subscriber % 64)), Release);
    }

    #[inline]
    pub fn contains(&self, subscriber: usize) -> bool {
        self.0[subscriber / 64].load(Acquire) & 1 << (subscriber % 64) != 0
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|word| word.load(Acquire) == 0)
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = usize> {
        self.0.iter().enumerate().flat_map(|(index, word)| {
            let rest = std::iter::successors(Some(word.load(Acquire)), |&own| {
                Some(own & own.wrapping_sub(1))
            });
            rest.take_while(|&own| own != 0)
                .map(move |own| index * 64 + own.trailing_zeros() as usize)
        })
    }
}

impl Signal {
    pub fn wait_unless(&self, is_ready: impl FnOnce() -> bool, limit: Duration) {
        let seen = self.0.fetch_or(1, Relaxed) | 1;
        fence(SeqCst);
        if !is_ready() {
            sync::wait(&self.0, seen, limit);
        }
    }

    #[inline]
    pub fn notify(&self) {
        fence(SeqCst);
        let seen = self.0.load(Relaxed);
        if seen % 2 == 1
            && self.0.compare_exchange(seen, seen.wrapping_add(1), Relaxed, Relaxed).is_ok()
        {
            sync::wake_all(&self.0);
        }
    }
}

impl Row {
    /// It is torn if it is being overwritten. Whoever sees any new word also sees a head that tells.
    #[inline]
    pub fn load(&self) -> (Token, Stamp) {
        let [segment, offset, third, time] = self.0.each_ref().map(|word| word.load(Acquire));
        let [has_time, is_untrusted, is_remote] = [32, 33, 34].map(|bit| third >> bit & 1 != 0);
        let (time, keep_last) = (if has_time { time } else { 0 }, (third >> 48) as u16);
        let stamp = Stamp { time, is_untrusted, is_remote, keep_last };
        (Token { segment, offset, record: third as u32 }, stamp)
    }

    #[inline]
    pub fn store(&self, (token, stamp): (Token, Stamp)) {
        let flags = 1 | u64::from(stamp.is_untrusted) << 1 | u64::from(stamp.is_remote) << 2;
        let third = u64::from(stamp.keep_last) << 48 | flags << 32 | u64::from(token.record);
        let words = [token.segment, token.offset, third, stamp.time];
        self.0.iter().zip(words).for_each(|(word, value)| word.store(value, Release));
    }
}

/// The capacity that a subscriber of this depth needs. The row being written never waits for anyone.
pub fn capacity_for(depth: u64) -> u64 {
    (depth + 1).next_power_of_two()
}

impl Queue<'_> {
    #[inline]
    pub fn head(&self) -> u64 {
        self.state.head.next.load(Acquire)
    }

    #[inline]
    pub fn capacity(&self) -> u64 {
        self.state.head.capacity.load(Acquire)
    }

    #[inline]
    fn row_in(&self, capacity: u64, sequence: u64) -> &Row {
        &self.rows[(capacity + (sequence & capacity.saturating_sub(1))) as usize]
    }

    #[inline]
    pub fn token(&self, sequence: u64) -> Token {
        self.row_in(self.capacity(), sequence).load().0
    }

    /// Under the lock. The old ring stays as it is, for a subscriber that is still reading it.
    pub fn register(&self, subscriber: usize, depth: u64, holds_back: bool) {
        let (head, old, new) = (self.head(), self.capacity(), capacity_for(depth));
        if new > old {
            for sequence in head.saturating_sub(old)..head {
                self.row_in(new, sequence).store(self.row_in(old, sequence).load());
            }
            self.state.head.capacity.store(new, Release);
        }
        self.positions[subscriber].cursor.store(head, Release);
        self.positions[subscriber].depth.store(depth, Relaxed);
        self.positions[subscriber].dropped.store(0, Relaxed);
        if holds_back {
            self.state.holding_back.insert(subscriber);
        }
        self.state.active.insert(subscriber);
    }

    /// Under the lock. What it holds stays held.
    pub fn unregister(&self, subscriber: usize) {
        self.state.active.remove(subscriber);
        self.state.holding_back.remove(subscriber);
    }

    /// The oldest message that waits for it, or `head` if none does.
    #[inline]
    fn first_for(&self, subscriber: usize, head: u64) -> u64 {
        let Position { cursor, depth, .. } = &self.positions[subscriber];
        cursor.load(Acquire).clamp(head.saturating_sub(depth.load(Relaxed)), head)
    }

    #[inline]
    pub fn waiting(&self, subscriber: usize) -> u64 {
        let head = self.head();
        head - self.first_for(subscriber, head)
    }

    pub fn dropped(&self, subscriber: usize) -> u64 {
        let Position { cursor, dropped, .. } = &self.positions[subscriber];
        dropped.load(Relaxed)
            + self.first_for(subscriber, self.head()).saturating_sub(cursor.load(Relaxed))
    }

    #[inline]
    pub fn has_room(&self) -> bool {
        self.state.holding_back.iter().all(|subscriber| {
            self.waiting(subscriber) < self.positions[subscriber].depth.load(Relaxed)
        })
    }

    /// Under the lock, if there is room. Gives the message's number.
    #[inline]
    pub fn push(&self, token: Token, stamp: Stamp) -> u64 {
        let head = self.head();
        if token.is_shared() {
            // A needless store would take the line from the subscribers' caches.
            let segment = &self.records[token.record as usize].segment;
            if segment.load(Relaxed) != token.segment {
                segment.store(token.segment, Relaxed);
            }
        }
        self.row_in(self.capacity(), head).store((token, stamp));
        self.state.head.next.store(head + 1, Release);
        head
    }

    /// No message before this one waits for any of `subscribers`. Of such a message, `is_held` is final
    /// from now on once it has said no.
    #[inline]
    pub fn floor(&self, subscribers: impl Iterator<Item = usize>) -> u64 {
        let head = self.head();
        let floor =
            subscribers.map(|subscriber| self.first_for(subscriber, head)).min().unwrap_or(head);
        fence(SeqCst);
        floor
    }

    #[inline]
    pub fn is_held(&self, record: u32) -> bool {
        !self.records[record as usize].holders.is_empty()
    }

    /// `None` if no message waits, or else a guess at it that is good only for prefetching. The row is read
    /// either way, so that a new one's cache miss overlaps the head's.
    #[inline]
    pub fn peek(&self, subscriber: usize) -> Option<Token> {
        let (head, cursor) = (self.head(), self.positions[subscriber].cursor.load(Relaxed));
        Some(self.token(cursor)).filter(|_| cursor != head)
    }

    /// Holds the oldest message that waits. One thread at a time pins and advances for a subscriber.
    #[inline]
    pub fn pin(&self, subscriber: usize) -> Result<Option<Pinned>, Overtaken> {
        let head = self.head();
        let sequence = self.first_for(subscriber, head);
        if sequence == head {
            return Ok(None);
        }
        let (token, stamp) = self.row_in(self.capacity(), sequence).load();

        let is_new =
            token.is_shared() && self.records[token.record as usize].holders.insert(subscriber);
        fence(SeqCst);
        if self.still_waits(subscriber, sequence) {
            return Ok(Some(Pinned { sequence, token, stamp, is_kept: false }));
        }
        // A torn token may name a message that this subscriber rightly holds.
        if is_new {
            self.release(subscriber, token);
        }
        Err(Overtaken)
    }

    /// For a message that is not before the subscriber's cursor.
    #[inline]
    pub fn still_waits(&self, subscriber: usize, sequence: u64) -> bool {
        self.head() - sequence <= self.positions[subscriber].depth.load(Relaxed)
    }

    /// Moves past a pinned message, which counts as dropped unless it is delivered.
    #[inline]
    pub fn advance(&self, subscriber: usize, sequence: u64, is_delivered: bool) {
        let Position { cursor, dropped, .. } = &self.positions[subscriber];
        let missed = sequence - cursor.load(Relaxed) + u64::from(!is_delivered);
        if missed > 0 {
            dropped.fetch_add(missed, Relaxed);
        }
        cursor.store(sequence + 1, Release);
        if self.state.holding_back.contains(subscriber) {
            self.state.room.notify();
        }
    }

    #[inline]
    pub fn release(&self, subscriber: usize, token: Token) {
        if token.is_shared() {
            self.records[token.record as usize].holders.remove(subscriber);
        }
    }
}
