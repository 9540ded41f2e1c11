//! A `unique_ptr` that owns one object of exactly its type: one pointer.

use super::{
    builder::{Builder, Built},
    contents::Contents,
    description::Description,
    memory::{Position, Read},
    validator::{Objects, Owner, Part, Validator},
};
use crate::{
    Result, WORD,
    image::Image,
    schema::{Container, Library, Type, TypeId},
};

pub(super) const ABI_KIND: &str = "HPVM_DC_UNIQUE";

/// It names no template, since only some `unique_ptr`s have this shape.
pub(super) fn description(_: Library) -> Description {
    Description { size: WORD, ..Description::PLAIN }
}

pub(super) fn contents(image: &Image, at: usize, _: Container, element: &Type) -> Option<Contents> {
    Contents::object(image, Read::target(image, at), element.size)
}

pub(super) fn check<'a>(
    validator: &mut impl Validator<'a>,
    own: Owner,
    container: Container,
) -> Result {
    check_object(validator, own, container.element)
}

#[inline(always)]
pub(crate) fn check_object<'a>(
    validator: &mut impl Validator<'a>,
    own: Owner,
    ty: TypeId,
) -> Result {
    match object(validator, own.at)? {
        None => Ok(()),
        Some(at) => validator.own_array(own, Objects { ty, at, count: 1 }),
    }
}

/// Where the header at `at` has its object, which is yet to be claimed.
#[inline(always)]
pub(crate) fn object<'a>(validator: &mut impl Validator<'a>, at: usize) -> Result<Option<usize>> {
    validator.pointer(at).map(Position::non_null)
}

pub(super) fn rebuild<'a, B: Builder<'a>>(
    builder: &mut B,
    header: Built<B>,
    _: Container,
    element: &Type,
) -> std::result::Result<(), B::Error> {
    rebuild_sized(builder, header, element.size)
}

/// For a caller that has the object's size at hand.
#[inline(always)]
pub fn rebuild_sized<'a, B: Builder<'a>>(
    builder: &mut B,
    (from, to): Built<B>,
    size: usize,
) -> std::result::Result<(), B::Error> {
    let object @ 1.. = builder.image().target(from) else { return Ok(()) };
    let copy = builder.copy(Part::Elements, (object, size), 0..size)?;
    builder.point(to, copy)
}
