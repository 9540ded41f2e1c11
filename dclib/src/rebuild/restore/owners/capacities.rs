//! Makes each capacity true. An array gets the room that its capacity says, as zeros. Where it
//! cannot, a stated capacity is lowered, and one that is only likely is reported.

use super::{
    super::{copies::Copies, source::Source},
    fields::Array,
    releases::Claim,
    reports::{Reports, Topic},
};
use crate::{
    base::{
        address::Address,
        error::{Result, TryGrow},
    },
    types::ownership::{Basis, Part, Release},
    write::audits_all,
};
use hpvm_format::{
    WORD,
    schema::{Kind, Role},
};
use rustc_hash::FxHashMap;

/// A snapshot may ask for this much spare room, and for `ROOM_PER_BYTE` times its own size.
const ROOM: usize = 64 << 20;
const ROOM_PER_BYTE: usize = 16;
/// A field that only may be a capacity gets this much, and `ROOM_PER_BYTE` times the array's size.
const ROOM_IF_PRESUMED: usize = 16 << 10;
/// One that asks for more bytes than this is taken for some other number.
const LARGEST_ARRAY: usize = 64 << 30;

/// An allocation for an array that is empty, and so has no block, but has a capacity.
#[derive(Clone, Copy)]
pub struct EmptyArray {
    pub claim: Claim,
    pub len: usize,
    /// Null until it is allocated.
    pub copy: Address,
}

/// Where an array's room is.
#[derive(Clone, Copy)]
enum Room {
    None,
    /// By its index among the empty arrays.
    Empty(usize),
    /// From this offset on, in the block of this index or else in a container's storage.
    At(usize, Option<usize>),
}

#[derive(Default)]
pub struct Capacities<'a> {
    arrays: Vec<(Array<'a>, Room)>,
    /// By block.
    spare: FxHashMap<usize, usize>,
    pub empty: Vec<EmptyArray>,
}

fn element_size(source: &Source, array: &Array) -> usize {
    array.element.map_or(1, |ty| source.checker.schema()[ty].size.max(1))
}

/// How many elements it claims room for. `None` if it is a pointer.
fn claimed(Source { image, checker, .. }: &Source, array: &Array) -> Option<usize> {
    let ty = &checker.schema()[array.capacity.ty];
    let is_signed = match ty.kind {
        Kind::Pointer { .. } => return None,
        Kind::Integer { is_signed } | Kind::Byte { is_signed } => is_signed,
        _ => false,
    };
    let value = image.integer(array.capacity.site.at, ty.size.clamp(1, WORD), is_signed);
    Some(if is_signed { value.max(0) } else { value } as usize)
}

/// What an integer capacity asks for.
#[derive(Clone, Copy, Default)]
struct Wish {
    /// Its own value.
    claimed: usize,
    /// The most elements that this may mean: with a count of `3 * n`, three times as many.
    elements: usize,
    /// The value of the count's field, if it has just one.
    live: Option<usize>,
    /// The count has several fields, and their result is the capacity's value.
    is_full: bool,
}

impl Wish {
    /// `None` if the capacity is a pointer.
    fn of(source: &Source, array: &Array, stack: &mut Vec<i64>) -> Option<Self> {
        let claimed = claimed(source, array)?;
        let mut own = Self { claimed, elements: claimed, ..Self::default() };
        let Some((count, record)) = array.count else { return Some(own) };
        let (image, value) = (source.image, i64::try_from(claimed).unwrap_or(i64::MAX));
        let first = count.fields().next();
        let is_single = count.fields().all(|field| Some(field) == first);
        for (place, size) in count.fields() {
            let live = image.integer(record + place, size, false) as usize;
            own.live = is_single.then_some(live);
            let field = |offset, size, is_signed| match offset == place {
                true => value,
                false => image.integer(record + offset, size, is_signed),
            };
            // It is no capacity of a field that is larger.
            if live <= claimed {
                let elements = count.evaluate_with(field, 0, record, record, stack);
                own.elements = own.elements.max(elements.max(0) as usize);
            }
        }
        own.is_full = !is_single && count.evaluate(image, record, record, stack) == value;
        Some(own)
    }
}

/// Whether a field with no more than a weak name may well be the capacity of an array that grows.
fn is_plausible(array: &Array, len: usize) -> bool {
    len <= LARGEST_ARRAY && array.count.is_some_and(|(count, _)| count.fields().next().is_some())
}

impl<'a> Capacities<'a> {
    pub fn new(source: &Source, arrays: Vec<Array<'a>>) -> Result<Self> {
        let mut stack = Vec::new();
        let image = source.image;
        let (mut own, mut budget) = (Self::default(), ROOM + ROOM_PER_BYTE * image.bytes.len());
        for array in arrays {
            let (slot, basis) = (array.site.at, array.capacity.basis);
            let wish = Wish::of(source, &array, &mut stack).unwrap_or_default();
            let wanted = wish.elements.saturating_mul(element_size(source, &array));
            let mut grant = |more: usize, len: usize| {
                let is_modest =
                    basis > Basis::Presumed || more <= ROOM_IF_PRESUMED + ROOM_PER_BYTE * len;
                let is_granted = is_modest && more <= budget;
                budget -= if is_granted { more } else { 0 };
                is_granted
            };
            let (block, start) = match array.is_flexible {
                true => (source.blocks.holding(array.capacity.site.at), slot),
                false if array.is_null => {
                    let claim = Claim::of(array.ownership, array.element)
                        .filter(|claim| !matches!(claim.release, Release::Function(None)))
                        .filter(|_| {
                            wanted > 0
                                && !array.has_end
                                && basis > Basis::Presumed
                                && grant(wanted, 0)
                        });
                    own.arrays.try_push((
                        array,
                        claim.map_or(Room::None, |_| Room::Empty(own.empty.len())),
                    ))?;
                    let empty =
                        claim.map(|claim| EmptyArray { claim, len: wanted, copy: Address::NULL });
                    empty.into_iter().try_for_each(|empty| own.empty.try_push(empty))?;
                    continue;
                }
                // An untracked pointer still has its original room.
                false if !image.is_relocated(slot) => continue,
                false => (source.block_of_pointer(slot), image.target(slot)),
            };
            own.arrays.try_push((array, Room::At(start, block.map(|(index, _)| index))))?;
            let Some((index, block)) = block else { continue };
            let more = wanted.saturating_sub(block.end().saturating_sub(start));
            let is_own = block.origin_if_free().is_some()
                && (array.is_flexible || start == block.start)
                && array.ownership.part() != Some(Part::Borrows);
            if is_own && more > own.spare(index) && grant(more, block.len) {
                own.spare.try_reserve(1)?;
                own.spare.insert(index, more);
            }
        }
        Ok(own)
    }

    #[inline]
    pub fn spare(&self, block: usize) -> usize {
        if self.spare.is_empty() { 0 } else { self.spare.get(&block).copied().unwrap_or(0) }
    }

    /// Where the array's copy starts, and how many bytes it has from there.
    fn room(&self, copies: &Copies, array: &Array, room: Room) -> Result<(Address, usize)> {
        let (region, len, start) = match room {
            Room::None => return Ok((Address::NULL, 0)),
            Room::Empty(index) => return Ok((self.empty[index].copy, self.empty[index].len)),
            Room::At(start, Some(index)) => {
                (&copies.source.blocks.list()[index], copies.room(index), start)
            }
            Room::At(start, None) => {
                let (inside, before) = (copies.holding(start)?, copies.ending_at(start)?);
                let is_end = copies.source.ends.contains(array.site.at);
                let region = if is_end { before.or(inside) } else { inside.or(before) };
                let region = region.ok_or_else(|| copies.source.unsound())?;
                (region, region.len, start)
            }
        };
        Ok((region.address(start), len.saturating_sub(start - region.start)))
    }

    pub fn fit(&self, copies: &mut Copies) -> Result {
        let (mut reports, mut lowered) =
            (Reports::new(&copies.source, Topic::Capacity), FxHashMap::default());
        let mut stack = Vec::new();
        for (array, place) in &self.arrays {
            let (capacity, size) = (array.capacity, element_size(&copies.source, array));
            let (start, room) = self.room(copies, array, *place)?;
            let room = room / size;
            let was_null = array.is_null;
            if was_null {
                copies.set_word(array.site.at, start.0)?;
            }
            let Some(Wish { claimed, elements, live, is_full }) =
                Wish::of(&copies.source, array, &mut stack)
            else {
                // The end of the room is no pointer to something else.
                let end = Address(copies.word(capacity.site.at)?);
                let is_adrift = end - start > room * size;
                // With a count of zero it has become null, unless something else has brought the room.
                let kind = &copies.source.checker.schema()[capacity.ty].kind;
                let is_dropped =
                    matches!(kind, Kind::Pointer { role: Role::Counted, .. }) && end.is_null();
                let is_lost =
                    !copies.source.image.is_relocated(capacity.site.at) || was_null || is_dropped;
                if is_adrift && (capacity.basis == Basis::Stated || is_lost) {
                    copies.set_word(capacity.site.at, start.0 + room * size)?;
                } else if is_adrift && !end.is_null() {
                    warn(&mut reports, array, "does not end");
                }
                continue;
            };
            let is_short = elements > room && !is_full;
            // What the capacity has to be, unless its unit is in doubt.
            let fitting =
                if elements == claimed { Some(room) } else { live.map(|own| own.min(room)) };
            match (capacity.basis, fitting) {
                (Basis::Stated, None) if is_short => reports.warn_about(capacity.site, array.site, |name| {
                    format!(
                        "may be larger than the room that `{name}` has, whose count has several fields; \
                         count that array with one field, in the unit of its capacity"
                    )
                }),
                (Basis::Stated, Some(room)) if is_short => {
                    // Several arrays may share one.
                    lowered.try_reserve(1)?;
                    let least = lowered.entry(capacity.site.at).or_insert(room);
                    *least = room.min(*least);
                    let width = copies.source.checker.schema()[capacity.ty].size;
                    copies.set_integer(capacity.site.at, width, *least)?;
                }
                (Basis::Stated, _) => {}
                (Basis::Presumed, _) if !audits_all() && !is_plausible(array, elements.saturating_mul(size)) => {}
                _ if is_short => warn(&mut reports, array, "is larger than"),
                _ if was_null && claimed > 0 => warn(&mut reports, array, "has been taken for"),
                _ => {}
            }
        }
        Ok(())
    }
}

fn warn(reports: &mut Reports, array: &Array, verb: &str) {
    reports.warn_about(array.capacity.site, array.site, |name| {
        format!(
            "looks like a capacity, and {verb} the room that `{name}` has; put HPVM_CAPACITY, \
             with that field's name, on its capacity, or mark this field HPVM_PLAIN if it is none"
        )
    });
}
