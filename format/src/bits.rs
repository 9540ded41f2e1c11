//! Sets of words of a snapshot, one bit each.

use crate::{Result, WORD, header::bitmap_words, refusal::filled};

/// Its methods take offsets, which stand for the word that they lie in.
#[derive(Default)]
pub struct Words(Vec<u64>);

/// Numbers the members of a set in order, in constant time.
#[derive(Default)]
pub struct Ranks {
    set: Words,
    /// How many members precede each 64 words.
    before: Vec<usize>,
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
    pub fn new(end: usize) -> Result<Self> {
        filled(bitmap_words(end) + 1, 0).map(Self)
    }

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

    pub fn remove(&mut self, at: usize) {
        let (index, bit) = place(at);
        if let Some(word) = self.0.get_mut(index) {
            *word &= !bit;
        }
    }

    /// Adds the words of `len` bytes, at least one. False if any was there already.
    #[inline(always)]
    pub fn insert_all_new(&mut self, at: usize, len: usize) -> bool {
        let (first, last) = (at / WORD, (at + len - 1) / WORD);
        let (from, to) = (u64::MAX << (first % 64), u64::MAX >> (63 - last % 64));
        let add = |word: &mut u64, bits: u64| std::mem::replace(word, *word | bits) & bits == 0;
        match &mut self.0[first / 64..=last / 64] {
            [only] => add(only, from & to),
            [head, middle @ .., tail] => {
                add(head, from)
                    && add(tail, to)
                    && middle.iter_mut().all(|word| add(word, u64::MAX))
            }
            [] => false,
        }
    }
}

impl Ranks {
    pub fn new(set: Words) -> Result<Self> {
        let (mut before, mut total) = (filled(set.0.len(), 0)?, 0);
        for (count, word) in before.iter_mut().zip(&set.0) {
            *count = total;
            total += word.count_ones() as usize;
        }
        Ok(Self { set, before })
    }

    /// The number of the last member that is not after `at`.
    #[inline]
    pub fn at_or_before(&self, at: usize) -> Option<usize> {
        let (index, bit) = place(at);
        let within = (self.set.0.get(index)? & (bit | (bit - 1))).count_ones() as usize;
        (self.before[index] + within).checked_sub(1)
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
            let ranks = Ranks::new(set).unwrap();
            for at in (0..10_000).step_by(7) {
                let count = listed.partition_point(|&word| word <= at / WORD);
                prop_assert_eq!(ranks.at_or_before(at), count.checked_sub(1));
            }
        }
    }
}
