//! Keeps containers able to find keys that hold pointers, whose values have changed in the copy.
//!
//! Relocation preserves the order of addresses, so a tree that is sorted once stays sorted. It
//! does not preserve their hashes, so a table whose hashes have changed is an error.

use crate::{
    base::{
        abi,
        address::{Address, Offset},
        error::{Code, Error, Result},
        snapshot::SnapshotMut,
    },
    types::{tables::Type, trees, vtables},
    write::Pass,
};
use hpvm_format::validate::NodeLayout;

/// A copied container whose keys hold pointers. Its nodes lie side by side.
#[derive(Clone, Copy)]
pub struct Keyed {
    pub ty: Type,
    pub core: Offset,
    pub first: Offset,
    pub layout: NodeLayout,
    pub count: usize,
    /// Of the original's keys.
    pub hash_sum: u64,
}

/// The hash that the user's function gives an element's key; zero for keys without pointers.
///
/// # Safety
/// `core` and `element` are parts of a usable table of type `ty`.
#[inline]
pub unsafe fn hash_of(ty: Type, core: Address, element: Address) -> u64 {
    let hash = ty.binding().and_then(|binding| binding.hash);
    // SAFETY: the caller's promise.
    hash.map_or(0, |hash| unsafe { hash(ty.container(core).pointer(), element.pointer()) })
}

impl Pass {
    /// Runs on the finished buffer.
    pub(in crate::write) fn check_keys(&mut self) -> Result {
        let base = self.out.address(Offset::NULL);
        // SAFETY: the buffer is a whole snapshot.
        let mut buffer =
            SnapshotMut::new(unsafe { base.bytes_mut(self.out.header().size as usize) })?;
        vtables::relocate(&mut buffer, base)?;
        // A container that is part of a key was copied after the one that has the key.
        while let Some(keyed) = self.keyed.pop() {
            let node = |index| base + (keyed.first + index * keyed.layout.size).0;
            let lead = keyed.layout.element_offset;
            if keyed.ty.kind() == abi::HPVM_DC_TREE {
                // SAFETY: the buffer is relocated, so the tree is usable.
                unsafe { trees::sort(keyed.ty, base + keyed.core.0, lead, keyed.count, node) }?;
                continue;
            }
            // SAFETY: the buffer is relocated, so the table is usable.
            let hashes = (0..keyed.count)
                .map(|index| unsafe { hash_of(keyed.ty, base + keyed.core.0, node(index) + lead) });
            if hashes.fold(0, u64::wrapping_add) != keyed.hash_sum {
                return Err(Error::new(
                    Code::BadObject,
                    format!(
                        "{} would not find its keys, whose hashes change when they are copied; \
                         hash what the keys point to instead of their addresses, or use std::set \
                         or std::map",
                        self.path_to(keyed.ty)
                    ),
                ));
            }
        }
        buffer.relocate_without_vtables(Address::NULL)
    }
}
