//! libstdc++'s `filesystem::path`: a string, and a tagged pointer to a list of its components.
//!
//! The list is a 32-bit count, a 32-bit capacity, and the components. Each is a path without a list
//! of its own, and then its position in the whole text.

use super::{
    builder::{Builder, Built},
    contents::Contents,
    description::{Description, Initial, field},
    memory::{Fill, Position, Read, Write},
    string,
    validator::{Owner, Part, Validator},
};
use crate::{
    Result, WORD,
    image::Image,
    schema::{Container, Kind, Library, Shape, Type},
};

pub(super) const ABI_KIND: &str = "HPVM_DC_PATH";

/// The field that is the path's string, and starts it.
pub const TEXT_FIELD: &str = "_M_pathname";
const LIST: usize = string::GNU_SIZE;
const SIZE: usize = LIST + WORD;
/// These bits are zero in a pointer to a list. Otherwise they tell a root name from a root.
const TAG_MASK: usize = 3;
/// The tag of a path that is one name, or empty.
const FILENAME: usize = 3;
const ROOT_DIRECTORY: usize = 2;
const POSITION: usize = SIZE;
const COMPONENT_SIZE: usize = POSITION + WORD;

const GNU: Description = Description {
    templates: &["std::filesystem::path"],
    size: SIZE,
    fields: &[field(TEXT_FIELD, 0), field("_M_cmpts", LIST)],
    empty: &[
        (string::GNU_TEXT, Initial::Inside(string::GNU_SHORT_TEXT)),
        (LIST, Initial::Word(FILENAME)),
    ],
    slots_vary: true,
    is_read_only: true,
};

/// libc++'s path is an ordinary record.
pub(super) fn description(library: Library) -> Description {
    library.choose(GNU, Description { templates: &[], empty: &[], ..GNU })
}

/// Its list and the number of components in that, if it has one.
pub fn components<R: Read>(memory: &R, at: R::At) -> Option<(R::At, usize)> {
    let list = memory.target(at + LIST).non_null();
    let list = list.filter(|_| memory.word(at + LIST) & TAG_MASK == 0)?;
    Some((list, memory.integer(list, 4, false) as usize))
}

/// How many bytes a list of `count` components takes.
pub fn list_len(count: usize) -> usize {
    component_offset(count)
}

/// In the list. A component starts with its string.
pub fn component_offset(index: usize) -> usize {
    WORD + index * COMPONENT_SIZE
}

/// Writes all but the string of a path that has no list.
pub fn copy_tag<R: Read, W: Write>(memory: &R, from: R::At, out: &mut W, at: W::At) {
    out.store(at + LIST, memory.word(from + LIST) & TAG_MASK);
}

/// Gives the path at `at` the list `copy`, and writes all of that but its strings.
pub fn link<R: Read, W: Write>(
    memory: &R,
    (original, count): (R::At, usize),
    out: &mut W,
    (at, copy): (W::At, W::At),
) -> Result<(), W::Error> {
    out.store(copy, count << 32 | count);
    for offset in (0..count).map(component_offset) {
        copy_tag(memory, original + offset, out, copy + offset);
        out.store(copy + offset + POSITION, memory.word(original + offset + POSITION));
    }
    out.point(at + LIST, copy)
}

/// The position, the text and the tag of each component, as the library splits a path on POSIX.
fn split(text: &[u8]) -> impl Iterator<Item = (usize, &[u8], usize)> + Clone {
    let root = text.starts_with(b"/").then(|| (0, &text[..1], ROOT_DIRECTORY));
    let has_names = text.iter().any(|&byte| byte != b'/');
    let names = text.split(|&byte| byte == b'/').scan(0, |next, name| {
        Some((std::mem::replace(next, *next + name.len() + 1), name, FILENAME))
    });
    // A separator after the last name is followed by an empty one.
    let counts = move |&(at, name, _): &(usize, &[u8], usize)| {
        !name.is_empty() || (has_names && at == text.len())
    };
    root.into_iter().chain(names.filter(counts))
}

/// Turns the zeros at `at` into a path with this text, and gives where that lies.
pub fn make<F: Fill>(out: &mut F, at: usize, text: &[u8]) -> Result<usize, F::Error> {
    let (first, count) = (string::make(out, Library::Gnu, at, (text, 1))?, split(text).count());
    if count < 2 {
        out.store(at + LIST, split(text).next().map_or(FILENAME, |(.., tag)| tag));
        return Ok(first);
    }
    let list = out.storage(list_len(count))?;
    out.store(list, count << 32 | count);
    for (index, (position, name, tag)) in split(text).enumerate() {
        let component = list + component_offset(index);
        string::make(out, Library::Gnu, component, (name, 1))?;
        out.store(component + LIST, tag);
        out.store(component + POSITION, position);
    }
    out.point(at + LIST, list).map(|()| first)
}

pub(super) fn contents(image: &Image, at: usize, _: Container, _: &Type) -> Option<Contents> {
    let (first, length) = string::text(image, Library::Gnu, at, 1);
    Contents::text(image, first, length, 1)
}

pub(super) fn check<'a>(
    validator: &mut impl Validator<'a>,
    own: Owner,
    container: Container,
) -> Result {
    let schema = validator.schema();
    let header = schema[container.element].links().first().map(|&&ty| (ty, &schema[ty].kind));
    let (ty, character) = match header {
        Some((ty, &Kind::Container(Container { shape: Shape::String, element, .. })))
            if schema[element].size == 1 =>
        {
            (ty, element)
        }
        _ => return Err(validator.fault(own.at, "is a path without a string")),
    };
    let (text, length) = string::check_gnu(validator, Owner { ty, ..own }, character, 1)?;
    match validator.image().word(own.at + LIST) {
        1..=TAG_MASK => return Ok(()),
        0 if length == 0 => return Ok(()),
        _ => {}
    }
    let list = validator.pointer(own.at + LIST)?;
    let counts = validator.image().word(list.min(validator.image().objects_end()));
    let (count, capacity) = (counts as u32 as usize, counts >> 32);
    validator.claim(own.at, list, list_len(capacity), WORD)?;
    validator.own(own, Part::Index, (list, list_len(capacity)), None)?;
    let mut is_sound =
        (1..=capacity).contains(&count) && capacity <= i32::MAX as usize && length > 0;
    let mut next = 0;
    for at in (0..count.min(capacity)).map(|index| list + component_offset(index)) {
        let (name, name_length) = string::check_gnu(validator, Owner { at, ty }, character, 1)?;
        let image = validator.image();
        let position = image.word(at + POSITION);
        is_sound &= matches!(image.word(at + LIST), 1..=TAG_MASK)
            && (next..=length).contains(&position)
            && image.bytes[text + position..text + length]
                .starts_with(&image.bytes[name..name + name_length]);
        next = position.saturating_add(name_length);
    }
    if is_sound {
        return Ok(());
    }
    Err(validator.fault(own.at, "has components that are not parts of its text"))
}

pub(super) fn rebuild<'a, B: Builder<'a>>(
    builder: &mut B,
    (from, to): Built<B>,
    _: Container,
    _: &Type,
) -> std::result::Result<(), B::Error> {
    string::rebuild_text(builder, (from, to), Library::Gnu, 1)?;
    let Some((list, count)) = components(builder.image(), from) else { return Ok(()) };
    let capacity = builder.image().word(list) >> 32;
    let copy = builder.copy(Part::Index, (list, list_len(capacity)), 0..0)?;
    for offset in (0..count.min(capacity)).map(component_offset) {
        string::rebuild_text(builder, (list + offset, copy + offset), Library::Gnu, 1)?;
    }
    builder.point(to + LIST, copy)
}
