//! The room of one message in a publisher's shared memory.
#![forbid(unsafe_code)]

use super::prototype::Prototype;
use crate::{
    base::{address::Address, error::Result, snapshot::SnapshotMut},
    device::DeviceSnapshot,
    types::vtables,
};
use hpvm_topic::{Segment, Token, pool::Chunk};
use std::sync::Arc;

/// A message's room and its record. Dropping it does not free them.
pub struct Block {
    pub chunk: Chunk<Segment>,
    /// The snapshot starts this far in.
    pub skip: usize,
    pub record: u32,
    /// What it is a copy of, if it is lent.
    pub prototype: Option<Arc<Prototype>>,
}

impl Block {
    #[inline]
    pub fn token(&self) -> Token {
        let offset = (self.chunk.offset() + self.skip) as u64;
        Token { segment: self.chunk.segment().id(), offset, record: self.record }
    }

    /// Where subscribers see the snapshot.
    #[inline]
    pub fn pinned(&self) -> Address {
        Address(self.chunk.pinned()) + self.skip
    }

    /// The snapshot's room.
    #[inline]
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.chunk.bytes_mut()[self.skip..]
    }

    #[inline]
    pub fn capacity(&self) -> usize {
        self.chunk.len() - self.skip
    }

    /// Relocates the snapshot that has been written here for the subscribers, and gives its size.
    #[inline]
    pub fn pin(&mut self) -> Result<usize> {
        let pinned = self.pinned();
        let mut snapshot = SnapshotMut::new(self.bytes_mut())?;
        snapshot.pin();
        snapshot.relocate_without_vtables(pinned).map(|()| snapshot.size())
    }

    pub fn download(&mut self, snapshot: &DeviceSnapshot) -> Result {
        snapshot.download_into(self.bytes_mut())?;
        self.pin().map(drop)
    }

    /// Makes it a copy that this process can use and change where it is pinned.
    pub fn copy_prototype(&mut self, prototype: &Arc<Prototype>) -> Result {
        let (pinned, room) = (self.pinned(), &mut self.chunk.pinned_bytes_mut()?[self.skip..]);
        self.prototype = Some(prototype.clone());
        let mut snapshot = SnapshotMut::copy(&prototype.image()?, room)?;
        snapshot.pin();
        vtables::relocate(&mut snapshot, pinned)
    }

    /// Refuses a borrowed message that has come to point outside itself.
    #[inline]
    pub fn check_loan(&mut self) -> Result {
        let Some(prototype) = &self.prototype else { return Ok(()) };
        prototype.check(&SnapshotMut::new(&mut self.chunk.pinned_bytes_mut()?[self.skip..])?)
    }
}
