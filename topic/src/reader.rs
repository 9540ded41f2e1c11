//! The subscribing end.

use crate::{
    Cause, Deadline, Domain, Error, MAX_DEPTH, Pinned, Result, Token, Topic, Typing,
    forks::locked,
    kept,
    layout::{self, ORPHAN},
    notifier::Notifier,
    queue::capacity_for,
};
use std::{
    collections::VecDeque,
    os::fd::{AsRawFd, RawFd},
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

#[derive(Clone, Copy)]
pub struct Subscription {
    /// How many messages may wait.
    pub depth: u64,
    /// Whether publishers wait while that many do. Otherwise the oldest is dropped.
    pub holds_back: bool,
    pub domain: Domain,
}

/// One thread at a time may go from `pin` to `advance`. Dropping it releases all that it holds.
pub struct Reader {
    topic: Arc<Topic>,
    subscriber: usize,
    notifier: OnceLock<Notifier>,
    /// The kept messages that it has yet to take. It holds them, and they come before the ring's.
    kept: Mutex<VecDeque<Pinned>>,
    kept_len: AtomicU64,
}

impl Reader {
    /// It gets the messages that publishers have kept, and those that are published from now on.
    pub fn new(topic: &Arc<Topic>, typing: Typing, wanted: Subscription) -> Result<Self> {
        let Subscription { depth, holds_back, domain } = wanted;
        if !(1..=MAX_DEPTH).contains(&depth) {
            return Err(Error::new(
                Cause::Invalid,
                format!("the depth is {depth}; choose from 1 to {MAX_DEPTH}"),
            ));
        }
        let (guard, queue) = (topic.lock(), topic.queue());
        if capacity_for(depth) > queue.capacity() {
            topic.reserve(layout::ring_bytes(capacity_for(depth)))?;
        }
        let subscriber = topic.add_endpoint(
            &guard,
            (&topic.control().subscribers, "subscribers"),
            typing,
            domain,
        )?;
        queue.register(subscriber, depth, holds_back);
        queue.state.room.notify();
        let limit = if holds_back { usize::MAX } else { depth as usize };
        let kept = VecDeque::from(kept::hold(topic, &guard, subscriber, limit));
        let (kept_len, kept) = ((kept.len() as u64).into(), kept.into());
        Ok(Self { topic: topic.clone(), subscriber, notifier: OnceLock::new(), kept, kept_len })
    }

    /// One that only holds the kept messages, with those. No publisher counts it, and it must not pin.
    pub(crate) fn of_kept(topic: &Arc<Topic>) -> Result<(Self, Vec<Pinned>)> {
        let (guard, entries) = (topic.lock(), (&topic.control().subscribers[..], "subscribers"));
        let subscriber = topic.add_endpoint(&guard, entries, Typing::Any, Domain::Host)?;
        let (notifier, kept, kept_len) = Default::default();
        let own = Self { topic: topic.clone(), subscriber, notifier, kept, kept_len };
        Ok((own, kept::hold(topic, &guard, subscriber, usize::MAX)))
    }

    pub fn topic(&self) -> &Arc<Topic> {
        &self.topic
    }

    /// Lowers its depth to this, if it is greater. It counts as pinning.
    pub fn limit_depth(&self, depth: u64) {
        let own = &self.topic.queue().positions[self.subscriber].depth;
        if depth < own.load(Relaxed) {
            own.store(depth.max(1), Relaxed);
        }
    }

    #[inline]
    fn has_kept(&self) -> bool {
        self.kept_len.load(Relaxed) > 0
    }

    /// How many of the kept messages still wait, and how many newer ones have pushed out of its depth.
    #[inline]
    fn kept_counts(&self) -> (u64, u64) {
        let (queue, len) = (self.topic.queue(), self.kept_len.load(Relaxed));
        if len == 0 || queue.state.holding_back.contains(self.subscriber) {
            return (len, 0);
        }
        let depth = queue.positions[self.subscriber].depth.load(Relaxed);
        let room = depth.saturating_sub(queue.waiting(self.subscriber));
        (len.min(room), len.saturating_sub(room))
    }

    /// Moves past so many of the kept messages. Those that are not delivered are released.
    #[cold]
    fn pass_kept(&self, count: u64, is_released: bool) {
        let mut kept = locked(&self.kept);
        let count = kept.len().min(count as usize);
        kept.drain(..count).filter(|_| is_released).for_each(|own| self.release(own.token));
        self.kept_len.store(kept.len() as u64, Relaxed);
    }

    fn count_dropped(&self, count: u64) {
        self.topic.queue().positions[self.subscriber].dropped.fetch_add(count, Relaxed);
    }

    #[cold]
    fn next_kept(&self) -> Option<Pinned> {
        let (_, pushed_out) = self.kept_counts();
        self.pass_kept(pushed_out, true);
        self.count_dropped(pushed_out);
        locked(&self.kept).front().copied()
    }

    pub fn index(&self) -> usize {
        self.subscriber
    }

    /// See `Queue::peek`. It is `None` only if `pin` would have nothing to do.
    #[inline]
    pub fn peek(&self) -> Option<Token> {
        self.topic
            .queue()
            .peek(self.subscriber)
            .or_else(|| (self.has_kept() || self.notifier.get().is_some()).then(Token::default))
    }

    /// Holds the oldest message that waits.
    #[inline]
    pub fn pin(&self) -> Option<Pinned> {
        let queue = self.topic.queue();
        if let Some(kept) = self.has_kept().then(|| self.next_kept()).flatten() {
            return Some(kept);
        }
        loop {
            let pinned = (0..4).find_map(|_| queue.pin(self.subscriber).ok()).or_else(|| {
                // Publishers may outrun a short queue for ever, but not while they are locked out.
                let _guard = self.topic.lock_soon();
                queue.pin(self.subscriber).ok()
            });
            let Some(pinned) = pinned else { continue };
            // A message that has come meanwhile was not signalled, so an edge-triggered poll would miss it.
            if pinned.is_some() || self.rearm_notifier() {
                return pinned;
            }
        }
    }

    /// Whether a pinned message has not yet fallen out of the depth.
    pub fn still_waits(&self, pinned: Pinned) -> bool {
        pinned.is_kept || self.topic.queue().still_waits(self.subscriber, pinned.sequence)
    }

    /// Moves past a pinned message, which counts as dropped unless it is delivered.
    #[inline]
    pub fn advance(&self, pinned: Pinned, is_delivered: bool) {
        if pinned.is_kept {
            self.pass_kept(1, false);
            self.count_dropped((!is_delivered).into());
        } else {
            self.topic.queue().advance(self.subscriber, pinned.sequence, is_delivered);
        }
        self.rearm_notifier();
    }

    /// False if it has a descriptor, and a message waits.
    #[inline]
    fn rearm_notifier(&self) -> bool {
        self.notifier.get().is_none_or(|notifier| {
            self.waiting() == 0
                && match self.topic.lock_soon() {
                    Ok(guard) => notifier.arm(&self.topic.tables, &guard),
                    Err(_) => notifier.arm_without_lock(&self.topic.tables),
                }
        })
    }

    #[inline]
    pub fn release(&self, token: Token) {
        self.topic.queue().release(self.subscriber, token);
    }

    /// Releases a pinned message, which it may not have moved past.
    #[inline]
    pub fn unpin(&self, pinned: Pinned) {
        let is_next = |next: &Pinned| next.sequence == pinned.sequence;
        if !(pinned.is_kept && locked(&self.kept).front().is_some_and(is_next)) {
            self.release(pinned.token);
        }
    }

    /// For a subscriber that has released its last message, which this was. If its publisher has
    /// gone, no one else would free it soon.
    #[inline]
    pub fn free_if_orphaned(&self, token: Token) {
        let owner = &self.topic.control().segment(token.segment).owner;
        if token.is_shared() && owner.load(Relaxed) == ORPHAN && self.waiting() == 0 {
            self.topic.sweep_unless_busy();
        }
    }

    /// Sleeps until a message may wait. False if the deadline has passed.
    #[inline]
    pub fn wait(&self, deadline: &mut Deadline) -> bool {
        self.topic.wait(&self.topic.queue().state.arrival, deadline, || self.waiting() > 0)
    }

    #[inline]
    pub fn waiting(&self) -> u64 {
        self.topic.queue().waiting(self.subscriber) + self.kept_counts().0
    }

    pub fn dropped(&self) -> u64 {
        self.topic.queue().dropped(self.subscriber) + self.kept_counts().1
    }

    /// Those of the dropped that came before the last one taken.
    pub fn skipped(&self) -> u64 {
        self.topic.queue().positions[self.subscriber].dropped.load(Relaxed)
    }

    /// It is readable while a message waits.
    pub fn descriptor(&self) -> Result<RawFd> {
        let Topic { name, tables, .. } = &*self.topic;
        if let Some(notifier) = self.notifier.get() {
            return Ok(notifier.fifo.as_raw_fd());
        }
        let guard = self.topic.lock();
        let notifier = match self.notifier.get() {
            Some(notifier) => notifier,
            None => {
                let made = Notifier::create(name, tables, &guard, self.subscriber)?;
                let notifier = self.notifier.get_or_init(|| made);
                if self.has_kept() || !notifier.arm(tables, &guard) {
                    notifier.notify();
                }
                notifier
            }
        };
        Ok(notifier.fifo.as_raw_fd())
    }

    /// What it holds stays held, and nothing else may be taken.
    pub fn unsubscribe(&self) {
        self.pass_kept(u64::MAX, true);
        self.topic.cleanup(&self.topic.lock()).unsubscribe(self.subscriber);
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.topic.cleanup(&self.topic.lock()).remove_subscriber(self.subscriber);
        self.topic.sweep();
    }
}
