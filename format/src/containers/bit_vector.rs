//! `vector<bool>`, whose bits lie in words.
//!
//! libstdc++ has two positions, each a pointer to a word and the number of a bit, and then the end
//! of the storage. libc++ has a pointer, a size in bits, and a capacity in words.

use super::{
    builder::{Builder, Built},
    contents::Contents,
    description::{Description, Field, field, pointer},
    memory::{Position, Read, Write},
    validator::{BAD_SIZES, Owner, Part, Validator},
};
use crate::{
    Result, WORD,
    image::Image,
    schema::{Container, Library, Type},
};

pub(super) const ABI_KIND: &str = "HPVM_DC_BIT_VECTOR";

const FIRST: usize = 0;
const GNU_FIRST_BIT: usize = 8;
const GNU_LAST: usize = 16;
const GNU_LAST_BIT: usize = 24;
const GNU_STORAGE_END: usize = 32;
const LLVM_SIZE: usize = 8;
const LLVM_CAPACITY: usize = 16;

const GNU: &[Field] = &[
    field("_M_p", FIRST),
    field("_M_offset", GNU_FIRST_BIT),
    field("_M_finish", GNU_LAST),
    pointer("_M_end_of_storage", GNU_STORAGE_END),
];
const LLVM: &[Field] = &[
    pointer("__begin_", FIRST),
    field("__size_", LLVM_SIZE),
    field("__cap_", LLVM_CAPACITY).or("__cap_alloc_.__value_"),
];

pub(super) fn description(library: Library) -> Description {
    let (size, fields) = library.choose((40, GNU), (24, LLVM));
    Description { templates: &["std::vector"], size, fields, ..Description::PLAIN }
}

/// Its first word, and how many bits it has.
pub fn bits<R: Read>(memory: &R, library: Library, at: R::At) -> (R::At, usize) {
    let first = memory.target(at + FIRST);
    let count = match library {
        Library::Gnu => (memory.target(at + GNU_LAST).since(first).saturating_mul(8))
            .saturating_add(memory.integer(at + GNU_LAST_BIT, 4, false) as usize),
        Library::Llvm => memory.word(at + LLVM_SIZE),
    };
    (first, count)
}

/// How many bytes the words of `count` bits take.
pub fn storage_len(count: usize) -> usize {
    count.div_ceil(64) * WORD
}

/// The offset of a word that `count` bits do not fill, and the mask of those that are in it.
pub fn partial_word(count: usize) -> Option<(usize, usize)> {
    (!count.is_multiple_of(64)).then(|| (count / 64 * WORD, (1 << (count % 64)) - 1))
}

/// `first` is null if `count` is zero.
pub fn link<W: Write>(
    out: &mut W,
    library: Library,
    at: W::At,
    (first, count): (W::At, usize),
) -> Result<(), W::Error> {
    out.point(at + FIRST, first)?;
    if library == Library::Llvm {
        out.store(at + LLVM_SIZE, count);
        out.store(at + LLVM_CAPACITY, storage_len(count) / WORD);
        return Ok(());
    }
    out.store(at + GNU_FIRST_BIT, 0);
    out.store(at + GNU_LAST_BIT, count % 64);
    out.point(at + GNU_LAST, first + count / 64 * WORD)?;
    out.point(at + GNU_STORAGE_END, first + storage_len(count))
}

pub(super) fn contents(image: &Image, at: usize, own: Container, _: &Type) -> Option<Contents> {
    let (first, count) = bits(image, own.library, at);
    Contents::bits(image, first, count)
}

pub(super) fn check<'a>(
    validator: &mut impl Validator<'a>,
    own: Owner,
    container: Container,
) -> Result {
    let first = validator.pointer(own.at + FIRST)?;
    let (count, len) = match container.library {
        Library::Gnu => gnu_sizes(validator, own.at, first)?,
        Library::Llvm => {
            let word = |offset| validator.image().word(own.at + offset);
            (word(LLVM_SIZE), word(LLVM_CAPACITY).saturating_mul(WORD))
        }
    };
    if first | count | len == 0 {
        return Ok(());
    }
    validator.claim(own.at, first, len, WORD)?;
    if count > len * 8 || !len.is_multiple_of(WORD) {
        return Err(validator.fault(own.at, BAD_SIZES));
    }
    validator.own(own, Part::Index, (first, len), None)
}

/// Its number of bits, which is `usize::MAX` if the positions are impossible, and its storage's length.
fn gnu_sizes<'a>(
    validator: &mut impl Validator<'a>,
    at: usize,
    first: usize,
) -> Result<(usize, usize)> {
    let (last, end) = (validator.pointer(at + GNU_LAST)?, validator.pointer(at + GNU_STORAGE_END)?);
    let [first_bit, last_bit] = [GNU_FIRST_BIT, GNU_LAST_BIT]
        .map(|offset| validator.image().integer(at + offset, 4, false) as usize);
    if last == end {
        validator.note_end(at + GNU_LAST);
    }
    validator.note_end(at + GNU_STORAGE_END);
    let full = last.since(first);
    let is_sound = first_bit == 0 && last_bit < 64 && full.is_multiple_of(WORD);
    let count = if is_sound { full.saturating_mul(8).saturating_add(last_bit) } else { usize::MAX };
    Ok((count, end.since(first)))
}

pub(super) fn rebuild<'a, B: Builder<'a>>(
    builder: &mut B,
    (from, to): Built<B>,
    own: Container,
    _: &Type,
) -> std::result::Result<(), B::Error> {
    let image = builder.image();
    let (first @ 1.., count) = bits(image, own.library, from) else { return Ok(()) };
    let len = match own.library {
        Library::Gnu => image.target(from + GNU_STORAGE_END).since(first),
        Library::Llvm => image.word(from + LLVM_CAPACITY).saturating_mul(WORD),
    };
    let copy = builder.copy(Part::Index, (first, len), 0..0)?;
    if own.library == Library::Gnu {
        builder.point(to + GNU_LAST, copy + count / 64 * WORD)?;
        builder.point(to + GNU_STORAGE_END, copy + len)?;
    }
    builder.point(to + FIRST, copy)
}
