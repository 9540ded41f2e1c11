//! A pass's record of what has been copied where, so that each byte is copied once.

use super::{
    Pass,
    extent::Counted,
    forwarding::{Entry, Forwarding, Key, State},
    output::{Link, Task},
    regions::{Origin, Region, Regions},
};
use crate::{
    base::{
        address::{Address, Offset},
        error::{Result, TryGrow},
    },
    heap::{Block, Contents, Slot, TagId},
    types::tables::Type,
};
use rustc_hash::FxHashMap;

/// Pointers whose targets can only be inferred. Each kind waits until no surer one is left, since
/// any object copied meanwhile may turn out to own the target.
#[derive(Default)]
pub struct Waiting {
    pub counted: Vec<Counted>,
    /// Counted ones that have been given their hulls.
    pub joined: Vec<Counted>,
    /// To objects whose extent can be worked out.
    pub refinable: Vec<Link>,
    pub to_untyped_start: Vec<Link>,
    pub to_untyped_interior: Vec<Link>,
    /// Into a container's storage, or outside the tracked heap.
    pub to_elsewhere: Vec<Link>,
    /// Untyped blocks that are arrays of this type unless a larger type turns up.
    pub presumed_arrays: Vec<(Region, Type)>,
    /// Nothing that had been copied held their targets when their turn came.
    pub homeless: Vec<Link>,
    /// With a count of zero. Each keeps its place if something else brings that, or becomes null.
    pub empty: Vec<Link>,
}

#[derive(Default)]
pub struct Identity {
    pub forwarding: Forwarding,
    /// By type number; valid for the numbers in `forwarding`.
    types: Vec<Option<Type>>,
    pub tagged: FxHashMap<TagId, Option<Type>>,
    pub owned: Regions,
    /// Those of them that are a `unique_ptr`'s object, by address.
    pub singles: FxHashMap<Address, Entry>,
    /// The one that a pointer has led into last.
    pub latest: Option<Region>,
    pub loose: Regions,
    pub overlays: Regions,
    /// Loose regions and overlays by start, length and type. The indexes may miss a region among
    /// overlapping ones; this cannot, so a cycle always ends.
    pub exact: FxHashMap<(Address, usize, u64, Offset), Offset>,
    /// By the start of each block that a stretch has been copied of: whether no count has said how much
    /// of it is in use.
    pub is_only_viewed: FxHashMap<Address, bool>,
    pub waiting: Waiting,
    /// Some bytes have been copied twice.
    pub overlapped: bool,
    /// A pointer may lead into storage that was not recorded, because no pointer's type fits it.
    pub blind: bool,
    /// A plan has placed all that raw pointers reach, so they copy nothing.
    pub planned: bool,
    used: bool,
}

impl Identity {
    #[inline]
    pub fn reset(&mut self, will_be_used: bool) {
        if std::mem::replace(&mut self.used, will_be_used) {
            self.clear();
        }
    }

    fn clear(&mut self) {
        self.forwarding.clear();
        self.tagged.clear();
        self.owned.clear();
        self.singles.clear();
        self.latest = None;
        self.loose.clear();
        self.overlays.clear();
        self.exact.clear();
        self.is_only_viewed.clear();
        let waiting = &mut self.waiting;
        waiting.counted.clear();
        waiting.joined.clear();
        waiting.refinable.clear();
        waiting.empty.clear();
        waiting.to_untyped_start.clear();
        waiting.to_untyped_interior.clear();
        waiting.to_elsewhere.clear();
        waiting.presumed_arrays.clear();
        waiting.homeless.clear();
        (self.overlapped, self.blind, self.planned) = (false, false, false);
    }

    #[inline]
    pub fn record_whole(&mut self, key: Key, state: State, ty: Option<Type>, at: Offset) -> Result {
        let number = ty.map(Type::number).transpose()?;
        if let Some(index) = number.map(|number| number.0 as usize) {
            if index >= self.types.len() {
                self.types.try_grow_to(index + 1, None)?;
            }
            self.types[index] = ty;
        }
        self.forwarding.set(key, Entry::whole(state, number, at));
        Ok(())
    }

    pub fn whole_region(&self, block: Block, entry: Entry) -> Region {
        let origin = match (entry.state(), block.contents) {
            (State::Owned, _) => Origin::Owned,
            (_, Contents::Objects(_)) => Origin::Block,
            _ => Origin::Guess,
        };
        let ty = entry.ty().and_then(|number| self.types[number.0 as usize]);
        Region {
            from: block.start,
            len: block.size,
            at: entry.at(),
            ty,
            lead: 0,
            origin,
            is_array: true,
        }
    }

    /// Records a copied region that is not a whole block.
    pub fn record_part(&mut self, region: Region) -> Result {
        let (regions, state) = match region.origin {
            Origin::Owned => (&mut self.owned, State::Claimed),
            _ => (&mut self.loose, State::Touched),
        };
        regions.add(region)?;
        let Some(slot) = Slot::containing(region.from).filter(|_| !self.planned) else {
            return Ok(());
        };
        let key = self.forwarding.key(&slot)?;
        match self.forwarding.get(key).state() {
            State::Unseen | State::Touched => self.forwarding.set(key, Entry::partial(state)),
            State::Claimed => {}
            State::Copied | State::Owned => self.overlapped = true,
        }
        Ok(())
    }

    /// Whether any bytes have been copied twice. Asked once, when nothing is left to copy.
    pub fn has_overlap(&mut self) -> Result<bool> {
        if self.overlapped
            || self.loose.overlap_each_other()?
            || self.overlays.overlap_each_other()?
        {
            return Ok(true);
        }
        let loose = self.loose.sorted()?;
        Ok(self.owned.all().iter().any(|owned| loose.overlaps(owned.from, owned.len)))
    }
}

impl Pass {
    /// Records where a container's elements went.
    pub fn claim(&mut self, storage: Task) -> Result {
        if storage.from.is_null() {
            return Ok(());
        }
        let count = if storage.at.is_null() { 0 } else { storage.count };
        self.identity.record_part(Region::of(Task { count, ..storage }, Origin::Owned, true))
    }

    /// The key of the block that is exactly one `ty` at `start`, if the pass tracks blocks.
    pub(super) fn exact_block(&mut self, start: Address, ty: Type) -> Result<Option<Key>> {
        let is_exact = |block: Block| {
            let is_storage =
                matches!(block.contents, Contents::Storage(_) | Contents::Numbers { .. });
            (block.start, block.size) == (start, ty.size()) && !is_storage
        };
        let slot = Slot::containing(start).filter(|slot| slot.block().is_some_and(is_exact));
        let slot = slot.filter(|_| !self.identity.planned);
        slot.map(|slot| self.identity.forwarding.key(&slot)).transpose()
    }

    /// Copies a `unique_ptr`'s object, unless a raw pointer has already done so.
    pub fn copy_unique(&mut self, slot: Offset, from: Address, ty: Type) -> Result {
        let key = self.exact_block(from, ty)?;
        let entry = key.map(|key| self.identity.forwarding.get(key));
        if let (Some(key), Some(entry)) = (key, entry)
            && (entry.state(), entry.ty()) == (State::Copied, Some(ty.number()?))
        {
            self.blocks.adopt(entry.at())?;
            self.identity.record_whole(key, State::Owned, Some(ty), entry.at())?;
            return self.out.point(slot, entry.at());
        }
        let task = Task { ty, at: self.out.reserve(1, ty.size(), ty.align())?, from, count: 1 };
        match key.filter(|_| entry.is_some_and(|entry| entry.state() == State::Unseen)) {
            Some(key) => self.identity.record_whole(key, State::Owned, Some(ty), task.at)?,
            None => {
                self.identity.record_part(Region::of(task, Origin::Owned, false))?;
                self.identity.singles.try_reserve(1)?;
                self.identity
                    .singles
                    .insert(from, Entry::whole(State::Owned, Some(ty.number()?), task.at));
            }
        }
        self.out.point(slot, task.at)?;
        self.out.push_task(task)
    }
}
