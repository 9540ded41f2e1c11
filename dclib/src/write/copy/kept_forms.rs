//! The stored forms that one snapshot has made.

use crate::{
    base::{
        address::{Address, Offset},
        error::Result,
    },
    types::{
        forms::{Form, Stored},
        tables::Type,
    },
    write::raw::Output,
};
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Default)]
pub struct Forms {
    /// They live until the snapshot is done, since their pointers are followed later, and since
    /// no other object may come to lie at an address that has been recorded.
    pub(super) kept: Vec<Stored>,
    /// By the object's address and type. A further traversal must meet the same addresses.
    pub(super) of_objects: FxHashMap<(Address, u64), Address>,
    /// The lasting objects whose elements can be listed.
    pub containers: Vec<(Form, Type, Address)>,
    /// The offset of each form, and that of its object.
    pub(super) links: Vec<(Offset, Offset)>,
    /// The objects that a plan has come to, which it may do twice.
    pub(super) planned: FxHashSet<Offset>,
    /// If it is there, lasting objects are only listed here, for a digest.
    pub passed_over: Option<Vec<(Form, Address)>>,
}

impl Forms {
    #[inline]
    pub(super) fn restart(&mut self) {
        if !self.links.is_empty() {
            self.links.clear();
            self.planned.clear();
        }
    }

    /// Points each form to its object. That comes last, since copying a form zeroes the slot.
    #[inline]
    pub(super) fn link(&self, out: &mut Output) -> Result {
        self.links.iter().try_for_each(|&(form, room)| out.point(form, room))
    }

    /// Ends a snapshot.
    #[inline]
    pub fn release(&mut self) {
        if !self.kept.is_empty() {
            self.kept.clear();
            self.of_objects.clear();
            self.containers.clear();
        }
    }
}
