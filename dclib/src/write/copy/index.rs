//! Finds the copied regions around an address.
//!
//! A region mostly has its 16-byte cells to itself, and an `AddressMap` then leads straight to it. One that
//! overlaps or closely adjoins an earlier region is *crowded*, and is kept in a sorted list instead. So only
//! crowded regions can have been copied twice. Adding costs one append until someone asks.

use super::{
    address_map::{AddressMap, CELL},
    regions::{Origin, Region, Regions},
};
use crate::base::{
    address::Address,
    error::{Result, TryGrow},
    os::prefetch,
};

/// In a cell's number: a crowded region touches it. The rest is one more than the index of its own region.
const CROWDED: u32 = AddressMap::LIMIT / 2;

#[derive(Default)]
pub struct RegionIndex {
    all: Vec<Region>,
    /// How many of them are in the map or among the crowded.
    entered: usize,
    map: AddressMap,
    /// Those that are not owned, and those that are. A plan puts the one kind inside the other.
    crowded: [Regions; 2],
    has_stated: bool,
    /// All of them by kind and address, once `preceding` has been asked.
    sorted: Vec<usize>,
}

/// The regions of one kind or of both, ready for questions.
#[derive(Clone, Copy)]
pub struct Index<'a> {
    of: &'a RegionIndex,
    has_kind: [bool; 2],
}

fn is_owned(region: &Region) -> bool {
    region.origin == Origin::Owned
}

impl RegionIndex {
    pub fn clear(&mut self) {
        self.all.clear();
        self.entered = 0;
        self.map.clear();
        self.crowded.iter_mut().for_each(Regions::clear);
        self.has_stated = false;
        self.sorted.clear();
    }

    #[inline]
    pub fn add(&mut self, region: Region) -> Result {
        self.has_stated |= !is_owned(&region);
        self.all.try_push(region)
    }

    /// Adds it only if no other region is in it or close by, and gives whether it did.
    #[inline(always)]
    pub fn add_if_apart(&mut self, region: Region) -> Result<bool> {
        self.catch_up()?;
        self.all.try_reserve(1)?;
        let is_apart = self.claim(region.from, region.len)?;
        if is_apart {
            self.entered += 1;
            self.add(region)?;
        }
        Ok(is_apart)
    }

    pub fn all(&self) -> &[Region] {
        &self.all
    }

    /// For the next region to be entered.
    #[inline(always)]
    fn claim(&mut self, from: Address, len: usize) -> Result<bool> {
        let number = self.entered + 1;
        Ok(number < CROWDED as usize && self.map.claim(from, len, number as u32)?)
    }

    #[inline(always)]
    pub fn catch_up(&mut self) -> Result {
        if self.entered < self.all.len() { self.enter_new() } else { Ok(()) }
    }

    #[inline(never)]
    fn enter_new(&mut self) -> Result {
        while let Some(&region) = self.all.get(self.entered) {
            if !self.claim(region.from, region.len)? {
                self.map.add_bits(region.from, region.len, CROWDED)?;
                self.crowded[usize::from(is_owned(&region))].add(region)?;
            }
            self.entered += 1;
        }
        self.crowded.iter_mut().try_for_each(|own| own.sorted().map(drop))
    }

    #[inline]
    pub fn ask(&mut self, stated: bool, owned: bool) -> Result<Index<'_>> {
        self.catch_up().map(|()| self.as_entered(stated, owned))
    }

    /// It knows of no region that has been added since the last `catch_up`.
    #[inline(always)]
    pub fn as_entered(&self, stated: bool, owned: bool) -> Index<'_> {
        Index { of: self, has_kind: [stated, owned] }
    }

    #[inline(always)]
    fn numbered(&self, number: u32) -> Option<&Region> {
        self.all.get(((number % CROWDED) as usize).wrapping_sub(1))
    }

    #[inline(always)]
    pub fn prefetch(&self, address: Address) {
        self.map.prefetch(address);
    }

    #[inline(always)]
    pub fn prefetch_holder(&self, address: Address) {
        if let Some(region) = self.numbered(self.map.get(address)) {
            prefetch(Address::of(region));
            prefetch(Address::of(region) + (size_of::<Region>() - 1));
        }
    }

    /// The region that has the byte at `address`, if no other is close by.
    #[inline(always)]
    pub fn sole_holder(&mut self, address: Address) -> Result<Option<&Region>> {
        self.catch_up()?;
        let number = self.map.get(address);
        Ok(self.numbered(number).filter(|own| number < CROWDED && address - own.from < own.len))
    }

    /// The last two regions of each kind that start at or before `address`. It sorts them all, so it is
    /// for when nothing more will be added.
    pub fn preceding(&mut self, address: Address) -> Result<impl Iterator<Item = &Region>> {
        let (all, sorted) = (&self.all, &mut self.sorted);
        let key = |&index: &usize| (!is_owned(&all[index]), all[index].from, all[index].len);
        if sorted.len() < all.len() {
            sorted.try_reserve(all.len() - sorted.len())?;
            sorted.extend(sorted.len()..all.len());
            sorted.sort_unstable_by_key(key);
        }
        let sorted = &*sorted;
        Ok([false, true].into_iter().flat_map(move |is_stated| {
            let end = sorted.partition_point(|own| key(own) <= (is_stated, address, usize::MAX));
            let last = sorted[..end].iter().rev().take(2);
            last.filter(move |own| key(own).0 == is_stated).map(|&index| &all[index])
        }))
    }

    /// Whether a region that is not owned shares a byte with any other.
    pub fn has_overlap(&mut self) -> Result<bool> {
        if !self.has_stated {
            return Ok(false);
        }
        self.catch_up()?;
        if self.crowded[0].overlap_each_other()? {
            return Ok(true);
        }
        let [stated, owned] = &self.crowded;
        let index = |has_kind| Index { of: self, has_kind };
        Ok(stated.all().iter().any(|own| index([true; 2]).overlaps_mapped(own.from, own.len))
            || owned.all().iter().any(|own| index([true, false]).overlaps(own.from, own.len)))
    }
}

impl<'a> Index<'a> {
    #[inline(always)]
    fn has(self, region: &Region) -> bool {
        self.has_kind[usize::from(is_owned(region))]
    }

    /// The regions that `address` lies in or just past: the owned ones first, and then those that hold it.
    #[inline]
    pub fn near(self, address: Address) -> Near<'a> {
        let (of, mut near) = (self.of, Near::default());
        let here = of.map.get(address);
        let before = match address.0 % CELL {
            0 => of.map.get(Address(address.0.wrapping_sub(1))),
            _ => here,
        };
        let other = if before % CROWDED == here % CROWDED { 0 } else { before };
        let mapped = [here, other].into_iter().filter_map(|number| of.numbered(number));
        let mut add = |own: &'a Region| {
            if self.has(own) && address - own.from <= own.len {
                near.insert(own, |own| (!is_owned(own), address == own.end()));
            }
        };
        mapped.for_each(&mut add);
        if (here | before) >= CROWDED {
            of.crowded.iter().flat_map(|own| own.near(address)).for_each(add);
        }
        near
    }

    /// The region in the cell of `address` that is not crowded.
    #[inline]
    pub fn mapped(self, address: Address) -> Option<&'a Region> {
        self.of.numbered(self.of.map.get(address)).filter(|own| self.has(own))
    }

    pub fn overlaps(self, from: Address, len: usize) -> bool {
        let mut kinds = self.of.crowded.iter().zip(self.has_kind);
        kinds.any(|(own, is_wanted)| is_wanted && own.overlaps(from, len))
            || self.overlaps_mapped(from, len)
    }

    fn overlaps_mapped(self, from: Address, len: usize) -> bool {
        let overlaps = |own: &Region| self.has(own) && own.overlaps(from, len);
        self.of.map.any(from, len, |number| self.of.numbered(number).is_some_and(overlaps))
    }
}

/// A few regions. Only where many overlap are there more, and a question may then miss one.
#[derive(Default)]
pub struct Near<'a> {
    regions: [Option<&'a Region>; 8],
    taken: usize,
}

impl<'a> Near<'a> {
    #[inline]
    fn insert(&mut self, mut region: &'a Region, rank: impl Fn(&Region) -> (bool, bool)) {
        for place in &mut self.regions {
            match place {
                None => return *place = Some(region),
                Some(other) if rank(region) < rank(other) => std::mem::swap(other, &mut region),
                Some(_) => {}
            }
        }
    }
}

impl<'a> Iterator for Near<'a> {
    type Item = &'a Region;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        self.taken += 1;
        *self.regions.get(self.taken - 1)?
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::address::Offset;
    use proptest::{prelude::*, test_runner::RngSeed};

    /// Just below where one table of the map ends.
    const BASE: usize = (1 << 30) - 9000;

    fn bytes(from: usize, len: usize, is_owned: bool) -> Region {
        let origin = if is_owned { Origin::Owned } else { Origin::Stated };
        Region { origin, ..Region::owned_bytes(Offset::NULL, Address(from), len) }
    }

    /// Regions that lie apart, in any order. Many touch or share a cell, and some fill whole leaves.
    fn apart() -> impl Strategy<Value = Vec<(usize, usize, bool)>> {
        let gap = prop_oneof![0..2usize, 0..40usize];
        let len = prop_oneof![4 => 1..70usize, 1 => 1000..4000usize];
        let place = |all: Vec<(usize, usize, bool)>| {
            let mut end = BASE;
            let next = |(gap, len, is_owned)| {
                end += gap + len;
                (end - len, len, is_owned)
            };
            all.into_iter().map(next).collect::<Vec<_>>()
        };
        prop::collection::vec((gap, len, any::<bool>()), 1..40).prop_map(place).prop_shuffle()
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 48,
            rng_seed: RngSeed::Fixed(4),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn the_index_agrees_with_a_scan(all in apart(), extra in (0..9000usize, 0..1500usize)) {
            let all: Vec<_> = all.into_iter().map(|(from, len, is_owned)| bytes(from, len, is_owned)).collect();
            let mut index = RegionIndex::default();
            for (count, &region) in all.iter().enumerate() {
                if count % 2 == 0 || !index.add_if_apart(region).unwrap() {
                    index.add(region).unwrap();
                }
            }
            let edges = all.iter().flat_map(|own| [own.from.0, own.end().0]);
            for probe in edges.flat_map(|edge| [edge - 1, edge, edge + 1, edge + 1100].map(Address)) {
                let mut scan: Vec<_> = all.iter().filter(|own| probe - own.from <= own.len).collect();
                scan.sort_by_key(|own| (!is_owned(own), probe == own.end()));
                let near = index.ask(true, true).unwrap().near(probe);
                prop_assert!(near.map(|own| own.from).eq(scan.iter().map(|own| own.from)));
                let overlaps = all.iter().any(|own| is_owned(own) && own.overlaps(probe, 21));
                prop_assert_eq!(index.ask(false, true).unwrap().overlaps(probe, 21), overlaps);
                let last = all.iter().map(|own| own.from).filter(|&from| from <= probe).max();
                prop_assert_eq!(index.preceding(probe).unwrap().map(|own| own.from).max(), last);
            }
            prop_assert!(!index.has_overlap().unwrap());

            let extra = bytes(BASE + extra.0, extra.1, false);
            let overlaps = all.iter().any(|own| own.overlaps(extra.from, extra.len));
            if index.add_if_apart(extra).unwrap() {
                prop_assert!(!overlaps);
            } else {
                index.add(extra).unwrap();
            }
            prop_assert_eq!(index.has_overlap().unwrap(), overlaps);
        }
    }
}
