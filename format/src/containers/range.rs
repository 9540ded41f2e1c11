//! libc++'s `valarray`: pointers to the first element and to the end.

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
    schema::{Container, Library, Type},
};

pub(super) const ABI_KIND: &str = "HPVM_DC_RANGE";

const FIRST: usize = 0;
const END: usize = 8;

const FIELDS: &[Field] = &[pointer("__begin_", FIRST), field("__end_", END)];

pub(super) fn description(library: Library) -> Description {
    let templates = library.choose::<&[_]>(&[], &["std::valarray"]);
    Description { templates, size: 16, fields: FIELDS, ..Description::PLAIN }
}

/// Where its elements start, and how many bytes they take.
pub fn elements<R: Read>(memory: &R, at: R::At) -> (R::At, usize) {
    let first = memory.target(at + FIRST);
    (first, memory.target(at + END).since(first))
}

/// `first` is null if `len` is zero.
pub fn link<W: Write>(out: &mut W, at: W::At, first: W::At, len: usize) -> Result<(), W::Error> {
    out.point_each(at + FIRST, [first, first + len])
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
    let [first, end] = validator.pointers(own.at + FIRST)?;
    if first | end == 0 {
        return Ok(());
    }
    let (len, size) = (end.since(first), validator.schema()[element].size);
    let count = len.checked_div(size).filter(|count| count * size == len);
    let count = count.ok_or_else(|| validator.fault(own.at, BAD_SIZES))?;
    validator.note_end(own.at + END);
    validator.own_array(own, Objects { ty: element, at: first, count })
}

pub(super) fn rebuild<'a, B: Builder<'a>>(
    builder: &mut B,
    (from, to): Built<B>,
    _: Container,
    _: &Type,
) -> std::result::Result<(), B::Error> {
    let (first @ 1.., len) = elements(builder.image(), from) else { return Ok(()) };
    let copy = builder.copy(Part::Elements, (first, len), 0..len)?;
    link(builder, to, copy, len)
}
