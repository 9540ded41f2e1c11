//! The subscribing end.

use crate::{
    Cause, Deadline, Domain, Error, MAX_DEPTH, Pinned, Result, Token, Topic, Typing,
    layout::{self, ORPHAN},
    notifier::Notifier,
    queue::capacity_for,
};
use std::{
    os::fd::{AsRawFd, RawFd},
    sync::{Arc, OnceLock, atomic::Ordering::Relaxed},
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
}

impl Reader {
    /// It gets the messages that are published from now on.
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
        Ok(Self { topic: topic.clone(), subscriber, notifier: OnceLock::new() })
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
            .or_else(|| self.notifier.get().map(|_| Token::default()))
    }

    /// Holds the oldest message that waits.
    #[inline]
    pub fn pin(&self) -> Option<Pinned> {
        let queue = self.topic.queue();
        loop {
            let pinned =
                (0..4).find_map(|_| queue.pin(self.subscriber).ok()).unwrap_or_else(|| {
                    // Publishers may outrun a short queue for ever, but not while they are locked out.
                    let _guard = self.topic.lock();
                    queue.pin(self.subscriber).ok().flatten()
                });
            // A message that has come meanwhile was not signalled, so an edge-triggered poll would miss it.
            if pinned.is_some() || self.rearm_notifier() {
                return pinned;
            }
        }
    }

    /// Whether a pinned message has not yet fallen out of the depth.
    pub fn still_waits(&self, pinned: Pinned) -> bool {
        self.topic.queue().still_waits(self.subscriber, pinned.sequence)
    }

    /// Moves past a pinned message, which counts as dropped unless it is delivered.
    #[inline]
    pub fn advance(&self, pinned: Pinned, is_delivered: bool) {
        self.topic.queue().advance(self.subscriber, pinned.sequence, is_delivered);
        self.rearm_notifier();
    }

    /// False if it has a descriptor, and a message waits.
    #[inline]
    fn rearm_notifier(&self) -> bool {
        self.notifier.get().is_none_or(|notifier| {
            self.waiting() == 0 && notifier.arm(&self.topic.tables, &self.topic.lock())
        })
    }

    #[inline]
    pub fn release(&self, token: Token) {
        self.topic.queue().release(self.subscriber, token);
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
        self.topic.queue().waiting(self.subscriber)
    }

    pub fn dropped(&self) -> u64 {
        self.topic.queue().dropped(self.subscriber)
    }

    /// Those of the dropped that came before the last one taken.
    pub fn skipped(&self) -> u64 {
        self.topic.queue().positions[self.subscriber].dropped.load(Relaxed)
    }

    /// It is readable while a message waits.
    pub fn descriptor(&self) -> Result<RawFd> {
        let guard = self.topic.lock();
        let notifier = match self.notifier.get() {
            Some(notifier) => notifier,
            None => Notifier::create(&self.topic.name, &self.topic.tables, &guard, self.subscriber)
                .map(|made| self.notifier.get_or_init(|| made))?,
        };
        Ok(notifier.fifo.as_raw_fd())
    }

    /// What it holds stays held, and nothing else may be taken.
    pub fn unsubscribe(&self) {
        self.topic.cleanup(&self.topic.lock()).unsubscribe(self.subscriber);
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.topic.cleanup(&self.topic.lock()).remove_subscriber(self.subscriber);
        self.topic.sweep();
    }
}
