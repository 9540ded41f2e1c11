//! The memory that containers lie in: a snapshot's bytes, a buffer being written, or a process.

use crate::{WORD, image::Image};
use std::ops::Add;

/// An offset or an address.
pub trait Position: Copy + Eq + Add<usize, Output = Self> {
    const NULL: Self;

    /// The distance in bytes. It wraps, so a place before `start` is far past any length.
    fn since(self, start: Self) -> usize;

    #[inline(always)]
    fn non_null(self) -> Option<Self> {
        (self != Self::NULL).then_some(self)
    }
}

impl Position for usize {
    const NULL: Self = 0;

    #[inline(always)]
    fn since(self, start: Self) -> usize {
        self.wrapping_sub(start)
    }
}

/// A function that takes this reads only the container that it is given, and what that owns.
pub trait Read {
    type At: Position;

    fn word(&self, at: Self::At) -> usize;

    /// Where the pointer in `slot` leads.
    fn target(&self, slot: Self::At) -> Self::At;

    /// The integer of `size` bytes that starts the word at `at`.
    #[inline(always)]
    fn integer(&self, at: Self::At, size: usize, is_signed: bool) -> i64 {
        let (word, spare) = (self.word(at) as u64, 64 - 8 * size.clamp(1, WORD));
        if is_signed { (word << spare) as i64 >> spare } else { (word << spare >> spare) as i64 }
    }

    /// Says that `at` is about to be read.
    #[inline(always)]
    fn prefetch(&self, _at: Self::At) {}
}

/// A function that takes this writes only the headers and nodes that it is given.
pub trait Write {
    type At: Position;
    type Error;

    fn store(&mut self, at: Self::At, word: usize);

    fn store_byte(&mut self, at: Self::At, byte: u8);

    /// Makes `slot` a pointer to `target`, which may be null.
    fn point(&mut self, slot: Self::At, target: Self::At) -> Result<(), Self::Error>;

    /// The same for slots that lie side by side.
    #[inline(always)]
    fn point_each<const N: usize>(
        &mut self,
        first_slot: Self::At,
        targets: [Self::At; N],
    ) -> Result<(), Self::Error> {
        // A loop is inlined, where an adapter's fold becomes a call for each node.
        for (index, &target) in targets.iter().enumerate() {
            self.point(first_slot + index * WORD, target)?;
        }
        Ok(())
    }
}

impl Read for Image<'_> {
    type At = usize;

    #[inline(always)]
    fn word(&self, at: usize) -> usize {
        Image::word(self, at)
    }

    /// A wild pointer leads past the last byte, where there are zeros and sums do not overflow.
    #[inline(always)]
    fn target(&self, slot: usize) -> usize {
        Image::target(self, slot).min(self.bytes.len())
    }
}

/// A snapshot that is being made, whose containers get their storage from it.
pub trait Fill: Write<At = usize> {
    /// Gives `len` zeros, at least one, for the container that is being made.
    fn storage(&mut self, len: usize) -> Result<usize, Self::Error>;

    fn store_bytes(&mut self, at: usize, bytes: &[u8]);
}
