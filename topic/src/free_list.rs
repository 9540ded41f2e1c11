//! Which bytes of a segment are free. It is kept apart from them, since they may be a device's.

use std::ops::Range;

/// The stretches are in order, and none touches the next.
pub struct FreeList(Vec<Range<usize>>);

impl FreeList {
    /// It needs no more memory while at most `blocks` are taken.
    pub fn new(len: usize, blocks: usize) -> Self {
        let mut free = Vec::with_capacity(blocks + 2);
        free.push(0..len);
        Self(free)
    }

    /// The lowest place that fits, which is the likeliest to be in the cache.
    pub fn find(&self, len: usize, align: usize) -> Option<usize> {
        let place = |free: &Range<usize>| {
            Some(free.start.next_multiple_of(align))
                .filter(|&start| free.end.saturating_sub(start) >= len)
        };
        self.0.iter().find_map(place)
    }

    /// False, and no change, unless all of them are free.
    pub fn take(&mut self, bytes: Range<usize>) -> bool {
        let index = self.0.partition_point(|free| free.end <= bytes.start);
        let is_around = |free: &&Range<usize>| free.start <= bytes.start && bytes.end <= free.end;
        let Some(free) = self.0.get(index).filter(is_around).cloned() else { return false };
        match (free.start..bytes.start, bytes.end..free.end) {
            (before, after) if before.is_empty() && after.is_empty() => drop(self.0.remove(index)),
            (empty, rest) | (rest, empty) if empty.is_empty() => self.0[index] = rest,
            (before, after) => {
                self.0[index] = before;
                self.0.insert(index + 1, after);
            }
        }
        true
    }

    pub fn give(&mut self, mut bytes: Range<usize>) {
        let index = self.0.partition_point(|free| free.end <= bytes.start);
        if self.0.get(index).is_some_and(|next| next.start == bytes.end) {
            bytes.end = self.0.remove(index).end;
        }
        match self.0[..index].last_mut().filter(|before| before.end == bytes.start) {
            Some(before) => before.end = bytes.end,
            None => self.0.insert(index, bytes),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{
        collection::vec,
        prelude::*,
        test_runner::{Config, RngSeed},
    };

    proptest! {
        #![proptest_config(Config { cases: 32, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]
        #[test]
        fn it_agrees_with_a_map_of_every_byte(steps in vec((any::<bool>(), 1..24usize, 0..4u32), 60)) {
            let (mut list, mut is_free, mut taken) = (FreeList::new(128, 0), [true; 128], Vec::new());
            for (allocates, len, power) in steps {
                if allocates || taken.is_empty() {
                    let fits = |&start: &usize| is_free[start..start + len].iter().all(|&own| own);
                    let lowest = (0..=128 - len).step_by(1 << power).find(fits);
                    prop_assert_eq!(list.find(len, 1 << power), lowest);
                    if let Some(start) = lowest {
                        prop_assert!(list.take(start..start + len) && !list.take(start..start + 1));
                        is_free[start..start + len].fill(false);
                        taken.push(start..start + len);
                    }
                } else {
                    let bytes = taken.swap_remove(len % taken.len());
                    is_free[bytes.clone()].fill(true);
                    list.give(bytes);
                }
            }
            taken.into_iter().for_each(|bytes| list.give(bytes));
            prop_assert!(list.take(0..128) && list.0.is_empty());
        }
    }
}
