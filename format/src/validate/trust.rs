//! How far a snapshot's sender is believed.

use crate::{Cause, Refusal, Result, image::Image};

/// How much is taken on trust.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trust {
    None,
    /// Leaves out the checks that an honest program's graph can fail.
    Sender,
    /// Also lets pointers keep their bits, as they may in the process that they came from.
    Own,
}

impl Trust {
    /// The least that a snapshot passes with if an honest program has taken it.
    pub(super) fn of_own(image: &Image) -> Self {
        if image.header.untracked == 0 { Self::Sender } else { Self::Own }
    }

    #[inline]
    pub(super) fn check_tracked(self, image: &Image) -> Result {
        if self == Self::Own { Ok(()) } else { check_tracked(image.header.untracked) }
    }
}

/// `count` is the header's.
#[inline]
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
