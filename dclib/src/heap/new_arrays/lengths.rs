//! A map from the start of a block to its length, which takes no lock and so survives a `fork`.
//!
//! Each word of memory has one byte here, and a block keeps its length in the bytes of its own first
//! words. So threads never write the same byte, and only the pages where blocks start cost memory.
#![allow(unsafe_code)]

use crate::base::{
    address::Address,
    os::memory::{GRANULE, Mapping},
};
use hpvm_format::WORD;
use std::sync::atomic::{
    AtomicPtr, AtomicU8,
    Ordering::{AcqRel, Acquire, Relaxed},
};

const LEAF_BITS: u32 = 24;
const BRANCH_BITS: u32 = 12;
const BRANCHES: usize = 1 << BRANCH_BITS;

/// A block's first byte is zero if there is no block, this, or else one more than the length.
const LONG: u8 = 0x7F;
/// So many bytes follow `LONG`. Each has seven bits of the length, and `IS_DIGIT`.
const DIGITS: usize = 7;
const IS_DIGIT: u8 = 0x80;

/// The digits of the last block may run on past the words that the leaf stands for.
type Leaf = [AtomicU8; (1 << LEAF_BITS) / WORD + DIGITS];
type Branch<T> = [AtomicPtr<T>; BRANCHES];

pub struct Lengths(Branch<Branch<Leaf>>);

/// All zeros must be a valid `T`.
#[inline(always)]
fn child<T>(link: &AtomicPtr<T>, may_grow: bool) -> Option<&T> {
    let known = link.load(Acquire);
    // SAFETY: a link is null or leads to pages that are never unmapped.
    unsafe { if known.is_null() && may_grow { grow(link) } else { known }.as_ref() }
}

#[cold]
fn grow<T>(link: &AtomicPtr<T>) -> *mut T {
    let Some(pages) = Mapping::new(size_of::<T>().next_multiple_of(GRANULE), 1) else {
        return link.load(Acquire);
    };
    pages.avoid_huge_pages();
    match link.compare_exchange(std::ptr::null_mut(), pages.start().pointer(), AcqRel, Acquire) {
        Ok(_) => pages.into_raw().pointer(),
        Err(other) => other,
    }
}

impl Lengths {
    pub const fn new() -> Self {
        Self([const { AtomicPtr::new(std::ptr::null_mut()) }; BRANCHES])
    }

    /// The bytes of the block at `start`. One that is not aligned has none.
    #[inline(always)]
    fn bytes(&self, start: Address, may_grow: bool) -> Option<&[AtomicU8; DIGITS + 1]> {
        // The highest byte may be a tag.
        let at = start.0 & (usize::MAX >> 8);
        let top =
            self.0.get(at >> (LEAF_BITS + BRANCH_BITS)).filter(|_| at.is_multiple_of(WORD))?;
        let leaf = child(&child(top, may_grow)?[(at >> LEAF_BITS) % BRANCHES], may_grow)?;
        leaf[at % (1 << LEAF_BITS) / WORD..].first_chunk()
    }

    /// If memory has run out, the block just has no entry.
    #[inline(always)]
    pub fn insert(&self, start: Address, len: usize) {
        let Some([first, digits @ ..]) = self.bytes(start, true) else { return };
        if len < usize::from(LONG - 1) {
            return first.store(len as u8 + 1, Relaxed);
        }
        for (index, digit) in digits.iter().enumerate() {
            digit.store((len >> (7 * index)) as u8 | IS_DIGIT, Relaxed);
        }
        first.store(LONG, Relaxed);
    }

    #[inline(always)]
    pub fn remove(&self, start: Address) {
        if let Some([first, ..]) = self.bytes(start, false) {
            first.store(0, Relaxed);
        }
    }

    pub fn get(&self, start: Address) -> Option<usize> {
        let [first, digits @ ..] = self.bytes(start, false)?;
        match first.load(Relaxed) {
            0 | IS_DIGIT.. => None,
            LONG => digits.iter().rev().try_fold(0, |len, digit| {
                Some(len << 7 | usize::from(digit.load(Relaxed).checked_sub(IS_DIGIT)?))
            }),
            short => Some(usize::from(short) - 1),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_side_by_side_keep_their_lengths_until_they_are_removed() {
        static LENGTHS: Lengths = Lengths::new();
        // The first long one straddles two leaves.
        let mut next = Address((5 << LEAF_BITS) - 4 * WORD);
        let blocks = [0, 1, 8, 126, 125, 127, 3, 1 << 20, (5 << 32) + 1].map(|len: usize| {
            let start = next;
            next = start + len.max(1).next_multiple_of(WORD);
            LENGTHS.insert(start, len);
            (start, len)
        });
        for (start, len) in blocks {
            assert_eq!(LENGTHS.get(start), Some(len));
            assert!((1..len.min(200)).all(|inside| LENGTHS.get(start + inside).is_none()));
            LENGTHS.remove(start);
            assert_eq!(LENGTHS.get(start), None);
        }
    }

    #[test]
    fn an_address_that_has_no_byte_is_left_out() {
        static LENGTHS: Lengths = Lengths::new();
        for start in [Address(0x1003), Address(1 << 50)] {
            LENGTHS.insert(start, 2);
            assert_eq!((LENGTHS.get(start), LENGTHS.get(Address(0x1000))), (None, None));
        }
    }
}
