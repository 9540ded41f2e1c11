//! Keeps containers able to find keys that hold pointers, whose values have changed in the copy.
//!
//! Relocation preserves the order of addresses, so a tree that is sorted once stays sorted. It
//! does not preserve their hashes, so a table whose hashes have changed is an error unless a reader
//! can link it again.

use crate::{
    base::{abi, error::Result},
    order,
    write::{copy::Copier, field_path::bad_field},
};

/// Runs on the finished buffer.
#[inline]
pub fn check_keys(copier: &mut Copier) -> Result {
    if copier.leftovers().pointer_keyed.is_empty() { Ok(()) } else { check_each(copier) }
}

fn check_each(copier: &mut Copier) -> Result {
    let (root, all) = (copier.root(), std::mem::take(&mut copier.leftovers().pointer_keyed));
    let mut snapshot = copier.out.relocated()?;
    // A container that is part of a key was copied after the one that has the key.
    for container in all.iter().rev() {
        if container.ty.kind() == abi::HPVM_DC_TREE {
            snapshot.sort(container)?;
        } else if snapshot.hash_sum(container) != container.hash_sum
            && !order::can_relink(&snapshot.image(), root, container.ty)?
        {
            let problem = "would not find its keys, whose hashes change when they are copied, and a \
                           reader cannot link it again: the snapshot has untracked pointers, or the \
                           hash is not one that readers run; hash what the keys point to instead of \
                           their addresses, or use std::set or std::map";
            return Err(bad_field(root, container.ty, problem));
        }
    }
    snapshot.put_at_rest()?;
    copier.leftovers().pointer_keyed = all;
    Ok(())
}
