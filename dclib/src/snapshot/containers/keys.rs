//! Keeps containers able to find keys that hold pointers, whose values have changed in the copy.
//!
//! Relocation preserves the order of addresses, so a tree that is sorted once stays sorted. It
//! does not preserve their hashes, so a table whose hashes have changed is an error.

use super::{
    nodes::NodeLayout,
    tree::{Linker, Shape},
};
use crate::{
    abi,
    error::{Code, Error, Result},
    relocate::Landed,
    schema::Type,
    snapshot::Pass,
    units::{Address, Offset},
};
use std::cmp::Ordering;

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

/// The container that has `core` in it.
fn container(ty: Type, core: Address) -> Address {
    Address(core.0 - ty.count())
}

/// The hash that the user's function gives an element's key; zero for keys without pointers.
///
/// # Safety
/// `core` and `element` are parts of a usable table of type `ty`.
#[inline]
pub unsafe fn hash_of(ty: Type, core: Address, element: Address) -> u64 {
    let hash = ty.binding().and_then(|binding| binding.hash);
    // SAFETY: the caller's promise.
    hash.map_or(0, |hash| unsafe { hash(container(ty, core).pointer(), element.pointer()) })
}

impl Pass {
    /// Runs on the finished buffer.
    pub(in crate::snapshot) fn check_keys(&mut self) -> Result {
        let base = self.out.address(Offset::NULL);
        // SAFETY: the buffer is a whole snapshot.
        let buffer = unsafe { Landed::at(base) }?;
        buffer.rebase(base)?;
        // A container that is part of a key was copied after the one that has the key.
        while let Some(keyed) = self.keyed.pop() {
            let element = |index| {
                base + (keyed.first + index * keyed.layout.size + keyed.layout.element_offset).0
            };
            if keyed.ty.kind() == abi::HPVM_DC_TREE {
                self.sort_tree(keyed, base, element)?;
                continue;
            }
            // SAFETY: the buffer is relocated, so the table is usable.
            let hashes = (0..keyed.count)
                .map(|index| unsafe { hash_of(keyed.ty, base + keyed.core.0, element(index)) });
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
        buffer.rebase(Address::NULL)
    }

    fn sort_tree(
        &mut self,
        keyed: Keyed,
        base: Address,
        element: impl Fn(usize) -> Address,
    ) -> Result {
        let tree = container(keyed.ty, base + keyed.core.0);
        // SAFETY: the buffer is relocated, so the tree's elements are usable. Without a function,
        // each starts with a pointer.
        let less = |a: usize, b: usize| unsafe {
            let (a, b) = (element(a), element(b));
            match keyed.ty.binding().and_then(|binding| binding.less) {
                Some(less) => less(tree.pointer(), a.pointer(), b.pointer()) != 0,
                None if keyed.ty.is(abi::HPVM_DC_DESCENDING_ADDRESS) => {
                    a.read::<Address>() > b.read()
                }
                None => a.read::<Address>() < b.read(),
            }
        };
        if (1..keyed.count).all(|index| !less(index, index - 1)) {
            return Ok(());
        }
        let mut order = Vec::new();
        order.try_reserve_exact(keyed.count)?;
        order.extend(0..keyed.count);
        order.sort_unstable_by(|&a, &b| match (less(a, b), less(b, a)) {
            (true, _) => Ordering::Less,
            (_, true) => Ordering::Greater,
            _ => a.cmp(&b),
        });
        let node = |rank: usize| keyed.first + order[rank] * keyed.layout.size;
        Linker { shape: Shape::of(keyed.ty), out: &mut self.out, base, count: keyed.count, node }
            .link(keyed.core);
        Ok(())
    }
}
