//! Extents that the program states, by a count, a vtable or a flexible array. Each is checked
//! against the tracked heap where that knows the block.

use super::{copier::Copier, inference::room_from, pointer::Pointer, polymorphic::whole_object};
use crate::{
    base::{
        abi,
        address::{Address, Offset},
        error::{Result, TryGrow},
    },
    types::tables::Type,
    write::raw::{Link, Task},
};
use hpvm_format::WORD;

fn checked_count(copier: &Copier, site: Type, count: i64) -> Result<usize> {
    usize::try_from(count).map_err(|_| {
        let problem = format!(
            "has a negative count, {count}, or one that overflows; correct the count or its annotation"
        );
        copier.bad_field(site, problem)
    })
}

/// The bytes of `count` elements at `target`, unless they would run past a tracked block.
pub(super) fn checked_len(
    copier: &Copier,
    site: Type,
    target: Address,
    count: usize,
) -> Result<usize> {
    let len = site.required_element()?.size().saturating_mul(count);
    match room_from(target) {
        Some(room) if len > room => Err(copier.bad_field(
            site,
            format!(
                "is given a count of {count}, which is {len} bytes, but only {room} bytes of \
                 its block are allocated from there on; correct the count"
            ),
        )),
        _ => Ok(len),
    }
}

/// Leaves the pointer `link`, which leads to `count` elements at `target`, to be resolved.
pub fn add_counted(copier: &mut Copier, link: Link, target: Address, count: i64) -> Result {
    copier.out.point(link.slot, Offset(target.0))?;
    if target.is_null() {
        return Ok(());
    }
    let (ty, count) = (link.site.required_element()?, checked_count(copier, link.site, count)?);
    let len = checked_len(copier, link.site, target, count)?;
    if len == 0 {
        return copier.leftovers().empty.try_push(link);
    }
    if count > 1 && ty.is(abi::HPVM_DC_OPEN_ENDED) {
        let problem = "counts several objects that end with a flexible array; point to one";
        return Err(copier.bad_field(link.site, problem));
    }
    let mut pointer = Pointer { exact: Some(len), ..Pointer::raw(link, target) };
    if count == 1 && ty.is(abi::HPVM_DC_OPEN_ENDED | abi::HPVM_DC_DYNAMIC) {
        pointer = as_one_object(copier, pointer)?.unwrap_or(pointer);
    }
    copier.leftovers().counted.try_push(pointer)
}

/// Copies the live elements of an array that is a member.
pub fn copy_live_elements(copier: &mut Copier, array: Task, count: i64) -> Result {
    let (count, capacity) = (checked_count(copier, array.ty, count)?, array.ty.count());
    if capacity > 0 && count > capacity {
        let problem =
            format!("is given a count of {count}, but has {capacity} elements; correct the count");
        return Err(copier.bad_field(array.ty, problem));
    }
    copier.fill(Task { ty: array.ty.required_element()?, count, ..array })
}

/// The whole object that the target is, or is a base of. `None` if no live one is there.
pub fn as_one_object(copier: &mut Copier, pointer: Pointer) -> Result<Option<Pointer>> {
    let (site, mut start) = (pointer.link.site, pointer.target);
    let Some(mut ty) = pointer.pointee else { return Ok(None) };
    if ty.is(abi::HPVM_DC_DYNAMIC) {
        let is_readable = room_from(start).is_none_or(|room| room >= WORD);
        let whole = if is_readable { whole_object(copier, site, start)? } else { None };
        let Some(whole) = whole else { return Ok(None) };
        (start, ty) = whole;
    }
    let mut len = ty.size();
    if let Some(claimed) = ty.extent(copier.memory(), start) {
        let fits = |&len: &usize| room_from(start).is_none_or(|room| len <= room.max(ty.size()));
        len = usize::try_from(claimed).ok().filter(fits).ok_or_else(|| {
            let problem = "whose flexible array has a count that is negative, beyond its block, \
                           or unknown off the tracked heap; correct the count, or state it with \
                           HPVM_COUNT";
            copier.bad_field(site, format!("leads to a `{}` {problem}", ty.name()))
        })?;
    }
    Ok(Some(Pointer { pointee: Some(ty), ..pointer.widened(start, len) }))
}

/// For a pointer that counts bytes from itself.
pub fn copy_relative(copier: &mut Copier, link: Link, from: Address, null: u8) -> Result {
    let target = relative_target(copier, from, null);
    copier.state.relatives.add(link.slot, null)?;
    copier.out.point(link.slot, Offset(target.map_or(0, |own| own.0)))?;
    if target.is_some() { copier.out.push_link(link) } else { Ok(()) }
}

fn relative_target(copier: &Copier, from: Address, null: u8) -> Option<Address> {
    let target_of = |pointer: Address| {
        let distance: usize = copier.memory().read(pointer);
        (distance != usize::from(null)).then(|| Address(pointer.0.wrapping_add(distance)))
    };
    let (target, temporaries) = (target_of(from), &copier.state.temporaries);
    if !temporaries.scratch.contains(&from) {
        return target;
    }
    let (scratch, original) = temporaries.hooked.clone()?;
    let (size, offset) = (scratch.end - scratch.start, from - scratch.start);
    if copier.memory().read::<usize>(from) == 0 {
        // The hook has left it alone. A distance within the object is as good as plain data.
        return target_of(original + offset).filter(|&own| own - original <= size);
    }
    // As with a raw pointer, a place in the scratch copy stands for one in the original.
    target
        .map(|own| if own - scratch.start <= size { original + (own - scratch.start) } else { own })
}
