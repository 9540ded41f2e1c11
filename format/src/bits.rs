//! Sets of words of a snapshot, one bit each.

use crate::{Result, WORD, header::bitmap_words, refusal::filled};
use std::ops::DerefMut;

/// Its methods take offsets, which stand for the word that they lie in.
#[derive(Default)]
pub struct Words<Bits = Vec<u64>>(Bits);

/// The memory of two sets. Those of a small snapshot need no allocation.
#[derive(Default)]
pub struct Room {
    small: [u64; 16],
    large: Vec<u64>,
}

/// Numbers the members of a set in order, in constant time.
#[derive(Default)]
pub struct Ranks(Vec<Stretch>);

/// 64 words of a set, and how many members precede them.
#[derive(Clone, Copy)]
struct Stretch {
    members: u64,
    before: usize,
}

/// The positions of the set bits.
pub fn ones(words: impl Iterator<Item = u64>) -> impl Iterator<Item = usize> {
    words.enumerate().flat_map(|(index, mut word)| {
        std::iter::from_fn(move || {
            let bit = (word != 0).then(|| index * 64 + word.trailing_zeros() as usize);
            word &= word.wrapping_sub(1);
            bit
        })
    })
}

#[inline(always)]
fn place(at: usize) -> (usize, u64) {
    (at / WORD / 64, 1 << (at / WORD % 64))
}

impl Words {
    /// For offsets up to and including `end`.
    #[inline]
    pub fn new(end: usize) -> Result<Self> {
        filled(bitmap_words(end) + 1, 0).map(Self)
    }
}

impl Room {
    /// Both are empty if the room is new, and as large as `Words::new` makes one.
    #[inline(always)]
    pub fn sets(&mut self, end: usize) -> Result<[Words<&mut [u64]>; 2]> {
        let len = bitmap_words(end) + 1;
        if 2 * len > self.small.len() {
            self.large = filled(2 * len, 0)?;
        }
        let (first, second) =
            self.small.get_mut(..2 * len).unwrap_or(&mut self.large).split_at_mut(len);
        Ok([Words(first), Words(second)])
    }
}

impl<Bits: DerefMut<Target = [u64]>> Words<Bits> {
    #[inline]
    pub fn as_slice(&self) -> &[u64] {
        &self.0
    }

    #[inline(always)]
    pub fn contains(&self, at: usize) -> bool {
        let (index, bit) = place(at);
        self.0.get(index).is_some_and(|word| word & bit != 0)
    }

    /// Ignores an offset past the end, so an empty set stays empty.
    #[inline(always)]
    pub fn insert(&mut self, at: usize) {
        let (index, bit) = place(at);
        if let Some(word) = self.0.get_mut(index) {
            *word |= bit;
        }
    }

    /// Adds `N` words that lie side by side.
    #[inline(always)]
    pub fn insert_each<const N: usize>(&mut self, first: usize) {
        let (index, shift) = (first / WORD / 64, first / WORD % 64);
        match self.0.get_mut(index) {
            Some(word) if shift + N <= 64 => *word |= u64::MAX >> (64 - N) << shift,
            _ => (0..N).for_each(|index| self.insert(first + index * WORD)),
        }
    }

    /// The offset of the last member that is not after `at`, in time that follows the distance.
    #[inline]
    pub fn at_or_before(&self, at: usize) -> Option<usize> {
        let (mut index, bit) = place(at);
        let mut members = self.0.get(index)? & (bit | (bit - 1));
        while members == 0 {
            index = index.checked_sub(1)?;
            members = self.0[index];
        }
        Some((index * 64 + members.ilog2() as usize) * WORD)
    }

    pub fn remove(&mut self, at: usize) {
        let (index, bit) = place(at);
        if let Some(word) = self.0.get_mut(index) {
            *word &= !bit;
        }
    }

    /// Adds all the words of `len` bytes, at least one. False if any was there already.
    #[inline(always)]
    pub fn insert_all_new(&mut self, at: usize, len: usize) -> bool {
        let (first, last) = (at / WORD, (at + len - 1) / WORD);
        if first / 64 != last / 64 {
            return add_across(&mut self.0[first / 64..=last / 64], first % 64, last % 64);
        }
        add(&mut self.0[first / 64], (2_u64 << (last % 64)).wrapping_sub(1 << (first % 64)))
    }
}

#[inline(always)]
fn add(word: &mut u64, bits: u64) -> bool {
    std::mem::replace(word, *word | bits) & bits == 0
}

/// From the bit `first` of the first word to the bit `last` of the last.
#[inline(never)]
fn add_across(words: &mut [u64], first: usize, last: usize) -> bool {
    let [head, middle @ .., tail] = words else { return false };
    let ends_are_new = add(head, u64::MAX << first) & add(tail, u64::MAX >> (63 - last));
    middle.iter_mut().fold(ends_are_new, |all, word| all & add(word, u64::MAX))
}

impl Ranks {
    pub fn new(set: Words) -> Result<Self> {
        let (mut stretches, mut total) = (Vec::new(), 0);
        stretches.try_reserve_exact(set.0.len())?;
        stretches.extend(set.0.iter().map(|&members| {
            let before = total;
            total += members.count_ones() as usize;
            Stretch { members, before }
        }));
        Ok(Self(stretches))
    }

    /// What a question about `at` reads, for the caller to prefetch.
    #[inline(always)]
    pub fn place_of(&self, at: usize) -> *const impl Sized {
        self.0.as_ptr().wrapping_add(place(at).0)
    }

    /// The number of the last member that is not after `at`.
    #[inline]
    pub fn at_or_before(&self, at: usize) -> Option<usize> {
        let (index, bit) = place(at);
        let Stretch { members, before } = self.0.get(index)?;
        (before + (members & (bit | (bit - 1))).count_ones() as usize).checked_sub(1)
    }

    /// The number of the word that `at` lies in, if that is a member.
    #[inline(always)]
    pub fn of(&self, at: usize) -> Option<usize> {
        let (index, bit) = place(at);
        let Stretch { members, before } = self.0.get(index)?;
        (members & bit != 0).then(|| before + (members & (bit - 1)).count_ones() as usize)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{prelude::*, test_runner::RngSeed};

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 64,
            rng_seed: RngSeed::Fixed(4),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn ranges_and_ranks_agree_with_a_list(
            ranges in prop::collection::vec((0..8000usize, 1..1500usize), 1..8),
        ) {
            let (mut set, mut listed) = (Words::new(10_000).unwrap(), Vec::new());
            for (at, len) in ranges {
                let words = at / WORD..=(at + len - 1) / WORD;
                let is_new = !listed.iter().any(|word| words.contains(word));
                prop_assert_eq!(set.insert_all_new(at, len), is_new);
                if !is_new {
                    return Ok(());
                }
                listed.extend(words);
            }
            listed.sort_unstable();
            prop_assert_eq!(&ones(set.0.iter().copied()).collect::<Vec<_>>(), &listed);
            let ranks = Ranks::new(Words(set.0.clone())).unwrap();
            for at in (0..10_000).step_by(7) {
                let count = listed.partition_point(|&word| word <= at / WORD);
                prop_assert_eq!(ranks.at_or_before(at), count.checked_sub(1));
                prop_assert_eq!(ranks.of(at), listed.binary_search(&(at / WORD)).ok());
                let last = listed[..count].last().map(|word| word * WORD);
                prop_assert_eq!(set.at_or_before(at), last);
            }
        }
    }
}
