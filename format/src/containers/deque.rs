//! `deque`: a map of pointers to chunks of equal size. In a snapshot the chunks lie side by side.
//!
//! libstdc++ has the map, its size, and two iterators. libc++ has four pointers for the map (its
//! storage, its first entry, its end, the end of its storage), the index of the first element, and
//! the size.

use super::{
    builder::{Builder, Built},
    contents::Contents,
    description::{Description, Field, field, pointer},
    memory::{Position, Read, Write},
    validator::{BAD_SIZES, Objects, Owner, Part, Validator},
};
use crate::{
    Result, WORD,
    header::MAX_SIZE,
    image::Image,
    schema::{Container, Library, Type, TypeId},
};
use std::ops::Range;

pub(super) const ABI_KIND: &str = "HPVM_DC_DEQUE";

const MAP: usize = 0;

const GNU_MAP_SIZE: usize = 8;
const GNU_START: usize = 16;
const GNU_FINISH: usize = 48;
// Within one of those two iterators.
const ELEMENT: usize = 0;
const CHUNK: usize = 8;
pub const CHUNK_END: usize = 16;
const MAP_ENTRY: usize = 24;

const LLVM_MAP_BEGIN: usize = 8;
const LLVM_MAP_END: usize = 16;
const LLVM_MAP_STORAGE_END: usize = 24;
const LLVM_START: usize = 32;
const LLVM_SIZE: usize = 40;

const GNU: &[Field] = &[
    pointer("_M_map", MAP),
    field("_M_map_size", GNU_MAP_SIZE),
    field("_M_cur", GNU_START + ELEMENT),
    field("_M_first", GNU_START + CHUNK),
    field("_M_last", GNU_START + CHUNK_END),
    field("_M_node", GNU_START + MAP_ENTRY),
    field("_M_finish", GNU_FINISH),
];
const LLVM: &[Field] = &[
    field("__map_", MAP),
    field("__begin_", LLVM_MAP_BEGIN),
    pointer("__end_", LLVM_MAP_END),
    field("__start_", LLVM_START),
    field("__size_", LLVM_SIZE),
];

pub(super) fn description(library: Library) -> Description {
    let (size, fields) = library.choose((80, GNU), (48, LLVM));
    Description { templates: &["std::deque"], size, fields, ..Description::PLAIN }
}

/// In bytes, for elements of `size` bytes.
pub fn chunk_len(library: Library, size: usize) -> usize {
    size * match library {
        Library::Gnu => (512 / size.max(1)).max(1),
        Library::Llvm if size < 256 => 4096 / size.max(1),
        Library::Llvm => 16,
    }
}

/// Where a deque's elements are, in bytes.
#[derive(Clone, Copy, Debug)]
pub struct Chunks<At> {
    /// The map's entry for the first chunk. Null in a deque without a map.
    pub map_entry: At,
    pub chunk_len: usize,
    /// The offset of the first element in its chunk.
    pub phase: usize,
    pub len: usize,
}

impl<At: Position> Chunks<At> {
    /// Of elements that have `size` bytes each. `None` if the header is impossible.
    pub fn read(
        memory: &impl Read<At = At>,
        library: Library,
        at: At,
        size: usize,
    ) -> Option<Self> {
        let usual = chunk_len(library, size);
        if library == Library::Llvm {
            let (begin, start) = (memory.target(at + LLVM_MAP_BEGIN), memory.word(at + LLVM_START));
            let (has_map, per_chunk) = (begin != memory.target(at + LLVM_MAP_END), usual / size);
            return Some(Self {
                map_entry: if has_map { begin + start / per_chunk * WORD } else { At::NULL },
                chunk_len: usual,
                phase: start % per_chunk * size,
                len: memory.word(at + LLVM_SIZE).checked_mul(size)?,
            });
        }
        let start = |offset| memory.target(at + GNU_START + offset);
        let finish = |offset| memory.target(at + GNU_FINISH + offset);
        let chunk_len = match start(CHUNK_END).since(start(CHUNK)) {
            // A hook's empty deque is all zeros.
            0 => usual,
            len => len,
        };
        let phase = start(ELEMENT).since(start(CHUNK));
        let len = (finish(MAP_ENTRY).since(start(MAP_ENTRY)) / WORD)
            .checked_mul(chunk_len)?
            .checked_add(finish(ELEMENT).since(finish(CHUNK)))?
            .checked_sub(phase)?;
        Some(Self { map_entry: start(MAP_ENTRY), chunk_len, phase, len })
    }

    /// The end lies in a chunk, even if that has no element.
    pub fn count(&self) -> usize {
        (self.phase + self.len) / self.chunk_len + 1
    }

    /// Each chunk, with the bytes of it that hold elements.
    pub fn iter(self, memory: &impl Read<At = At>) -> impl Iterator<Item = (At, Range<usize>)> {
        let count = self.map_entry.non_null().map_or(0, |_| self.count());
        (0..count).map(move |index| {
            let start = index * self.chunk_len;
            let [from, to] = [self.phase, self.phase + self.len]
                .map(|offset| offset.saturating_sub(start).min(self.chunk_len));
            (memory.target(self.map_entry + index * WORD), from..to)
        })
    }

    /// Writes the map at `map_entry` and the header at `at`, for chunks that lie side by side from
    /// `first` on. Each element has `size` bytes.
    pub fn link<W: Write<At = At>>(
        &self,
        out: &mut W,
        library: Library,
        (at, first): (At, At),
        size: usize,
    ) -> Result<(), W::Error> {
        let count = self.count();
        for index in 0..count {
            out.point(self.map_entry + index * WORD, first + index * self.chunk_len)?;
        }
        self.link_header(out, library, at, (first, first + (count - 1) * self.chunk_len), size)
    }

    /// The header's part of `link`, given the first chunk and the last.
    fn link_header<W: Write<At = At>>(
        &self,
        out: &mut W,
        library: Library,
        at: At,
        (first, last): (At, At),
        size: usize,
    ) -> Result<(), W::Error> {
        let (&Self { map_entry: map, chunk_len, phase, len }, count) = (self, self.count());
        if library == Library::Llvm {
            out.store(at + LLVM_START, phase / size);
            out.store(at + LLVM_SIZE, len / size);
            return out.point_each(at + MAP, [map, map, map + count * WORD, map + count * WORD]);
        }
        out.point(at + MAP, map)?;
        out.store(at + GNU_MAP_SIZE, count);
        for (iterator, chunk, offset, index) in
            [(GNU_START, first, phase, 0), (GNU_FINISH, last, (phase + len) % chunk_len, count - 1)]
        {
            let targets = [chunk + offset, chunk, chunk + chunk_len, map + index * WORD];
            out.point_each(at + iterator, targets)?;
        }
        Ok(())
    }
}

/// Whether even an empty deque has a map and a chunk.
pub fn always_has_map(library: Library) -> bool {
    library == Library::Gnu
}

/// Writes an empty deque of a library that needs no map for that.
pub fn link_without_map<W: Write>(out: &mut W, at: W::At) -> Result<(), W::Error> {
    out.store(at + LLVM_START, 0);
    out.store(at + LLVM_SIZE, 0);
    out.point_each(at + MAP, [W::At::NULL; 4])
}

pub(super) fn contents(
    image: &Image,
    at: usize,
    own: Container,
    &Type { size, .. }: &Type,
) -> Option<Contents> {
    let Chunks { map_entry, chunk_len, phase, len } = Chunks::read(image, own.library, at, size)?;
    Contents::chunks(image, (map_entry, phase / size, chunk_len / size), len / size, size)
}

pub(super) fn check<'a>(
    validator: &mut impl Validator<'a>,
    own: Owner,
    Container { library, element, .. }: Container,
) -> Result {
    let chunk_len = chunk_len(library, validator.schema()[element].size);
    match library {
        Library::Gnu => check_gnu(validator, own, element, chunk_len),
        Library::Llvm => check_llvm(validator, own, element, chunk_len),
    }
}

fn check_gnu<'a>(
    validator: &mut impl Validator<'a>,
    own: Owner,
    element: TypeId,
    chunk_len: usize,
) -> Result {
    let map = validator.pointer(own.at + MAP)?;
    let count = validator.image().word(own.at + GNU_MAP_SIZE);
    let start @ [first_element, first_chunk, _, _] = validator.pointers(own.at + GNU_START)?;
    let finish @ [end, _, _, _] = validator.pointers(own.at + GNU_FINISH)?;
    let live = first_element.since(first_chunk)..end.since(first_chunk);
    let first = check_chunks(validator, own, element, (map, count), chunk_len, live)?;
    for ([current, rest @ ..], iterator, index) in
        [(start, GNU_START, 0), (finish, GNU_FINISH, count - 1)]
    {
        let chunk = first + index * chunk_len;
        if rest != [chunk, chunk + chunk_len, map + index * WORD]
            || current.since(chunk) >= chunk_len
        {
            return Err(validator.fault(own.at, BAD_SIZES));
        }
        validator.note_end(own.at + iterator + CHUNK_END);
    }
    Ok(())
}

fn check_llvm<'a>(
    validator: &mut impl Validator<'a>,
    own: Owner,
    element: TypeId,
    chunk_len: usize,
) -> Result {
    let [map, begin, end, storage_end] = validator.pointers(own.at + MAP)?;
    let [start, count] = [LLVM_START, LLVM_SIZE].map(|at| validator.image().word(own.at + at));
    if map | begin | end | storage_end | start | count == 0 {
        return Ok(());
    }
    let (len, size) = (end.since(map), validator.schema()[element].size);
    if (begin, storage_end) != (map, end) || !len.is_multiple_of(WORD) {
        return Err(validator.fault(own.at, BAD_SIZES));
    }
    validator.note_end(own.at + LLVM_MAP_END);
    validator.note_end(own.at + LLVM_MAP_STORAGE_END);
    let live = start.saturating_mul(size)..start.saturating_add(count).saturating_mul(size);
    check_chunks(validator, own, element, (map, len / WORD), chunk_len, live).map(drop)
}

/// Claims a map of `count` chunks that lie side by side, and gives the first. The elements take up
/// `live` of their bytes.
fn check_chunks<'a>(
    validator: &mut impl Validator<'a>,
    own: Owner,
    element: TypeId,
    (map, count): (usize, usize),
    chunk_len: usize,
    live: Range<usize>,
) -> Result<usize> {
    let &Type { size, align, .. } = &validator.schema()[element];
    validator.claim(own.at, map, count.saturating_mul(WORD), WORD)?;
    validator.own(own, Part::Index, (map, count * WORD), None)?;
    let (first, len) = (validator.image().target(map), count.saturating_mul(chunk_len));
    validator.claim(own.at, first, len, align)?;
    let is_sound = live.start <= live.end
        && live.end < len
        && live.start.is_multiple_of(size)
        && live.end.is_multiple_of(size);
    for (index, start) in (0..len).step_by(chunk_len).enumerate() {
        if !is_sound || validator.pointer(map + index * WORD)? != first + start {
            return Err(validator.fault(own.at, BAD_SIZES));
        }
        let [from, to] = [live.start, live.end].map(|at| at.clamp(start, start + chunk_len));
        let elements = Objects { ty: element, at: first + from, count: (to - from) / size };
        validator.own(own, Part::Elements, (first + start, chunk_len), Some(elements))?;
    }
    Ok(first)
}

pub(super) fn rebuild<'a, B: Builder<'a>>(
    builder: &mut B,
    (from, to): Built<B>,
    own: Container,
    element: &Type,
) -> std::result::Result<(), B::Error> {
    let image = builder.image().clone();
    let is_sound = |own: &Chunks<usize>| own.phase.max(own.len).max(own.chunk_len) < MAX_SIZE;
    let stored = Chunks::read(&image, own.library, from, element.size).filter(is_sound);
    let stored @ Chunks { map_entry, chunk_len, phase, len } =
        stored.ok_or_else(|| builder.unsound())?;
    if map_entry == 0 {
        return link_without_map(builder, to);
    }
    // libc++ may have spare chunks at either end.
    let [start, end] = match own.library {
        Library::Gnu => [map_entry, map_entry + stored.count() * WORD],
        Library::Llvm => [LLVM_MAP_BEGIN, LLVM_MAP_END].map(|at| Read::target(&image, from + at)),
    };
    let map = builder.copy(Part::Index, (start, end.since(start)), 0..0)?;
    let skipped = (map_entry.since(start) / WORD).saturating_mul(chunk_len).min(MAX_SIZE) + phase;
    let (mut first, mut last) = (None, map);
    for index in 0..end.since(start) / WORD {
        let before = index * chunk_len;
        let [from, to] =
            [skipped, skipped + len].map(|at| at.saturating_sub(before).min(chunk_len));
        let chunk = Read::target(&image, start + index * WORD);
        last = builder.copy(Part::Elements, (chunk, chunk_len), from..to)?;
        first.get_or_insert(last);
        builder.point(map + index * WORD, last)?;
    }
    if own.library == Library::Llvm {
        let end = map + end.since(start);
        return builder.point_each(to + MAP, [map, map, end, end]);
    }
    let chunks = Chunks { map_entry: map, chunk_len, phase, len };
    chunks.link_header(builder, own.library, to, (first.unwrap_or(last), last), element.size)
}
