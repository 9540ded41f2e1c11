//! The parts of a type that a hook can fill one by one.

use crate::{base::abi, types::tables::Type};

/// Visits a record's members or an array's elements. False for a type that is copied as a whole.
pub fn each_part(ty: Type, offset: usize, mut visit: impl FnMut(Type, usize)) -> bool {
    match (ty.kind(), ty.element()) {
        (abi::HPVM_DC_RECORD, _) => {
            ty.members().for_each(|member| visit(member.ty, offset + member.offset))
        }
        (abi::HPVM_DC_ARRAY, Some(element)) => {
            (0..ty.count()).for_each(|index| visit(element, offset + index * element.size()))
        }
        _ => return false,
    }
    true
}

/// Visits the offset of each raw pointer that is always part of a `ty` at `offset`.
pub fn each_raw_pointer(ty: Type, offset: usize, visit: &mut dyn FnMut(usize)) {
    if !ty.needs_fixup() {
        return;
    }
    if ty.kind() != abi::HPVM_DC_POINTER {
        each_part(ty, offset, |part, at| each_raw_pointer(part, at, visit));
    } else if !ty.is(abi::HPVM_DC_SINGLE | abi::HPVM_DC_NEW_ARRAY) {
        visit(offset);
    }
}

/// `outer`'s own entry for the `wanted` at `offset`, which lets a report name the field.
pub fn field_type(outer: Type, offset: usize, wanted: Type) -> Option<Type> {
    if offset == 0 && outer == wanted {
        return Some(outer);
    }
    match (outer.kind(), outer.element()) {
        (abi::HPVM_DC_ARRAY, Some(element)) => {
            field_type(element, offset.checked_rem(element.size())?, wanted)
        }
        _ => outer.members().find_map(|member| {
            let inner = offset.checked_sub(member.offset).filter(|&inner| inner < member.ty.size());
            field_type(member.ty, inner?, wanted)
        }),
    }
}

/// Whether a hook runs for it, or for something that lies in it by value.
pub fn has_hook(ty: Type) -> bool {
    let element = ty.element().filter(|_| ty.kind() == abi::HPVM_DC_ARRAY);
    ty.has_hook()
        || ty
            .members()
            .map(|member| member.ty)
            .chain(element)
            .any(|part| part.is(abi::HPVM_DC_DEFERRED) && has_hook(part))
}
