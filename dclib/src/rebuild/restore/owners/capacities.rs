//! Makes each capacity true. An array gets the room that its capacity says, as zeros. Where it
//! cannot, a stated capacity is lowered, and one that is only likely is reported.

use super::{
    super::{copies::Copies, surveyed::Surveyed},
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
    validate::Provenance,
};
use rustc_hash::FxHashMap;

/// A snapshot may ask for this much spare room, and for `ROOM_PER_BYTE` times its own size.
const ROOM: usize = 64 << 20;
const ROOM_PER_BYTE: usize = 16;
/// A field that only may be a capacity gets this much, and `ROOM_PER_BYTE` times the array's size.
const ROOM_IF_PRESUMED: usize = 16 << 10;
/// One that asks for more bytes than this is taken for some other number.
const LARGEST_ARRAY: usize = 64 << 30;

/// An allocation for an array that is empty, and so has no region, but has a capacity.
#[derive(Clone, Copy)]
pub struct EmptyArray {
    pub claim: Claim,
    pub len: usize,
}

#[derive(Default)]
pub struct Capacities<'a> {
    /// Each with the index of its allocation, and its distance from the start of that.
    arrays: Vec<(Array<'a>, Option<(usize, usize)>)>,
    /// By region.
    spare: FxHashMap<usize, usize>,
    pub empty: Vec<EmptyArray>,
}

fn element_size(snapshot: Surveyed, array: &Array) -> usize {
    array.element.map_or(1, |ty| snapshot.checker.schema()[ty].size.max(1))
}

/// How many elements it claims room for. `None` if it is a pointer.
fn claimed(Surveyed { image, checker, .. }: Surveyed, array: &Array) -> Option<usize> {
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
    fn of(snapshot: Surveyed, array: &Array, stack: &mut Vec<i64>) -> Option<Self> {
        let claimed = claimed(snapshot, array)?;
        let mut own = Self { claimed, elements: claimed, ..Self::default() };
        let Some((count, record)) = array.count else { return Some(own) };
        let (image, value) = (snapshot.image, i64::try_from(claimed).unwrap_or(i64::MAX));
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
                let elements = count.evaluate_with(field, record, record, stack);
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
    pub fn new(snapshot: Surveyed, arrays: Vec<Array<'a>>) -> Result<Self> {
        let mut stack = Vec::new();
        let Surveyed { image, survey, .. } = snapshot;
        let (mut own, mut budget) = (Self::default(), ROOM + ROOM_PER_BYTE * image.bytes.len());
        for array in arrays {
            let (slot, basis) = (array.site.at, array.capacity.basis);
            let wish = Wish::of(snapshot, &array, &mut stack).unwrap_or_default();
            let wanted = wish.elements.saturating_mul(element_size(snapshot, &array));
            let mut grant = |more: usize, len: usize| {
                let is_modest =
                    basis > Basis::Presumed || more <= ROOM_IF_PRESUMED + ROOM_PER_BYTE * len;
                let is_granted = is_modest && more <= budget;
                budget -= if is_granted { more } else { 0 };
                is_granted
            };
            let (index, start) = match array.is_flexible {
                true => (survey.holding(array.capacity.site.at), slot),
                false if array.is_null => (None, 0),
                // An untracked pointer still has its original room.
                false if !image.is_relocated(slot) => continue,
                false => (survey.region_of_pointer(slot, image.target(slot)), image.target(slot)),
            };
            let Some(index) = index else {
                let claim = Claim::of(array.ownership, array.element)
                    .filter(|claim| !matches!(claim.release, Release::Function(None)))
                    .filter(|_| {
                        wanted > 0 && !array.has_end && basis > Basis::Presumed && grant(wanted, 0)
                    });
                own.arrays.try_push((
                    array,
                    claim.map(|_| (survey.regions.len() + own.empty.len(), 0)),
                ))?;
                claim
                    .into_iter()
                    .try_for_each(|claim| own.empty.try_push(EmptyArray { claim, len: wanted }))?;
                continue;
            };
            let region = &survey.regions[index];
            let more = wanted.saturating_sub(region.end() - start);
            let is_own = matches!(region.provenance, Provenance::Block { owner: None, .. })
                && (array.is_flexible || start == region.start)
                && array.ownership.part() != Some(Part::Borrows);
            if is_own && more > own.spare(index) && grant(more, region.len) {
                own.spare.try_reserve(1)?;
                own.spare.insert(index, more);
            }
            own.arrays.try_push((array, Some((index, start - region.start))))?;
        }
        Ok(own)
    }

    #[inline]
    pub fn spare(&self, region: usize) -> usize {
        if self.spare.is_empty() { 0 } else { self.spare.get(&region).copied().unwrap_or(0) }
    }

    pub fn fit(&self, snapshot: Surveyed, copies: &mut Copies) -> Result {
        let (mut reports, mut lowered) =
            (Reports::new(snapshot, Topic::Capacity), FxHashMap::default());
        let mut stack = Vec::new();
        for (array, place) in &self.arrays {
            let (capacity, size) = (array.capacity, element_size(snapshot, array));
            let (start, room) = place.map_or((Address::NULL, 0), |(index, distance)| {
                let allocation = copies.allocations().get(index);
                (allocation.start + distance, allocation.len.saturating_sub(distance) / size)
            });
            let was_null = array.is_null;
            if was_null {
                copies.set_integer(array.site.at, WORD, start.0)?;
            }
            let Some(Wish { claimed, elements, live, is_full }) =
                Wish::of(snapshot, array, &mut stack)
            else {
                // The end of the room is no pointer to something else.
                let end = copies
                    .bytes_at(capacity.site.at)
                    .map(|bytes| Address(usize::from_ne_bytes(*bytes)));
                let is_adrift = end.is_some_and(|end| end - start > room * size);
                // With a count of zero it has become null, unless something else has brought the room.
                let kind = &snapshot.checker.schema()[capacity.ty].kind;
                let is_dropped = matches!(kind, Kind::Pointer { role: Role::Counted, .. })
                    && end == Some(Address::NULL);
                let is_lost =
                    !snapshot.image.is_relocated(capacity.site.at) || was_null || is_dropped;
                if is_adrift && (capacity.basis == Basis::Stated || is_lost) {
                    copies.set_integer(capacity.site.at, WORD, start.0 + room * size)?;
                } else if is_adrift && end != Some(Address::NULL) {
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
                    let width = snapshot.checker.schema()[capacity.ty].size;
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
