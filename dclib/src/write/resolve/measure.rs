//! Works out exactly what a pointer leads to, where more is known than its address and its type:
//! from a vtable, a terminator, a flexible array or the cookie of `new[]`.

use super::enclosing::EnclosingSnapshot;
use crate::{
    base::{
        abi, address::Address, error::Result, os::memory::is_mapped, program::ProgramMemory,
        snapshot_ranges,
    },
    heap::{
        Block, Contents,
        new_arrays::{self, Len},
    },
    types::tables::Type,
    write::copy::{Copier, Pointer, extent::as_one_object, inference::room_from, owned},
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
        let count = copier.terminated_len(target, ty, room.unwrap_or(usize::MAX));
        let problem = "is marked as a string, but its block has no terminator; use HPVM_COUNT";
        return count
            .map(|count| Some(with_count(count)))
            .ok_or_else(|| copier.bad_field(site, problem));
    }
    if site.is(abi::HPVM_DC_NEW_ARRAY) && room.is_none() {
        return Ok(if enclosing.has(memory, target) || may_lie_in_a_snapshot(site, target, ty) {
            None
        } else if site.is(abi::HPVM_DC_COOKIE) {
            Some(with_count(memory.read(Address(target.0 - WORD))))
        } else {
            new_array_count(copier, &pointer, ty)?.map(with_count)
        });
    }
    if site.is(abi::HPVM_DC_SINGLE) && room.is_some() && owned::starts_larger_block(&pointer, ty) {
        return Ok(None);
    }
    if site.is(abi::HPVM_DC_OWN_DELETER)
        && room.is_none()
        && !enclosing.has(memory, target)
        && let Some(array) = owned::examine_unique(copier, pointer, ty)?
    {
        return Ok(Some(array));
    }
    let is_single = site.is(abi::HPVM_DC_SINGLE)
        || ty.is(abi::HPVM_DC_DYNAMIC)
        || (ty.is(abi::HPVM_DC_OPEN_ENDED) && room.is_some());
    let single = if is_single { as_one_object(copier, pointer)? } else { None };
    Ok(whole_array(memory, single.unwrap_or(pointer)).or(single))
}

/// Whether the array is none from `new[]`, and may be a part of a snapshot in the user's own memory.
fn may_lie_in_a_snapshot(site: Type, array: Address, ty: Type) -> bool {
    let cookie = if site.is(abi::HPVM_DC_COOKIE) { cookie_len(ty) } else { 0 };
    snapshot_ranges::has_unlisted()
        && new_arrays::is_complete()
        && new_arrays::len_at(Address(array.0.wrapping_sub(cookie))).is_none()
}

/// How many elements an array from `new[]` has, if it is off the tracked heap and has no cookie.
fn new_array_count(copier: &mut Copier, pointer: &Pointer, ty: Type) -> Result<Option<usize>> {
    let (memory, size) = (copier.memory(), ty.size());
    let mut count = match memory.new_array_len(pointer.target) {
        None => return Ok(None),
        Some(Len::Exactly(len)) => return Ok(Some(len / size)),
        Some(Len::AtMost(len)) => len / size,
    };
    // A stale number after the last element is never looked at, but a stale address would be followed.
    if ty.needs_fixup() || copier.is_audit() {
        copier.suspect(pointer.link.site, || {
            "is an array from new[] whose length is not on record, so stale bytes after its end may be \
             taken for elements; link the program itself with the dclib module or with dclib-new, or \
             use a std::vector"
                .into()
        })?;
        let first = count.saturating_sub(count / 4 + MALLOC_STEP.div_ceil(size));
        let is_stale = |&index: &usize| has_wild_pointer(memory, ty, pointer.target + index * size);
        count = (first..count).find(is_stale).unwrap_or(count);
    }
    Ok(Some(count))
}

/// `malloc` adds at most this many bytes to a small block, and a quarter to a large one.
const MALLOC_STEP: usize = 32;

/// Whether a pointer in the object leads to no memory at all. It recurses on how types nest.
fn has_wild_pointer(memory: ProgramMemory, ty: Type, object: Address) -> bool {
    match (ty.kind(), ty.element()) {
        (abi::HPVM_DC_POINTER | abi::HPVM_DC_VTABLE_POINTER, _) => {
            let target: Address = memory.read(object);
            !target.is_null() && !is_mapped(target) && !is_mapped(Address(target.0 - 1))
        }
        (abi::HPVM_DC_ARRAY, Some(element)) if element.needs_fixup() => (0..ty.count())
            .any(|index| has_wild_pointer(memory, element, object + index * element.size())),
        _ => ty.members().any(|member| has_wild_pointer(memory, member.ty, object + member.offset)),
    }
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
