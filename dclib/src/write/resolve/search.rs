//! Resolves the pointers whose target is not simply one block of a known type.

use super::{
    borders::Borders,
    enclosing::EnclosingSnapshot,
    lookup::{Ends, Lookup},
    measure::measure,
    placed::PlacedObjects,
    prefixes::{Need, Prefixes, check_shorter_storage},
    rooms::end_at_array,
    targets::{Target, Targets},
    texts::constant_range,
    waiting::{Lead, Waiting, join_overlapping},
};
use crate::{
    base::{
        abi,
        error::{Result, TryGrow},
    },
    heap::{Block, Contents, Slot},
    types::{
        fields::{Field, Side},
        layout::Holds,
    },
    write::{
        copy::{Copier, LONG_TEXT, Origin, Pointer, Region, Status},
        raw::Link,
    },
};
use hpvm_format::{WORD, image};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Search {
    waiting: Waiting,
    pub lookup: Lookup,
    targets: Targets,
    placed: PlacedObjects,
    prefixes: Prefixes,
    borders: Borders,
    /// Long strings that end in one that has been copied, each with whether it is constant.
    texts: Vec<(Pointer, bool)>,
    pub enclosing: EnclosingSnapshot,
    /// Nothing that had been copied held their targets when their turn came.
    pub unresolved: Vec<Link>,
    /// One of them can only be resolved by a traversal that records all storage.
    needs_full_record: bool,
    /// How many of the counted pointers that are left over are known to be views.
    views: usize,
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
        self.prefixes.clear();
        self.borders.clear();
        self.texts.clear();
        self.unresolved.clear();
        (self.needs_full_record, self.views) = (false, 0);
    }

    /// `block` is the one that the target lies in.
    #[inline]
    pub fn postpone(&mut self, pointer: &Pointer, block: Option<Block>) -> Result {
        self.waiting.push(Lead::of(pointer, block), pointer.link)
    }

    /// Whether it is the turn of a smart pointer. A counted array may hold its target, and so goes first.
    /// A view mostly leads into what something else owns, and so waits.
    #[inline]
    pub fn lets_owners_go(&mut self, copier: &mut Copier) -> bool {
        let left = copier.leftovers();
        if left.owners.is_empty() || self.needs_full_record || self.waiting.has_counted() {
            return false;
        }
        let new = left.counted.iter().skip(self.views);
        self.views += new.take_while(|own| own.link.site.is(abi::HPVM_DC_VIEW)).count();
        self.views >= left.counted.len()
    }

    /// Takes the surest step that is left, which may copy more. False if there is none, or if the
    /// traversal is to be repeated anyway.
    #[inline]
    pub fn step(&mut self, copier: &mut Copier) -> Result<bool> {
        if self.needs_full_record {
            return Ok(false);
        }
        self.views = 0;
        if let Some(batch) = self.waiting.next_batch(&mut copier.leftovers().counted)
            && !copier.copies().is_planned()
        {
            join_overlapping(batch, copier.copies())?;
        }
        if let Some(pointer) = self.waiting.pop_counted() {
            return self.resolve(copier, pointer).map(|()| true);
        }
        let Some(lead) = self.waiting.surest() else {
            return Ok(self.copy_texts(copier)?
                || self.placed.accept_presumed_array(copier)?
                || self.retry_unresolved(copier)?);
        };
        while let Some(link) = self.waiting.pop(lead) {
            let pointer = pointer_of(copier, link);
            // One that plainly leads into what has been copied brings nothing, so the next can follow.
            if link.site.is(abi::HPVM_DC_CAPACITY) && Slot::containing(pointer.target).is_none() {
                copier.leftovers().empty.try_push(link)?;
            } else if !self.point_to_element(copier, &pointer)? {
                return self.resolve(copier, pointer).map(|()| true);
            }
        }
        Ok(true)
    }

    /// Does what `resolve` would, if the target is plainly an object of its type that has been copied.
    #[inline(always)]
    pub fn point_to_element(&mut self, copier: &mut Copier, pointer: &Pointer) -> Result<bool> {
        let (memory, &Pointer { link, target, .. }) = (copier.memory(), pointer);
        let Some(place) = self.lookup.element_at(copier.copies(), pointer)? else {
            return Ok(false);
        };
        let is_in_doubt = match place.origin {
            Origin::Owned => self.enclosing.has_end_at(memory, target)?,
            _ => self.enclosing.has(memory, target),
        };
        if is_in_doubt {
            return Ok(false);
        }
        let at = place.copy_of(target);
        let is_single = place.origin == Origin::Owned && place.ty == pointer.pointee;
        if place.is_array || !is_single || self.borders.may_be_end(link.site)? {
            self.borders.note(pointer, place, false)?;
        }
        copier.out.store(link.slot, at.0);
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
        let mut is_constant = false;
        if pointer.exact.is_none() && !copier.copies().is_planned() {
            is_constant = self.widen(copier, &mut pointer, &mut place)?;
        }
        let is_long_text =
            (is_constant || site.is(abi::HPVM_DC_TERMINATED)) && pointer.len() >= LONG_TEXT;
        if place.is_none()
            && is_long_text
            && copier.copies().stated()?.overlaps(pointer.target, pointer.len())
        {
            return self.texts.try_push((pointer, is_constant));
        }
        if place.is_none() && may_copy(copier, &pointer)? {
            place = self.copy(copier, &pointer, is_constant)?;
        }
        if is_stated {
            self.lookup.note_stated(&pointer)?;
            place.map_or(Ok(()), |place| check_shorter_storage(copier, &pointer, &place))?;
        } else {
            place = place.filter(|place| self.enclosing.confirms(memory, &pointer, place));
        }
        let Some(place) = place else { return self.unresolved.try_push(pointer.link) };
        self.point_into(copier, &pointer, place)
    }

    fn copy(
        &mut self,
        copier: &mut Copier,
        pointer: &Pointer,
        is_constant: bool,
    ) -> Result<Option<Region>> {
        let target = match is_constant {
            true => self.targets.copy_stated(copier, pointer, Some(image::Origin::Literal))?,
            false => self.targets.copy(copier, pointer)?,
        };
        self.needs_full_record |= matches!(target, Target::MaybeUnrecorded);
        let Target::Copied(place) = target else { return Ok(None) };
        self.prefixes.note_copied(copier, pointer).map(|()| Some(place))
    }

    /// From the lowest address on, so that the longest of those with one terminator holds the others.
    #[inline]
    fn copy_texts(&mut self, copier: &mut Copier) -> Result<bool> {
        if self.texts.is_empty() {
            return Ok(false);
        }
        let mut texts = std::mem::take(&mut self.texts);
        texts.sort_by_key(|(pointer, _)| pointer.target);
        let mut last: Option<Region> = None;
        for (pointer, is_constant) in texts {
            let holds = |own: &Region| {
                own.ty == pointer.pointee && pointer.target + pointer.len() <= own.end()
            };
            if !last.as_ref().is_some_and(holds) {
                last = self.copy(copier, &pointer, is_constant)?;
            }
            last.map_or(Ok(()), |place| self.point_into(copier, &pointer, place))?;
        }
        Ok(true)
    }

    /// For a pointer without a count that needs more than has been copied at its target, or constant
    /// characters. Gives whether it is the latter.
    fn widen(
        &mut self,
        copier: &mut Copier,
        pointer: &mut Pointer,
        place: &mut Option<Region>,
    ) -> Result<bool> {
        let target = pointer.target;
        let text = pointer
            .pointee
            .filter(|ty| ty.is(abi::HPVM_DC_TEXT) && Slot::containing(target).is_none());
        let known = match place {
            None if text.is_some() => {
                self.lookup.place_of(copier.copies(), pointer, Ends::Always)?
            }
            _ => *place,
        };
        let known = known.filter(Region::is_stated_array);
        if (place.is_some() && known.is_none()) || self.enclosing.has(copier.memory(), target) {
            return Ok(false);
        }
        let constant = text.map_or(Ok(None), |ty| constant_range(copier, pointer, known, ty))?;
        match (constant, known) {
            (Some(wider), _) => *pointer = wider,
            (None, Some(known)) => match self.prefixes.need(copier, pointer, &known)? {
                Need::Nothing => return Ok(false),
                Need::Block => self.lookup.want_all(target)?,
                Need::Text(wider) => *pointer = wider,
            },
            (None, None) => return Ok(false),
        }
        *place = self.lookup.place_of(copier.copies(), pointer, Ends::IfCertain)?;
        Ok(constant.is_some())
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
        self.borders.note(pointer, &place, false)?;
        let fits = pointer.len() <= place.end() - target;
        let found = pointer.pointee.filter(|ty| ty.size() > 0 && fits);
        let mut found = found.map(|ty| (ty, place.holds(target, ty)));
        // No object has been built at the end of a counted range, in the room that follows it.
        if found.is_some_and(|(ty, holds)| holds == Holds::Bytes && ty.needs_fixup())
            && Field::of(pointer.link.site)?.start.is_some()
        {
            found = None;
        }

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
            let has_end = self.enclosing.has_end_at(memory, pointer.target)?;
            let place = if has_end {
                self.enclosing.place_by_mark(memory, copier.copies(), &pointer)?
            } else {
                let place = self.lookup.place_of(copier.copies(), &pointer, Ends::Always)?;
                place.filter(|place| self.enclosing.confirms(memory, &pointer, place))
            };
            match place {
                Some(place) => {
                    self.point_into(copier, &pointer, place)?;
                    if has_end && pointer.target == place.end() {
                        self.borders.confirm(pointer.link, Side::End);
                    }
                }
                None => {
                    self.unresolved[kept] = pointer.link;
                    kept += 1;
                }
            }
        }
        self.unresolved.truncate(kept);
        Ok(copier.copies().placed_count() > placed)
    }

    /// A pointer with a count of zero keeps its place if something else has brought that. Otherwise it
    /// leads to the end of the array beside it that it lies past, or becomes null.
    #[inline]
    pub fn resolve_empty(&mut self, copier: &mut Copier) -> Result {
        let (mut rooms, mut nulled) = (Vec::new(), FxHashMap::default());
        while let Some(link) = copier.leftovers().empty.pop() {
            if link.site.is(abi::HPVM_DC_CAPACITY) {
                rooms.try_push(link)?;
            } else if !self.place_empty(copier, link)? {
                let field = Field::of(link.site)?;
                if field.side == Some(Side::End) && end_at_array(copier, link, &field)? {
                    continue;
                }
                if !self.unresolved.is_empty() {
                    nulled.try_reserve(1)?;
                    nulled.insert(link.slot.0, copier.out.target(link));
                }
                copier.out.store(link.slot, 0);
            }
        }
        // The end of an empty array goes with its start.
        for link in
            if nulled.is_empty() { Vec::new() } else { std::mem::take(&mut self.unresolved) }
        {
            let start = Field::of(link.site)?.start.map(|own| link.slot.0.wrapping_add_signed(own));
            match start.and_then(|slot| nulled.get(&slot)) == Some(&copier.out.target(link)) {
                true => copier.out.store(link.slot, 0),
                false => self.unresolved.try_push(link)?,
            }
        }
        rooms.into_iter().try_for_each(|link| self.resolve_room(copier, link))
    }

    /// For a stated capacity. What lies at its target may be a neighbour, so its array comes first.
    fn resolve_room(&mut self, copier: &mut Copier, link: Link) -> Result {
        let field = Field::of(link.site)?;
        let is_null = |&distance: &isize| copier.out.load_beside(link, distance, WORD) == 0;
        if !field.arrays.is_empty() && field.arrays.iter().all(is_null) {
            copier.out.store(link.slot, 0);
        } else if !end_at_array(copier, link, &field)? && !self.place_empty(copier, link)? {
            self.unresolved.try_push(link)?;
        }
        Ok(())
    }

    /// False if nothing has brought its place.
    pub fn place_empty(&mut self, copier: &mut Copier, link: Link) -> Result<bool> {
        let pointer = Pointer { pointee: None, ..pointer_of(copier, link) };
        let Some(place) = self.lookup.place_of(copier.copies(), &pointer, Ends::Always)? else {
            return Ok(false);
        };
        if pointer.target == place.end() {
            copier.blocks().mark(link.slot, true)?;
        }
        copier.out.store(link.slot, place.copy_of(pointer.target).0);
        self.borders.note(&pointer, &place, true).map(|()| true)
    }

    pub fn settle_borders(&mut self, copier: &mut Copier) -> Result {
        self.borders.settle(copier, &mut self.enclosing)
    }
}

/// A plan has placed all but what a hook makes anew each time that it runs.
fn may_copy(copier: &mut Copier, pointer: &Pointer) -> Result<bool> {
    if pointer.link.site.is(abi::HPVM_DC_POSITION) {
        return Ok(false);
    }
    if !copier.copies().is_planned() || pointer.exact.is_some() {
        return Ok(true);
    }
    let Some(block) = Block::containing(pointer.target) else { return Ok(false) };
    let copies = copier.copies();
    let is_owned = copies.owned()?.overlaps(block.start, block.size);
    Ok(!is_owned && copies.index()?.near(block.start).next().is_none())
}
