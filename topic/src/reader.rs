//! The subscribing end.

use crate::{
    Cause, Deadline, Domain, Error, MAX_DEPTH, Pinned, Result, Token, Topic, Type,
    bell::Bell,
    layout::{self, ORPHAN},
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
    seat: usize,
    bell: OnceLock<Bell>,
}

impl Reader {
    /// It gets the messages that are published from now on. Without a type it accepts any.
    pub fn new(topic: &Arc<Topic>, ty: Option<Type>, wanted: Subscription) -> Result<Self> {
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
        let seat = topic.add_endpoint(
            &guard,
            (&topic.control().subscribers, "subscribers"),
            ty,
            domain,
        )?;
        queue.register(seat, depth, holds_back);
        queue.state.room.notify();
        Ok(Self { topic: topic.clone(), seat, bell: OnceLock::new() })
    }

    pub fn seat(&self) -> usize {
        self.seat
    }

    /// See `Queue::glance`. It is `None` only if `pin` would have nothing to do.
    #[inline]
    pub fn glance(&self) -> Option<Token> {
        self.topic.queue().glance(self.seat).or_else(|| self.bell.get().map(|_| Token::default()))
    }

    /// Holds the oldest message that waits.
    #[inline]
    pub fn pin(&self) -> Option<Pinned> {
        let queue = self.topic.queue();
        loop {
            let pinned = (0..4).find_map(|_| queue.pin(self.seat).ok()).unwrap_or_else(|| {
                // Publishers may outrun a short queue for ever, but not while they are locked out.
                let _guard = self.topic.lock();
                queue.pin(self.seat).ok().flatten()
            });
            // A message that has come meanwhile has not rung, and an edge-triggered poll would miss it.
            if pinned.is_some() || self.silence_bell() {
                return pinned;
            }
        }
    }

    /// Whether a pinned message has not yet fallen out of the depth.
    pub fn still_waits(&self, pinned: Pinned) -> bool {
        self.topic.queue().still_waits(self.seat, pinned.sequence)
    }

    /// Moves past a pinned message, which counts as dropped unless it is delivered.
    #[inline]
    pub fn advance(&self, pinned: Pinned, is_delivered: bool) {
        self.topic.queue().advance(self.seat, pinned.sequence, is_delivered);
        self.silence_bell();
    }

    /// False if it has a descriptor, and a message waits.
    #[inline]
    fn silence_bell(&self) -> bool {
        self.bell
            .get()
            .is_none_or(|bell| self.waiting() == 0 && self.topic.arm(&self.topic.lock(), bell))
    }

    #[inline]
    pub fn release(&self, token: Token) {
        self.topic.queue().release(self.seat, token);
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
        self.topic.queue().waiting(self.seat)
    }

    pub fn dropped(&self) -> u64 {
        self.topic.queue().dropped(self.seat)
    }

    /// Those of the dropped that came before the last one taken.
    pub fn skipped(&self) -> u64 {
        self.topic.queue().seats[self.seat].dropped.load(Relaxed)
    }

    /// It is readable while a message waits.
    pub fn descriptor(&self) -> Result<RawFd> {
        let guard = self.topic.lock();
        let bell = match self.bell.get() {
            Some(bell) => bell,
            None => self
                .topic
                .make_bell(&guard, self.seat)
                .map(|made| self.bell.get_or_init(|| made))?,
        };
        Ok(bell.fifo.as_raw_fd())
    }

    /// What it holds stays held, and nothing else may be taken.
    pub fn unsubscribe(&self) {
        self.topic.unsubscribe(&self.topic.lock(), self.seat);
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.topic.vacate(&self.topic.lock(), self.seat);
        self.topic.sweep();
    }
}
