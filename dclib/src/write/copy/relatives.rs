//! Pointers that count bytes from themselves. Each is a raw pointer until all the targets have their places.

use crate::{
    base::{
        address::Offset,
        error::{Result, TryGrow},
    },
    write::raw::Output,
};

/// Each one's place, and the value that stands for null.
#[derive(Default)]
pub struct Relatives(Vec<(Offset, u8)>);

impl Relatives {
    pub(super) fn add(&mut self, slot: Offset, null: u8) -> Result {
        self.0.try_push((slot, null))
    }

    #[inline]
    pub(super) fn restart(&mut self) {
        self.0.clear();
    }

    /// One that is untracked has been counted, and becomes null.
    #[inline]
    pub(super) fn finish(&mut self, out: &mut Output) -> Result {
        if self.0.is_empty() {
            return Ok(());
        }
        // A plan may come to an object twice.
        self.0.sort_unstable();
        self.0.dedup();
        self.0.drain(..).try_for_each(|(slot, null)| {
            let target = Some(out.load(slot)).filter(|at| (1..=out.used()).contains(at));
            out.store(slot, target.map_or(null.into(), |at| at.wrapping_sub(slot.0)));
            out.unmark(slot)
        })
    }
}
