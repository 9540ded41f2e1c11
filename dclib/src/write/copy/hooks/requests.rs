//! `buf.copy` and `buf.copy_array`, which a hook calls while it runs.

use super::{
    call::{Call, Filling},
    parts::{each_raw_pointer, has_hook},
    temporaries::{copy_temporary_array, is_in_temporary, with_local},
};
use crate::{
    base::{
        address::{Address, Offset},
        error::Result,
    },
    types::tables::Root,
    write::{
        copy::{
            copier::Copier,
            extent::checked_len,
            regions::{Origin, Region},
        },
        raw::Task,
    },
};
use hpvm_format::WORD;

/// What a copied pointer holds in the scratch copy, so that setting it to null shows.
fn placeholder_for(pointer: Address) -> Address {
    const NEVER_MAPPED: Address = Address(0x100);
    if pointer.is_null() { pointer } else { NEVER_MAPPED }
}

/// Fills `member` of the scratch copy from the object at `from`.
pub fn copy(
    copier: &mut Copier,
    call: &mut Call,
    member: Address,
    from: Address,
    root: Root,
) -> Result {
    copier.out.require_align(root.align());
    let (memory, (part, ty)) = (copier.memory(), call.locate(member, root.ty())?);
    if from == member {
        return Ok(());
    }
    memory.copy_values(ty, &mut call.scratch.bytes_mut()[part.clone()], from);
    each_raw_pointer(ty, 0, &mut |offset| {
        call.scratch.set_pointer(
            part.start + offset,
            placeholder_for(memory.read::<Address>(from + offset)),
        )
    });
    // A hook inside the member must run now, so that this one can go on to change its results.
    let is_lasting = from - call.object.from < call.object.ty.size();
    if is_lasting && !has_hook(ty) {
        return call.record(part, ty, Filling::Object(from));
    }
    let object = Task::one(ty, call.object.at + part.start, from);
    copier.copy_values(ty, object.at, from);
    if is_lasting {
        copier.fix_up(object)?;
    } else {
        with_local(copier, call, |copier| {
            copier.copies().record_part(Region::of(object, Origin::Stated, false))?;
            copier.fix_up(object)
        })?;
    }
    let written = copier.out.address(object.at);
    memory.copy_values(ty, &mut call.scratch.bytes_mut()[part.clone()], written);
    call.record(part, ty, Filling::Written)
}

/// Points `member` of the scratch copy to `count` elements. `root` is the type of that pointer.
pub fn copy_array(
    copier: &mut Copier,
    call: &mut Call,
    member: Address,
    (from, count): (Address, usize),
    root: Root,
) -> Result {
    copier.out.require_align(root.align());
    let (part, site) = call.locate(member, root.ty())?;
    let (slot, ty) = (call.object.at + part.start, root.ty().required_element()?);
    if count > isize::MAX as usize {
        return Err(call.error("passes a negative count to buf.copy_array"));
    }
    call.scratch.set_pointer(part.start, placeholder_for(from));
    // An array that the original points to outlives the snapshot, and may be shared.
    let (memory, original) = (copier.memory(), call.object);
    let points_there = |offset| memory.read::<Address>(original.from + offset) == from;
    let mut words =
        (0..(original.ty.size() + 1).saturating_sub(WORD)).step_by(original.ty.align().min(WORD));
    let is_held = points_there(part.start) || words.any(points_there);
    if from.is_null() || count == 0 || (is_held && !is_in_temporary(copier)) {
        return call.record(part, site, Filling::Array(from, count));
    }
    checked_len(copier, site, from, count)?;
    let array = Task { ty, at: Offset::NULL, from, count };
    if is_held {
        copy_temporary_array(copier, slot, array)?;
    } else {
        with_local(copier, call, |copier| copy_temporary_array(copier, slot, array))?;
    }
    call.record(part, site, Filling::Written)
}
