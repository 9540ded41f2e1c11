//! Copies objects whose identity matters, because a raw pointer may lead to them.

use super::{
    copier::Copier,
    forwarding::Status,
    hooks::write_blank,
    presumed::may_have_payload,
    regions::{Origin, Region},
};
use crate::{
    base::{
        abi,
        address::{Address, Offset},
        error::Result,
    },
    heap::{Block, Contents},
    types::tables::Type,
    write::raw::Task,
};

/// Copies a `unique_ptr`'s object, unless a raw pointer has already done so.
pub fn copy_unique(copier: &mut Copier, slot: Offset, from: Address, ty: Type) -> Result {
    if !copier.out.is_aliased(ty) {
        let object = Task::one(ty, copier.out.reserve(1, ty.size(), ty.align())?, from);
        copier.add_to_trace(Region::of(object, Origin::Owned, false))?;
        copier.out.point(slot, object.at)?;
        return copier.out.push_task(object);
    }
    let block = copier.copies().exact_block(from, ty)?.map(|key| (key, copier.copies().entry(key)));
    if let Some((key, entry)) = block
        && (entry.status(), entry.ty()) == (Status::Copied, Some(ty.number()?))
    {
        copier.blocks().adopt(entry.at())?;
        copier.copies().record_whole(key, Status::Owned, Some(ty), entry.at())?;
        return copier.out.point(slot, entry.at());
    }
    let object = Task::one(ty, copier.out.reserve(1, ty.size(), ty.align())?, from);
    match block.filter(|(_, entry)| entry.status() == Status::Unseen) {
        Some((key, _)) => copier.copies().record_whole(key, Status::Owned, Some(ty), object.at)?,
        None => copier.copies().record_part(Region::of(object, Origin::Owned, false))?,
    }
    copier.out.point(slot, object.at)?;
    copier.out.push_task(object)
}

/// Writes all of a region that has its room.
pub fn copy_region(copier: &mut Copier, region: Region) -> Result {
    let Region { from, at, len, .. } = region;
    let Some(objects @ Task { ty, .. }) = region.objects() else {
        copier.copy_unknown_bytes(at, from, len);
        return Ok(());
    };
    if ty.is(abi::HPVM_DC_OPEN_ENDED) {
        copier.out.bytes(at, len).fill(0);
    }
    let guessed = Block::containing(from).filter(|_| region.origin == Origin::Guess);
    if ty.is(abi::HPVM_DC_TEXT) && !ty.is(abi::HPVM_DC_HIDING) {
        // Text may run on over what a sanitizer has put between constants.
        copier.copy_unknown_bytes(at, from, len);
        return Ok(());
    }
    if let Some(block) = guessed.filter(|block| !ty.is_memcpy() && block.size == len)
        && may_have_payload(copier.memory(), block, ty)?
    {
        // This is for the sake of the fields that are checked for addresses.
        if !ty.needs_fixup() {
            copier.run(objects)?;
        }
        copier.copy_unknown_bytes(at, from, len);
        return copier.fix_up(objects);
    }
    let is_storage = |block: Block| matches!(block.contents, Contents::Storage(_));
    if guessed.is_some_and(is_storage) {
        copy_ownerless_storage(copier, region, ty)
    } else {
        copier.run(objects)
    }
}

/// No container is there to say which elements are alive, but the others are zero.
fn copy_ownerless_storage(copier: &mut Copier, storage: Region, ty: Type) -> Result {
    let Region { from, at, len, .. } = storage;
    if ty.is_memcpy() {
        copier.copy_unknown_bytes(at, from, len);
        return Ok(());
    }
    let has_gaps = ty.has_vtable();
    for offset in (0..len).step_by(ty.size()) {
        let element = Task::one(ty, at + offset, from + offset);
        if copier.memory().bytes(element.from, ty.size()).iter().any(|&byte| byte != 0) {
            copier.run(element)?;
            if has_gaps {
                copier.blocks().add_placed(element.at, ty.size(), ty, Some(at))?;
            }
        } else {
            copier.out.bytes(element.at, ty.size()).fill(0);
            if !has_gaps {
                write_blank(copier, element)?;
            }
        }
    }
    Ok(())
}
