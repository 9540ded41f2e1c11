//! The inner loop of relocation, with AVX2 where the processor has that.
#![allow(unsafe_code)]

/// The words that one word of the bitmap covers.
type Stretch = [u64; 64];

/// With fewer marks than this, visiting each is quicker than passing over the whole stretch.
#[cfg(target_arch = "x86_64")]
const DENSE: u32 = 8;

/// Moves the pointers from `first` to `first + len`, both included.
#[derive(Clone, Copy, Debug)]
pub struct Relocation {
    pub first: u64,
    pub len: u64,
    pub delta: u64,
}

#[inline]
pub fn ones(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let index = (bits != 0).then(|| bits.trailing_zeros() as usize)?;
        bits &= bits - 1;
        Some(index)
    })
}

impl Relocation {
    /// False for a stray: a pointer that is neither null nor in the range, and so stays as it is.
    #[inline(always)]
    pub fn one(self, pointer: &mut u64) -> bool {
        // Null and non-null slots mix unpredictably, so this has no branch on which it is.
        let if_non_null = u64::from(*pointer != 0).wrapping_neg();
        let is_inside = pointer.wrapping_sub(self.first) & if_non_null <= self.len;
        if is_inside {
            *pointer = pointer.wrapping_add(self.delta & if_non_null);
        }
        is_inside
    }

    /// Gives the marks of the strays, and those that lie past the words.
    #[inline(always)]
    pub fn marked(self, words: &mut [u64], marks: u64) -> u64 {
        let mut strays = 0;
        for index in ones(marks) {
            if !words.get_mut(index).is_some_and(|word| self.one(word)) {
                strays |= 1 << index;
            }
        }
        strays
    }

    /// Calls `stray` with the index of each, and with the words.
    pub fn all(self, words: &mut [u64], bitmap: &[u64], stray: impl FnMut(usize, &mut [u64])) {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("popcnt") {
            // SAFETY: the processor has both.
            return unsafe { self.all_with_avx2(words, bitmap, stray) };
        }
        self.all_portably(words, bitmap, stray);
    }

    fn all_portably(self, words: &mut [u64], bitmap: &[u64], stray: impl FnMut(usize, &mut [u64])) {
        self.by_stretches(words, bitmap, stray, |words, marks| self.marked(words, marks));
    }

    #[inline(always)]
    fn by_stretches(
        self,
        words: &mut [u64],
        bitmap: &[u64],
        mut stray: impl FnMut(usize, &mut [u64]),
        whole: impl Fn(&mut Stretch, u64) -> u64,
    ) {
        for (index, &marks) in bitmap.iter().enumerate().filter(|(_, marks)| **marks != 0) {
            let rest = words.get_mut(64 * index..).unwrap_or_default();
            let strays = match rest.first_chunk_mut() {
                Some(stretch) => whole(stretch, marks),
                None => self.marked(rest, marks),
            };
            ones(strays).for_each(|bit| stray(64 * index + bit, words));
        }
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,popcnt")]
    fn all_with_avx2(
        self,
        words: &mut [u64],
        bitmap: &[u64],
        stray: impl FnMut(usize, &mut [u64]),
    ) {
        use crate::base::{address::Address, os::prefetch};
        use std::arch::x86_64::*;
        // The processor's own prefetching stops at the end of each page.
        const AHEAD: usize = 4096;
        let splat = |value: u64| _mm256_set1_epi64x(value as i64);
        // There is only a signed comparison, so both of its sides have their top bits flipped.
        let (first, len) = (splat(self.first ^ 1 << 63), splat(self.len ^ 1 << 63));
        let (delta, zero, lanes) = (splat(self.delta), splat(0), _mm256_set_epi64x(8, 4, 2, 1));
        self.by_stretches(words, bitmap, stray, |stretch, marks| {
            if marks.count_ones() < DENSE {
                return self.marked(stretch, marks);
            }
            let later = Address::of(stretch.as_ptr()) + AHEAD;
            (0..size_of::<Stretch>()).step_by(64).for_each(|line| prefetch(later + line));
            let (marks, mut bits, mut strays) = (splat(marks), lanes, zero);
            for four in stretch.chunks_exact_mut(4) {
                // SAFETY: these are four words.
                let old = unsafe { _mm256_loadu_si256(four.as_ptr().cast()) };
                let is_marked = _mm256_cmpeq_epi64(_mm256_and_si256(marks, bits), bits);
                let is_non_null = _mm256_andnot_si256(_mm256_cmpeq_epi64(old, zero), is_marked);
                let is_outside = _mm256_cmpgt_epi64(_mm256_sub_epi64(old, first), len);
                let step = _mm256_and_si256(_mm256_andnot_si256(is_outside, is_non_null), delta);
                // SAFETY: as above.
                unsafe {
                    _mm256_storeu_si256(four.as_mut_ptr().cast(), _mm256_add_epi64(old, step))
                };
                let is_stray = _mm256_and_si256(is_outside, is_non_null);
                strays = _mm256_or_si256(strays, _mm256_and_si256(is_stray, bits));
                bits = _mm256_slli_epi64(bits, 4);
            }
            let half =
                _mm_or_si128(_mm256_castsi256_si128(strays), _mm256_extracti128_si256(strays, 1));
            (_mm_cvtsi128_si64(half) | _mm_extract_epi64(half, 1)) as u64
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{prelude::*, test_runner::RngSeed};

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 128,
            rng_seed: RngSeed::Fixed(3),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn each_instruction_set_moves_just_the_marked_pointers_in_the_range(
            first in prop_oneof![Just(128), any::<u64>()],
            delta: u64,
            distances in prop::collection::vec(prop_oneof![Just(None), (-3..9i64).prop_map(Some), any::<i64>().prop_map(Some)], 0..260),
            bitmap in prop::collection::vec(prop_oneof![Just(0), 0..64u64, any::<u64>()], 5),
        ) {
            let relocation = Relocation { first, len: 5, delta };
            let words: Vec<_> = distances.iter().map(|own| own.map_or(0, |own| first.wrapping_add_signed(own))).collect();
            let (mut moved, mut strays) = (words.clone(), Vec::new());
            for index in (0..320).filter(|index| bitmap[index / 64] >> (index % 64) & 1 != 0) {
                match distances.get(index) {
                    Some(None) => {}
                    Some(Some(0..=5)) => moved[index] = moved[index].wrapping_add(delta),
                    _ => strays.push(index),
                }
            }
            let (mut best, mut portable) = ((words.clone(), Vec::new()), (words, Vec::new()));
            relocation.all(&mut best.0, &bitmap, |index, _| best.1.push(index));
            relocation.all_portably(&mut portable.0, &bitmap, |index, _| portable.1.push(index));
            prop_assert_eq!(&best, &(moved, strays));
            prop_assert_eq!(best, portable);
        }
    }
}
