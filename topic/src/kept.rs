//! The messages that publishers keep for later subscribers.
//!
//! They have a table of their own, since other publishers' messages would push them out of the ring. It is used
//! under the topic's lock. A new subscriber holds them at once, so the rest of the protocol need not know of them.

use crate::{
    Cause, Error, Pinned, Result, Stamp, Token, Topic,
    layout::{Control, KeptEntry, MAX_KEPT},
    lock::Guard,
};
use std::{cell::Cell, sync::atomic::Ordering::Relaxed};

/// One publisher's entries, which it fills in turn.
#[derive(Default)]
pub struct Keeper {
    entries: Vec<usize>,
    turn: Cell<usize>,
}

/// The entries that living publishers have, with their indexes.
pub fn in_use(
    control: &Control,
    is_alive: impl Fn(u32) -> bool,
) -> impl Iterator<Item = (usize, &KeptEntry)> {
    let mut last = (0, false);
    control.kept.iter().enumerate().filter(move |(_, entry)| {
        let key = entry.key.load(Relaxed);
        if key != 0 && key != last.0 {
            last = (key, is_alive(key));
        }
        key != 0 && last.1
    })
}

impl Keeper {
    /// Finds free entries, and does not take them yet.
    pub fn find(topic: &Topic, _: &Guard, count: usize) -> Result<Self> {
        let taken: Vec<_> = topic.kept().map(|(index, _)| index).collect();
        if count > MAX_KEPT - taken.len() {
            let why = format!(
                "keep_last is {count}, its other publishers keep {}, and the limit is {MAX_KEPT} in all; \
                 lower keep_last",
                taken.len()
            );
            return Err(Error::new(Cause::Invalid, why));
        }
        let free = (0..MAX_KEPT).filter(|index| taken.binary_search(index).is_err());
        Ok(Self { entries: free.take(count).collect(), turn: Cell::new(0) })
    }

    /// Empties its entries, and gives them to the process with this key, or with zero to none.
    pub fn assign(&self, topic: &Topic, _: &Guard, key: u32) {
        for entry in self.entries.iter().map(|&index| &topic.control().kept[index]) {
            entry.next.store(0, Relaxed);
            entry.key.store(key, Relaxed);
        }
    }

    #[inline]
    pub fn count(&self) -> usize {
        self.entries.len()
    }

    /// In place of the oldest.
    #[inline]
    pub fn keep(&self, topic: &Topic, _: &Guard, sequence: u64, message: (Token, Stamp)) {
        if let Some(&index) = self.entries.get(self.turn.get()) {
            topic.control().kept[index].row.store(message);
            topic.control().kept[index].next.store(sequence + 1, Relaxed);
            self.turn.set((self.turn.get() + 1) % self.count());
        }
    }
}

/// Has a new subscriber hold the newest `limit`, and gives them oldest first.
pub fn hold(topic: &Topic, _: &Guard, subscriber: usize, limit: usize) -> Vec<Pinned> {
    let pinned = |(_, entry): (_, &KeptEntry)| {
        let (token, stamp) = entry.row.load();
        Some(Pinned {
            sequence: entry.next.load(Relaxed).checked_sub(1)?,
            token,
            stamp,
            is_kept: true,
        })
    };
    let mut all: Vec<_> = topic.kept().filter_map(pinned).collect();
    all.sort_unstable_by_key(|own| own.sequence);
    all.drain(..all.len().saturating_sub(limit));
    for own in &all {
        topic.queue().records[own.token.record as usize].holders.insert(subscriber);
    }
    all
}

impl Topic {
    fn kept(&self) -> impl Iterator<Item = (usize, &KeptEntry)> {
        in_use(self.control(), |key| self.is_alive(key))
    }
}
