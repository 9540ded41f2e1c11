//! Resolves the pointers whose target is not simply one block of a known type.

use super::{
    enclosing::EnclosingSnapshot,
    lookup::{Ends, Lookup},
    measure::measure,
    placed::PlacedObjects,
    targets::{Target, Targets},
    waiting::{Lead, Waiting},
};
use crate::{
    base::{
        abi,
        error::{Result, TryGrow},
    },
    heap::{Block, Contents, Slot},
    types::layout::Holds,
    write::{
        copy::{Copier, Origin, Pointer, Region, Status},
        raw::Link,
    },
};

#[derive(Default)]
pub struct Search {
    waiting: Waiting,
    pub lookup: Lookup,
    targets: Targets,
    placed: PlacedObjects,
    pub enclosing: EnclosingSnapshot,
    /// Nothing that had been copied held their targets when their turn came.
    pub unresolved: Vec<Link>,
    /// One of them can only be resolved by a traversal that records all storage.
    needs_full_record: bool,
}

/// The pointer that a link is, by its type alone.
#[inline]
fn pointer_of(copier: &mut Copier, link: Link) -> Pointer {
    Pointer::raw(link, copier.out.target(link))
}

impl Search {
    /// What is known of the enclosing snapshot holds for another traversal too.
    pub fn restart(&mut self) {
        self.waiting.clear();
        self.lookup.clear();
        self.targets.clear();
        self.placed.clear();
        self.unresolved.clear();
        self.needs_full_record = false;
    }

    /// `block` is the one that the target lies in.
    #[inline]
    pub fn postpone(&mut self, pointer: &Pointer, block: Option<Block>) -> Result {
        self.waiting.push(Lead::of(pointer, block), pointer.link)
    }

    /// Takes the surest step that is left, which may copy more. False if there is none, or if the
    /// traversal is to be repeated anyway.
    #[inline]
    pub fn step(&mut self, copier: &mut Copier) -> Result<bool> {
        if self.needs_full_record {
            return Ok(false);
        }
        if let Some(pointer) = self.waiting.pop_counted(&mut copier.leftovers().counted)? {
            return self.resolve(copier, pointer).map(|()| true);
        }
        let Some(lead) = self.waiting.surest() else {
            return Ok(self.placed.accept_presumed_array(copier)? || self.retry_unresolved(copier)?);
        };
        while let Some(link) = self.waiting.pop(lead) {
            let pointer = pointer_of(copier, link);
            // One that plainly leads to a container's element copies nothing, so the next can follow.
            if lead == Lead::Elsewhere
                && let Some(at) = self.lookup.element_at(copier.copies(), &pointer)?
                && !self.enclosing.has_end_at(copier.memory(), pointer.target)?
            {
                copier.out.store(link.slot, at.0);
            } else {
                return self.resolve(copier, pointer).map(|()| true);
            }
        }
        Ok(true)
    }

    /// Points the slot to its target's copy, which it makes if need be, or leaves it unresolved.
    pub fn resolve(&mut self, copier: &mut Copier, mut pointer: Pointer) -> Result {
        let (memory, site) = (copier.memory(), pointer.link.site);
        let is_stated = pointer.exact.is_some() || site.is(abi::HPVM_DC_TERMINATED);
        if !is_stated
            && !site.is(abi::HPVM_DC_SINGLE)
            && self.enclosing.has_end_at(memory, pointer.target)?
        {
            // Its mark is found by where its slot lies, which takes a record of all storage.
            self.needs_full_record |= !copier.out.records_all_storage();
            return self.unresolved.try_push(pointer.link);
        }
        let mut place = self.lookup.place_of(copier.copies(), &pointer, Ends::IfCertain)?;
        if self.may_measure(copier, &pointer, place)?
            && let Some(measured) = measure(copier, &mut self.enclosing, pointer)?
        {
            pointer = measured;
            place = self.lookup.place_of(copier.copies(), &pointer, Ends::IfCertain)?;
        }
        if place.is_none() && !copier.copies().is_planned() && !site.is(abi::HPVM_DC_POSITION) {
            match self.targets.copy(copier, &pointer)? {
                Target::Copied(copy) => place = Some(copy),
                Target::MaybeUnrecorded => self.needs_full_record = true,
                Target::Unknown => {}
            }
        }
        if is_stated {
            self.lookup.note_stated(&pointer)?;
        } else {
            place = place.filter(|place| self.enclosing.confirms(memory, &pointer, place));
        }
        let Some(place) = place else { return self.unresolved.try_push(pointer.link) };
        self.lookup.note_place(place);
        self.point_into(copier, &pointer, place)
    }

    /// Measuring reads the target, which must not be a container's end or spare capacity.
    fn may_measure(
        &mut self,
        copier: &mut Copier,
        pointer: &Pointer,
        place: Option<Region>,
    ) -> Result<bool> {
        let (site, target) = (pointer.link.site, pointer.target);
        let contents = Block::containing(target).map(|block| block.contents);
        let is_new_array = matches!(contents, Some(Contents::New { is_array: true, .. }));
        let is_open = pointer.exact.is_none() && (is_new_array || pointer.is_measurable());
        let Some(ty) = pointer.pointee.filter(|_| is_open) else { return Ok(false) };
        if site.is(abi::HPVM_DC_TERMINATED | abi::HPVM_DC_NEW_ARRAY) && contents.is_none() {
            return Ok(true);
        }
        Ok(match (place, contents) {
            (Some(place), _) => {
                place.origin == Origin::Guess
                    || place.holds(target, ty) == Holds::Bytes
                    || (place.origin == Origin::Stated && site.is(abi::HPVM_DC_TERMINATED))
            }
            (None, Some(Contents::Objects(tag))) => {
                self.targets.type_with_tag(copier, pointer, tag).is_none()
            }
            (None, _) if site.is(abi::HPVM_DC_SINGLE) => true,
            (None, _) => {
                let copies = copier.copies();
                let key = Slot::containing(target).map(|slot| copies.key(&slot)).transpose()?;
                key.is_none_or(|key| copies.entry(key).status() != Status::PartlyOwned)
                    && self.lookup.place_of(copies, pointer, Ends::Always)?.is_none()
            }
        })
    }

    /// Points the slot into `place`, which may not have been copied as the type pointed to.
    fn point_into(&mut self, copier: &mut Copier, pointer: &Pointer, place: Region) -> Result {
        let (slot, target) = (pointer.link.slot, pointer.target);
        copier.out.store(slot, (place.copy_of(target) + pointer.adjustment).0);
        let fits = pointer.len() <= place.end() - target;
        let found = pointer.pointee.filter(|ty| ty.size() > 0 && fits);
        let found = found.map(|ty| (ty, place.holds(target, ty)));

        // A reader is told of a pointer that does not lead to an object of its type.
        let is_end = target == place.end();
        let is_odd = pointer.pointee.is_some_and(|ty| ty.kind() != abi::HPVM_DC_BYTE)
            && found.is_none_or(|(_, holds)| holds == Holds::SomethingElse);
        if is_end || is_odd {
            copier.blocks().mark(slot, is_end)?;
        }
        match found.filter(|_| !copier.copies().is_planned()) {
            Some(found) => self.placed.visit(copier, pointer, place, found),
            None => Ok(()),
        }
    }

    /// Looks again for targets that may have been copied since. True if that has made more work.
    #[inline]
    fn retry_unresolved(&mut self, copier: &mut Copier) -> Result<bool> {
        if self.unresolved.is_empty() {
            return Ok(false);
        }
        let (memory, placed) = (copier.memory(), copier.copies().placed_count());
        let mut kept = 0;
        self.enclosing.forget_slots();
        for index in 0..self.unresolved.len() {
            let pointer = pointer_of(copier, self.unresolved[index]);
            let place = if self.enclosing.has_end_at(memory, pointer.target)? {
                self.enclosing.place_by_mark(memory, copier.copies(), &pointer)?
            } else {
                let place = self.lookup.place_of(copier.copies(), &pointer, Ends::Always)?;
                place.filter(|place| self.enclosing.confirms(memory, &pointer, place))
            };
            match place {
                Some(place) => self.point_into(copier, &pointer, place)?,
                None => {
                    self.unresolved[kept] = pointer.link;
                    kept += 1;
                }
            }
        }
        self.unresolved.truncate(kept);
        Ok(copier.copies().placed_count() > placed)
    }

    /// A pointer with a count of zero keeps its place if something else has brought that, and
    /// otherwise becomes null.
    pub fn resolve_empty(&mut self, copier: &mut Copier) -> Result {
        while let Some(link) = copier.leftovers().empty.pop() {
            let pointer = Pointer { pointee: None, ..pointer_of(copier, link) };
            let place = self.lookup.place_of(copier.copies(), &pointer, Ends::Always)?;
            if place.is_some_and(|place| pointer.target == place.end()) {
                copier.blocks().mark(link.slot, true)?;
            }
            copier.out.store(link.slot, place.map_or(0, |place| place.copy_of(pointer.target).0));
        }
        Ok(())
    }
}
