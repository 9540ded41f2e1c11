//! A graph that itself lies in a snapshot, as a view or a topic's message does.
//!
//! Its parts touch, and no heap knows their extents. So an address alone cannot tell the end of one
//! from the start of the next, and the word before an array is no allocator's.
#![allow(unsafe_code)]

use super::Pass;
use crate::{
    buffer::Buffer,
    error::{Result, TryGrow},
    live,
    os::memory,
    relocate::Landed,
    schema::Root,
    units::Address,
};
use hpvm_format::{
    header::{self, Header},
    image::Image,
};

/// Of a snapshot that does not start its live range.
const STEP: usize = 64;

/// The last snapshot that a pass has found a part of its graph in.
#[derive(Default)]
pub struct Source {
    image: Option<Image<'static>>,
    /// The sorted offsets that pointers lead to as ends, each with whether a block starts there.
    ends: Option<Vec<(usize, bool)>>,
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

/// Tries each of `starts` that lies in the live range around `address`.
fn live_snapshot(address: Address, starts: impl Iterator<Item = usize>) -> Option<Image<'static>> {
    let (first, len) = live::around(address)?;
    let later = starts.take_while(|&start| start > first.0).map(Address);
    [first].into_iter().chain(later).find_map(|start| {
        // SAFETY: the bytes lie in the range, which the graph keeps alive.
        unsafe { in_use(start, start.bytes(len - (start - first)), address) }
    })
}

fn snapshot_around(address: Address) -> Option<Image<'static>> {
    live_snapshot(address, (0..=address.0 / STEP).rev().map(|index| index * STEP))
}

/// Looks only where a snapshot with this root usually starts.
fn snapshot_before(object: Address, root: Root) -> Option<Image<'static>> {
    let start = Address(object.0.wrapping_sub(header::SIZE.max(root.ty().align())));
    live_snapshot(object, [start.0].into_iter()).or_else(|| {
        let mut first = [0; header::SIZE];
        let is_read = live::may_be_used_root(object) && memory::peek(start, &mut first);
        // SAFETY: the bytes are from there, and the graph keeps its snapshot alive.
        is_read.then(|| unsafe { in_use(start, &first, object) })?
    })
}

fn start_of(image: &Image) -> Address {
    Address::of(image.bytes.as_ptr())
}

fn ends_of(image: &Image) -> Result<Vec<(usize, bool)>> {
    let mut ends = Vec::new();
    for mark in image.marks().filter(|mark| mark.is_end) {
        ends.try_push((image.target(mark.slot), false))?;
    }
    ends.sort_unstable();
    ends.dedup();
    for block in image.blocks().flatten().take(if ends.is_empty() { 0 } else { usize::MAX }) {
        if let Ok(index) = ends.binary_search_by_key(&block.at, |&(end, _)| end) {
            ends[index].1 = true;
        }
    }
    Ok(ends)
}

impl Source {
    pub fn of(object: Address, root: Root) -> Self {
        Self { image: snapshot_before(object, root), ends: None }
    }

    pub fn has(&mut self, address: Address) -> bool {
        let is_around = |image: &Image| address - start_of(image) < image.bytes.len();
        self.image.as_ref().is_some_and(is_around)
            || snapshot_around(address)
                .map(|image| *self = Self { image: Some(image), ends: None })
                .is_some()
    }

    /// Whether a pointer to where one part of the graph ends may be taken for that end.
    pub fn allows_end(&mut self, target: Address) -> Result<bool> {
        let is_inside = self.has(target);
        let Some(image) = self.image.as_ref().filter(|_| is_inside) else { return Ok(true) };
        let ends = match &mut self.ends {
            Some(ends) => ends,
            none => none.insert(ends_of(image)?),
        };
        Ok(ends.binary_search(&(target - start_of(image), false)).is_ok())
    }
}

impl Pass {
    /// The snapshot whose root is `object`, if its own bytes are a truer copy than this pass has made.
    pub(super) fn truer_source(&mut self, object: Address, root: Root) -> Option<Image<'static>> {
        let has_homeless = !self.identity.waiting.homeless.is_empty();
        let image = snapshot_before(object, root)
            .or_else(|| has_homeless.then(|| snapshot_around(object))?)?;
        let Header { fingerprint, root: at, untracked, .. } = image.header;
        let is_whole = (fingerprint, start_of(&image) + at as usize, untracked)
            == (root.fingerprint(), object, 0);
        let is_closed = || {
            // SAFETY: it is a snapshot, and these checks write nothing.
            let landed = unsafe { Landed::at(start_of(&image)) }?;
            landed.check_slots(image.slots()).and_then(|()| landed.check_no_new_pointer())
        };
        let is_unsure = has_homeless || image.marks().any(|mark| mark.is_end);
        (is_whole && is_unsure && is_closed().is_ok()).then_some(image)
    }
}

/// Fills `buffer` with a copy that is at rest.
pub fn copy(image: &Image, buffer: &mut Buffer) -> Result {
    if buffer.capacity() < image.bytes.len() {
        buffer.grow(0, image.bytes.len())?;
    }
    buffer.align(image.bytes.len(), image.header.alignment as usize)?;
    // SAFETY: the buffer has room for it, and is this thread's alone.
    unsafe { Landed::copy(image, buffer.bytes()) }?.put_at_rest()
}
