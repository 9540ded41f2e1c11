//! Frees what endpoints have left behind, whether they closed or were killed.

use crate::{
    Topic, bell,
    forks::locked,
    layout::{self, MAX_SEGMENTS, NOBODY, ORPHAN, SegmentEntry},
    lock::Guard,
    os,
};
use std::sync::atomic::{
    AtomicU32,
    Ordering::{Relaxed, Release},
};

impl Topic {
    pub fn sweep(&self) {
        self.sweep_with(self.lock());
    }

    pub(crate) fn sweep_unless_busy(&self) {
        if let Some(guard) = self.try_lock() {
            self.sweep_with(guard);
        }
    }

    fn sweep_with(&self, guard: Guard) {
        self.bury_the_dead(&guard);
        let has_orphans = self.control().has_orphans.load(Relaxed) != 0;
        let unused = if has_orphans { self.adopt_unused_orphans(&guard) } else { Vec::new() };
        drop(guard);
        // This is slow for a large one, so it is done outside the lock.
        for entry in unused {
            let _ = os::punch(&self.file, entry.bytes());
            entry.id.store(0, Release);
        }
        self.unmap_stale(&mut locked(&self.maps));
        self.close_stale_bells();
    }

    pub(crate) fn bury_the_dead(&self, guard: &Guard) {
        for (owner, process) in (1..).zip(&self.control().members) {
            let lock = layout::alive(owner as usize - 1);
            if owner != self.me && process.load(Relaxed) != 0 && !os::is_claimed(&self.locks, lock)
            {
                self.bury(guard, owner);
            }
        }
    }

    pub(crate) fn bury(&self, guard: &Guard, owner: u32) {
        let (control, is_its) = (self.control(), |own: &AtomicU32| own.load(Relaxed) == owner);
        for seat in
            (0..control.subscribers.len()).filter(|&seat| is_its(&control.subscribers[seat].owner))
        {
            self.vacate(guard, seat);
        }
        for entry in control.publishers.iter().filter(|entry| is_its(&entry.owner)) {
            entry.owner.store(NOBODY, Relaxed);
        }
        let records = self.tables.records().iter().map(|record| &record.owner);
        let segments = control.live_segments().map(|entry| &entry.owner);
        self.orphan(guard, records.chain(segments).filter(|own| is_its(own)));
        control.members[owner as usize - 1].store(0, Release);
    }

    pub(crate) fn orphan<'a>(&self, _: &Guard, owners: impl Iterator<Item = &'a AtomicU32>) {
        self.control().has_orphans.store(1, Relaxed);
        owners.for_each(|owner| owner.store(ORPHAN, Release));
    }

    /// No more messages wait for this subscriber.
    pub(crate) fn unsubscribe(&self, _: &Guard, seat: usize) {
        let (control, bell) = (self.control(), &self.control().subscribers[seat].bell);
        self.queue().unregister(seat);
        control.state.room.notify();
        control.armed.remove(seat);
        if bell.load(Relaxed) != 0 {
            bell::remove(&self.name, bell.load(Relaxed));
            bell.store(0, Relaxed);
        }
    }

    pub(crate) fn vacate(&self, guard: &Guard, seat: usize) {
        self.unsubscribe(guard, seat);
        for record in self.tables.records().iter().filter(|record| record.holders.contains(seat)) {
            record.holders.remove(seat);
        }
        self.control().subscribers[seat].owner.store(NOBODY, Release);
    }

    /// Frees the orphaned records that no message needs, and makes such segments this process's.
    fn adopt_unused_orphans(&self, _: &Guard) -> Vec<&SegmentEntry> {
        let (control, queue, records) = (self.control(), self.queue(), self.tables.records());
        let mut is_waiting = locked(&self.is_waiting);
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
                entry.owner.store(self.me, Relaxed);
                unused.push(entry);
            }
        }
        control.has_orphans.store(remains.into(), Release);
        unused
    }
}
