//! Ranges of the program's memory that have been copied, and a sorted list of them.

use crate::{
    base::{
        abi,
        address::{Address, Offset},
        error::{Result, TryGrow},
    },
    types::{layout::Holds, tables::Type},
    write::raw::Task,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    /// A container's storage.
    Owned,
    /// A block of the tracked heap whose type is known.
    Block,
    /// Its extent is stated: the root, a counted pointer's elements, or a literal.
    Stated,
    /// Objects that pointers have found inside bytes that were already copied.
    Placed,
    /// A block whose type or liveness is inferred from a pointer to it.
    Guess,
}

#[derive(Clone, Copy)]
pub struct Region {
    pub from: Address,
    pub len: usize,
    /// Null for the storage of an empty container.
    pub at: Offset,
    /// Of the elements. Without one, the region is bytes.
    pub ty: Option<Type>,
    /// The bytes of a node's links, which precede its element.
    pub lead: u32,
    pub origin: Origin,
    /// Whether a pointer to its end is a pointer past its last element, and not to a neighbour.
    pub is_array: bool,
}

impl Region {
    #[inline]
    pub fn of(task: Task, origin: Origin, is_array: bool) -> Self {
        let Task { ty, at, from, count } = task;
        Self { from, len: count * ty.size(), at, ty: Some(ty), lead: 0, origin, is_array }
    }

    /// Storage that holds no objects of the program's.
    pub fn owned_bytes(at: Offset, from: Address, len: usize) -> Self {
        Self { from, len, at, ty: None, lead: 0, origin: Origin::Owned, is_array: true }
    }

    /// Where the copy of `address` is, which lies in it or just past it.
    #[inline]
    pub fn copy_of(&self, address: Address) -> Offset {
        self.at + (address - self.from)
    }

    /// Inlined into a test of an `Option`, it reads a `None`'s origin first, which valgrind reports.
    #[inline(never)]
    pub fn is_stated_array(&self) -> bool {
        self.origin == Origin::Stated && self.is_array
    }

    #[inline]
    pub fn end(&self) -> Address {
        self.from + self.len
    }

    /// Its objects, if it has a type. One that ends with a flexible array fills it alone.
    pub fn objects(&self) -> Option<Task> {
        let ty = self.ty.filter(|ty| ty.size() > 0)?;
        let count = if ty.is(abi::HPVM_DC_OPEN_ENDED) { 1 } else { self.len / ty.size() };
        Some(Task { ty, at: self.at, from: self.from, count })
    }

    pub fn holds(&self, address: Address, wanted: Type) -> Holds {
        let offset = (address - self.from).checked_sub(self.lead as usize);
        match (self.ty, offset) {
            (None, _) => Holds::Bytes,
            (Some(ty), Some(offset)) if ty.is(abi::HPVM_DC_OPEN_ENDED) => ty.holds(offset, wanted),
            (Some(ty), Some(offset)) if address < self.end() => {
                ty.holds(offset % ty.size().max(1), wanted)
            }
            _ => Holds::SomethingElse,
        }
    }

    pub fn overlaps(&self, from: Address, len: usize) -> bool {
        self.from.max(from) < self.end().min(from + len)
    }

    fn key(&self) -> (Address, usize) {
        (self.from, self.len)
    }
}

/// Adding costs one append until someone asks. Sorted runs of halving lengths then keep any mix of
/// additions and questions near O(log² n) each. Where regions overlap, a question may miss one.
#[derive(Default)]
pub struct Regions {
    all: Vec<Region>,
    run_ends: Vec<usize>,
    spare: Vec<Region>,
}

impl Regions {
    pub fn clear(&mut self) {
        self.all.clear();
        self.run_ends.clear();
    }

    #[inline]
    pub fn add(&mut self, region: Region) -> Result {
        self.all.try_push(region)
    }

    pub fn all(&self) -> &[Region] {
        &self.all
    }

    /// Brings the index up to date for `near` and `overlaps`.
    pub fn sorted(&mut self) -> Result<&Self> {
        let end = self.all.len();
        let mut start = self.run_ends.last().copied().unwrap_or(0);
        if start == end {
            return Ok(self);
        }
        self.all[start..].sort_unstable_by_key(Region::key);
        while let Some(middle) = self.run_ends.pop() {
            start = self.run_ends.last().copied().unwrap_or(0);
            if middle - start > 2 * (end - middle) {
                self.run_ends.push(middle);
                break;
            }
            self.merge(start, middle)?;
        }
        self.run_ends.try_push(end)?;
        Ok(self)
    }

    /// Merges the last two runs.
    fn merge(&mut self, start: usize, middle: usize) -> Result {
        self.spare.clear();
        self.spare.try_reserve(middle - start)?;
        self.spare.extend_from_slice(&self.all[start..middle]);
        let (mut to, mut right) = (start, middle);
        for left in &self.spare {
            while self.all.get(right).is_some_and(|region| region.key() < left.key()) {
                self.all[to] = self.all[right];
                (to, right) = (to + 1, right + 1);
            }
            self.all[to] = *left;
            to += 1;
        }
        Ok(())
    }

    /// The last two regions of each run that start at or before `address`.
    fn preceding(&self, address: Address) -> impl Iterator<Item = &Region> {
        let starts = [0].into_iter().chain(self.run_ends.iter().copied());
        starts.zip(&self.run_ends).flat_map(move |(start, &end)| {
            let run = &self.all[start..end];
            run[..run.partition_point(|region| region.from <= address)].iter().rev().take(2)
        })
    }

    /// The regions that `address` lies in or just past.
    pub fn near(&self, address: Address) -> impl Iterator<Item = &Region> {
        self.preceding(address).filter(move |region| address <= region.end())
    }

    pub fn overlaps(&self, from: Address, len: usize) -> bool {
        len > 0 && self.preceding(from + (len - 1)).any(|region| region.overlaps(from, len))
    }

    pub fn overlap_each_other(&mut self) -> Result<bool> {
        self.run_ends.clear();
        let mut reached = Address::NULL;
        let mut regions = self.sorted()?.all.iter().filter(|region| region.len > 0);
        Ok(regions.any(|region| region.from < std::mem::replace(&mut reached, region.end())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{prelude::*, test_runner::RngSeed};

    fn bytes(from: usize, len: usize) -> Region {
        let (from, origin) = (Address(from), Origin::Stated);
        Region { from, len, at: Offset::NULL, ty: None, lead: 0, origin, is_array: true }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 64,
            rng_seed: RngSeed::Fixed(2),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn the_index_agrees_with_a_scan(
            cells in Just((0..200usize).collect::<Vec<_>>()).prop_shuffle(),
            steps in prop::collection::vec((1..=8usize, 0..1700usize, any::<bool>()), 200),
        ) {
            let mut regions = Regions::default();
            for (cell, (len, probe, ask)) in cells.into_iter().zip(steps) {
                regions.add(bytes(cell * 8, len)).unwrap();
                if ask {
                    let (regions, probe) = (regions.sorted().unwrap(), Address(probe));
                    let scan = regions.all().iter().filter(|r| probe - r.from <= r.len);
                    prop_assert_eq!(regions.near(probe).count(), scan.count());
                    let overlap = regions.all().iter().any(|r| r.overlaps(probe, 5));
                    prop_assert_eq!(regions.overlaps(probe, 5), overlap);
                }
            }
            prop_assert!(!regions.overlap_each_other().unwrap());
            regions.add(bytes(80, 1)).unwrap();
            prop_assert!(regions.overlap_each_other().unwrap());
        }
    }
}
