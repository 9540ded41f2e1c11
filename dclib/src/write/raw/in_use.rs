//! Finds the snapshot that a part of the graph lies in, as that of a view or a topic's message does.

use crate::{
    base::{
        address::Address,
        buffer::Buffer,
        error::Result,
        os::memory::peek,
        program::ProgramMemory,
        snapshot::{SnapshotMut, check_slots},
        snapshot_ranges,
    },
    types::{graph::Graph, new_pointers},
};
use hpvm_format::{
    header::{self, Header},
    image::Image,
};
use std::ops::Deref;

/// The alignment of a snapshot that does not fill its range.
const STEP: usize = 64;

/// A snapshot that is relocated for where it lies. It is valid for as long as the graph is.
#[derive(Clone)]
pub struct SnapshotInUse(Image<'static>);

impl Deref for SnapshotInUse {
    type Target = Image<'static>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl SnapshotInUse {
    /// The one that the graph's `address` lies in.
    #[inline(always)]
    pub fn around(_: ProgramMemory, address: Address) -> Option<Self> {
        let starts = (0..=address.0 / STEP).rev().map(|index| index * STEP);
        Self::in_range(snapshot_ranges::around(address)?, address, starts)
    }

    /// Looks only where a snapshot with the graph's root usually starts.
    pub fn before_root(graph: Graph) -> Option<Self> {
        let object = graph.object();
        let start = Address(object.0.wrapping_sub(header::SIZE.max(graph.root().ty().align())));
        let in_range = |range| Self::in_range(range, object, [start.0].into_iter());
        snapshot_ranges::around(object).and_then(in_range).or_else(|| {
            let mut first = [0; header::SIZE];
            let is_read = snapshot_ranges::may_be_used_root(object) && peek(start, &mut first);
            // SAFETY: the bytes are from there, and the graph keeps its snapshot alive.
            is_read.then(|| unsafe { Self::at(start, &first, object) })?
        })
    }

    /// In the range of snapshots around `address`: one that fills it, or else the first at one of `starts`.
    /// They descend, since a pool's free room may have the headers of its earlier messages.
    #[inline(never)]
    fn in_range(
        (first, len): (Address, usize),
        address: Address,
        starts: impl Iterator<Item = usize>,
    ) -> Option<Self> {
        let at = |start: Address| {
            // SAFETY: the bytes lie in the range, which the graph keeps alive.
            unsafe { Self::at(start, start.bytes(len - (start - first)), address) }
        };
        let mut starts = starts.take_while(|&start| start >= first.0).map(Address);
        at(first).filter(|image| image.bytes.len() == len).or_else(|| starts.find_map(at))
    }

    /// The one at `start`, if it has `address` in it.
    ///
    /// # Safety
    /// `first` is what lies at `start`, and a snapshot there lives as long as the graph.
    unsafe fn at(start: Address, first: &[u8], address: Address) -> Option<Self> {
        let header = Header::read(first.starts_with(&header::MAGIC).then_some(first)?).ok()?;
        let is_around = header.base == start.0 as u64 && address - start < header.size as usize;
        // SAFETY: the caller's promise.
        let bytes = is_around.then(|| unsafe { start.bytes(header.size as usize) })?;
        Image::new(bytes).ok().map(Self)
    }

    pub fn start(&self) -> Address {
        Address::of(self.bytes.as_ptr())
    }

    /// Whether its bytes say all: its pointers still lead into it, none has been added, and no object
    /// has been rebuilt in it.
    pub fn is_self_contained(&self) -> bool {
        !self.has_forms()
            && check_slots(self, self.slots()).and_then(|()| new_pointers::check(self)).is_ok()
    }

    /// Fills `buffer` with a copy that is at rest.
    pub(super) fn copy_to(&self, buffer: &mut Buffer) -> Result {
        if buffer.capacity() < self.bytes.len() {
            buffer.grow(0, self.bytes.len())?;
        }
        buffer.align(self.bytes.len(), self.header.alignment as usize)?;
        SnapshotMut::copy(self, buffer.as_bytes_mut())?.put_at_rest()
    }
}
