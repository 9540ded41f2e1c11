//! Checks every object of a snapshot against its schema.
//!
//! 1. `program` turns each type into a list of steps.
//! 2. `visit` runs them from each block. Each container claims the storage that it owns, and
//!    `pointers` sets the raw pointers aside. `walk` has the state that they share.
//! 3. `targets` checks the raw pointers, now that `locate` can say what lies at each offset.
//! 4. `tables` holds the slots that were met against those that relocation would move.

mod fields;
mod locate;
mod pointers;
mod program;
mod search;
mod survey;
mod tables;
mod targets;
mod terminators;
#[cfg(test)]
mod tests;
mod trust;
mod visit;
mod walk;

pub use crate::containers::Part;
pub use program::Checker;
pub use search::{Reference, Search};
pub use survey::{Provenance, Region, Survey, VtableUse};
pub use trust::{Trust, check_tracked};

use crate::{Result, containers::Validator, image::Image};
use walk::Walk;

impl Checker {
    /// `image` must have this checker's description. Gives what only a running program can confirm.
    pub fn validate(&self, image: &Image, trust: Trust) -> Result<Vec<VtableUse>> {
        Ok(self.walk(image, trust, false)?.vtables)
    }

    /// Like `validate`, and says where everything is.
    pub fn survey(&self, image: &Image, trust: Trust) -> Result<Survey> {
        self.walk(image, trust, true)
    }

    /// A pointer that relocation does not know of, as a view gets when an `optional` is filled.
    /// Any other fault ends the search.
    pub fn unlisted_pointer(&self, image: &Image) -> Option<usize> {
        let trust = Trust::of_own(image);
        let mut walk =
            self.has_changing_slots.then(|| Walk::new(self, image, trust, false).ok())??;
        let _ = walk.visit_blocks();
        walk.tables.unlisted_pointer(image)
    }

    /// For a checker that `with_own_models` has described. Checks the types that the snapshot's own
    /// schema has only as bytes, in which relocation knows of no pointer.
    pub fn check_unmodelled(&self, image: &Image) -> Result {
        let mut walk = Walk::new(self, image, Trust::of_own(image), false)?;
        walk.visit_blocks()?;
        let unlisted =
            walk.tables.unlisted_pointer(image).or(walk.tables.unlisted_unaligned(image));
        unlisted.map_or(Ok(()), |slot| Err(walk.fault(slot, "is a pointer that is not relocated")))
    }

    fn walk(&self, image: &Image, trust: Trust, is_survey: bool) -> Result<Survey> {
        if trust < Trust::Own {
            check_tracked(image.header.untracked)?;
        }
        let mut walk = Walk::new(self, image, trust, is_survey)?;
        walk.visit_blocks()?;
        walk.check_targets()?;
        walk.survey.vtables = walk.tables.check(image)?;
        Ok(walk.survey)
    }
}
