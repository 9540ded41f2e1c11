//! Frees what endpoints have left behind, whether they closed or were killed.

use crate::{
    Name, file,
    layout::{self, MAX_SEGMENTS, NOBODY, ORPHAN, SegmentEntry, Tables},
    lock::Guard,
    os,
};
use std::{
    fs::File,
    sync::atomic::{
        AtomicU32,
        Ordering::{Relaxed, Release},
    },
};

/// The changes to a topic's tables that free things. It exists only while the topic's lock is held.
pub struct Cleanup<'a, 'guard> {
    pub name: &'a Name,
    pub tables: &'a Tables,
    /// The opening that has this process's locks.
    pub locks: &'a File,
    /// This process, as an owner.
    pub owner_id: u32,
    pub _guard: &'guard Guard<'guard>,
}

impl<'a> Cleanup<'a, '_> {
    pub fn reap_dead_members(&self) {
        for (owner, process) in (1..).zip(&self.tables.control().members) {
            let lock = layout::alive(owner as usize - 1);
            if owner != self.owner_id
                && process.load(Relaxed) != 0
                && !os::is_range_locked(self.locks, lock)
            {
                self.remove_member(owner);
            }
        }
    }

    pub fn remove_member(&self, owner: u32) {
        let (control, is_its) =
            (self.tables.control(), |own: &AtomicU32| own.load(Relaxed) == owner);
        for subscriber in (0..control.subscribers.len())
            .filter(|&subscriber| is_its(&control.subscribers[subscriber].owner))
        {
            self.remove_subscriber(subscriber);
        }
        for entry in control.publishers.iter().filter(|entry| is_its(&entry.owner)) {
            entry.owner.store(NOBODY, Relaxed);
        }
        let records = self.tables.records().iter().map(|record| &record.owner);
        let segments = control.live_segments().map(|entry| &entry.owner);
        self.orphan(records.chain(segments).filter(|own| is_its(own)));
        control.members[owner as usize - 1].store(0, Release);
    }

    pub fn orphan<'o>(&self, owners: impl Iterator<Item = &'o AtomicU32>) {
        self.tables.control().has_orphans.store(1, Relaxed);
        owners.for_each(|owner| owner.store(ORPHAN, Release));
    }

    /// No more messages wait for this subscriber.
    pub fn unsubscribe(&self, subscriber: usize) {
        let (control, notifier) =
            (self.tables.control(), &self.tables.control().subscribers[subscriber].notifier);
        self.tables.queue().unregister(subscriber);
        control.state.room.notify();
        control.armed.remove(subscriber);
        control.unarmed.remove(subscriber);
        if notifier.load(Relaxed) != 0 {
            file::remove_fifo(self.name, notifier.load(Relaxed));
            notifier.store(0, Relaxed);
        }
    }

    pub fn remove_subscriber(&self, subscriber: usize) {
        self.unsubscribe(subscriber);
        for record in
            self.tables.records().iter().filter(|record| record.holders.contains(subscriber))
        {
            record.holders.remove(subscriber);
        }
        self.tables.control().subscribers[subscriber].owner.store(NOBODY, Release);
    }

    /// Frees the orphaned records that no message needs, and makes such segments this process's.
    /// `is_waiting` is working memory.
    pub fn adopt_unused_orphans(&self, is_waiting: &mut Vec<bool>) -> Vec<&'a SegmentEntry> {
        let (control, queue, records) =
            (self.tables.control(), self.tables.queue(), self.tables.records());
        is_waiting.clear();
        is_waiting.resize(records.len(), false);
        for sequence in queue.floor(queue.state.active.iter())..queue.head() {
            let token = queue.token(sequence);
            if token.is_shared() {
                is_waiting[token.record as usize] = true;
            }
        }
        let (mut is_needed, mut remains) = ([false; MAX_SEGMENTS], false);
        for (record, &is_waiting) in records.iter().zip(is_waiting.iter()) {
            let is_orphan = record.owner.load(Relaxed) == ORPHAN;
            if is_waiting || !record.holders.is_empty() {
                is_needed[record.segment.load(Relaxed) as usize % MAX_SEGMENTS] = true;
                remains |= is_orphan;
            } else if is_orphan {
                record.owner.store(NOBODY, Relaxed);
            }
        }
        let mut unused = Vec::new();
        for entry in control.live_segments().filter(|entry| entry.owner.load(Relaxed) == ORPHAN) {
            if is_needed[entry.id.load(Relaxed) as usize % MAX_SEGMENTS] {
                remains = true;
            } else {
                entry.owner.store(self.owner_id, Relaxed);
                unused.push(entry);
            }
        }
        control.has_orphans.store(remains.into(), Release);
        unused
    }
}
