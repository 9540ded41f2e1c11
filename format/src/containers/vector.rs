//! `vector`: pointers to the first element, to the end of the elements, and to the end of the
//! storage. `detail/writer.h` writes its copy.

use super::{
    builder::{Builder, Built},
    contents::Contents,
    description::{Description, Field, field, pointer},
    memory::{Position, Read, Write},
    validator::{BAD_SIZES, Objects, Owner, Part, Validator},
};
use crate::{
    Result,
    image::Image,
    schema::{Container, Library, Type, TypeId},
};

pub(super) const ABI_KIND: &str = "HPVM_DC_VECTOR";

pub const FIRST: usize = 0;
pub const END: usize = 8;
pub(super) const STORAGE_END: usize = 16;

const GNU: &[Field] = &[
    pointer("_M_start", FIRST),
    field("_M_finish", END),
    pointer("_M_end_of_storage", STORAGE_END),
];
const LLVM: &[Field] = &[
    pointer("__begin_", FIRST),
    field("__end_", END),
    field("__cap_", STORAGE_END).or("__end_cap_.__value_"),
];

pub(super) fn description(library: Library) -> Description {
    let fields = library.choose(GNU, LLVM);
    Description { templates: &["std::vector"], size: 24, fields, ..Description::PLAIN }
}

/// Where its elements start, and how many bytes they take.
#[inline(always)]
pub fn elements<R: Read>(memory: &R, at: R::At) -> (R::At, usize) {
    let first = memory.target(at + FIRST);
    (first, memory.target(at + END).since(first))
}

/// For one without spare room. `first` is null if `len` is zero.
#[inline(always)]
pub fn link<W: Write>(out: &mut W, at: W::At, first: W::At, len: usize) -> Result<(), W::Error> {
    out.point_each(at + FIRST, [first, first + len, first + len])
}

pub(super) fn contents(image: &Image, at: usize, _: Container, element: &Type) -> Option<Contents> {
    let (first, len) = elements(image, at);
    Contents::array(image, first, len, element.size)
}

pub(super) fn check<'a>(
    validator: &mut impl Validator<'a>,
    own: Owner,
    Container { element, .. }: Container,
) -> Result {
    let ty = &validator.schema()[element];
    check_sized(validator, own, element, ty.size, ty.align)
}

/// For a caller that has the element's size and alignment at hand.
#[inline(always)]
pub(crate) fn check_sized<'a>(
    validator: &mut impl Validator<'a>,
    own: Owner,
    element: TypeId,
    size: usize,
    align: usize,
) -> Result {
    let [first, end, storage_end] = validator.pointers(own.at + FIRST)?;
    if first | end | storage_end == 0 {
        return Ok(());
    }
    let (len, room) = (end.since(first), storage_end.since(first));
    validator.claim(own.at, first, room, align)?;
    let elements = |len: usize| match size.is_power_of_two() {
        true => Some(len >> size.trailing_zeros()).filter(|_| len & (size - 1) == 0),
        false => len.checked_div(size).filter(|count| count * size == len),
    };
    let count = elements(len).filter(|_| len == room || (len < room && elements(room).is_some()));
    let count = count.ok_or_else(|| validator.fault(own.at, BAD_SIZES))?;
    if len == room {
        validator.note_end(own.at + END);
    }
    validator.note_end(own.at + STORAGE_END);
    let live = Objects { ty: element, at: first, count };
    validator.own(own, Part::Elements, (first, room), Some(live))
}

pub(super) fn rebuild<'a, B: Builder<'a>>(
    builder: &mut B,
    header: Built<B>,
    _: Container,
    _: &Type,
) -> std::result::Result<(), B::Error> {
    rebuild_any(builder, header)
}

/// The same, which needs to know nothing of its type.
#[inline(always)]
pub fn rebuild_any<'a, B: Builder<'a>>(
    builder: &mut B,
    (from, to): Built<B>,
) -> std::result::Result<(), B::Error> {
    let image = builder.image();
    let first = image.target(from + FIRST);
    let [len, room] = [END, STORAGE_END].map(|offset| image.target(from + offset).since(first));
    if first | len | room == 0 {
        return Ok(());
    }
    let copy = builder.copy(Part::Elements, (first, room), 0..len)?;
    builder.point_each(to + FIRST, [copy, copy + len, copy + room])
}
