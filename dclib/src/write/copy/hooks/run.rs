//! Calls a hook, and writes its object from the scratch copy and the requests.

use super::{
    call::{Call, Filling, Request},
    in_bytes::{InBytes, requests_in_bytes},
    parts::each_part,
    temporaries::with_temporary,
};
use crate::{
    base::{
        abi,
        address::Address,
        error::{Result, TryGrow},
        os::{memory::is_mapped, modules::bytes_from, neighbours::stack},
    },
    heap::Slot,
    types::{layout::Holds, tables::Type},
    write::copy::locals::Locals,
    write::{
        copy::{copier::Copier, extent::add_counted, leftovers::Doubt, pointer::Pointer},
        raw::{Link, Returned, Task},
    },
};
use hpvm_format::WORD;
use std::{mem::replace, ops::Range};

pub fn run_hook(copier: &mut Copier, object @ Task { ty, at, from, .. }: Task) -> Result {
    let mut call = Call::new(copier.memory(), object)?;
    copier.memory().copy_values(ty, call.scratch.bytes_mut(), from);
    let scratch = call.scratch.address();
    let Returned { mut call, threw, stack_top } = copier.call_hook(ty, (scratch, from), call)?;
    if threw {
        return Err(call.error("threw an exception; catch it inside the hook"));
    }
    let state = &mut copier.state;
    let lasting = std::mem::take(&mut call.locals)
        .review(&mut state.temporaries.fates, &mut state.controls)?;
    lasting.into_iter().try_for_each(|pointer| copier.leave_to_resolve(pointer))?;
    let in_bytes = requests_in_bytes(copier, &call)?;
    copier.copy_values(ty, at, scratch);
    for InBytes { request, written } in &in_bytes {
        let room = copier.out.bytes(at + request.part.start, request.part.len());
        room.fill(0);
        room[..written.len()].copy_from_slice(written);
        write_placed(copier, &call, request)?;
    }
    let floors = (copier.out.links().len(), copier.leftovers().counted.len());
    write_members(copier, &mut call)?;
    refuse_dead_locals(copier, &call, stack().start..stack_top, floors)
}

/// Looks at the pointers that would be followed, after so many links and so many with a count.
fn refuse_dead_locals(
    copier: &mut Copier,
    call: &Call,
    dead: Range<Address>,
    floors: (usize, usize),
) -> Result {
    let is_dead = |pointer: &Pointer| dead.contains(&pointer.target) && stack().contains(&dead.end);
    let mut found = copier.leftovers().counted[floors.1..].iter().any(is_dead);
    for index in floors.0..copier.out.links().len() {
        let link = copier.out.links()[index];
        let pointer = Pointer::raw(link, copier.out.target(link));
        found |= pointer.is_measurable() && is_dead(&pointer);
    }
    if copier.is_audit() && !found {
        note_assigned_views(copier, call, floors.1)?;
    }
    if found {
        return Err(call.error(
            "has left a pointer or a view in *dst_obj that leads to one of its own locals, which is gone; \
             pass it to buf.copy instead of assigning it",
        ));
    }
    Ok(())
}

/// Only the rest of the graph can show that what such a view leads to has outlived the hook.
fn note_assigned_views(copier: &mut Copier, call: &Call, floor: usize) -> Result {
    let (memory, mut locals) = (copier.memory(), Locals::of(call.object));
    for index in floor..copier.leftovers().counted.len() {
        let pointer @ Pointer { link, target, .. } = copier.leftovers().counted[index];
        let offset = link.slot - call.object.at;
        if link.site.is(abi::HPVM_DC_VIEW)
            && offset < call.object.ty.size()
            && call.scratch.pointer(offset) == target
            && Slot::containing(target).is_none()
            && bytes_from(target).is_none()
            && !locals.is_lasting(memory, target)?
        {
            copier.fates().assigned.try_push(pointer)?;
        }
    }
    Ok(())
}

/// Writes a member that is marked to be left out.
pub fn skip(copier: &mut Copier, member: Task) -> Result {
    write_members(copier, &mut Call::new(copier.memory(), member)?)
}

/// Writes an object that has null pointers and empty containers.
pub fn write_blank(copier: &mut Copier, object: Task) -> Result {
    write_part(copier, &mut Call::new(copier.memory(), object)?, object.ty, 0)
}

/// The one member of a hooked or skipped type is the type as it would otherwise be.
fn write_members(copier: &mut Copier, call: &mut Call) -> Result {
    call.object.ty.members().try_for_each(|plain| write_part(copier, call, plain.ty, 0))
}

/// Writes the pointers and containers of the `ty` at `offset`.
fn write_part(copier: &mut Copier, call: &mut Call, ty: Type, offset: usize) -> Result {
    if !ty.needs_fixup() {
        return Ok(());
    }
    let part = offset..offset + ty.size();
    let last = call.requests.iter().rfind(|request| request.overlaps(&part));
    // A union's member may be as large as the union, and is still only a part of it.
    let covers = |request: &&Request| {
        request.part.start <= part.start
            && part.end <= request.part.end
            && request.ty.holds(offset - request.part.start, ty) == Holds::That
    };
    let covering = last.filter(covers);
    match covering {
        Some(request) if !call.is_reassigned(request, ty, offset) => {
            return write_requested(copier, call, request, ty, offset);
        }
        Some(request) if request.is_written() => return Err(call.filled_twice()),
        _ => {}
    }
    let is_partly_requested = last.is_some() && covering.is_none();
    let mut result = Ok(());
    let is_split = each_part(ty, offset, |inner, at| {
        if result.is_ok() {
            result = write_part(copier, call, inner, at);
        }
    });
    let (whole, scratch) = (call.object, call.scratch.address());
    let assigned = Task::one(ty, whole.at + offset, scratch + offset);
    match ty.kind() {
        _ if is_split => result,
        abi::HPVM_DC_UNKNOWN => write_unknown(copier, call, ty, part),
        _ if is_partly_requested => Err(call.filled_twice()),
        abi::HPVM_DC_VTABLE_POINTER => {
            copier.fix_up(Task { from: whole.from + offset, ..assigned })
        }
        abi::HPVM_DC_POINTER => {
            // A pointer into the scratch copy stands for one into the original.
            let inside = call.scratch.pointer(offset) - scratch;
            if inside <= whole.ty.size() {
                call.scratch.set_pointer(offset, whole.from + inside);
            }
            copier.fix_up(assigned)
        }
        _ => {
            let own = assigned.from..assigned.from + ty.size();
            let is_hooked = whole.ty.binding().is_some_and(|own| own.hook.is_some());
            let hooked = is_hooked.then(|| (scratch..scratch + whole.ty.size(), whole.from));
            let state = &mut copier.state.temporaries;
            let outer = (replace(&mut state.scratch, own), replace(&mut state.hooked, hooked));
            let result = with_temporary(copier, call, |copier| copier.fix_up(assigned));
            (copier.state.temporaries.scratch, copier.state.temporaries.hooked) = outer;
            result
        }
    }
}

/// Writes the `ty` at `offset`, which is all or a part of what `request` names.
fn write_requested(
    copier: &mut Copier,
    call: &Call,
    request: &Request,
    ty: Type,
    offset: usize,
) -> Result {
    let at = call.object.at + offset;
    match request.filling {
        Filling::Object(from) => {
            copier.fix_up(Task::one(ty, at, from + (offset - request.part.start)))
        }
        Filling::Array(from, count) => {
            add_counted(copier, Link { site: request.ty, slot: at }, from, count as i64)
        }
        Filling::Written => Ok(()),
    }
}

/// Writes what `request` has put where the hooked type declares no such object.
fn write_placed(copier: &mut Copier, call: &Call, request: &Request) -> Result {
    let (start, ty) = (request.part.start, request.ty);
    let at = call.object.at + start;
    copier.out.require_align(ty.align());
    copier.copy_values(ty, at, call.scratch.address() + start);
    write_requested(copier, call, request, ty, start)?;
    copier.blocks().add_placed(at, request.part.len(), ty, None)
}

/// Of a union, say: what was copied into it, and the rest as the hook has left its bytes.
fn write_unknown(copier: &mut Copier, call: &Call, ty: Type, part: Range<usize>) -> Result {
    let inside = call.requests.iter().enumerate().filter(|(_, request)| request.overlaps(&part));
    let current: Vec<_> =
        inside.filter(|&(index, _)| call.is_current(index)).map(|(_, request)| request).collect();
    let is_free = |byte: &usize| !current.iter().any(|request| request.part.contains(byte));
    let (at, scratch) = (call.object.at, call.scratch.address());
    for byte in part.clone().filter(is_free) {
        copier.copy_bytes(at + byte, scratch + byte, 1);
    }
    current.iter().try_for_each(|request| write_placed(copier, call, request))?;
    let words = part.clone().step_by(WORD).filter(|word| word + WORD <= part.end).filter(is_free);
    if words.map(|word| call.scratch.pointer(word)).any(|word| !word.is_null() && is_mapped(word)) {
        copier.doubt(ty, Doubt::HookedAddress)?;
    }
    Ok(())
}
