//! A traversal's record of what has been copied where, so that each byte is copied once.
//!
//! A whole block of the tracked heap is an entry in the `forwarding` table. Anything else is one of
//! the `regions`.

use super::{
    forwarding::{Entry, Forwarding, Key, Status},
    index::{Index, RegionIndex},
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
};

#[derive(Default)]
pub struct Copies {
    forwarding: Forwarding,
    /// By type number; valid for the numbers in `forwarding`.
    types: Vec<Option<Type>>,
    parts: RegionIndex,
    placed: Regions,
    pub(super) terminators: Terminators,
    has_known_overlap: bool,
    is_planned: bool,
    /// A traversal that records nothing is spared the clearing.
    is_used: bool,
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
        self.parts.clear();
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
    #[inline]
    pub fn record_part(&mut self, region: Region) -> Result {
        self.parts.add(region)?;
        self.note_in_block(&region)
    }

    /// The same, but only if no other region is in it or close by. Gives whether that is so.
    #[inline(always)]
    pub fn record_if_apart(&mut self, region: Region) -> Result<bool> {
        let is_apart = self.parts.add_if_apart(region)?;
        if is_apart { self.note_in_block(&region).map(|()| true) } else { Ok(false) }
    }

    #[inline(always)]
    fn note_in_block(&mut self, region: &Region) -> Result {
        let slot = Slot::containing(region.from).filter(|_| !self.is_planned);
        slot.map_or(Ok(()), |slot| self.note_part_of(slot, region.origin))
    }

    fn note_part_of(&mut self, slot: Slot, origin: Origin) -> Result {
        let status =
            if origin == Origin::Owned { Status::PartlyOwned } else { Status::PartlyCopied };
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

    /// Starts loading what is recorded at `address`.
    #[inline(always)]
    pub fn prefetch(&self, address: Address) {
        self.parts.prefetch(address);
    }

    /// Once that has come, starts loading what `sole_holder` gives.
    #[inline(always)]
    pub fn prefetch_holder(&self, address: Address) {
        self.parts.prefetch_holder(address);
    }

    /// The region that has the byte at `address`, if no other is close by.
    #[inline(always)]
    pub fn sole_holder(&mut self, address: Address) -> Result<Option<&Region>> {
        self.parts.sole_holder(address)
    }

    /// The last few regions that start at or before `address`, when nothing is left to copy.
    pub fn preceding(&mut self, address: Address) -> Result<impl Iterator<Item = &Region>> {
        self.parts.preceding(address)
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

    pub fn owned(&mut self) -> Result<Index<'_>> {
        self.parts.ask(false, true)
    }

    pub fn stated(&mut self) -> Result<Index<'_>> {
        self.parts.ask(true, false)
    }

    #[inline]
    pub fn index(&mut self) -> Result<Index<'_>> {
        self.parts.ask(true, true)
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
        let mut near = self.parts.ask(true, may_be_owned)?.near(region.from);
        Ok(near.find(|place| region.end() <= place.end()).map(|place| place.copy_of(region.from)))
    }

    /// Some bytes have been copied twice, or as the wrong type.
    pub fn note_overlap(&mut self) {
        self.has_known_overlap = true;
    }

    /// Whether the graph needs a plan. Asked once, when nothing is left to copy.
    #[inline]
    pub fn has_overlap(&mut self) -> Result<bool> {
        Ok(self.has_known_overlap
            || self.parts.has_overlap()?
            || (!self.placed.all().is_empty() && self.placed.overlap_each_other()?))
    }

    fn recorded(&self) -> impl Iterator<Item = Region> {
        let whole = self.forwarding.whole_blocks();
        let whole = whole.filter_map(|(slot, entry)| Some(self.whole_region(slot.block()?, entry)));
        whole.chain(self.parts.all().iter().chain(self.placed.all()).copied())
    }

    pub fn all_regions(&mut self) -> Result<Vec<Region>> {
        let mut all = Vec::new();
        self.regions()?.try_for_each(|region| all.try_push(region)).map(|()| all)
    }

    /// Every region, less the guesses that a container has since proved wrong.
    pub fn regions(&mut self) -> Result<impl Iterator<Item = Region>> {
        if self.recorded().any(|region| region.origin == Origin::Guess) {
            self.parts.catch_up()?;
        }
        let owned = self.parts.as_entered(false, true);
        Ok(self.recorded().filter(move |&Region { from, len, origin, .. }| {
            origin != Origin::Guess
                || !(owned.overlaps(from, len) || owned.near(from).any(|own| own.from == from))
        }))
    }
}
