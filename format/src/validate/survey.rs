//! What a walk learns of a snapshot: each piece of memory that its graph would have on a heap.

use crate::{
    Result,
    bits::{Ranks, Words},
    containers::Part,
    image::Origin,
    refusal::filled,
    schema::{Role, TypeId},
};

/// One allocation's worth of the buffer.
#[derive(Clone, Copy, Debug)]
pub struct Region {
    pub start: usize,
    pub len: usize,
    /// Of its live elements. Without one it is bytes, or a container's own bookkeeping.
    pub element: Option<TypeId>,
    pub first: usize,
    pub count: usize,
    pub provenance: Provenance,
    /// The entry in the table of blocks that it is, or that owns it at some depth.
    pub block: usize,
    /// Regions are found in this order, which for one container is the order of iteration.
    pub found: usize,
}

#[derive(Clone, Copy, Debug)]
pub enum Provenance {
    Block {
        origin: Origin,
        extra_align: u8,
        /// If a `unique_ptr` has it: `Owner` or `ArrayOwner`, and the type that it points to.
        owner: Option<(Role, TypeId)>,
    },
    /// By the container or `Storage` of this type at this offset.
    Owned { by: usize, container: TypeId, part: Part },
}

/// A vtable pointer that the snapshot gives every object of a class.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct VtableUse {
    /// Among the snapshot's classes.
    pub class: u32,
    /// Of the pointer in the object.
    pub offset: usize,
    pub distance: u32,
}

#[derive(Default)]
pub struct Survey {
    /// By start.
    pub regions: Vec<Region>,
    /// Objects that lie in the bytes of a region, by start.
    pub placed: Vec<Region>,
    /// The offset and type of each set and map, each `Shared`, and each record with a rule.
    pub notable: Vec<(usize, TypeId)>,
    pub vtables: Vec<VtableUse>,
    /// The root, or the object that it is a base of, fills its region.
    pub root_is_whole: bool,
    /// The offset of a pointer that has kept its bits.
    pub first_untracked: Option<usize>,
    pub(super) starts: Ranks,
    /// The slots that point just past a region.
    pub(super) ends: Words,
}

impl Region {
    #[inline]
    pub fn end(&self) -> usize {
        self.start + self.len
    }
}

impl Survey {
    /// Puts the regions in order. No two start in one word.
    pub(super) fn index(&mut self, objects_end: usize) -> Result {
        let mut starts = Words::new(objects_end)?;
        self.regions.iter().for_each(|region| starts.insert(region.start));
        self.starts = Ranks::new(starts)?;
        let Some(&first) =
            self.regions.first().filter(|_| !self.regions.is_sorted_by_key(|region| region.start))
        else {
            return Ok(());
        };
        let mut sorted = filled(self.regions.len(), first)?;
        for region in &self.regions {
            sorted[self.starts.at_or_before(region.start).unwrap_or(0)] = *region;
        }
        self.regions = sorted;
        Ok(())
    }

    /// The index of the last region that starts at or before `at`.
    #[inline]
    fn preceding(&self, at: usize) -> Option<usize> {
        let index = self.starts.at_or_before(at)?;
        if self.regions[index].start <= at { Some(index) } else { index.checked_sub(1) }
    }

    /// The index of the region that `at` lies in.
    #[inline]
    pub fn holding(&self, at: usize) -> Option<usize> {
        self.preceding(at).filter(|&index| at < self.regions[index].end())
    }

    /// The index of the region that `at` lies just past.
    pub fn ending_at(&self, at: usize) -> Option<usize> {
        let ends_there = |&index: &usize| self.regions[index].end() == at;
        self.preceding(at)
            .filter(ends_there)
            .or_else(|| self.preceding(at.checked_sub(1)?).filter(ends_there))
    }

    /// The index of the region that the pointer in `slot` belongs to. `None` for null, and for a
    /// control block.
    #[inline]
    pub fn region_of_pointer(&self, slot: usize, target: usize) -> Option<usize> {
        if self.ends.contains(slot) { self.ending_at(target) } else { self.holding(target) }
    }
}
