//! What the copy step has met and cannot finish. Plain raw pointers are in the output's own list.

use super::{owners::Owners, pointer::Pointer};
use crate::{
    base::address::Address,
    heap::TagId,
    types::{named::Nameless, tables::Type},
    write::raw::{Link, PointerKeyed},
};

#[derive(Default)]
pub struct Leftovers {
    /// Smart pointers, for `resolve`.
    pub owners: Owners,
    /// Pointers with a stated extent, for `resolve`.
    pub counted: Vec<Pointer>,
    /// Those with a count of zero, for `resolve`.
    pub empty: Vec<Link>,
    /// The element after each `shared_ptr` to the start of a container that it owns, for `resolve`.
    pub after_aliases: Vec<Pointer>,
    /// Pointers to functions and globals that have no name, for `report`.
    pub code_pointers: Vec<(Link, Nameless)>,
    /// For `report`, each with the field that has led there.
    pub doubts: Vec<(Type, Doubt)>,
    /// For `report`: the fields whose copy may be wrong, each with why and what to do.
    pub suspects: Vec<(Type, String)>,
    /// For `containers::check_keys`.
    pub pointer_keyed: Vec<PointerKeyed>,
}

impl Leftovers {
    /// All but the doubts and suspects, which a traversal by plan would not come across again.
    #[inline]
    pub(super) fn restart(&mut self) {
        self.owners.clear();
        self.counted.clear();
        self.empty.clear();
        self.after_aliases.clear();
        self.code_pointers.clear();
        self.pointer_keyed.clear();
    }
}

/// Why something that was copied as bytes may hide pointers.
#[derive(Clone, Copy)]
pub enum Doubt {
    UnknownType(TagId),
    /// These have been found to hold objects.
    Bytes {
        from: Address,
        len: usize,
    },
    /// A hook has put an address into a member that is not understood.
    HookedAddress,
}
