//! A graph that itself lies in a snapshot, as a view or a topic's message does.
//!
//! Its parts touch, and no heap knows their extents. So an address alone cannot tell the end of one
//! from the start of the next, and the word before an array is no allocator's.
#![allow(unsafe_code)]

use super::{Pass, regions::Region, resolve::Pointer};
use crate::{
    base::{
        abi,
        address::{Address, Offset},
        buffer::Buffer,
        error::{Result, TryGrow},
        os::memory,
        snapshot::{SnapshotMut, check_slots},
        snapshot_ranges,
    },
    types::{new_pointers, tables::Root},
};
use hpvm_format::{
    header::{self, Header},
    image::Image,
};

/// Of a snapshot that does not fill its live range.
const STEP: usize = 64;

/// The last snapshot that a pass has found a part of its graph in.
#[derive(Default)]
pub struct Source {
    /// The pass's object, and its type's fingerprint.
    root: (Address, u64),
    image: Option<Image<'static>>,
    /// Sorted: the offsets that its ends point to.
    ends: Option<Vec<usize>>,
    /// Sorted: where those ends' own slots have been copied to.
    end_slots: Option<Vec<Offset>>,
}

/// The snapshot that is in use at `start`, if it has `address` in it.
///
/// # Safety
/// `first` is what lies at `start`, and a snapshot there outlives the pass.
unsafe fn in_use(start: Address, first: &[u8], address: Address) -> Option<Image<'static>> {
    let header = Header::read(first.starts_with(&header::MAGIC).then_some(first)?).ok()?;
    let is_around = header.base == start.0 as u64 && address - start < header.size as usize;
    // SAFETY: the caller's promise.
    is_around.then(|| Image::new(unsafe { start.bytes(header.size as usize) }).ok())?
}

/// In the live range around `address`: one that fills it, or else the first at one of `starts`. They
/// descend, since a pool's free room may have the headers of its earlier messages.
fn live_snapshot(address: Address, starts: impl Iterator<Item = usize>) -> Option<Image<'static>> {
    let (first, len) = snapshot_ranges::around(address)?;
    // SAFETY: the bytes lie in the range, which the graph keeps alive.
    let at = |start: Address| unsafe { in_use(start, start.bytes(len - (start - first)), address) };
    let mut starts = starts.take_while(|&start| start >= first.0).map(Address);
    at(first).filter(|image| image.bytes.len() == len).or_else(|| starts.find_map(at))
}

fn snapshot_around(address: Address) -> Option<Image<'static>> {
    live_snapshot(address, (0..=address.0 / STEP).rev().map(|index| index * STEP))
}

/// Looks only where a snapshot with this root usually starts.
fn snapshot_before(object: Address, root: Root) -> Option<Image<'static>> {
    let start = Address(object.0.wrapping_sub(header::SIZE.max(root.ty().align())));
    live_snapshot(object, [start.0].into_iter()).or_else(|| {
        let mut first = [0; header::SIZE];
        let is_read = snapshot_ranges::may_be_used_root(object) && memory::peek(start, &mut first);
        // SAFETY: the bytes are from there, and the graph keeps its snapshot alive.
        is_read.then(|| unsafe { in_use(start, &first, object) })?
    })
}

fn start_of(image: &Image) -> Address {
    Address::of(image.bytes.as_ptr())
}

impl Source {
    pub fn of(object: Address, root: Root) -> Self {
        Self {
            root: (object, root.fingerprint()),
            image: snapshot_before(object, root),
            ..Self::default()
        }
    }

    #[inline]
    fn around(&mut self, address: Address) -> Option<Image<'static>> {
        let is_around = |image: &Image| address - start_of(image) < image.bytes.len();
        if !self.image.as_ref().is_some_and(is_around) {
            *self =
                Self { root: self.root, image: Some(snapshot_around(address)?), ..Self::default() };
        }
        self.image.clone()
    }

    #[inline]
    pub fn has(&mut self, address: Address) -> bool {
        self.around(address).is_some()
    }

    /// Whether the pass copies all of it.
    fn is_whole(&self, image: &Image) -> bool {
        (start_of(image) + image.header.root as usize, image.header.fingerprint) == self.root
    }

    /// Whether some pointer of a snapshot has `target` as an end, while another may have it as a start.
    pub fn has_end_at(&mut self, target: Address) -> Result<bool> {
        let Some(image) = self.around(target) else { return Ok(false) };
        if self.ends.is_none() {
            let mut ends = Vec::new();
            image
                .marks()
                .filter(|mark| mark.is_end)
                .try_for_each(|mark| ends.try_push(image.target(mark.slot)))?;
            ends.sort_unstable();
            self.ends = Some(ends);
        }
        Ok(self.ends.iter().any(|ends| ends.binary_search(&(target - start_of(&image))).is_ok()))
    }

    /// More of the graph has been copied.
    pub fn forget_slots(&mut self) {
        self.end_slots = None;
    }

    /// Whether `place` is all that a pointer without a count leads to, as far as a snapshot there shows.
    pub fn confirms(&mut self, pointer: &Pointer, place: &Region) -> bool {
        let Some(image) = self.around(pointer.target) else { return true };
        let (start, is_whole) = (start_of(&image), self.is_whole(&image));
        let block = image.block_around(pointer.target - start);
        if pointer.target == place.end() {
            // What starts there may be a container that only the rest of the snapshot reaches.
            return pointer.link.site.is(abi::HPVM_DC_POSITION) || (is_whole && block.is_none());
        }
        block.is_none_or(|block| {
            let has_root = (image.header.root as usize).wrapping_sub(block.at) < block.len;
            (has_root && !is_whole)
                || (place.from <= start + block.at && start + block.at + block.len <= place.end())
        })
    }
}

impl Pass {
    /// For a pointer to where its snapshot has an end. That one's mark says which side it is on.
    pub(super) fn place_by_mark(&mut self, pointer: &Pointer) -> Result<Option<Region>> {
        let (owned, loose) = (self.identity.owned.sorted()?, self.identity.loose.sorted()?);
        let near = |address| owned.near(address).chain(loose.near(address));
        let holder = |address| near(address).find(|region| address < region.end());
        let Source { image: Some(image), end_slots, .. } = &mut self.source else {
            return Ok(None);
        };
        if end_slots.is_none() {
            let mut slots = Vec::new();
            for slot in
                image.marks().filter(|mark| mark.is_end).map(|mark| start_of(image) + mark.slot)
            {
                holder(slot)
                    .map_or(Ok(()), |region| slots.try_push(region.at + (slot - region.from)))?;
            }
            slots.sort_unstable();
            *end_slots = Some(slots);
        }
        let target = pointer.target;
        let is_end = end_slots.iter().any(|slots| slots.binary_search(&pointer.link.slot).is_ok());
        let ended = near(target).find(|region| is_end && region.end() == target);
        // One that has been moved in a view keeps its mark.
        let holder = holder(target).filter(|region| !is_end || region.from < target);
        Ok(ended.or_else(|| holder.filter(|region| self.source.confirms(pointer, region))).copied())
    }

    /// The snapshot whose root is `object`, if this pass has not found all that its pointers lead to.
    pub(super) fn truer_source(&mut self, object: Address, root: Root) -> Option<Image<'static>> {
        self.identity.waiting.homeless.first()?;
        let image = snapshot_before(object, root).or_else(|| snapshot_around(object))?;
        let is_closed =
            || check_slots(&image, image.slots()).and_then(|()| new_pointers::check(&image));
        (self.source.is_whole(&image) && image.header.untracked == 0 && is_closed().is_ok())
            .then_some(image)
    }
}

/// Fills `buffer` with a copy that is at rest.
pub fn copy(image: &Image, buffer: &mut Buffer) -> Result {
    if buffer.capacity() < image.bytes.len() {
        buffer.grow(0, image.bytes.len())?;
    }
    buffer.align(image.bytes.len(), image.header.alignment as usize)?;
    SnapshotMut::copy(image, buffer.as_bytes_mut())?.put_at_rest()
}
