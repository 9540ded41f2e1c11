//! Checks every object of a snapshot against its schema.
//!
//! `program` turns each type into a list of steps. `walk` runs them from each block, and claims the
//! storage that containers own (`sequences`, `nodes`). Raw pointers may lead anywhere, so `targets`
//! checks them last, when `locate` can say what lies at each offset.

mod fields;
mod locate;
mod nodes;
mod program;
mod records;
mod sequences;
mod survey;
mod tables;
mod targets;
mod terminators;
#[cfg(test)]
mod tests;
mod walk;

pub use nodes::{NodeLayout, TreeLinks};
pub use program::Checker;
pub use survey::{Part, Region, Source, Survey, VtableUse};

use crate::{Cause, Refusal, Result, image::Image};
use walk::Walk;

/// How much is taken on trust.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trust {
    None,
    /// Leaves out the checks that an honest program's graph can fail.
    Sender,
    /// Also lets pointers keep their bits, as they may in the process that they came from.
    Own,
}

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
        let trust = if image.header.untracked == 0 { Trust::Sender } else { Trust::Own };
        let mut walk =
            self.has_changing_slots.then(|| Walk::new(self, image, trust, false).ok())??;
        let _ = walk.visit_blocks();
        walk.unlisted_pointer()
    }

    fn walk(&self, image: &Image, trust: Trust, is_survey: bool) -> Result<Survey> {
        if trust < Trust::Own {
            check_tracked(image.header.untracked)?;
        }
        let mut walk = Walk::new(self, image, trust, is_survey)?;
        walk.visit_blocks()?;
        walk.check_targets()?;
        walk.check_tables()?;
        Ok(walk.survey)
    }
}

/// `count` is the header's.
pub fn check_tracked(count: u64) -> Result {
    if count == 0 {
        return Ok(());
    }
    Err(Refusal::new(
        Cause::UntrackedPointer,
        format!(
            "the snapshot has untracked pointers ({count}), which mean nothing outside the process \
             that took it; mend the fields that it reported, or take it with Untracked::null"
        ),
    ))
}
