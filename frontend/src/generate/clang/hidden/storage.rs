//! What declarations alone show of the objects and addresses in plain data.

use crate::{
    generate::{
        clang::{
            classes,
            expressions::{bare, is_cast},
            names,
        },
        layout::POINTER_SIZE,
    },
    sys::libclang::{Cursor, Ty},
};
use clang_sys::*;
use std::{collections::HashMap, iter::successors};

/// Bytes that are aligned beyond this and beyond their objects are there to fill a cache line.
const FUNDAMENTAL_ALIGN: u64 = 16;

pub fn is_byte(ty: Ty) -> bool {
    let is_std_byte = || ty.declaration().is_some_and(|own| names::qualified(own) == "std::byte");
    ty.size() == Some(1) && (is_integer(ty) || (ty.kind() == CXType_Enum && is_std_byte()))
}

pub fn is_integer(ty: Ty) -> bool {
    (CXType_Char_U..=CXType_Int128).contains(&ty.kind())
}

pub fn is_library(ty: Ty) -> bool {
    ty.declaration().is_some_and(|own| names::qualified(own).starts_with("std::"))
}

fn is_union(ty: Ty) -> bool {
    ty.declaration().is_some_and(|own| own.kind() == CXCursor_UnionDecl)
}

/// Its fields and its bases.
fn parts(record: Ty) -> Vec<Cursor> {
    [record.bases(), record.fields()].concat()
}

/// Whether it is an array of bytes, alone or as all the data of a struct or a union.
pub fn is_raw(ty: Ty) -> bool {
    let fills = |part: Cursor| {
        let sizes = part.ty().size().zip(ty.size().zip(ty.align()));
        sizes.is_some_and(|(own, (all, align))| own + align > all) && is_raw(part.ty())
    };
    match ty.kind() {
        self::CXType_ConstantArray => ty.element().is_some_and(|own| is_byte(own) || is_raw(own)),
        self::CXType_Record if is_union(ty) => parts(ty).into_iter().any(fills),
        self::CXType_Record => matches!(parts(ty)[..], [only] if fills(only)),
        _ => false,
    }
}

/// Whether a field of this type has its bytes in the object itself.
pub fn is_in_place(ty: Ty) -> bool {
    ty.kind() == CXType_ConstantArray || is_raw(ty)
}

/// Whether a pointer beside the bytes leads to their objects, as in a vector with room of its own.
/// The snapshot then finds them by that pointer.
pub fn is_managed(record: Ty, object: Ty) -> bool {
    let is_object = |own: Ty| own.unqualified().identity() == object.unqualified().identity();
    let around = record.declaration().filter(|own| own.is_anonymous()).and_then(Cursor::parent);
    record.fields().into_iter().any(|field| field.ty().pointee().is_some_and(is_object))
        || around.is_some_and(|outer| outer.is_record() && is_managed(outer.ty(), object))
        || record.bases().into_iter().any(|base| is_managed(base.ty(), object))
}

/// Whether its type is written with `uintptr_t` or `intptr_t`.
pub fn is_address_type(field: Cursor) -> bool {
    field.written_type().contains("intptr_t")
}

fn is_aligned_bytes(field: Cursor) -> bool {
    let ty = field.ty();
    ty.size() >= Some(POINTER_SIZE)
        && is_raw(ty)
        && (ty.align() >= Some(POINTER_SIZE) || field.has_child(CXCursor_AlignedAttr))
}

/// The type arguments of a record and of the classes around it.
fn arguments(record: Ty) -> impl Iterator<Item = Ty> {
    let scopes = successors(record.declaration(), |scope| scope.parent());
    let records = scopes.take_while(|scope| scope.is_record());
    records.flat_map(|scope| scope.ty().arguments().unwrap_or_default()).flatten()
}

/// Whether it is room for an object that the declaration does not name, as in a class that hides its
/// members.
pub fn is_for_anything(record: Ty, field: Cursor) -> bool {
    let is_destructor = |member: Cursor| member.kind() == CXCursor_Destructor;
    let hides_members = || {
        let members = record.declaration().map(classes::declared_members).unwrap_or_default();
        parts(record).len() == 1 && members.into_iter().any(is_destructor)
    };
    is_aligned_bytes(field)
        && arguments(record).next().is_none()
        && (field.written_type().contains("aligned_") || hides_members())
}

/// Whether a function hands on `this` as a value, and does not only reach members through it.
fn passes_this(function: Cursor) -> bool {
    let takes_values = |kind| kind == CXCursor_CallExpr || is_cast(kind);
    let is_this = |operand: Cursor| bare(operand).kind() == CXCursor_CXXThisExpr;
    let mut takers = function.descendants_that(|inner| takes_values(inner.kind())).into_iter();
    takers.any(|taker| taker.children().into_iter().any(is_this))
}

#[derive(Default)]
pub struct Declared {
    /// By identity.
    holds_pointers: HashMap<usize, bool>,
}

impl Declared {
    /// Whether a copy of its bytes may not be enough. Recurses on how types nest by value.
    pub fn holds_pointers(&mut self, ty: Ty) -> bool {
        if let Some(&known) = self.holds_pointers.get(&ty.identity()) {
            return known;
        }
        // A class may be an argument of its own base.
        self.holds_pointers.insert(ty.identity(), false);
        let answer = match ty.kind() {
            self::CXType_Record => {
                ty.size().is_none()
                    || ty.declaration().is_some_and(classes::is_dynamic)
                    || parts(ty).into_iter().any(|part| {
                        self.holds_pointers(part.ty()) || self.argument_in(ty, part).is_some()
                    })
            }
            self::CXType_ConstantArray => ty.element().is_some_and(|own| self.holds_pointers(own)),
            kind => kind == CXType_Pointer || ty.is_reference(),
        };
        self.holds_pointers.insert(ty.identity(), answer);
        answer
    }

    /// The template argument with pointers that the field has room for, and whether such objects fill it.
    pub fn argument_in<'u>(&mut self, record: Ty<'u>, field: Cursor) -> Option<(Ty<'u>, bool)> {
        let room = field.ty().size().filter(|_| is_aligned_bytes(field))?;
        let fits = |&ty: &Ty<'u>| {
            let is_this = |other: Cursor| other.ty().unqualified().identity() == ty.identity();
            ty.size().is_some_and(|size| size <= room)
                && record.align() <= ty.align().max(Some(FUNDAMENTAL_ALIGN))
                && !is_managed(record, ty)
                && !parts(record).into_iter().any(is_this)
        };
        let candidates: Vec<_> = arguments(record).map(Ty::unqualified).filter(fits).collect();
        let found = candidates.into_iter().filter(|&ty| self.holds_pointers(ty));
        let ty = found.max_by_key(|ty| ty.size())?;
        Some((ty, ty.size().is_some_and(|size| room.is_multiple_of(size))))
    }

    /// Whether it acts as a pointer, has only one integer, and computes with its own address.
    pub fn is_relative_pointer(&mut self, record: Ty) -> bool {
        let is_small = record.size().is_some_and(|size| size <= POINTER_SIZE);
        let class = record.declaration().filter(|_| is_small && record.fields().len() == 1);
        let members = class.map(classes::declared_members).unwrap_or_default();
        members.iter().any(|member| member.name() == "operator->")
            && !self.holds_pointers(record)
            && members.into_iter().any(passes_this)
    }
}
