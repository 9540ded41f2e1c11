//! Moves less than a snapshot: an array that stays on a device, or one part of a snapshot there.
#![forbid(unsafe_code)]

use super::{
    pending::Pending,
    queue::{Memory, Queue},
    transfer::DeviceSnapshot,
};
use crate::base::error::{Code, Error, Result};
use hpvm_format::{
    WORD,
    header::{self, BYTES_PER_BITMAP_WORD, Header},
};
use std::{mem::offset_of, ops::Range, sync::Arc};

/// Zeros are written in pieces of this size.
const ZEROS: usize = 1 << 20;

pub struct DeviceArray {
    pub memory: Arc<dyn Memory>,
    size: usize,
    pub pending: Arc<Pending>,
}

fn within(at: usize, len: usize, all: Range<usize>) -> Result<Range<usize>> {
    let range =
        at.checked_add(len).filter(|&end| at >= all.start && end <= all.end).map(|end| at..end);
    let message = "the part lies outside its array or its snapshot; check the index and the count, and that no pointer on the way is null";
    range.ok_or(Error::new(Code::InvalidArgument, message))
}

impl DeviceArray {
    /// Without `bytes` it has `size` zeros.
    pub fn new(
        queue: &Arc<dyn Queue>,
        pending: Arc<Pending>,
        bytes: Option<&[u8]>,
        size: usize,
    ) -> Result<Self> {
        let memory = queue.clone().allocate(size.max(1), WORD)?;
        let zeros = vec![0; if bytes.is_some() { 0 } else { size.min(ZEROS) }];
        let piece = bytes.unwrap_or(&zeros);
        for at in (0..size).step_by(piece.len().max(1)) {
            memory.write(at, &piece[..piece.len().min(size - at)])?;
        }
        Ok(Self { memory, size, pending })
    }

    /// Whether there is anything to move.
    fn prepare(&self, at: usize, len: usize) -> Result<bool> {
        within(at, len, 0..self.size)?;
        self.pending.wait().map(|()| len > 0)
    }

    pub fn write(&self, at: usize, bytes: &[u8]) -> Result {
        if self.prepare(at, bytes.len())? { self.memory.write(at, bytes) } else { Ok(()) }
    }

    pub fn read(&self, at: usize, bytes: &mut [u8]) -> Result {
        if self.prepare(at, bytes.len())? { self.memory.read(at, bytes) } else { Ok(()) }
    }
}

impl DeviceSnapshot {
    fn words(&self, bytes: Range<usize>) -> Result<Vec<u64>> {
        let mut words = vec![0; bytes.len() / WORD];
        if !words.is_empty() {
            self.memory.read(bytes.start, bytemuck::cast_slice_mut(&mut words))?;
        }
        Ok(words)
    }

    /// The pointers that the bitmap does not show, in order. They are fetched once.
    fn listed_pointers(&self) -> Result<&[u64]> {
        if let Some(all) = self.listed_pointers.get() {
            return Ok(all);
        }
        let parts = self.header().parts();
        let mut all = self.words(parts.unaligned_slots)?;
        all.extend(self.words(parts.symbols)?.into_iter().step_by(2));
        all.sort_unstable();
        Ok(self.listed_pointers.get_or_init(|| all))
    }

    /// Reads only the part of the bitmap that is about these bytes.
    fn has_pointer_in(&self, bytes: &Range<usize>) -> Result<bool> {
        let (bitmap, first) = (self.header().bitmap as usize, bytes.start / BYTES_PER_BITMAP_WORD);
        let words =
            self.words(bitmap + first * WORD..bitmap + header::bitmap_words(bytes.end) * WORD)?;
        let is_slot = |word: usize| words[word / 64 - first] >> (word % 64) & 1 != 0;
        let listed = self.listed_pointers()?;
        let next = listed.get(listed.partition_point(|&slot| slot as usize + WORD <= bytes.start));
        let mut inside = bytes.start / WORD..bytes.end.div_ceil(WORD);
        Ok(next.is_some_and(|&slot| (slot as usize) < bytes.end)
            || (words.iter().any(|&own| own != 0) && inside.any(is_slot)))
    }

    fn objects(&self, at: usize, len: usize) -> Result<Range<usize>> {
        self.wait()?;
        within(at, len, header::SIZE..self.header().bitmap as usize)
    }

    /// Whether there is anything to move. An empty container has no place.
    fn prepare(&self, at: usize, len: usize) -> Result<bool> {
        if len > 0 && self.has_pointer_in(&self.objects(at, len)?)? {
            let message = "the part has a pointer in it, which means something else on the other side; move its plain fields one by one";
            return Err(Error::new(Code::InvalidArgument, message));
        }
        self.wait().map(|()| len > 0)
    }

    pub fn write_part(&self, at: usize, bytes: &[u8]) -> Result {
        if self.prepare(at, bytes.len())? { self.memory.write(at, bytes) } else { Ok(()) }
    }

    pub fn read_part(&self, at: usize, bytes: &mut [u8]) -> Result {
        if self.prepare(at, bytes.len())? { self.memory.read(at, bytes) } else { Ok(()) }
    }

    /// Reads pointers too, and gives the address that they assume for the snapshot.
    pub fn peek(&self, at: usize, bytes: &mut [u8]) -> Result<usize> {
        self.memory.read(self.objects(at, bytes.len())?.start, bytes)?;
        let base = offset_of!(Header, base);
        Ok(self.words(base..base + WORD)?[0] as usize)
    }

    /// The offset that the pointer at `at` leads to.
    pub fn follow(&self, at: usize) -> Result<usize> {
        let mut word = [0; WORD];
        let base = self.peek(at, &mut word)?;
        Ok(self.objects(usize::from_ne_bytes(word).wrapping_sub(base), 0)?.start)
    }
}
