//! This process's vtable pointers for a snapshot's symbols.
#![forbid(unsafe_code)]

use super::{named, stored::StoredSchema, vtable_group};
use crate::base::{address::Address, error::Result, snapshot::SnapshotMut};
use hpvm_format::image::Image;

/// Makes all pointers assume that the snapshot lies at `new` in this process. At null, it clears the
/// vtable pointers.
#[inline(always)]
pub fn relocate(snapshot: &mut SnapshotMut, new: Address) -> Result {
    if snapshot.fixed_header().symbols > 0 {
        if new.is_null() { snapshot.set_vtables(None) } else { fill_in(snapshot) }?;
    }
    snapshot.move_pointers(new)
}

/// Gives each vtable pointer this process's value.
pub fn fill_in(snapshot: &mut SnapshotMut) -> Result {
    if snapshot.fixed_header().symbols == 0 {
        return Ok(());
    }
    let groups = groups(&snapshot.image())?;
    snapshot.set_vtables(Some(&groups))
}

/// Whether the vtable pointers are this process's, going by the first.
pub fn are_own(image: &Image) -> Result<bool> {
    let Some(first) = image.symbol(0) else { return Ok(true) };
    let group = groups(image)?.get(first.class as usize).copied();
    Ok(group.zip(image.class(first.class)).is_some_and(|(group, class)| match class.is_named() {
        // The slot itself may have been set since.
        true => class.id == group.0 as u64,
        false => {
            image.word(first.slot.min(image.objects_end())) == group.0 + first.distance as usize
        }
    }))
}

/// The vtable group of each of the snapshot's classes, or the address of what it names.
pub fn groups(image: &Image) -> Result<Vec<Address>> {
    let mut groups = Vec::new();
    groups.try_reserve_exact(image.classes().len())?;
    for class in image.classes() {
        groups.push(match class.is_named() {
            true => named::address_of(&StoredSchema::of(image)?.checker, class)?,
            false => vtable_group::start(image, class)?,
        });
    }
    Ok(groups)
}
