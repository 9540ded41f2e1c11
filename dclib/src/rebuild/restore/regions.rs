//! The pieces of a snapshot that get an allocation each, and an index of them by offset.
#![forbid(unsafe_code)]

use crate::base::{
    address::Address,
    error::{Code, Error, Result, TryGrow},
    os::prefetch,
};
use hpvm_format::{
    bits::{Ranks, Words},
    image::Origin,
    schema::TypeId,
};

/// Fewer regions than this are searched without an index.
const INDEXED_FROM: usize = 16;

/// A block, a placed object, or a piece of a container's storage. A large graph has millions, so it
/// takes four words, in one cache line.
#[derive(Clone, Copy)]
#[repr(align(32))]
pub struct Region {
    pub start: usize,
    pub len: usize,
    pub copy: Address,
    ty: TypeId,
    is_typed: bool,
    pub kind: RegionKind,
}

const _: () = assert!(size_of::<Region>() == 32);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RegionKind {
    /// It is owned if a `unique_ptr` has it.
    Block {
        origin: Origin,
        extra_align: u8,
        is_owned: bool,
    },
    Elements,
    /// A node, or a container's own bookkeeping. No element lies at its start.
    Links,
}

/// No two start in one word.
#[derive(Default)]
pub struct Regions {
    list: Vec<Region>,
    starts: Option<Ranks>,
    /// The index in `list` of each, by start. It is empty if the list has that order. Sorting a long list
    /// in place would wait for memory at each step.
    indexes: Vec<u32>,
}

/// The rank at which a search goes on.
#[derive(Clone, Copy)]
pub struct Near(usize);

impl Near {
    pub const NOWHERE: Self = Self(usize::MAX);
}

impl Region {
    #[inline(always)]
    pub const fn new((start, len): (usize, usize), ty: Option<TypeId>, kind: RegionKind) -> Self {
        let (ty, is_typed) = match ty {
            Some(ty) => (ty, true),
            None => (TypeId::ROOT, false),
        };
        Self { start, len, copy: Address::NULL, ty, is_typed, kind }
    }

    /// Without one it is bytes.
    #[inline(always)]
    pub fn element(&self) -> Option<TypeId> {
        self.is_typed.then_some(self.ty)
    }

    #[inline(always)]
    pub fn end(&self) -> usize {
        self.start + self.len
    }

    /// Where the byte at `at`, in it or just past it, has gone.
    #[inline(always)]
    pub fn address(&self, at: usize) -> Address {
        self.copy + (at - self.start)
    }

    /// Of a block that no `unique_ptr` has.
    #[inline]
    pub fn origin_if_free(&self) -> Option<Origin> {
        match self.kind {
            RegionKind::Block { origin, is_owned: false, .. } => Some(origin),
            _ => None,
        }
    }
}

impl Regions {
    /// `list` may have any order, and lies before `end`. `None` if two start in one word.
    #[inline]
    pub fn new(mut list: Vec<Region>, end: usize) -> Result<Option<Self>> {
        if list.len() < INDEXED_FROM {
            list.sort_unstable_by_key(|region| region.start);
            return Ok(Some(Self { list, ..Self::default() }));
        }
        Self::indexed(list, end)
    }

    fn indexed(list: Vec<Region>, end: usize) -> Result<Option<Self>> {
        let (mut starts, mut indexes) = (Words::new(end)?, Vec::new());
        if !list.iter().all(|region| starts.insert_all_new(region.start, 1)) {
            return Ok(None);
        }
        let starts = Ranks::new(starts)?;
        if !list.is_sorted_by_key(|region| region.start) {
            let count = u32::try_from(list.len()).map_err(|_| {
                let problem = "the snapshot has over four billion parts; restore smaller ones";
                Error::new(Code::TooLarge, problem)
            })?;
            indexes.try_grow_to(list.len(), 0)?;
            for (index, region) in (0..count).zip(&list) {
                starts.of(region.start).inspect(|&rank| indexes[rank] = index);
            }
        }
        Ok(Some(Self { list, starts: Some(starts), indexes }))
    }

    #[inline(always)]
    pub fn list(&self) -> &[Region] {
        &self.list
    }

    /// Its start must stay as it is.
    #[inline(always)]
    pub fn get_mut(&mut self, index: usize) -> &mut Region {
        &mut self.list[index]
    }

    #[inline(always)]
    fn index_of(&self, rank: usize) -> usize {
        self.indexes.get(rank).map_or(rank, |&index| index as usize)
    }

    /// Starts loading what `near` reads first.
    #[inline(always)]
    pub fn prefetch(&self, at: usize) {
        self.starts.iter().for_each(|starts| prefetch(Address::of(starts.place_of(at))));
    }

    /// The first half of a search, which starts to load the region that the second will look at.
    #[inline(always)]
    pub fn near(&self, at: usize) -> Near {
        let rank = match &self.starts {
            Some(starts) => starts.at_or_before(at),
            None => self.list.partition_point(|region| region.start <= at).checked_sub(1),
        };
        let rank = rank.unwrap_or(Near::NOWHERE.0);
        prefetch(Address::of(self.list.as_ptr().wrapping_add(self.index_of(rank))));
        Near(rank)
    }

    /// The last that starts at or before `at`, with its index.
    #[inline(always)]
    fn preceding(&self, Near(rank): Near, at: usize) -> Option<(usize, &Region)> {
        let mut index = self.index_of(rank);
        if self.list.get(index)?.start > at {
            index = self.index_of(rank.checked_sub(1)?);
        }
        Some((index, &self.list[index]))
    }

    /// The one that `at` lies in.
    #[inline(always)]
    pub fn holding(&self, at: usize) -> Option<(usize, &Region)> {
        self.holding_near(self.near(at), at)
    }

    #[inline(always)]
    pub fn holding_near(&self, near: Near, at: usize) -> Option<(usize, &Region)> {
        self.preceding(near, at).filter(|(_, region)| at < region.end())
    }

    /// The one that `at` lies just past. An empty one comes first.
    pub fn ending_at(&self, at: usize) -> Option<(usize, &Region)> {
        let ends_there = |(_, region): &(usize, &Region)| region.end() == at;
        let from = |at| self.preceding(self.near(at), at).filter(ends_there);
        from(at).or_else(|| from(at.checked_sub(1)?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn regions(bytes: impl Iterator<Item = (usize, usize)>) -> Option<Regions> {
        let list = bytes.map(|bytes| Region::new(bytes, None, RegionKind::Elements));
        Regions::new(list.collect(), 1 << 16).unwrap()
    }

    #[test]
    fn few_and_many_regions_are_found_in_whatever_order_they_came() {
        for count in [5, 101] {
            // Every third is empty, and every third touches the next.
            let bytes = |index: usize| (128 + 24 * index, [0, 20, 24][index % 3]);
            let all = regions((0..count).map(|turn| bytes(turn * 7 % count))).unwrap();
            for at in 100..200 + 24 * count {
                let last = |holds: &dyn Fn(usize, usize) -> bool| {
                    (0..count).rfind(|&index| holds(bytes(index).0, bytes(index).1))
                };
                let index = |(_, region): (usize, &Region)| (region.start - 128) / 24;
                let inside = last(&|start, len| (start..start + len).contains(&at));
                assert_eq!(all.holding(at).map(index), inside);
                assert_eq!(all.ending_at(at).map(index), last(&|start, len| start + len == at));
            }
        }
    }

    #[test]
    fn two_that_start_in_one_word_are_refused() {
        assert!(regions((0..40).map(|index| (128 + index / 2 * 8 + index % 2, 1))).is_none());
    }
}
