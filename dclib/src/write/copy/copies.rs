//! A traversal's record of what has been copied where, so that each byte is copied once.
//!
//! A whole block of the tracked heap is an entry in the `forwarding` table. Anything else is one of
//! the `regions`.

use super::{
    forwarding::{Entry, Forwarding, Key, Status},
    regions::{Origin, Region, Regions},
    terminators::Terminators,
};
use crate::{
    base::{
        address::{Address, Offset},
        error::{Result, TryGrow},
    },
    heap::{Block, Contents, Slot},
    types::tables::Type,
    write::raw::Task,
};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Copies {
    forwarding: Forwarding,
    /// By type number; valid for the numbers in `forwarding`.
    types: Vec<Option<Type>>,
    owned: Regions,
    /// Those of them that are a `unique_ptr`'s object, by address.
    singles: FxHashMap<Address, Entry>,
    stated: Regions,
    placed: Regions,
    pub(super) terminators: Terminators,
    has_known_overlap: bool,
    is_planned: bool,
    /// A traversal that records nothing is spared the clearing.
    is_used: bool,
}

/// The owned and the stated regions, ready for questions.
#[derive(Clone, Copy)]
pub struct Index<'a>(&'a Regions, &'a Regions);

impl<'a> Index<'a> {
    /// The regions that `address` lies in or just past.
    #[inline]
    pub fn near(self, address: Address) -> impl Iterator<Item = &'a Region> {
        self.0.near(address).chain(self.1.near(address))
    }

    /// The last few regions that start at or before `address`.
    pub fn preceding(self, address: Address) -> impl Iterator<Item = &'a Region> {
        self.0.preceding(address).chain(self.1.preceding(address))
    }
}

impl Copies {
    #[inline]
    pub(super) fn restart(&mut self, will_be_used: bool, is_planned: bool) {
        if std::mem::replace(&mut self.is_used, will_be_used) {
            self.clear();
        }
        self.is_planned = is_planned;
    }

    fn clear(&mut self) {
        self.forwarding.clear();
        self.owned.clear();
        self.singles.clear();
        self.stated.clear();
        self.placed.clear();
        self.terminators.clear();
        self.has_known_overlap = false;
    }

    /// Whether a plan has placed all that raw pointers reach. They then copy nothing, and the
    /// heap's blocks are not tracked.
    #[inline(always)]
    pub fn is_planned(&self) -> bool {
        self.is_planned
    }

    /// Where a slot's entry is. Also starts loading it.
    #[inline(always)]
    pub fn key(&mut self, slot: &Slot) -> Result<Key> {
        self.forwarding.key(slot)
    }

    #[inline(always)]
    pub fn entry(&self, key: Key) -> Entry {
        self.forwarding.get(key)
    }

    /// The key of the block that is exactly one `ty` at `start`, if blocks are tracked.
    pub(super) fn exact_block(&mut self, start: Address, ty: Type) -> Result<Option<Key>> {
        let is_exact = |block: Block| {
            let is_storage =
                matches!(block.contents, Contents::Storage(_) | Contents::Numbers { .. });
            (block.start, block.size) == (start, ty.size()) && !is_storage
        };
        let slot = Slot::containing(start).filter(|slot| slot.block().is_some_and(is_exact));
        slot.filter(|_| !self.is_planned).map(|slot| self.key(&slot)).transpose()
    }

    /// Records a whole block, as an array of `ty` or as bytes.
    #[inline]
    pub fn record_whole(
        &mut self,
        key: Key,
        status: Status,
        ty: Option<Type>,
        at: Offset,
    ) -> Result {
        let number = ty.map(Type::number).transpose()?;
        if let Some(index) = number.map(|number| number.0 as usize) {
            if index >= self.types.len() {
                self.types.try_grow_to(index + 1, None)?;
            }
            self.types[index] = ty;
        }
        self.forwarding.set(key, Entry::whole(status, number, at));
        Ok(())
    }

    /// The same, for a type that `record_whole` has been given before.
    #[inline(always)]
    pub fn record_again(&mut self, key: Key, entry: Entry) {
        self.forwarding.set(key, entry);
    }

    /// The region of a block whose `entry` is whole.
    pub fn whole_region(&self, block: Block, entry: Entry) -> Region {
        let origin = match (entry.status(), block.contents) {
            (Status::Owned, _) => Origin::Owned,
            (_, Contents::Objects(_)) => Origin::Block,
            _ => Origin::Guess,
        };
        let ty = entry.ty().and_then(|number| self.types[number.0 as usize]);
        let (from, len, at) = (block.start, block.size, entry.at());
        Region { from, len, at, ty, lead: 0, origin, is_array: true }
    }

    /// Records a copied region that is not a whole block.
    pub fn record_part(&mut self, region: Region) -> Result {
        let (regions, status) = match region.origin {
            Origin::Owned => (&mut self.owned, Status::PartlyOwned),
            _ => (&mut self.stated, Status::PartlyCopied),
        };
        regions.add(region)?;
        let Some(slot) = Slot::containing(region.from).filter(|_| !self.is_planned) else {
            return Ok(());
        };
        let key = self.forwarding.key(&slot)?;
        match self.forwarding.get(key).status() {
            Status::Unseen | Status::PartlyCopied => {
                self.forwarding.set(key, Entry::partial(status))
            }
            Status::PartlyOwned => {}
            Status::Copied | Status::Owned => self.has_known_overlap = true,
        }
        Ok(())
    }

    /// Records a `unique_ptr`'s object that is not a whole block.
    pub(super) fn record_single(&mut self, object: Task) -> Result {
        self.record_part(Region::of(object, Origin::Owned, false))?;
        self.singles.try_reserve(1)?;
        let entry = Entry::whole(Status::Owned, Some(object.ty.number()?), object.at);
        self.singles.insert(object.from, entry);
        Ok(())
    }

    /// The copy of the object that `record_single` was given, if that was a `ty`.
    #[inline]
    pub fn single(&self, address: Address, ty: Type) -> Result<Option<Offset>> {
        let number = Some(ty.number()?);
        Ok(self.singles.get(&address).filter(|entry| entry.ty() == number).map(|entry| entry.at()))
    }

    /// Records objects in bytes that were already copied.
    pub fn record_placed(&mut self, region: Region) -> Result {
        self.placed.add(region)
    }

    pub fn placed_count(&self) -> usize {
        self.placed.all().len()
    }

    pub fn placed(&mut self) -> Result<&Regions> {
        self.placed.sorted()
    }

    pub fn owned(&mut self) -> Result<&Regions> {
        self.owned.sorted()
    }

    pub fn stated(&mut self) -> Result<&Regions> {
        self.stated.sorted()
    }

    #[inline]
    pub fn index(&mut self) -> Result<Index<'_>> {
        Ok(Index(self.owned.sorted()?, self.stated.sorted()?))
    }

    /// The whole block or the region that has the byte at `address`.
    pub fn region_around(&mut self, address: Address) -> Result<Option<Region>> {
        if let Some((block, slot)) = Block::containing(address).zip(Slot::containing(address)) {
            let key = self.key(&slot)?;
            if self.entry(key).is_whole() {
                return Ok(Some(self.whole_region(block, self.entry(key))));
            }
        }
        Ok(self.index()?.near(address).find(|region| address < region.end()).copied())
    }

    /// Where `region` has been put, as all or a part of another.
    pub fn copy_of(&mut self, region: Region, may_be_owned: bool) -> Result<Option<Offset>> {
        let owned = if may_be_owned { Some(self.owned.sorted()?) } else { None };
        let indexes = owned.into_iter().chain([self.stated.sorted()?]);
        let mut near = indexes.flat_map(|index| index.near(region.from));
        Ok(near.find(|place| region.end() <= place.end()).map(|place| place.copy_of(region.from)))
    }

    /// Some bytes have been copied twice, or as the wrong type.
    pub fn note_overlap(&mut self) {
        self.has_known_overlap = true;
    }

    /// Whether the graph needs a plan. Asked once, when nothing is left to copy.
    #[inline]
    pub fn has_overlap(&mut self) -> Result<bool> {
        if self.stated.all().is_empty() && self.placed.all().is_empty() {
            return Ok(self.has_known_overlap);
        }
        if self.has_known_overlap
            || self.stated.overlap_each_other()?
            || self.placed.overlap_each_other()?
        {
            return Ok(true);
        }
        let stated = self.stated.sorted()?;
        Ok(self.owned.all().iter().any(|owned| stated.overlaps(owned.from, owned.len)))
    }

    /// Every region, less the guesses that a container has since proved wrong.
    pub fn all_regions(&mut self) -> Result<Vec<Region>> {
        self.owned.sorted()?;
        let blocks = (self.forwarding.whole_blocks())
            .filter_map(|(slot, entry)| Some(self.whole_region(slot.block()?, entry)));
        let parts = [&self.owned, &self.stated, &self.placed];
        let is_disproved = |region: &Region| {
            region.origin == Origin::Guess
                && (self.owned.overlaps(region.from, region.len)
                    || self.owned.near(region.from).any(|empty| empty.from == region.from))
        };
        let mut regions = Vec::new();
        for region in blocks.chain(parts.into_iter().flat_map(|part| part.all().iter().copied())) {
            if !is_disproved(&region) {
                regions.try_push(region)?;
            }
        }
        Ok(regions)
    }
}
