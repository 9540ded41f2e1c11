//! Begins and ends a use of a small message, whose time would otherwise go into the header's checks.
//!
//! It takes only the plainest case. For any other it changes nothing and gives `None`, and
//! `SharedSnapshot` then does the work or says what is wrong.
#![allow(unsafe_code)]

use crate::base::{
    address::Address,
    relocation::{HEADER_WORDS, ones},
    small_views,
};
use hpvm_format::{
    WORD,
    header::{self, BYTES_PER_BITMAP_WORD, Header, SIZE as HEADER_SIZE},
};
use std::sync::atomic::{
    AtomicU32,
    Ordering::{Acquire, Relaxed, Release},
};

/// The bit of the count of uses that is the snapshot's lock.
pub const BUSY: u32 = 1 << 31;

/// A snapshot with one block, one word of marks and no other table.
pub struct SmallSnapshot {
    header: *mut Header,
    objects_end: u64,
    marks: u64,
}

const _: () = assert!(BYTES_PER_BITMAP_WORD <= small_views::REACH);

impl SmallSnapshot {
    /// # Safety
    /// As for `SharedSnapshot::at`.
    #[inline(always)]
    pub unsafe fn at(start: Address) -> Option<Self> {
        let header = start.pointer::<Header>();
        if start.is_null() || !start.0.is_multiple_of(WORD) {
            return None;
        }
        // SAFETY: the caller's promise. No thread changes these fields.
        unsafe {
            let Header { magic, version, pointer_size, byte_order, alignment, .. } = *header;
            let Header { size, root, bitmap: objects_end, blocks, schema_size, .. } = *header;
            let Header { unaligned_slots, symbols, classes, marks, .. } = *header;
            let is_small = (magic, version, pointer_size, byte_order, alignment)
                == (header::MAGIC, header::VERSION, WORD as u8, header::LITTLE_ENDIAN, WORD as u32)
                && (unaligned_slots | symbols | classes | marks, blocks) == (0, 1)
                && objects_end <= BYTES_PER_BITMAP_WORD as u64
                && objects_end.is_multiple_of(WORD as u64)
                && (HEADER_SIZE as u64..objects_end).contains(&root)
                && schema_size <= header::MAX_SCHEMA_SIZE as u64
                && (size as usize)
                    == objects_end as usize
                        + 3 * WORD
                        + header::padded_schema_size(schema_size as usize);
            let marks = is_small.then(|| (start + objects_end as usize).read::<u64>())?;
            let allowed = u64::MAX >> (64 - objects_end / WORD as u64) & u64::MAX << HEADER_WORDS;
            (marks & !allowed == 0).then_some(Self { header, objects_end, marks })
        }
    }

    #[inline(always)]
    pub fn fingerprint(&self) -> u64 {
        // SAFETY: no thread changes this field.
        unsafe { (*self.header).fingerprint }
    }

    /// Its start and its length.
    #[inline(always)]
    pub fn range(&self) -> (Address, usize) {
        // SAFETY: no thread changes this field.
        (Address::of(self.header), unsafe { (*self.header).size } as usize)
    }

    /// Begins its only use, if it has this alignment, and gives the root's address.
    #[inline(always)]
    pub fn begin_use(&self, align: usize) -> Option<Address> {
        // SAFETY: no thread changes this field.
        let (start, offset) = (Address::of(self.header), unsafe { (*self.header).root });
        (start.0 & (align - 1) == 0).then_some(())?;
        self.change_uses([0, 1], [0, start.0 as u64]).map(|()| start + offset as usize)
    }

    /// Ends its only use.
    #[inline(always)]
    pub fn end_use(&self) -> Option<()> {
        self.change_uses([1, 0], [Address::of(self.header).0 as u64, 0])
    }

    /// Each pair is what the header must have, and what it gets.
    #[inline(always)]
    fn change_uses(&self, uses: [u32; 2], [old, new]: [u64; 2]) -> Option<()> {
        // SAFETY: the header is aligned, its count is only used atomically, and the rest is only
        // changed under that lock.
        unsafe {
            let lock = AtomicU32::from_ptr(&raw mut (*self.header).uses);
            // Even an exchange that fails is a write, and a pinned buffer may be read-only.
            (lock.load(Relaxed) == uses[0]).then_some(())?;
            lock.compare_exchange(uses[0], uses[0] | BUSY, Acquire, Relaxed).ok()?;
            let Header { base, flags, .. } = *self.header;
            let is_done = base == old && flags <= header::HAS_CHECKSUM && self.relocate(old, new);
            if is_done {
                ((*self.header).base, (*self.header).flags, (*self.header).checksum) = (new, 0, 0);
            }
            lock.store(uses[usize::from(is_done)], Release);
            is_done.then_some(())
        }
    }

    /// Moves no pointer if one is out of bounds.
    ///
    /// # Safety
    /// The lock is held.
    #[inline(always)]
    unsafe fn relocate(&self, old: u64, new: u64) -> bool {
        // SAFETY: each mark is that of a word among the objects.
        let slot = |index| unsafe { &mut *self.header.cast::<u64>().add(index) };
        let (first, len) = (old + HEADER_SIZE as u64, self.objects_end - HEADER_SIZE as u64);
        let delta = new.wrapping_sub(old);
        for index in ones(self.marks) {
            let pointer = slot(index);
            if pointer.wrapping_sub(first) <= len {
                *pointer = pointer.wrapping_add(delta);
            } else if *pointer != 0 {
                let moved = ones(self.marks % (1 << index)).map(slot).filter(|own| **own != 0);
                moved.for_each(|pointer| *pointer = pointer.wrapping_sub(delta));
                return false;
            }
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::snapshot::{SnapshotMut, example};

    fn moved(words: &mut [u64], base: u64) -> bool {
        // SAFETY: only a header whose size is right gets past `at`.
        let small = unsafe { SmallSnapshot::at(Address::of(words.as_mut_ptr())) };
        small.and_then(|small| small.change_uses([0, 0], [0, base])).is_some()
    }

    #[test]
    fn any_damaged_bit_gives_what_the_general_way_gives_or_changes_nothing() {
        assert!(moved(&mut example::words(), 4096));
        for bit in 0..64 * example::words().len() {
            let mut before = example::words();
            before[bit / 64] ^= 1 << (bit % 64);
            let mut after = before.clone();
            if moved(&mut after, 4096) {
                let general = SnapshotMut::new(bytemuck::cast_slice_mut(&mut before));
                general.unwrap().relocate_without_vtables(Address(4096)).unwrap();
            }
            assert_eq!(before, after, "bit {bit}");
        }
    }
}
