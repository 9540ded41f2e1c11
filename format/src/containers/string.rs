//! `basic_string`, whose short text lies in the header. `detail/writer.h` writes its copy.
//!
//! libstdc++ has a pointer, a length, and 16 bytes for short text or for the capacity.
//!
//! A long string of libc++ has its room in characters with a flag in the lowest bit, a length and a
//! pointer. A short one has a byte with twice its length, and its text from the second character's
//! place on. Below, `unit` is a character's size.

use super::{
    builder::{Builder, Built},
    contents::Contents,
    description::{Description, Field, Holds, Initial, field, pointer},
    memory::{Fill, Read},
    validator::{BAD_SIZES, Objects, Owner, Part, Validator},
};
use crate::{
    Result, WORD,
    image::Image,
    schema::{Container, Kind, Library, Type, TypeId},
};

pub(super) const ABI_KIND: &str = "HPVM_DC_STRING";

pub(super) const LENGTH: usize = 8;

pub(super) const GNU_TEXT: usize = 0;
/// Also the place of a long string's capacity, which leaves out the terminator.
pub(super) const GNU_SHORT_TEXT: usize = 16;
/// With the terminator.
pub(super) const GNU_SHORT_BYTES: usize = 16;
pub(super) const GNU_SIZE: usize = 32;

pub(super) const LLVM_ROOM: usize = 0;
pub(super) const LLVM_IS_LONG: usize = 1;
pub(super) const LLVM_TEXT: usize = 16;
/// With the terminator.
pub(super) const LLVM_SHORT_BYTES: usize = 23;
pub(super) const LLVM_SIZE: usize = 24;

const GNU: Description = Description {
    templates: &["std::basic_string"],
    size: GNU_SIZE,
    fields: &[
        pointer("_M_p", GNU_TEXT),
        field("_M_string_length", LENGTH),
        Field { holds: Holds::Bytes(GNU_SHORT_BYTES), ..field("_M_local_buf", GNU_SHORT_TEXT) },
    ],
    empty: &[(GNU_TEXT, Initial::Inside(GNU_SHORT_TEXT))],
    ..Description::PLAIN
};
/// libc++'s alternate layout has the pointer first, and so is refused.
const LLVM: Description = Description {
    templates: GNU.templates,
    size: LLVM_SIZE,
    fields: &[field("__l", LLVM_ROOM), pointer("__l.__data_", LLVM_TEXT)],
    slots_vary: true,
    ..Description::PLAIN
};

pub(super) fn description(library: Library) -> Description {
    library.choose(GNU, LLVM)
}

/// Whether a string of this type can be checked.
pub(crate) fn is_character(ty: &Type) -> bool {
    matches!(ty.size, 1 | 2 | 4 | 8)
        && matches!(ty.kind, Kind::Byte { .. } | Kind::Integer { .. } | Kind::Float | Kind::Bool)
}

/// The offset of the pointer to a long string's text.
pub fn text_pointer(library: Library) -> usize {
    library.choose(GNU_TEXT, LLVM_TEXT)
}

/// The offset of a short string's text.
pub fn short_text(library: Library, unit: usize) -> usize {
    library.choose(GNU_SHORT_TEXT, unit)
}

/// Where its text starts, and how many characters it has.
#[inline(always)]
pub fn text<R: Read>(memory: &R, library: Library, at: R::At, unit: usize) -> (R::At, usize) {
    match (library, memory.word(at + LLVM_ROOM)) {
        (Library::Llvm, first) if first & LLVM_IS_LONG == 0 => (at + unit, (first & 0xff) / 2),
        _ => (memory.target(at + text_pointer(library)), memory.word(at + LENGTH)),
    }
}

/// How many bytes its copy takes outside the header. This has no branch on the text, since
/// lengths are hard to predict.
#[inline(always)]
pub fn storage_len<R: Read>(memory: &R, library: Library, at: R::At, unit: usize) -> usize {
    let length = memory.word(at + LENGTH);
    let terminated = length.saturating_mul(unit).saturating_add(unit);
    let (is_long, len) = match library {
        Library::Gnu => (terminated - unit >= GNU_SHORT_BYTES, terminated),
        Library::Llvm => (
            (memory.word(at + LLVM_ROOM) & LLVM_IS_LONG != 0) & (terminated > LLVM_SHORT_BYTES),
            (length.saturating_add(2) & !LLVM_IS_LONG).saturating_mul(unit),
        ),
    };
    len * usize::from(is_long)
}

/// Turns the zeros at `at` into a string with this text, and gives where that lies.
#[inline(always)]
pub fn make<F: Fill>(
    out: &mut F,
    library: Library,
    at: usize,
    (text, unit): (&[u8], usize),
) -> Result<usize, F::Error> {
    let length = text.len() >> unit.trailing_zeros();
    let is_short = text.len() + unit <= library.choose(GNU_SHORT_BYTES, LLVM_SHORT_BYTES);
    let room = library.choose(length + 1, (length + 2) & !LLVM_IS_LONG);
    let first = if is_short { at + short_text(library, unit) } else { out.storage(room * unit)? };
    out.store_bytes(first, text);
    match (library, is_short) {
        (Library::Llvm, true) => {
            out.store_byte(at + LLVM_ROOM, 2 * length as u8);
            return Ok(first);
        }
        (Library::Llvm, false) => out.store(at + LLVM_ROOM, room | LLVM_IS_LONG),
        (Library::Gnu, false) => out.store(at + GNU_SHORT_TEXT, length),
        (Library::Gnu, true) => {}
    }
    out.store(at + LENGTH, length);
    out.point(at + text_pointer(library), first).map(|()| first)
}

pub(super) fn contents(
    image: &Image,
    at: usize,
    own: Container,
    character: &Type,
) -> Option<Contents> {
    let (first, length) = text(image, own.library, at, character.size);
    Contents::text(image, first, length, character.size)
}

pub(super) fn check<'a>(
    validator: &mut impl Validator<'a>,
    own: Owner,
    Container { library, element, .. }: Container,
) -> Result {
    let unit = validator.schema()[element].size;
    match library {
        Library::Gnu => check_gnu(validator, own, element, unit).map(drop),
        Library::Llvm => check_llvm(validator, own, element, unit),
    }
}

/// Gives where its text is, and its length.
#[inline(always)]
pub(crate) fn check_gnu<'a>(
    validator: &mut impl Validator<'a>,
    own: Owner,
    character: TypeId,
    unit: usize,
) -> Result<(usize, usize)> {
    let first = validator.pointer(own.at + GNU_TEXT)?;
    let text = Objects { ty: character, at: first, count: validator.image().word(own.at + LENGTH) };
    if first != own.at + GNU_SHORT_TEXT {
        let room = validator.image().word(own.at + GNU_SHORT_TEXT).saturating_add(1);
        check_long_text(validator, own, text, room, unit)?;
    } else if text.count >= GNU_SHORT_BYTES >> unit.trailing_zeros() {
        return Err(validator.fault(own.at, BAD_SIZES));
    }
    check_terminator(validator, own, text, unit).map(|()| (first, text.count))
}

fn check_llvm<'a>(
    validator: &mut impl Validator<'a>,
    own: Owner,
    character: TypeId,
    unit: usize,
) -> Result {
    let room = validator.image().word(own.at + LLVM_ROOM);
    let (at, count) = text(validator.image(), Library::Llvm, own.at, unit);
    let text = Objects { ty: character, at, count };
    if room & LLVM_IS_LONG != 0 {
        validator.pointer(own.at + LLVM_TEXT)?;
        check_long_text(validator, own, text, room & !LLVM_IS_LONG, unit)?;
    } else if count >= LLVM_SHORT_BYTES / unit {
        return Err(validator.fault(own.at, BAD_SIZES));
    }
    check_terminator(validator, own, text, unit)
}

/// `room` counts the terminator.
#[inline(always)]
fn check_long_text<'a>(
    validator: &mut impl Validator<'a>,
    own: Owner,
    text: Objects,
    room: usize,
    unit: usize,
) -> Result {
    let len = room.saturating_mul(unit);
    validator.claim(own.at, text.at, len, WORD)?;
    // The libraries take a long string to have more room than a short one.
    if text.count >= room || len <= GNU_SHORT_BYTES {
        return Err(validator.fault(own.at, BAD_SIZES));
    }
    validator.own(own, Part::Elements, (text.at, len), Some(text))
}

#[inline(always)]
fn check_terminator<'a>(
    validator: &impl Validator<'a>,
    own: Owner,
    text: Objects,
    unit: usize,
) -> Result {
    if validator.image().integer(text.at + text.count * unit, unit, false) == 0 {
        return Ok(());
    }
    Err(validator.fault(own.at, "has no terminator"))
}

pub(super) fn rebuild<'a, B: Builder<'a>>(
    builder: &mut B,
    (from, to): Built<B>,
    own: Container,
    character: &Type,
) -> std::result::Result<(), B::Error> {
    rebuild_text(builder, (from, to), own.library, character.size)
}

#[inline(always)]
pub fn rebuild_text<'a, B: Builder<'a>>(
    builder: &mut B,
    (from, to): Built<B>,
    library: Library,
    unit: usize,
) -> std::result::Result<(), B::Error> {
    let (image, slot) = (builder.image(), text_pointer(library));
    let first = image.target(from + slot);
    let room = match (library, image.word(from + LLVM_ROOM)) {
        (Library::Gnu, _) if first == from + GNU_SHORT_TEXT => {
            return builder.point(to + slot, to + GNU_SHORT_TEXT);
        }
        (Library::Gnu, _) => image.word(from + GNU_SHORT_TEXT).saturating_add(1),
        (Library::Llvm, word) if word & LLVM_IS_LONG == 0 => return Ok(()),
        (Library::Llvm, word) => word & !LLVM_IS_LONG,
    };
    let copy = builder.copy(Part::Elements, (first, room.saturating_mul(unit)), 0..0)?;
    builder.point(to + slot, copy)
}
