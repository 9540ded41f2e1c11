//! Has loom run the queue's own source in every order, and with every stale read that is allowed.
//! A message's bytes are a cell, so one that is reused while a subscriber reads it is a data race.
#![allow(unsafe_code)]

#[allow(dead_code)]
#[path = "../src/queue.rs"]
mod queue;

#[allow(dead_code)]
#[path = "../src/lock.rs"]
mod lock;

mod sync {
    pub use loom::sync::atomic::{AtomicU32, fence};
    use loom::sync::{Condvar, Mutex};
    use std::{cell::Cell, sync::atomic::Ordering, time::Duration};

    pub const SET_WORDS: usize = 1;
    pub const SPINS: usize = 1;

    loom::thread_local! {
        /// How many more stores this thread makes before it is killed.
        pub static STORES_LEFT: Cell<usize> = Cell::new(usize::MAX);
    }
    loom::lazy_static! {
        pub static ref FUTEX: (Mutex<()>, Condvar) = Default::default();
    }

    #[derive(Default)]
    pub struct AtomicU64(loom::sync::atomic::AtomicU64);

    impl AtomicU64 {
        pub fn store(&self, value: u64, order: Ordering) {
            if STORES_LEFT.with(|left| left.replace(left.get().saturating_sub(1)) > 0) {
                self.0.store(value, order);
            }
        }
    }

    impl std::ops::Deref for AtomicU64 {
        type Target = loom::sync::atomic::AtomicU64;

        fn deref(&self) -> &Self::Target {
            &self.0
        }
    }

    /// It has no timeout, so a lost signal is a deadlock.
    pub fn wait(word: &AtomicU32, seen: u32, _: Duration) {
        let guard = FUTEX.0.lock().unwrap();
        if word.load(Ordering::Relaxed) == seen {
            drop(FUTEX.1.wait(guard));
        }
    }

    pub fn wake_all(_: &AtomicU32) {
        let _guard = FUTEX.0.lock().unwrap();
        FUTEX.1.notify_all();
    }
}

use loom::{cell::UnsafeCell, sync::Mutex, thread};
use queue::{Pinned, Position, Queue, Record, Row, Stamp, State, Token};
use std::{rc::Rc, time::Duration};

#[derive(Default)]
struct Shared {
    lock: Mutex<()>,
    state: State,
    positions: [Position; 2],
    rows: [Row; 8],
    records: [Record; 8],
    bytes: [UnsafeCell<u64>; 8],
}

/// Its records, each with the number of its message.
struct Publisher(Vec<(u32, Option<u64>)>);

impl Publisher {
    fn new(records: std::ops::Range<u32>) -> Self {
        Self(records.map(|record| (record, None)).collect())
    }

    /// Reuses a record as soon as the protocol says that it may.
    fn publish(&mut self, shared: &Shared, value: u64) {
        let queue = shared.queue();
        let floor = queue.floor(queue.state.active.iter());
        let is_free = |&(record, sent): &(u32, Option<u64>)| {
            sent.is_none_or(|sent| sent < floor && !queue.is_held(record))
        };
        let (record, sent) = self.0.iter_mut().find(|own| is_free(own)).unwrap();
        // SAFETY: loom checks the access.
        shared.bytes[*record as usize].with_mut(|bytes| unsafe { *bytes = value });
        loop {
            let _guard = shared.lock.lock().unwrap();
            if queue.has_room() {
                *sent = Some(queue.push(
                    Token { segment: 1, offset: value, record: *record },
                    Stamp { time: value, ..Stamp::default() },
                ));
                return;
            }
            drop(_guard);
            queue.state.room.wait_unless(|| queue.has_room(), Duration::MAX);
        }
    }
}

impl Shared {
    fn new(depth: u64, holds_back: bool) -> Rc<Self> {
        let own = Self::default();
        own.queue().register(0, depth, holds_back);
        drop(sync::FUTEX.0.lock());
        Rc::new(own)
    }

    fn queue(&self) -> Queue<'_> {
        Queue {
            state: &self.state,
            positions: &self.positions,
            rows: &self.rows,
            records: &self.records,
        }
    }

    fn take(&self, subscriber: usize) -> Option<Pinned> {
        let pinned = self.queue().pin(subscriber).ok()??;
        self.queue().advance(subscriber, pinned.sequence, true);
        Some(pinned)
    }

    fn read_and_release(&self, subscriber: usize, Pinned { token, stamp, .. }: Pinned) -> u64 {
        // SAFETY: loom checks the access.
        let value = self.bytes[token.record as usize].with(|bytes| unsafe { *bytes });
        assert_eq!((value, value), (token.offset, stamp.time), "a torn token, or a reused message");
        self.queue().release(subscriber, token);
        value
    }

    fn next(&self, subscriber: usize) -> Option<u64> {
        self.take(subscriber).map(|pinned| self.read_and_release(subscriber, pinned))
    }

    fn rest(&self, subscriber: usize) -> Vec<u64> {
        let values = std::iter::from_fn(|| self.next(subscriber)).collect();
        assert!((0..8).all(|record| !self.queue().is_held(record)), "a leak");
        values
    }
}

fn spawn<T: 'static>(
    shared: &Rc<Shared>,
    work: impl FnOnce(&Shared) -> T + 'static,
) -> thread::JoinHandle<T> {
    let shared = shared.clone();
    thread::spawn(move || work(&shared))
}

/// `LOOM_MAX_PREEMPTIONS` raises the bound.
fn model(body: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(2);
    builder.check(body);
}

#[test]
fn a_held_message_is_never_reused_and_each_other_is_counted_as_dropped() {
    model(|| {
        let (shared, mut publisher) = (Shared::new(1, false), Publisher::new(0..5));
        publisher.publish(&shared, 0);
        let subscriber = spawn(&shared, |shared| {
            let held = [shared.take(0), shared.take(0)].into_iter().flatten();
            held.map(|pinned| shared.read_and_release(0, pinned)).collect::<Vec<_>>()
        });
        (1..4).for_each(|value| publisher.publish(&shared, value));
        let seen = [subscriber.join().unwrap(), shared.rest(0)].concat();
        assert!(seen.is_sorted_by(|a, b| a < b) && seen.last() == Some(&3), "{seen:?}");
        assert_eq!(seen.len() as u64 + shared.queue().dropped(0), 4);
    });
}

#[test]
fn holding_back_loses_no_message_and_no_signal() {
    model(|| {
        let shared = Shared::new(1, true);
        let subscriber = spawn(&shared, |shared| {
            let take = || loop {
                match shared.next(0) {
                    Some(value) => break value,
                    None => shared
                        .state
                        .arrival
                        .wait_unless(|| shared.queue().waiting(0) > 0, Duration::MAX),
                }
            };
            [take(), take()]
        });
        let mut publisher = Publisher::new(0..2);
        for value in 0..2 {
            publisher.publish(&shared, value);
            shared.state.arrival.notify();
        }
        assert_eq!((subscriber.join().unwrap(), shared.queue().dropped(0)), ([0, 1], 0));
    });
}

#[test]
fn the_ring_grows_under_a_reader_and_a_newcomer_gets_only_what_is_new() {
    model(|| {
        let (shared, mut publisher) = (Shared::new(1, false), Publisher::new(0..5));
        publisher.publish(&shared, 0);
        let first = spawn(&shared, |shared| shared.next(0));
        let second = spawn(&shared, |shared| {
            let _guard = shared.lock.lock().unwrap();
            shared.queue().register(1, 3, false);
            shared.queue().head()
        });
        (1..3).for_each(|value| publisher.publish(&shared, value));
        let seen: Vec<_> = first.join().unwrap().into_iter().chain(shared.rest(0)).collect();
        assert_eq!((seen.last(), seen.len() as u64 + shared.queue().dropped(0)), (Some(&2), 3));
        let start = second.join().unwrap();
        assert_eq!(shared.rest(1), Vec::from_iter(start..3));
    });
}

#[test]
fn a_publisher_that_dies_after_any_store_publishes_all_or_nothing() {
    // A message takes six stores.
    for stores in 0..=6 {
        model(move || {
            let shared = Shared::new(3, false);
            let dying = spawn(&shared, move |shared| {
                sync::STORES_LEFT.with(|left| left.set(stores));
                Publisher::new(0..1).publish(shared, 7);
            });
            let subscriber = spawn(&shared, |shared| shared.next(0));
            Publisher::new(1..2).publish(&shared, 9);
            dying.join().unwrap();
            let mut seen: Vec<_> =
                subscriber.join().unwrap().into_iter().chain(shared.rest(0)).collect();
            seen.sort_unstable();
            assert_eq!(seen, [7, 9][usize::from(stores < 6)..]);
        });
    }
}

#[test]
fn a_subscriber_that_dies_while_it_grows_the_ring_harms_no_other() {
    for stores in 0..10 {
        model(move || {
            let (shared, mut publisher) = (Shared::new(1, false), Publisher::new(0..3));
            (0..2).for_each(|value| publisher.publish(&shared, value));
            let dying = spawn(&shared, move |shared| {
                let _guard = shared.lock.lock().unwrap();
                sync::STORES_LEFT.with(|left| left.set(stores));
                shared.queue().register(1, 3, false);
                shared.queue().unregister(1);
            });
            assert_eq!(shared.next(0), Some(1));
            dying.join().unwrap();
            publisher.publish(&shared, 2);
            assert_eq!(shared.rest(0), [2]);
        });
    }
}

#[test]
fn the_lock_has_one_holder_and_passes_on_from_the_dead() {
    const DEAD: u32 = 9;
    for starts_with_the_dead in [false, true] {
        model(move || {
            drop(sync::FUTEX.0.lock());
            let shared = Rc::new((lock::Lock::default(), UnsafeCell::new(0)));
            if starts_with_the_dead {
                std::mem::forget(shared.0.lock(DEAD, |_| true));
            }
            let count = move |key| {
                let _guard = shared.0.lock(key, |holder| holder != DEAD);
                // SAFETY: loom checks the access.
                shared.1.with_mut(|count| unsafe { count.replace(*count + 1) })
            };
            let others = [1, 2].map(|key| {
                thread::spawn({
                    let count = count.clone();
                    move || count(key)
                })
            });
            assert_eq!(count(1) + others.map(|other| other.join().unwrap()).iter().sum::<i32>(), 3);
        });
    }
}
