//! Finds where a pointer's target was copied, and sees that the target's own pointers are followed.

use super::{
    Pass,
    extent::{Counted, join_overlapping},
    forwarding::State,
    output::{Link, Task},
    regions::{Origin, Region},
    report::Doubt,
};
use crate::{
    base::{
        abi,
        address::{Address, Offset},
        error::{Result, TryGrow},
    },
    heap::{Block, Contents, Slot},
    types::{layout::Holds, tables::Type},
};

#[derive(Clone, Copy)]
pub struct Pointer {
    pub link: Link,
    pub target: Address,
    pub pointee: Option<Type>,
    /// How many bytes lie at the target, if that is known.
    pub exact: Option<usize>,
    /// How far past the target the pointer itself points, as one to a second base does.
    pub skew: usize,
}

impl Pointer {
    pub fn raw(link: Link, target: Address) -> Self {
        Self { link, target, pointee: link.site.element(), exact: None, skew: 0 }
    }

    /// How many bytes must lie at the target.
    pub fn len(&self) -> usize {
        self.exact.unwrap_or(self.pointee.map_or(1, Type::size))
    }

    pub fn region(&self, at: Offset, origin: Origin) -> Region {
        let is_array = self
            .pointee
            .is_none_or(|ty| self.len() != ty.size() || !Pass::is_refinable(self.link.site));
        Region {
            from: self.target,
            len: self.len(),
            at,
            ty: self.pointee,
            lead: 0,
            origin,
            is_array,
        }
    }

    fn lies_in(&self, region: &Region) -> bool {
        let room = region.end() - self.target;
        // A base class may have less room than its size.
        let is_part = |ty| self.exact.is_none() && region.holds(self.target, ty) == Holds::That;
        self.len() <= room || self.pointee.is_some_and(is_part)
    }

    /// Outside the tracked heap, the end of one object may be the start of another that was not
    /// copied. Only the end of an array is taken for an end.
    fn ends(&self, region: &Region) -> bool {
        let ends_with_array = |(ty, pointee): (Type, Type)| ty.ends_with_array_of(pointee);
        self.exact.is_none()
            && self.target == region.end()
            && (region.is_array || region.ty.zip(self.pointee).is_some_and(ends_with_array))
    }
}

impl Pass {
    pub(super) fn pointer(&mut self, link: Link) -> Pointer {
        Pointer::raw(link, Address(self.out.load(link.slot)))
    }

    /// Settles the waiting pointers, surest first, and all that they lead to.
    pub(super) fn settle_waiting(&mut self) -> Result {
        while !self.identity.blind {
            let waiting = &mut self.identity.waiting;
            if waiting.joined.is_empty() && !waiting.counted.is_empty() {
                std::mem::swap(&mut waiting.joined, &mut waiting.counted);
                join_overlapping(&mut waiting.joined)?;
            }
            if let Some(Counted { pointer, hull: (target, len) }) = waiting.joined.pop() {
                let skew = pointer.skew + (pointer.target - target);
                self.settle(Pointer { target, exact: Some(len), skew, ..pointer })?;
            } else if let Some(link) = (waiting.refinable.pop())
                .or_else(|| waiting.to_untyped_start.pop())
                .or_else(|| waiting.to_untyped_interior.pop())
            {
                let pointer = self.pointer(link);
                self.settle(pointer)?;
            } else if !waiting.to_elsewhere.is_empty() {
                self.settle_from_elsewhere()?;
            } else if let Some((block, ty)) = waiting.presumed_arrays.pop() {
                self.overlay_array(block, ty)?;
            } else if !self.retry_homeless()? {
                break;
            }
            self.drain()?;
        }
        while let Some(link) = self.identity.waiting.empty.pop() {
            let pointer = Pointer { pointee: None, ..self.pointer(link) };
            let place = self.place_of(&pointer, true)?;
            if place.is_some_and(|place| pointer.target == place.end()) {
                self.blocks.mark(link.slot, true)?;
            }
            self.out.store(
                link.slot,
                place.map_or(0, |place| place.at.0 + (pointer.target - place.from)),
            );
        }
        Ok(())
    }

    /// Settles those that plainly lead to a container's element, and the next one that does not.
    fn settle_from_elsewhere(&mut self) -> Result {
        while let Some(link) = self.identity.waiting.to_elsewhere.pop() {
            let pointer = self.pointer(link);
            match self.element_at(&pointer)? {
                Some(at) if !self.source.has_end_at(pointer.target)? => {
                    self.out.store(link.slot, at.0)
                }
                _ => return self.settle(pointer),
            }
        }
        Ok(())
    }

    /// The copy of the target, if that is known without a search to be an element of just its type.
    #[inline]
    fn element_at(&self, pointer: &Pointer) -> Result<Option<Offset>> {
        let (identity, target) = (&self.identity, pointer.target);
        let Some(ty) =
            pointer.pointee.filter(|_| !identity.planned && Slot::containing(target).is_none())
        else {
            return Ok(None);
        };
        if let Some(array) =
            identity.latest.filter(|own| own.ty == Some(ty) && target - own.from < own.len)
        {
            let distance = target - array.from;
            return Ok(distance.is_multiple_of(ty.size()).then(|| array.at + distance));
        }
        let number = Some(ty.number()?);
        Ok(identity
            .singles
            .get(&target)
            .filter(|entry| entry.ty() == number)
            .map(|entry| entry.at()))
    }

    pub(super) fn settle(&mut self, mut pointer: Pointer) -> Result {
        let site = pointer.link.site;
        let is_stated = pointer.exact.is_some() || site.is(abi::HPVM_DC_TERMINATED);
        if !is_stated && !site.is(abi::HPVM_DC_SINGLE) && self.source.has_end_at(pointer.target)? {
            // Its mark is found by where its slot lies, which takes a record of all storage.
            self.identity.blind |= self.out.aliased() != u64::MAX;
            return self.identity.waiting.homeless.try_push(pointer.link);
        }
        let mut place = self.place_of(&pointer, false)?;
        if self.may_refine(&pointer, place)?
            && let Some(refined) = self.refine(pointer)?
        {
            pointer = refined;
            place = self.place_of(&pointer, false)?;
        }
        if place.is_none() && !self.identity.planned && !site.is(abi::HPVM_DC_POSITION) {
            place = self.copy_target(&pointer)?;
        }
        if is_stated {
            self.note_stretch(&pointer)?;
        } else {
            place = place.filter(|place| self.source.confirms(&pointer, place));
        }
        self.identity.latest = place
            .filter(|own| own.origin == Origin::Owned && own.lead == 0)
            .or(self.identity.latest);
        match place {
            Some(place) => self.land(&pointer, place),
            None => self.identity.waiting.homeless.try_push(pointer.link),
        }
    }

    /// A count says how much of a block is in use, and a view or a string says nothing of the rest.
    fn note_stretch(&mut self, pointer: &Pointer) -> Result {
        let Some(block) =
            Block::containing(pointer.target).filter(|block| pointer.len() < block.size)
        else {
            return Ok(());
        };
        let is_window = pointer.link.site.is(abi::HPVM_DC_VIEW | abi::HPVM_DC_TERMINATED);
        self.identity.is_only_viewed.try_reserve(1)?;
        *self.identity.is_only_viewed.entry(block.start).or_insert(true) &= is_window;
        Ok(())
    }

    /// Refining reads the target, which must not be a container's end or spare capacity.
    fn may_refine(&mut self, pointer: &Pointer, place: Option<Region>) -> Result<bool> {
        let (site, contents) =
            (pointer.link.site, Block::containing(pointer.target).map(|block| block.contents));
        let is_new_array = matches!(contents, Some(Contents::New { is_array: true, .. }));
        let Some(ty) = pointer
            .pointee
            .filter(|_| pointer.exact.is_none() && (is_new_array || Self::is_refinable(site)))
        else {
            return Ok(false);
        };
        if site.is(abi::HPVM_DC_TERMINATED | abi::HPVM_DC_NEW_ARRAY) && contents.is_none() {
            return Ok(true);
        }
        Ok(match (place, contents) {
            (Some(place), _) => {
                place.origin == Origin::Guess
                    || place.holds(pointer.target, ty) == Holds::Bytes
                    || (place.origin == Origin::Loose && site.is(abi::HPVM_DC_TERMINATED))
            }
            (None, Some(Contents::Objects(tag))) => self.type_with_tag(pointer, tag).is_none(),
            (None, _) if site.is(abi::HPVM_DC_SINGLE) => true,
            (None, _) => {
                self.block_state(pointer.target)? != State::Claimed
                    && self.place_of(pointer, true)?.is_none()
            }
        })
    }

    fn block_state(&mut self, address: Address) -> Result<State> {
        let key = Slot::containing(address)
            .map(|slot| self.identity.forwarding.key(&slot))
            .transpose()?;
        Ok(key.map_or(State::Unseen, |key| self.identity.forwarding.get(key).state()))
    }

    /// Looks again for targets that may have been copied since. True if that has made more work.
    fn retry_homeless(&mut self) -> Result<bool> {
        let overlays = self.identity.overlays.all().len();
        let mut homeless = std::mem::take(&mut self.identity.waiting.homeless);
        let mut kept = 0;
        self.source.forget_slots();
        for index in 0..homeless.len() {
            let pointer = self.pointer(homeless[index]);
            let place = if self.source.has_end_at(pointer.target)? {
                self.place_by_mark(&pointer)?
            } else {
                self.place_of(&pointer, true)?.filter(|place| self.source.confirms(&pointer, place))
            };
            match place {
                Some(place) => self.land(&pointer, place)?,
                None => {
                    homeless[kept] = pointer.link;
                    kept += 1;
                }
            }
        }
        homeless.truncate(kept);
        self.identity.waiting.homeless = homeless;
        Ok(self.identity.overlays.all().len() > overlays)
    }

    /// The copied region that holds the target or, as a last resort, ends at it.
    pub(super) fn place_of(
        &mut self,
        pointer: &Pointer,
        last_resort: bool,
    ) -> Result<Option<Region>> {
        let identity = &mut self.identity;
        let block = Block::containing(pointer.target);
        if let Some((block, slot)) = block.zip(Slot::containing(pointer.target)) {
            let key = identity.forwarding.key(&slot)?;
            let entry = identity.forwarding.get(key);
            let whole = identity.whole_region(block, entry);
            if entry.is_whole() && (pointer.exact.is_none() || pointer.lies_in(&whole)) {
                return Ok(Some(whole));
            }
        }
        // A pointer to a root that is one element of an array on the heap may index the others.
        let is_one_of_many = |region: &Region| {
            let is_root = region.origin == Origin::Loose
                && !region.is_array
                && !identity.planned
                && pointer.exact.is_none();
            is_root
                && block.zip(region.ty).is_some_and(|(block, ty)| {
                    pointer.pointee == Some(ty) && is_array_of(block, ty)
                })
        };
        let wants_all = pointer.exact.is_none()
            && !pointer.link.site.is(abi::HPVM_DC_TERMINATED)
            && !identity.planned
            && block.is_some_and(|block| {
                brings_all(block, pointer.target)
                    && identity.is_only_viewed.get(&block.start) == Some(&true)
            });
        let is_too_little = |region: &Region| {
            is_one_of_many(region) || (wants_all && region.origin == Origin::Loose)
        };
        let (owned, loose) = (identity.owned.sorted()?, identity.loose.sorted()?);
        let near = || owned.near(pointer.target).chain(loose.near(pointer.target));
        let holder = near().find(|region| pointer.lies_in(region) && !is_too_little(region));
        let end_is_final =
            last_resort || block.is_some_and(|b| !matches!(b.contents, Contents::Objects(_)));
        // A neighbour that starts with something else is no match for the end of an array.
        let is_own_end = |region: &&Region| {
            region.is_array && region.ty == pointer.pointee && pointer.ends(region)
        };
        let is_neighbour = |holder: &&Region| {
            holder.from == pointer.target
                && pointer.pointee.is_some_and(|ty| holder.holds(pointer.target, ty) != Holds::That)
        };
        let own_end = holder.filter(is_neighbour).and_then(|_| near().find(is_own_end));
        Ok(own_end
            .or(holder)
            .or_else(|| near().find(|region| end_is_final && pointer.ends(region)))
            .copied())
    }

    /// Points the slot into `place`, which may not have been copied as the type pointed to.
    fn land(&mut self, pointer: &Pointer, place: Region) -> Result {
        let at = place.at + (pointer.target - place.from);
        self.out.store(pointer.link.slot, (at + pointer.skew).0);
        let fits = pointer.len() <= place.end() - pointer.target;
        let holds = pointer
            .pointee
            .filter(|ty| ty.size() > 0 && fits)
            .map(|ty| (ty, place.holds(pointer.target, ty)));
        self.mark_if_odd(pointer, &place, holds.map(|(_, holds)| holds))?;
        let Some((ty, holds)) = holds.filter(|_| !self.identity.planned) else { return Ok(()) };
        let objects = pointer.region(at, Origin::Overlay);
        let guessed = Block::containing(place.from).filter(|_| place.origin == Origin::Guess);
        let within = place.ty.is_none_or(|ty| ty.kind() == abi::HPVM_DC_BYTE).then_some(place.at);
        match (holds, place.ty) {
            (Holds::Bytes, _) if ty.needs_fixup() => {
                if !self.overlay(objects, within)? || pointer.exact.is_some() {
                    return Ok(());
                }
                let is_bytes = place.ty.is_none() && pointer.target == place.from;
                if guessed.is_some_and(|block| is_bytes && is_array_of(block, ty)) {
                    self.identity.waiting.presumed_arrays.try_push((place, ty))?;
                } else if !guessed
                    .is_some_and(|block| block.contents.is_untyped() && place.ty.is_none())
                {
                    // The pointer may be to an array, and nothing says how long.
                    let len = ty.size().min(place.end() - objects.end());
                    self.doubt(pointer.link.site, Doubt::Bytes { from: objects.end(), len })?;
                }
            }
            (holds, Some(guess))
                if guessed.is_some_and(|block| block.contents.is_untyped())
                    && is_overruled(guess, holds, ty) =>
            {
                self.identity.overlapped = true;
                self.overlay(objects, within)?;
            }
            // The pointer is to a part of what was copied, or just past a member array.
            _ => {}
        }
        Ok(())
    }

    /// Tells a reader of a pointer that does not lead to an object of its type. `holds` is what
    /// `place` has at the target, if there is room for one.
    fn mark_if_odd(&mut self, pointer: &Pointer, place: &Region, holds: Option<Holds>) -> Result {
        let is_end = pointer.target == place.end();
        let is_odd = pointer.pointee.is_some_and(|ty| ty.kind() != abi::HPVM_DC_BYTE)
            && holds.is_none_or(|holds| holds == Holds::SomethingElse);
        if is_end || is_odd { self.blocks.mark(pointer.link.slot, is_end) } else { Ok(()) }
    }

    /// Follows the pointers of objects whose bytes are in the buffer. False if that has been done.
    fn overlay(&mut self, region: Region, within: Option<Offset>) -> Result<bool> {
        let Some(objects) = region.objects() else { return Ok(false) };
        let covers = |other: &Region| {
            region.end() <= other.end() && other.holds(region.from, objects.ty) == Holds::That
        };
        if self.identity.overlays.sorted()?.near(region.from).any(covers)
            || self.seen_exactly(region, region.at).is_some()
        {
            return Ok(false);
        }
        self.remember_exactly(region, region.at)?;
        self.identity.overlays.add(region)?;
        self.out.align = self.out.align.max(objects.ty.align());
        self.blocks.add_overlay(region.at, region.len, objects.ty, within)?;
        self.fix_up(objects)?;
        Ok(true)
    }

    fn overlay_array(&mut self, block: Region, ty: Type) -> Result {
        if self.identity.overlays.sorted()?.near(block.from).any(|first| first.len > ty.size()) {
            return Ok(());
        }
        for offset in (0..block.len).step_by(ty.size()) {
            let element = Task { ty, at: block.at + offset, from: block.from + offset, count: 1 };
            if !self.identity.overlays.sorted()?.overlaps(element.from, ty.size()) {
                self.identity.overlays.add(Region::of(element, Origin::Guess, true))?;
                self.blocks.add_overlay(element.at, ty.size(), ty, Some(block.at))?;
                self.fix_up(element)?;
            }
        }
        Ok(())
    }

    /// Where this very region went: as an overlay `within` the buffer or, given null, anywhere.
    pub(super) fn seen_exactly(&self, region: Region, within: Offset) -> Option<Offset> {
        self.identity.exact.get(&exact_key(region, within)).copied()
    }

    pub(super) fn remember_exactly(&mut self, region: Region, within: Offset) -> Result {
        self.identity.exact.try_reserve(1)?;
        self.identity.exact.insert(exact_key(region, within), region.at);
        Ok(())
    }
}

fn exact_key(region: Region, within: Offset) -> (Address, usize, u64, Offset) {
    (region.from, region.len, region.ty.map_or(0, |ty| ty.raw().fingerprint), within)
}

/// Whether a raw pointer to `target` stands for all of an array.
fn brings_all(block: Block, target: Address) -> bool {
    match block.contents {
        Contents::Untyped { .. } => target == block.start,
        contents => matches!(contents, Contents::New { is_array: true, .. }),
    }
}

/// Whether `block` is, or may be taken for, several objects of type `ty`.
pub fn is_array_of(block: Block, ty: Type) -> bool {
    block.size > ty.size()
        && match block.contents {
            Contents::Objects(tag) | Contents::Storage(tag) => ty.has_tag(tag),
            Contents::Untyped { .. }
            | Contents::Numbers { .. }
            | Contents::New { is_array: true, .. } => {
                block.size.is_multiple_of(ty.size()) && !ty.is(abi::HPVM_DC_OPEN_ENDED)
            }
            // It may be a container's storage, with garbage after the elements.
            Contents::New { is_array: false, .. } => false,
        }
}

/// Whether a pointer to `found` shows that a block is more than an array of `guess`. `holds` is what
/// that array has at the pointer's target. Bytes may run on over any of it.
pub fn is_overruled(guess: Type, holds: Holds, found: Type) -> bool {
    let is_other =
        found.is_scalar() || !guess.needs_fixup() || found.holds(0, guess) == Holds::That;
    found.kind() == abi::HPVM_DC_BYTE || (holds == Holds::SomethingElse && is_other)
}
