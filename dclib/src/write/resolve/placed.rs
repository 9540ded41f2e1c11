//! Objects that a pointer finds in bytes that were copied without a type, or as the wrong one.
//! Their own pointers have yet to be followed.

use crate::{
    base::{
        abi,
        address::{Address, Offset},
        error::{Result, TryGrow},
    },
    heap::Block,
    types::{layout::Holds, tables::Type},
    write::{
        copy::{
            Copier, Doubt, Origin, Pointer, Region,
            inference::{is_array_of, is_overruled},
            presumed::is_full_of,
        },
        raw::{Link, Task},
    },
};
use rustc_hash::FxHashSet;

#[derive(Default)]
pub struct PlacedObjects {
    /// By start, length, fingerprint and copy. The index of regions may miss one among overlapping
    /// ones; this cannot, so a cycle always ends.
    seen: FxHashSet<(Address, usize, u64, Offset)>,
    /// Untyped blocks that are arrays of this type unless a larger type turns up.
    presumed_arrays: Vec<(Region, Link)>,
}

impl PlacedObjects {
    pub fn clear(&mut self) {
        self.seen.clear();
        self.presumed_arrays.clear();
    }

    /// `pointer` leads to a `ty` in `place`, which `holds` this at the target.
    pub fn visit(
        &mut self,
        copier: &mut Copier,
        pointer: &Pointer,
        place: Region,
        (ty, holds): (Type, Holds),
    ) -> Result {
        let objects = pointer.region(place.copy_of(pointer.target), Origin::Placed);
        let guessed = Block::containing(place.from).filter(|_| place.origin == Origin::Guess);
        let is_untyped = guessed.is_some_and(|block| block.contents.is_untyped());
        let within = place.ty.is_none_or(|ty| ty.kind() == abi::HPVM_DC_BYTE).then_some(place.at);
        match (holds, place.ty) {
            (Holds::Bytes, _) if ty.needs_fixup() => {
                if !self.add(copier, objects, within)? || pointer.exact.is_some() {
                    return Ok(());
                }
                let is_bytes = place.ty.is_none() && pointer.target == place.from;
                if guessed.is_some_and(|block| is_bytes && is_array_of(block, ty)) {
                    self.presumed_arrays.try_push((place, pointer.link))?;
                } else if !(is_untyped && place.ty.is_none()) {
                    // The pointer may be to an array, and nothing says how long.
                    let len = ty.size().min(place.end() - objects.end());
                    copier.doubt(pointer.link.site, Doubt::Bytes { from: objects.end(), len })?;
                }
            }
            (holds, Some(guess)) if is_untyped && is_overruled(guess, holds, ty) => {
                copier.copies().note_overlap();
                self.add(copier, objects, within)?;
            }
            // The pointer is to a part of what was copied, or just past a member array.
            _ => {}
        }
        Ok(())
    }

    /// Follows the pointers of objects whose bytes are in the buffer. False if that has been done.
    fn add(&mut self, copier: &mut Copier, region: Region, within: Option<Offset>) -> Result<bool> {
        let Some(objects @ Task { ty, .. }) = region.objects() else { return Ok(false) };
        let covers = |other: &Region| {
            region.end() <= other.end() && other.holds(region.from, ty) == Holds::That
        };
        self.seen.try_reserve(1)?;
        if copier.copies().placed()?.near(region.from).any(covers)
            || !self.seen.insert((region.from, region.len, ty.fingerprint(), region.at))
        {
            return Ok(false);
        }
        copier.copies().record_placed(region)?;
        copier.out.require_align(ty.align());
        copier.blocks().add_placed(region.at, region.len, ty, within)?;
        copier.fix_up(objects).map(|()| true)
    }

    /// Takes one more block for the array that it was presumed to be. False if none is left.
    pub fn accept_presumed_array(&mut self, copier: &mut Copier) -> Result<bool> {
        let Some((block, Link { site, .. })) = self.presumed_arrays.pop() else { return Ok(false) };
        let ty = site.required_element()?;
        if copier.copies().placed()?.near(block.from).any(|first| first.len > ty.size()) {
            return Ok(true);
        }
        let tracked = Block::containing(block.from);
        if !tracked.map_or(Ok(true), |tracked| is_full_of(copier, site, tracked, ty))? {
            return Ok(true);
        }
        for offset in (0..block.len).step_by(ty.size()) {
            let element = Task::one(ty, block.at + offset, block.from + offset);
            if !copier.copies().placed()?.overlaps(element.from, ty.size()) {
                copier.copies().record_placed(Region::of(element, Origin::Guess, true))?;
                copier.blocks().add_placed(element.at, ty.size(), ty, Some(block.at))?;
                copier.fix_up(element)?;
            }
        }
        Ok(true)
    }
}
