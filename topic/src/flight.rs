//! The messages that a publisher has sent, until they are free again.

use crate::Writer;
use std::collections::VecDeque;

/// `B` is a message's room, whose record `record_of` tells.
pub struct InFlight<B> {
    /// Those that may still wait for a subscriber or be kept, with their numbers.
    sent: VecDeque<(u64, B)>,
    held: VecDeque<B>,
}

impl<B> InFlight<B> {
    /// How many of the messages that were found held are worth looking at again for each new one.
    pub const RECHECKED: usize = 4;

    /// It needs no more memory for so many messages.
    pub fn new(messages: usize) -> Self {
        Self { sent: VecDeque::with_capacity(messages), held: VecDeque::with_capacity(messages) }
    }

    #[inline]
    pub fn add(&mut self, sequence: u64, block: B) {
        self.sent.push_back((sequence, block));
    }

    /// Gives `free` those that nobody needs. It looks again at `rechecked` of those that were held.
    #[inline]
    pub fn reclaim(
        &mut self,
        writer: &Writer,
        rechecked: usize,
        record_of: impl Fn(&B) -> u32,
        mut free: impl FnMut(B),
    ) {
        let Self { sent, held } = self;
        let mut settle = |held: &mut VecDeque<B>, block| match writer.is_held(record_of(&block)) {
            true => held.push_back(block),
            false => free(block),
        };
        for _ in 0..rechecked.min(held.len()) {
            if let Some(block) = held.pop_front() {
                settle(held, block);
            }
        }
        let (floor, unkept) = (writer.floor(), sent.len().saturating_sub(writer.keep_last()));
        let over = sent.iter().take(unkept).take_while(|(sequence, _)| *sequence < floor).count();
        for _ in 0..over {
            if let Some((_, block)) = sent.pop_front() {
                settle(held, block);
            }
        }
    }
}
