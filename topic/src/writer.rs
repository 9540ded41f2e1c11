//! The publishing end. Which of its records and bytes are free is known to its own process alone, so
//! its death leaves nothing half done.

use crate::{
    Cause, Deadline, Domain, Error, MAX_RECORDS, Result, Stamp, Token, Topic, Typing,
    kept::Keeper,
    layout::{self, NOBODY},
};
use std::sync::{Arc, atomic::Ordering::Relaxed};

pub enum Sent {
    /// With its number.
    Done(u64),
    /// A subscriber that drops nothing has a full queue.
    HeldBack,
    /// It is not in shared memory, and it is to be kept or another process subscribes.
    NeedsSharing,
}

pub struct Writer {
    topic: Arc<Topic>,
    index: usize,
    /// Each message that is not free needs one.
    records: Vec<u32>,
    keeper: Keeper,
}

impl Writer {
    pub fn new(
        topic: &Arc<Topic>,
        typing: Typing,
        domain: Domain,
        keep_last: usize,
    ) -> Result<Self> {
        let (guard, entries) = (topic.lock(), (&topic.control().publishers[..], "publishers"));
        let keeper = Keeper::find(topic, &guard, keep_last)?;
        let index = topic.add_endpoint(&guard, entries, typing, domain)?;
        keeper.assign(topic, &guard, topic.key);
        Ok(Self { topic: topic.clone(), index, records: Vec::new(), keeper })
    }

    /// How many of its last messages must stay, for later subscribers.
    #[inline]
    pub fn keep_last(&self) -> usize {
        self.keeper.count()
    }

    pub fn record_count(&self) -> usize {
        self.records.len()
    }

    /// Gives up to `count` more, and at least one.
    pub fn add_records(&mut self, count: usize) -> Result<&[u32]> {
        let (topic, had) = (&self.topic, self.records.len());
        let (_guard, records) = (topic.lock_soon()?, topic.tables.records());
        let is_free = |&index: &usize| records[index].owner.load(Relaxed) == NOBODY;
        let free: Vec<_> = (0..records.len()).filter(is_free).take(count).collect();
        let new = records.len()..MAX_RECORDS.min(records.len() + count - free.len());
        if free.is_empty() && new.is_empty() {
            return Err(Error::new(
                Cause::Full,
                format!(
                    "its publishers have room for {MAX_RECORDS} messages in all, which is the limit; release some, \
                     or lower their allocators' max_messages"
                ),
            ));
        }
        topic.reserve(layout::record_bytes(new.clone()))?;
        topic.control().record_count.store(new.end as u32, Relaxed);
        for index in free.into_iter().chain(new) {
            topic.queue().records[index].owner.store(topic.owner_id, Relaxed);
            self.records.push(index as u32);
        }
        Ok(&self.records[had..])
    }

    #[inline]
    pub fn try_send(&self, token: Token, stamp: Stamp) -> Result<Sent> {
        let (topic, queue) = (&self.topic, self.topic.queue());
        let guard = topic.lock_soon()?;
        if !queue.has_room() {
            return Ok(Sent::HeldBack);
        }
        let is_foreign = |subscriber: usize| {
            topic.control().subscribers[subscriber].owner.load(Relaxed) != topic.owner_id
        };
        if !token.is_shared() && (self.keep_last() > 0 || queue.state.active.iter().any(is_foreign))
        {
            return Ok(Sent::NeedsSharing);
        }
        if !topic.control().armed.is_empty() {
            topic.notifiers.notify_armed(&topic.name, topic.control(), &guard)?;
        }
        let stamp = Stamp { keep_last: self.keep_last() as u16, ..stamp };
        let sequence = queue.push(token, stamp);
        self.keeper.keep(topic, &guard, sequence, (token, stamp));
        drop(guard);
        queue.state.arrival.notify();
        if !topic.control().unarmed.is_empty() {
            topic.notifiers.notify_unarmed(&topic.name, topic.control());
        }
        Ok(Sent::Done(sequence))
    }

    /// No message before this one waits for anyone. One of those is free unless it `is_held`.
    #[inline]
    pub fn floor(&self) -> u64 {
        let queue = self.topic.queue();
        queue.floor(queue.state.active.iter())
    }

    #[inline]
    pub fn is_held(&self, record: u32) -> bool {
        self.topic.queue().is_held(record)
    }
}

/// Each gives false if the deadline passes.
impl Topic {
    pub fn wait_for_room(&self, deadline: &mut Deadline) -> bool {
        self.wait_until(deadline, || self.queue().has_room())
    }

    pub fn wait_for_subscribers(&self, count: usize, deadline: &mut Deadline) -> bool {
        // The dead must not be counted, but a lock that stays taken hides no subscriber.
        if self.wait_for_lock(deadline).is_ok() {
            self.sweep();
        }
        self.wait_until(deadline, || self.queue().state.active.iter().count() >= count)
    }

    fn wait_until(&self, deadline: &mut Deadline, is_ready: impl Fn() -> bool) -> bool {
        let mut has_time = true;
        while !is_ready() {
            if !has_time {
                return false;
            }
            has_time = self.wait(&self.queue().state.room, deadline, &is_ready);
        }
        true
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        let (topic, guard) = (&self.topic, self.topic.lock());
        self.keeper.assign(topic, &guard, 0);
        topic
            .cleanup(&guard)
            .orphan(self.records.iter().map(|&index| &topic.queue().records[index as usize].owner));
        topic.control().publishers[self.index].owner.store(NOBODY, Relaxed);
    }
}
