//! Finds where a pointer's target was copied, and sees that the target's own pointers are followed.

use super::{
    Pass,
    output::{Link, Task},
    regions::{Origin, Region},
};
use crate::{
    abi,
    error::{Result, TryGrow},
    heap::{Block, Contents, Slot},
    schema::{Holds, Type},
    units::{Address, Offset},
};

#[derive(Clone, Copy)]
pub struct Pointer {
    pub link: Link,
    pub target: Address,
    /// Of its elements, if a hook has said.
    pub count: Option<usize>,
}

impl Pointer {
    pub fn pointee(&self) -> Option<Type> {
        self.link.site.element()
    }

    /// How many bytes must lie at the target.
    pub fn len(&self) -> usize {
        self.pointee().map_or(1, Type::size).saturating_mul(self.count.unwrap_or(1))
    }

    fn lies_in(&self, region: &Region) -> bool {
        let room = region.end() - self.target;
        // A base class may have less room than its size.
        let is_part = |ty| self.count.is_none() && region.holds(self.target, ty) == Holds::That;
        self.len() <= room || self.pointee().is_some_and(is_part)
    }

    /// Outside the tracked heap, the end of one object may be the start of another that was not
    /// copied. Only the end of an array is taken for an end.
    fn ends(&self, region: &Region) -> bool {
        let ends_with_array = |(ty, pointee): (Type, Type)| ty.ends_with_array_of(pointee);
        self.count.is_none()
            && self.target == region.end()
            && (region.is_array || region.ty.zip(self.pointee()).is_some_and(ends_with_array))
    }
}

impl Pass {
    pub(super) fn pointer(&mut self, link: Link) -> Pointer {
        Pointer { link, target: Address(self.out.load(link.slot)), count: None }
    }

    /// Settles the waiting pointers, surest first, and all that they lead to.
    pub(super) fn settle_waiting(&mut self) -> Result {
        while !self.identity.blind {
            let waiting = &mut self.identity.waiting;
            if let Some(counted) = waiting.counted.pop() {
                let pointer = Pointer { count: Some(counted.count), ..self.pointer(counted.link) };
                self.settle(pointer)?;
            } else if let Some(link) = (waiting.to_untyped_start.pop())
                .or_else(|| waiting.to_untyped_interior.pop())
                .or_else(|| waiting.to_elsewhere.pop())
            {
                let pointer = self.pointer(link);
                self.settle(pointer)?;
            } else if let Some((block, ty)) = waiting.presumed_arrays.pop() {
                self.overlay_array(block, ty)?;
            } else if !self.retry_homeless()? {
                break;
            }
            self.drain()?;
        }
        Ok(())
    }

    pub(super) fn settle(&mut self, pointer: Pointer) -> Result {
        let mut place = self.place_of(&pointer, false)?;
        if place.is_none() && !self.identity.planned {
            place = self.copy_target(&pointer)?;
        }
        match place {
            Some(place) => self.land(&pointer, place),
            None => self.identity.waiting.homeless.try_push(pointer.link),
        }
    }

    /// Looks again for targets that may have been copied since. True if that has made more work.
    fn retry_homeless(&mut self) -> Result<bool> {
        let overlays = self.identity.overlays.all().len();
        let mut homeless = std::mem::take(&mut self.identity.waiting.homeless);
        let mut kept = 0;
        for index in 0..homeless.len() {
            let pointer = self.pointer(homeless[index]);
            match self.place_of(&pointer, true)? {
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
            if entry.is_whole() && (pointer.count.is_none() || pointer.lies_in(&whole)) {
                return Ok(Some(whole));
            }
        }
        // A pointer to a root that is one element of an array on the heap may index the others.
        let is_too_little = |region: &Region| {
            let is_root = region.origin == Origin::Loose && !region.is_array && !identity.planned;
            is_root
                && block.zip(region.ty).is_some_and(|(block, ty)| {
                    pointer.pointee() == Some(ty) && is_array_of(block, ty)
                })
        };
        let (owned, loose) = (identity.owned.sorted()?, identity.loose.sorted()?);
        let near = || owned.near(pointer.target).chain(loose.near(pointer.target));
        let holder = near().find(|region| pointer.lies_in(region) && !is_too_little(region));
        let end_is_final =
            last_resort || block.is_some_and(|b| !matches!(b.contents, Contents::Objects(_)));
        Ok(holder.or_else(|| near().find(|region| end_is_final && pointer.ends(region))).copied())
    }

    /// Points the slot into `place`, which may not have been copied as the type pointed to.
    fn land(&mut self, pointer: &Pointer, place: Region) -> Result {
        let at = place.at + (pointer.target - place.from);
        self.out.store(pointer.link.slot, at.0);
        let fits = pointer.len() <= place.end() - pointer.target;
        let wanted = pointer.pointee().filter(|ty| !ty.is_scalar() && ty.size() > 0);
        let Some(ty) = wanted.filter(|_| fits && !self.identity.planned) else {
            return Ok(());
        };
        let objects = Task { ty, at, from: pointer.target, count: pointer.count.unwrap_or(1) };
        match (place.holds(pointer.target, ty), place.ty) {
            (Holds::Bytes, _) if ty.needs_fixup() => {
                let presumed = pointer.count.is_none() && pointer.target == place.from;
                let is_untyped_array = |block: Block| {
                    matches!(block.contents, Contents::Untyped { .. }) && is_array_of(block, ty)
                };
                if self.overlay(objects)?
                    && presumed
                    && place.origin == Origin::Guess
                    && Block::containing(place.from).is_some_and(is_untyped_array)
                {
                    self.identity.waiting.presumed_arrays.try_push((place, ty))?;
                }
            }
            (Holds::SomethingElse, Some(guess))
                if place.origin == Origin::Guess && is_overruled(guess, ty) =>
            {
                self.identity.overlapped = true;
                self.overlay(objects)?;
            }
            // The pointer is to a part of what was copied, or just past a member array.
            _ => {}
        }
        Ok(())
    }

    /// Follows the pointers of objects whose bytes are in the buffer. False if that has been done.
    fn overlay(&mut self, objects: Task) -> Result<bool> {
        let region = Region::of(objects, Origin::Overlay, true);
        let covers = |other: &Region| {
            region.end() <= other.end() && other.holds(region.from, objects.ty) == Holds::That
        };
        if self.identity.overlays.sorted()?.near(region.from).any(covers)
            || self.seen_exactly(objects, objects.at).is_some()
        {
            return Ok(false);
        }
        self.remember_exactly(objects, objects.at)?;
        self.identity.overlays.add(region)?;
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
                self.fix_up(element)?;
            }
        }
        Ok(())
    }

    /// Where these very objects went: as an overlay `within` the buffer or, given null, anywhere.
    pub(super) fn seen_exactly(&self, objects: Task, within: Offset) -> Option<Offset> {
        self.identity.exact.get(&exact_key(objects, within)).copied()
    }

    pub(super) fn remember_exactly(&mut self, objects: Task, within: Offset) -> Result {
        self.identity.exact.try_reserve(1)?;
        self.identity.exact.insert(exact_key(objects, within), objects.at);
        Ok(())
    }
}

fn exact_key(objects: Task, within: Offset) -> (Address, usize, u64, Offset) {
    (objects.from, objects.count, objects.ty.raw().fingerprint, within)
}

/// Whether `block` is, or may be taken for, several objects of type `ty`.
pub fn is_array_of(block: Block, ty: Type) -> bool {
    block.size > ty.size()
        && match block.contents {
            Contents::Objects(tag) | Contents::Storage(tag) => ty.has_tag(tag),
            Contents::Untyped { .. } => {
                block.size.is_multiple_of(ty.size()) && !ty.is(abi::HPVM_DC_OPEN_ENDED)
            }
            Contents::Numbers { .. } => false,
        }
}

/// Whether a pointer to `found` shows that a block was wrongly taken for `guess`.
pub fn is_overruled(guess: Type, found: Type) -> bool {
    (!guess.needs_fixup() && found.needs_fixup()) || found.holds(0, guess) == Holds::That
}
