//! Works out exactly what a pointer leads to, where more is known than its address and its type:
//! from a vtable, a terminator, a flexible array or the cookie of `new[]`.

use super::enclosing::EnclosingSnapshot;
use crate::{
    base::{abi, address::Address, error::Result, program::ProgramMemory},
    heap::{Block, Contents},
    types::tables::Type,
    write::copy::{
        Copier, Pointer,
        extent::{as_one_object, terminated_len},
        inference::room_from,
    },
};
use hpvm_format::WORD;

/// The same pointer with its exact extent, if that can be known. This reads the target.
pub fn measure(
    copier: &mut Copier,
    enclosing: &mut EnclosingSnapshot,
    pointer: Pointer,
) -> Result<Option<Pointer>> {
    let (memory, site, target) = (copier.memory(), pointer.link.site, pointer.target);
    let (Some(ty), room) = (pointer.pointee, room_from(target)) else { return Ok(None) };
    let with_count =
        |count: usize| Pointer { exact: Some(count.saturating_mul(ty.size())), ..pointer };
    if room == Some(0) {
        // All that an empty array from `new[]` has is its cookie.
        let is_empty = site.is(abi::HPVM_DC_COOKIE)
            && Block::containing(target).is_some_and(|block| block.size == cookie_len(ty));
        return Ok(is_empty.then(|| with_count(0)));
    }
    if site.is(abi::HPVM_DC_TERMINATED) {
        let count = terminated_len(memory, target, ty, room.unwrap_or(usize::MAX));
        let problem = "is marked as a string, but its block has no terminator; use HPVM_COUNT";
        return count
            .map(|count| Some(with_count(count)))
            .ok_or_else(|| copier.bad_field(site, problem));
    }
    if site.is(abi::HPVM_DC_NEW_ARRAY) && room.is_none() {
        return Ok(if enclosing.has(memory, target) {
            None
        } else if site.is(abi::HPVM_DC_COOKIE) {
            Some(with_count(memory.read(Address(target.0 - WORD))))
        } else {
            memory.new_array_len(target).map(|len| with_count(len / ty.size()))
        });
    }
    let is_single = site.is(abi::HPVM_DC_SINGLE)
        || ty.is(abi::HPVM_DC_DYNAMIC)
        || (ty.is(abi::HPVM_DC_OPEN_ENDED) && room.is_some());
    let single = if is_single { as_one_object(copier, pointer)? } else { None };
    Ok(whole_array(memory, single.unwrap_or(pointer)).or(single))
}

/// The bytes of `new[]`'s own, before the elements of a type with a destructor.
fn cookie_len(ty: Type) -> usize {
    ty.align().max(WORD)
}

/// Widens a pointer to one element of a block from `new[]`, or of a polymorphic array, to all.
fn whole_array(memory: ProgramMemory, pointer: Pointer) -> Option<Pointer> {
    let (ty, block) = (pointer.pointee?, Block::containing(pointer.target)?);
    let is_new_array = matches!(block.contents, Contents::New { is_array: true, .. });
    let is_malloc = matches!(block.contents, Contents::Untyped { .. });
    let cookie = cookie_len(ty);
    let has_cookie = is_new_array && block.size >= cookie && {
        let count: usize = memory.read(block.start + (cookie - WORD));
        count.checked_mul(ty.size()) == Some(block.size - cookie)
    };
    let is_known_array =
        pointer.exact.is_some() && pointer.target == block.start && (is_new_array || is_malloc);
    let first = block.start + if has_cookie { cookie } else { 0 };
    let (distance, len) = (pointer.target - first, (block.start + block.size) - first);
    let is_whole =
        distance <= len && distance.is_multiple_of(ty.size()) && len.is_multiple_of(ty.size());
    ((has_cookie || is_known_array) && is_whole && !ty.is(abi::HPVM_DC_OPEN_ENDED))
        .then(|| pointer.widened(first, len))
}
