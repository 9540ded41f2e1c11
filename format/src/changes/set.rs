//! Keeps what has changed in about a bit for each byte, however many values that is.

use crate::{
    Result,
    refusal::{filled, push},
};
use std::ops::Range;

/// Bytes that hold values, some of which have changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Change {
    /// In the fresh snapshot.
    pub at: usize,
    /// Where the changed snapshot has the new values.
    pub new_at: usize,
    pub len: usize,
    /// The bits of each byte that count.
    pub mask: u8,
    /// Whether all of them were copied from the original. Padding and an inactive alternative's
    /// bytes were not.
    pub were_copied: bool,
}

/// A set of numbers below some end. It takes no memory while it is empty.
pub struct Numbers {
    words: Vec<u64>,
    end: usize,
}

impl Numbers {
    pub fn below(end: usize) -> Self {
        Self { words: Vec::new(), end }
    }

    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    #[inline]
    pub fn insert(&mut self, Range { mut start, end }: Range<usize>) -> Result {
        if self.words.is_empty() && start < end {
            self.words = filled(self.end.div_ceil(64), 0)?;
        }
        while start < end {
            let count = (64 - start % 64).min(end - start);
            self.words[start / 64] |= u64::MAX >> (64 - count) << (start % 64);
            start += count;
        }
        Ok(())
    }

    /// The first number in `range` that is a member, or that is none, or else the range's end.
    #[inline]
    fn next(&self, Range { mut start, end }: Range<usize>, is_member: bool) -> usize {
        while start < end {
            let word = self.words[start / 64];
            match (if is_member { word } else { !word }) >> (start % 64) {
                0 => start = (start | 63) + 1,
                bits => return end.min(start + bits.trailing_zeros() as usize),
            }
        }
        end
    }

    /// The first members in `range` that follow each other.
    #[inline]
    pub fn first_run(&self, range: Range<usize>) -> Option<Range<usize>> {
        let start = if self.is_empty() { range.end } else { self.next(range.clone(), true) };
        (start < range.end).then(|| start..self.next(start..range.end, false))
    }
}

pub struct Changes<'a> {
    /// The fresh snapshot and the changed one.
    bytes: [&'a [u8]; 2],
    /// The offsets of whole bytes that have their new values at the same offset.
    copied: Numbers,
    uncopied: Numbers,
    /// Likewise, but only the bits that differ count.
    bits: Numbers,
    /// Any other, each with the furthest end of it and those before it.
    listed: Vec<(Change, usize)>,
}

impl<'a> Changes<'a> {
    pub(super) fn new(fresh: &'a [u8], changed: &'a [u8]) -> Self {
        let [copied, uncopied, bits] = [(); 3].map(|()| Numbers::below(fresh.len()));
        Self { bytes: [fresh, changed], copied, uncopied, bits, listed: Vec::new() }
    }

    fn differing_bits(&self, at: usize) -> u8 {
        self.bytes[0][at] ^ self.bytes[1][at]
    }

    #[inline]
    pub(super) fn add(&mut self, change: Change) -> Result {
        let Change { at, new_at, len, mask, were_copied } = change;
        match (new_at == at, mask, were_copied) {
            (true, 0xff, true) => self.copied.insert(at..at + len),
            (true, 0xff, false) => self.uncopied.insert(at..at + len),
            (true, _, true) if len == 1 && mask == self.differing_bits(at) => {
                self.bits.insert(at..at + len)
            }
            _ => push(&mut self.listed, (change, 0)),
        }
    }

    /// Comes after the last `add`.
    pub(super) fn sorted(mut self) -> Self {
        self.listed.sort_unstable_by_key(|(change, _)| change.at);
        let mut furthest = 0;
        for (change, reach) in &mut self.listed {
            furthest = furthest.max(change.at + change.len);
            *reach = furthest;
        }
        self
    }

    /// The sum of the lengths of all changes.
    pub fn total_len(&self) -> usize {
        let words = [&self.copied, &self.uncopied, &self.bits].map(|set| &set.words);
        let counts = words.into_iter().flatten().map(|word| word.count_ones() as usize);
        counts.chain(self.listed.iter().map(|(change, _)| change.len)).sum()
    }

    /// Gives `visit` as much of each change as lies at these offsets of the fresh snapshot.
    #[inline]
    pub fn within<E>(
        &self,
        Range { start, end }: Range<usize>,
        mut visit: impl FnMut(Change) -> Result<(), E>,
    ) -> Result<(), E> {
        for (set, were_copied) in [(&self.copied, true), (&self.uncopied, false)] {
            let mut next = start;
            while let Some(run) = set.first_run(next..end) {
                let (at, len) = (run.start, run.len());
                visit(Change { at, new_at: at, len, mask: 0xff, were_copied })?;
                next = run.end;
            }
        }
        let mut next = start;
        while let Some(run) = self.bits.first_run(next..end) {
            next = run.end;
            for at in run {
                let mask = self.differing_bits(at);
                visit(Change { at, new_at: at, len: 1, mask, were_copied: true })?;
            }
        }
        let listed = &self.listed[self.listed.partition_point(|&(_, reach)| reach <= start)..];
        for &(change, _) in listed.iter().take_while(|(change, _)| change.at < end) {
            let (at, until) = (change.at.max(start), end.min(change.at + change.len));
            if at < until {
                let new_at = change.new_at + (at - change.at);
                visit(Change { at, new_at, len: until - at, ..change })?;
            }
        }
        Ok(())
    }

    /// How many bytes of memory it has taken.
    #[cfg(test)]
    pub(super) fn memory(&self) -> usize {
        let words = [&self.copied, &self.uncopied, &self.bits].map(|set| set.words.len());
        8 * words.iter().sum::<usize>() + size_of_val(&self.listed[..])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each byte of each change, as a change of its own.
    fn bytes_of(change: Change) -> impl Iterator<Item = (usize, usize, u8, bool)> {
        let Change { at, new_at, len, mask, were_copied } = change;
        (0..len).map(move |index| (at + index, new_at + index, mask, were_copied))
    }

    #[test]
    fn any_cut_gives_each_changed_byte_once() {
        let mut random = fastrand::Rng::with_seed(1);
        let (fresh, changed) = ([0; 1000], [6; 1000]);
        for _ in 0..200 {
            let (mut changes, mut expected) = (Changes::new(&fresh, &changed), Vec::new());
            let mut at = random.usize(..100);
            while at < 800 {
                let mask = *random.choice(&[0xff, 0xff, 6, 2]).unwrap();
                let len = if mask == 0xff { random.usize(1..150) } else { 1 };
                let (new_at, were_copied) = (at + random.usize(..2), random.bool());
                let change = Change { at, new_at, len, mask, were_copied };
                changes.add(change).unwrap();
                expected.extend(bytes_of(change));
                at += len + random.usize(..3) * random.usize(..70);
            }
            let (changes, mut found, mut start) = (changes.sorted(), Vec::new(), 0);
            while start < 1000 {
                let end = random.usize(start..start + 200).min(1000);
                let visit = |change| -> Result {
                    found.extend(bytes_of(change));
                    Ok(())
                };
                changes.within(start..end, visit).unwrap();
                start = end;
            }
            found.sort_unstable();
            assert_eq!((changes.total_len(), found), (expected.len(), expected));
        }
    }

    #[test]
    fn a_change_in_every_other_byte_takes_a_bit_for_each() {
        let (fresh, changed) = ([0; 6400], [1; 6400]);
        let mut changes = Changes::new(&fresh, &changed);
        for at in (0..6400).step_by(2) {
            changes.add(Change { at, new_at: at, len: 1, mask: 0xff, were_copied: true }).unwrap();
        }
        assert_eq!((changes.total_len(), changes.memory()), (3200, 800));
    }
}
