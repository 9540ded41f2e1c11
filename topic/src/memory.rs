//! The bytes of messages in shared memory: those of a publisher's chunks, and those that a subscriber holds.
//!
//! A chunk's bytes are its owner's alone in this process, since only the pool makes chunks. Other processes
//! read them between publishing and the last release, which is when their publisher leaves them alone.
#![allow(unsafe_code)]

use crate::{Pinned, Place, Reader, Result, Segment, Token, Topic, pool::Chunk};
use std::{mem::ManuallyDrop, ops::Deref, slice, sync::Arc};

/// Where the segment of a subscriber's last message lies.
#[derive(Default)]
pub struct LastSegment(Place);

/// A subscriber's next message, which stays mapped and unchanged. Dropping this keeps the hold.
pub struct HeldMessage<'a> {
    reader: &'a Reader,
    pinned: Pinned,
}

/// A message that has been taken, as the bytes from its start to its segment's end. Dropping it releases it.
pub struct OwnedMessage {
    reader: ManuallyDrop<Arc<Reader>>,
    pinned: Pinned,
    start: usize,
    len: usize,
}

impl Chunk<Segment> {
    /// Where subscribers see it.
    #[inline]
    pub fn pinned(&self) -> usize {
        self.segment().pinned().start + self.offset()
    }

    #[inline]
    fn bytes_in(&mut self, mapping: usize) -> &mut [u8] {
        assert!(self.offset() + self.len() <= self.segment().pinned().len());
        // SAFETY: they are this chunk's own, and it keeps the segment mapped. Callers pass a writable mapping.
        unsafe { slice::from_raw_parts_mut((mapping + self.offset()) as *mut u8, self.len()) }
    }

    #[inline]
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        self.bytes_in(self.segment().writable())
    }

    /// The same bytes where they are pinned, which a borrowed message's own pointers lead to.
    #[inline]
    pub fn pinned_bytes_mut(&mut self) -> Result<&mut [u8]> {
        self.segment().open_for_loans()?;
        Ok(self.bytes_in(self.segment().pinned().start))
    }
}

impl LastSegment {
    /// Where the message lies, if it is in this segment.
    #[inline]
    pub fn address_of(&self, token: Token) -> Option<usize> {
        (token.segment == self.0.segment).then(|| self.0.start + token.offset as usize)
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

    /// From its start to its segment's end, if it is in shared memory. `last` is its reader's.
    #[inline]
    pub fn bytes(&self, last: &mut LastSegment) -> Result<Option<&[u8]>> {
        let (token, place) = (self.pinned.token, &mut last.0);
        if !token.is_shared() {
            return Ok(None);
        }
        if place.segment != token.segment {
            *place = self.reader.topic().place_of(token)?;
        }
        let offset = place.len.min(token.offset as usize);
        // SAFETY: the hold keeps the segment mapped, and only the message's own bytes are read.
        Ok(Some(unsafe {
            slice::from_raw_parts((place.start + offset) as *const u8, place.len - offset)
        }))
    }

    #[inline]
    pub fn release(self) {
        self.reader.unpin(self.pinned);
        self.reader.free_if_orphaned(self.pinned.token);
    }
}

impl OwnedMessage {
    /// Takes the oldest that waits. One that cannot be mapped counts as dropped.
    pub fn next(reader: &Arc<Reader>, last: &mut LastSegment) -> Result<Option<Self>> {
        let Some(held) = HeldMessage::next(reader) else { return Ok(None) };
        let own = Self::new(reader, held.pinned, last);
        reader.advance(held.pinned, own.is_ok());
        own.map(Some)
    }

    /// Those that the topic's publishers keep, oldest first. Taking them needs no subscriber.
    pub fn all_kept(topic: &Arc<Topic>) -> Result<Vec<Self>> {
        let ((reader, kept), mut last) = (Reader::of_kept(topic)?, LastSegment::default());
        let reader = Arc::new(reader);
        kept.into_iter().map(|pinned| Self::new(&reader, pinned, &mut last)).collect()
    }

    /// Releases it if it fails.
    fn new(reader: &Arc<Reader>, pinned: Pinned, last: &mut LastSegment) -> Result<Self> {
        let held = HeldMessage { reader, pinned };
        let bytes =
            held.bytes(last).inspect_err(|_| reader.release(pinned.token))?.unwrap_or_default();
        let reader = ManuallyDrop::new(reader.clone());
        Ok(Self { reader, pinned, start: bytes.as_ptr() as usize, len: bytes.len() })
    }

    pub fn pinned(&self) -> Pinned {
        self.pinned
    }

    /// In a forked child it has no bytes, and those that it has given are gone.
    pub fn is_inherited(&self) -> bool {
        self.reader.topic().is_inherited()
    }
}

impl Deref for OwnedMessage {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        if self.is_inherited() {
            return &[];
        }
        // SAFETY: as in `HeldMessage::bytes`, and it keeps its reader alive.
        unsafe { slice::from_raw_parts(self.start as *const u8, self.len) }
    }
}

impl Drop for OwnedMessage {
    fn drop(&mut self) {
        if !self.is_inherited() {
            self.reader.release(self.pinned.token);
            self.reader.free_if_orphaned(self.pinned.token);
            // SAFETY: it is not used again.
            unsafe { ManuallyDrop::drop(&mut self.reader) };
        }
    }
}
