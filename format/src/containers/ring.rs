//! A circular buffer: pointers to its room, to the end of that, to the first element and to where the next
//! one goes, and then its size. In a snapshot, the first element starts the room.

use super::{
    builder::{Builder, Built},
    contents::Contents,
    description::Description,
    memory::{Position, Read, Write},
    validator::{BAD_SIZES, Objects, Owner, Part, Validator},
};
use crate::{
    Result,
    image::Image,
    schema::{Container, Library, Type},
};

pub(super) const ABI_KIND: &str = "HPVM_DC_RING";

const ROOM: usize = 0;
const ROOM_END: usize = 8;
const FIRST: usize = 16;
const NEXT: usize = 24;
const COUNT: usize = 32;

/// The offsets of its four pointers and its size.
pub const FIELDS: [usize; 5] = [ROOM, ROOM_END, FIRST, NEXT, COUNT];

/// An `HPVM_MODEL` names the fields.
pub(super) fn description(_: Library) -> Description {
    Description { size: 40, ..Description::PLAIN }
}

/// A header's values. The lengths are in bytes.
#[derive(Clone, Copy)]
pub struct Ring<At> {
    start: At,
    pub room: usize,
    /// Before the first element.
    skipped: usize,
    pub len: usize,
    size: usize,
}

impl<At: Position> Ring<At> {
    /// For elements of `size` bytes. `None` if its fields do not agree.
    pub fn read(memory: &impl Read<At = At>, at: At, size: usize) -> Option<Self> {
        let start = memory.target(at + ROOM);
        let [room, skipped, next] =
            [ROOM_END, FIRST, NEXT].map(|offset| memory.target(at + offset).since(start));
        let len = memory.word(at + COUNT).checked_mul(size)?;
        let is_sound = (len <= room && room <= isize::MAX as usize && skipped < room.max(1))
            && (size > 0 && room.is_multiple_of(size) && skipped.is_multiple_of(size))
            && next == (skipped + len) % room.max(1);
        is_sound.then_some(Self { start, room, skipped, len, size })
    }

    /// The same capacity and number of elements, with `size` bytes for each.
    pub fn resized(self, size: usize) -> Self {
        let [room, len] = [self.room, self.len].map(|len| (len / self.size).saturating_mul(size));
        Self { room, skipped: 0, len, size, ..self }
    }

    pub fn empty(size: usize) -> Self {
        Self { start: At::NULL, room: 0, skipped: 0, len: 0, size }
    }

    /// The start and the length of the elements up to the end of the room, and of the others.
    pub fn runs(&self) -> [(At, usize); 2] {
        let before_end = self.len.min(self.room - self.skipped);
        [(self.start + self.skipped, before_end), (self.start, self.len - before_end)]
    }

    /// Writes a copy's header. Its room is at `start`, which is null if it has none.
    pub fn link<W: Write>(&self, out: &mut W, at: W::At, start: W::At) -> Result<(), W::Error> {
        out.store(at + COUNT, self.len / self.size);
        let next = start + self.len % self.room.max(1);
        out.point_each(at + ROOM, [start, start + self.room, start, next])
    }
}

fn stored(image: &Image, at: usize, size: usize) -> Option<Ring<usize>> {
    Ring::read(image, at, size).filter(|ring| ring.skipped == 0)
}

pub(super) fn contents(image: &Image, at: usize, _: Container, element: &Type) -> Option<Contents> {
    let ring = stored(image, at, element.size)?;
    Contents::array(image, ring.start, ring.len, element.size)
}

pub(super) fn check<'a>(
    validator: &mut impl Validator<'a>,
    own: Owner,
    Container { element, .. }: Container,
) -> Result {
    let (ty, pointers) = (&validator.schema()[element], validator.pointers::<4>(own.at + ROOM)?);
    let ring = stored(validator.image(), own.at, ty.size);
    let [start, end, first, next] = pointers;
    // These are the words themselves, which `Ring` has cut to the snapshot's length.
    let ring = ring.filter(|ring| {
        [start, end, first] == [ring.start, ring.start + ring.room, ring.start] && next <= end
    });
    let ring = ring.ok_or_else(|| validator.fault(own.at, BAD_SIZES))?;
    if end == 0 {
        return Ok(());
    }
    validator.claim(own.at, start, ring.room, ty.align)?;
    validator.note_end(own.at + ROOM_END);
    let live = Objects { ty: element, at: start, count: ring.len / ty.size };
    validator.own(own, Part::Elements, (start, ring.room), Some(live))
}

pub(super) fn rebuild<'a, B: Builder<'a>>(
    builder: &mut B,
    (from, to): Built<B>,
    _: Container,
    element: &Type,
) -> std::result::Result<(), B::Error> {
    let ring = stored(builder.image(), from, element.size).ok_or_else(|| builder.unsound())?;
    if ring.start | ring.room == 0 {
        return Ok(());
    }
    let copy = builder.copy(Part::Elements, (ring.start, ring.room), 0..ring.len)?;
    ring.link(builder, to, copy)
}
