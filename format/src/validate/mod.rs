//! Checks every object of a snapshot against its schema.
//!
//! 1. `program` turns each type into a list of steps.
//! 2. `visit` runs them from each block. Each container claims the storage that it owns, and
//!    `pointers` sets the raw pointers aside. `walk` has the state that they share, and `unvisited`
//!    the work that is left.
//! 3. `starts` settles the usual pointer, which leads to one object. If others are left, the walk is
//!    repeated to keep every region, and `targets` checks them by what `locate` finds at each offset.
//! 4. `forms` pairs each room for a rebuilt object with its stored form.
//! 5. `tables` and `symbols` hold the slots that were met against those that relocation would move.

#[cfg(test)]
mod agreement;
mod fields;
mod forms;
mod locate;
mod pointers;
mod program;
mod search;
mod starts;
mod survey;
mod symbols;
mod tables;
mod targets;
mod terminators;
#[cfg(test)]
mod tests;
mod trust;
mod unvisited;
mod visit;
mod walk;

pub use crate::containers::Part;
pub use forms::StoredForm;
pub use program::Checker;
pub use program::stored_value;
pub use search::{Reference, Search};
pub use survey::{Provenance, Region, Survey, VtableUse};
pub use trust::{Trust, check_tracked};

use crate::{
    Result,
    bits::Room,
    containers::Validator,
    image::{Block, Image, Origin},
    schema::TypeId,
};
use walk::{Keeps, Walk};

impl Checker {
    /// `image` must have this checker's description. Gives what only a running program can confirm.
    pub fn validate(&self, image: &Image, trust: Trust) -> Result<Vec<VtableUse>> {
        if image.has_forms() {
            return Ok(self.survey(image, trust)?.vtables);
        }
        match self.validate_without_regions(image, trust)? {
            Some(vtables) => Ok(vtables),
            None => Ok(self.walk(image, trust, Keeps::Regions)?.vtables),
        }
    }

    /// Like `validate`, and says where everything is.
    pub fn survey(&self, image: &Image, trust: Trust) -> Result<Survey> {
        self.walk(image, trust, Keeps::All)
    }

    /// A pointer that relocation does not know of, as a view gets when an `optional` is filled.
    /// Any other fault ends the search.
    pub fn unlisted_pointer(&self, image: &Image) -> Option<usize> {
        self.has_changing_slots.then_some(())?;
        let mut room = Room::default();
        let sets = room.sets(image.objects_end()).ok()?;
        let mut walk = Walk::new(self, image, Trust::of_own(image), Keeps::Nothing, sets);
        walk.checks_conditions = false;
        let _ = walk.visit_blocks();
        walk.tables.unlisted_pointer(image)
    }

    /// For a checker that `with_own_models` has described. Checks the types that the snapshot's own
    /// schema has only as bytes, in which relocation knows of no pointer.
    pub fn check_unmodelled(&self, image: &Image) -> Result {
        let mut room = Room::default();
        let sets = room.sets(image.objects_end())?;
        let mut walk = Walk::new(self, image, Trust::of_own(image), Keeps::Nothing, sets);
        walk.visit_blocks()?;
        let unlisted =
            walk.tables.unlisted_pointer(image).or(walk.tables.unlisted_unaligned(image));
        unlisted.map_or(Ok(()), |slot| Err(walk.fault(slot, "is a pointer that is not relocated")))
    }

    /// `None` if that cannot decide.
    #[inline]
    fn validate_without_regions(
        &self,
        image: &Image,
        trust: Trust,
    ) -> Result<Option<Vec<VtableUse>>> {
        trust.check_tracked(image)?;
        if !self.may_need_no_regions(image) {
            return Ok(None);
        }
        let mut room = Room::default();
        let sets = room.sets(image.objects_end())?;
        let mut walk = Walk::new(self, image, trust, Keeps::Pointers, sets);
        let visited = walk.visit_blocks();
        if walk.needs_regions {
            return Ok(None);
        }
        visited?;
        if !walk.pending.is_empty() || !walk.survey.placed.is_empty() {
            return Ok(None);
        }
        walk.tables.check(image).map(Some)
    }

    /// Whether the root is a block to itself, and no pointer is marked or object placed.
    #[inline]
    fn may_need_no_regions(&self, image: &Image) -> bool {
        let (root, program) = (image.header.root as usize, self.program(TypeId::ROOT));
        let is_root = |block: Block| {
            (block.at, self.type_of(block.ty)) == (root, Some(TypeId::ROOT))
                && (block.len == program.size || program.is_open_ended)
        };
        let last = image.blocks().next_back().flatten();
        image.header.marks == 0
            && last.is_some_and(|last| last.origin != Origin::Placement)
            && image.blocks().flatten().any(is_root)
    }

    #[inline(never)]
    fn walk(&self, image: &Image, trust: Trust, keeps: Keeps) -> Result<Survey> {
        trust.check_tracked(image)?;
        let mut room = Room::default();
        let sets = room.sets(image.objects_end())?;
        let mut walk = Walk::new(self, image, trust, keeps, sets);
        walk.visit_blocks()?;
        walk.check_targets()?;
        walk.survey.vtables = walk.tables.check(image)?;
        Ok(walk.survey)
    }
}
