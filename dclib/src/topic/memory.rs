//! The bytes of messages: those of a pool's chunks, and those that a subscriber holds.
//!
//! A chunk's bytes are its owner's alone in this process, since only the pool makes chunks. Other processes
//! read them between publishing and the last release, which is when the outbox leaves them alone.
#![allow(unsafe_code)]

use super::pool::Chunk;
use crate::base::{address::Address, buffer::Buffer, error::Result};
use hpvm_format::header;
use hpvm_topic::{Pinned, Place, Reader, Segment, Token, Topic};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// A publisher's shared memory. It is mapped twice: writable, and *pinned* where subscribers see it.
pub struct SharedSegment {
    segment: Segment,
    is_open_for_loans: AtomicBool,
}

/// Where the segment of a subscriber's last message lies.
#[derive(Default)]
pub struct LastSegment(Place);

/// A subscriber's next message, which stays mapped and unchanged. Dropping this keeps the hold.
pub struct HeldMessage<'a> {
    reader: &'a Reader,
    pinned: Pinned,
}

/// The cache lines of a message's root and of what follows it, which are worth fetching ahead.
#[inline]
pub fn first_lines(message: Address) -> impl Iterator<Item = Address> {
    (0..4).map(move |line| message + (header::SIZE + 64 * line))
}

/// Where a chunk starts in a mapping of its segment.
#[inline]
fn start_in<S>(chunk: &Chunk<S>, mapping: Address, mapped_len: usize) -> Address {
    assert!(chunk.offset() + chunk.len() <= mapped_len);
    mapping + chunk.offset()
}

impl SharedSegment {
    pub fn new(segment: Segment) -> Self {
        Self { segment, is_open_for_loans: false.into() }
    }

    #[inline]
    pub fn id(&self) -> u64 {
        self.segment.id()
    }
}

impl Chunk<SharedSegment> {
    #[inline]
    pub fn pinned(&self) -> Address {
        Address(self.segment().segment.pinned().start) + self.offset()
    }

    #[inline]
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        let segment = &self.segment().segment;
        let start = start_in(self, Address(segment.writable()), segment.pinned().len());
        // SAFETY: they are this chunk's own, and it keeps the segment mapped.
        unsafe { start.bytes_mut(self.len()) }
    }

    /// The same bytes where they are pinned, which a borrowed message's own pointers lead to.
    #[inline]
    pub fn pinned_bytes_mut(&mut self) -> Result<&mut [u8]> {
        let SharedSegment { segment, is_open_for_loans } = self.segment();
        if !is_open_for_loans.load(Relaxed) {
            segment.open_for_loans()?;
            is_open_for_loans.store(true, Relaxed);
        }
        let start = start_in(self, Address(segment.pinned().start), segment.pinned().len());
        // SAFETY: as above, and that mapping is writable now.
        Ok(unsafe { start.bytes_mut(self.len()) })
    }
}

impl Chunk<Buffer> {
    #[inline]
    pub fn start(&self) -> Address {
        start_in(self, self.segment().bytes(), self.segment().capacity())
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: they are this chunk's own, and it keeps the buffer alive.
        unsafe { self.start().bytes(self.len()) }
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as above.
        unsafe { self.start().bytes_mut(self.len()) }
    }
}

impl LastSegment {
    /// Where the message lies, if it is in this segment.
    #[inline]
    pub fn address_of(&self, token: Token) -> Option<Address> {
        (token.segment == self.0.segment).then(|| Address(self.0.start) + token.offset as usize)
    }
}

impl<'a> HeldMessage<'a> {
    #[inline]
    pub fn next(reader: &'a Reader) -> Option<Self> {
        reader.pin().map(|pinned| Self { reader, pinned })
    }

    #[inline]
    pub fn pinned(&self) -> Pinned {
        self.pinned
    }

    /// From its start to its segment's end, if it is in shared memory. `topic` and `last` are its reader's.
    #[inline]
    pub fn bytes(&self, topic: &Topic, last: &mut LastSegment) -> Result<Option<&[u8]>> {
        let (token, place) = (self.pinned.token, &mut last.0);
        if !token.is_shared() {
            return Ok(None);
        }
        if place.segment != token.segment {
            *place = topic.place_of(token)?;
        }
        let len = place.len.saturating_sub(token.offset as usize);
        // SAFETY: the hold keeps the segment mapped, and only the message's own bytes are read.
        Ok(Some(unsafe { (Address(place.start) + token.offset as usize).bytes(len) }))
    }

    #[inline]
    pub fn release(self) {
        self.reader.release(self.pinned.token);
        self.reader.free_if_orphaned(self.pinned.token);
    }
}

#[cfg(test)]
mod tests {
    use crate::{
        base::buffer::Buffer,
        topic::pool::{Allocator, Pool},
    };

    #[test]
    fn chunks_have_their_bytes_to_themselves_until_they_are_freed() {
        let mut pool = Pool::new(Allocator::DYNAMIC, Buffer::new).unwrap();
        let mut chunks = [100, 64, 1 << 20].map(|len| pool.allocate(len, 8).unwrap());
        (0..).zip(&mut chunks).for_each(|(fill, chunk)| chunk.bytes_mut().fill(fill));
        for (fill, chunk) in (0..).zip(&mut chunks) {
            assert!(chunk.len() >= 64 && chunk.bytes() == vec![fill; chunk.len()]);
            pool.free(chunk);
            assert!(chunk.bytes_mut().is_empty());
        }
    }

    #[test]
    #[should_panic(expected = "mapped_len")]
    fn a_chunk_has_no_bytes_past_its_segment() {
        let mut pool = Pool::new(Allocator::DYNAMIC, |_| Buffer::new(64)).unwrap();
        pool.allocate(4096, 8).unwrap().bytes();
    }
}
