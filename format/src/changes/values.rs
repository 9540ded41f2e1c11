//! Compares each region with its counterpart, by its type.

use super::{
    pairing::{Pairing, Sides},
    runs,
};
use crate::{
    Refusal, WORD,
    containers::{self, Contents},
    refusal::push,
    schema::{BitField, Container, Kind, Member, Record, Sum, printable},
    validate::{Provenance, Region},
    value::{Array, Object, Snapshot},
};
use std::ops::Range;

/// Bytes that hold values, some of which have changed.
#[derive(Clone, Copy, Debug)]
pub struct Change {
    /// In the fresh snapshot.
    pub at: usize,
    /// Where the changed snapshot has the new values.
    pub new_at: usize,
    pub len: usize,
    /// The bits of each byte that count.
    pub mask: u8,
    /// Whether all of them were copied from the original. Padding and an inactive alternative's
    /// bytes were not.
    pub were_copied: bool,
}

#[derive(Default)]
pub struct Found {
    pub changes: Vec<Change>,
    /// The headers of the containers whose elements must not change, such as paths.
    pub read_only: Vec<Range<usize>>,
}

pub enum Stop {
    /// How the shapes differ.
    Shape(String),
    Other(Refusal),
}

impl From<Refusal> for Stop {
    fn from(refusal: Refusal) -> Self {
        Self::Other(refusal)
    }
}

/// A `Shape` starts as the problem, and gains the way to its field as it is returned.
type Compared = Result<(), Stop>;

/// Leaves out the regions that have no counterpart.
pub fn compare(sides: &Sides, pairing: &Pairing) -> Result<Found, Stop> {
    let survey = sides.survey;
    let mut comparison =
        Comparison { sides, pairing, found: Found::default(), shift: 0, placed: &[] };
    let regions = survey.regions.iter().enumerate();
    let regions = regions.map(|(index, region)| (region, pairing.counterpart(index), 0));
    let placed = survey.placed.iter().zip(1..);
    let placed = placed.map(|(own, next)| (own, pairing.translate(survey, own.start), next));
    for (region, counterpart, first_placed) in regions.chain(placed) {
        let Some(counterpart) = counterpart else { continue };
        comparison.shift = counterpart.wrapping_sub(region.start);
        comparison.placed = &survey.placed[first_placed..];
        comparison.region(region).map_err(|stop| match stop {
            Stop::Shape(rest) => {
                let name =
                    region.element.map_or("bytes".into(), |ty| sides.fresh.schema().name(ty));
                Stop::Shape(format!("`{name}{rest}"))
            }
            other => other,
        })?;
    }
    Ok(comparison.found)
}

#[inline]
fn same_or(is_same: bool, problem: &str) -> Compared {
    if is_same { Ok(()) } else { Err(Stop::Shape(format!("` {problem}"))) }
}

#[inline]
fn contents(snapshot: &Snapshot, header: usize, container: Container) -> Option<Contents> {
    containers::contents(snapshot.image(), snapshot.schema(), header, container)
}

/// The elements that lie in a container's own header, as a short string's characters do.
fn inline_elements(snapshot: &Snapshot, header: Object, container: Container) -> Option<Array> {
    let (first, len) = match contents(snapshot, header.at, container)? {
        Contents::Text { first, length, .. } => (first, length),
        Contents::Elements(mut all) => {
            all.next_run(snapshot.image()).map(|run| (run.first, run.count))?
        }
        Contents::Bits { .. } | Contents::Object(_) => return None,
    };
    let offset = first.wrapping_sub(header.at);
    let is_inline = offset < snapshot.schema()[header.ty].size;
    is_inline.then(|| Array { first: header.part(container.element, offset), len })
}

/// Its methods take the fresh snapshot's offsets and objects.
struct Comparison<'a> {
    sides: &'a Sides<'a>,
    pairing: &'a Pairing,
    found: Found,
    /// From the region being compared to its counterpart. It wraps.
    shift: usize,
    /// The placed objects that may lie in that region.
    placed: &'a [Region],
}

impl Comparison<'_> {
    #[inline]
    fn other_at(&self, at: usize) -> usize {
        at.wrapping_add(self.shift)
    }

    #[inline]
    fn other(&self, object: Object) -> Object {
        Object { at: self.other_at(object.at), room_end: self.other_at(object.room_end), ..object }
    }

    #[inline]
    fn is_same(&self, at: usize, len: usize) -> bool {
        let (fresh, changed) = (self.sides.fresh.image(), self.sides.changed.image());
        fresh.bytes[at..][..len] == changed.bytes[self.other_at(at)..][..len]
    }

    fn add(&mut self, at: usize, len: usize, mask: u8, were_copied: bool) -> Compared {
        let change = Change { at, new_at: self.other_at(at), len, mask, were_copied };
        Ok(push(&mut self.found.changes, change)?)
    }

    /// Bytes may have objects placed in them, which are compared by their own types.
    fn values(&mut self, mut at: usize, len: usize, size: usize) -> Compared {
        let end = at + len;
        let first = self.placed.partition_point(|placed| placed.start < at);
        for placed in self.placed[first..].iter().take_while(|placed| placed.start < end) {
            self.plain_values(at..placed.start.max(at), size)?;
            at = at.max(placed.end());
        }
        self.plain_values(at.min(end)..end, size)
    }

    /// Adds each run of changed values, which have `size` bytes each.
    fn plain_values(
        &mut self,
        Range { start: mut at, end }: Range<usize>,
        size: usize,
    ) -> Compared {
        let (fresh, changed) = (self.sides.fresh.image(), self.sides.changed.image());
        while at < end {
            let (old, new) =
                (&fresh.bytes[at..end], &changed.bytes[self.other_at(at)..][..end - at]);
            let Some(run) = runs::first_changed(old, new, size) else { break };
            self.add(at + run.start, run.len(), 0xff, true)?;
            at += run.end;
        }
        Ok(())
    }

    /// Adds the changed ones among these bits of the byte at `at`.
    fn bits(&mut self, at: usize, mask: u8) -> Compared {
        let (fresh, changed) = (self.sides.fresh.image(), self.sides.changed.image());
        match (fresh.bytes[at] ^ changed.bytes[self.other_at(at)]) & mask {
            0 => Ok(()),
            mask => self.add(at, 1, mask, true),
        }
    }

    fn region(&mut self, region: &Region) -> Compared {
        let fresh = &self.sides.fresh;
        match (region.element, region.provenance) {
            (Some(ty), _) => {
                let first = Object::new(ty, region.first, region.end());
                self.elements(Array { first, len: region.count })
            }
            (None, Provenance::Block { .. }) => self.values(region.start, region.len, 1),
            (None, Provenance::Owned { by, container, .. }) => {
                if let Kind::Container(container) = fresh.schema()[container].kind
                    && let Some(Contents::Bits { .. }) = contents(fresh, by, container)
                {
                    return (region.start..region.end()).try_for_each(|at| self.bits(at, 0xff));
                }
                // Any other storage without a type is the container's bookkeeping.
                Ok(())
            }
        }
    }

    fn elements(&mut self, array: Array) -> Compared {
        let (fresh, Object { ty, at, .. }) = (&self.sides.fresh, array.first);
        let own = &fresh.schema()[ty];
        if matches!(own.kind, Kind::Integer { .. } | Kind::Byte { .. } | Kind::Float | Kind::Bool) {
            return self.values(at, array.len * own.size, own.size);
        }
        if !fresh.checker().has_pointers(ty) && self.is_same(at, array.len * own.size) {
            return Ok(());
        }
        (0..array.len).try_for_each(|index| self.object(fresh.element(array, index)))
    }

    /// Recurses on how types nest, and never through a pointer.
    fn object(&mut self, object: Object) -> Compared {
        let (fresh, at) = (&self.sides.fresh, object.at);
        let own = &fresh.schema()[object.ty];
        match own.kind {
            Kind::Bool
            | Kind::Integer { .. }
            | Kind::Byte { .. }
            | Kind::Float
            | Kind::Union { .. } => self.values(at, own.size, own.size),
            Kind::Opaque if self.is_same(at, own.size) => Ok(()),
            Kind::Opaque => self.add(at, own.size, 0xff, false),
            Kind::Absent | Kind::VtablePointer => Ok(()),
            Kind::Pointer { .. } | Kind::CodePointer | Kind::Storage { .. } => self.pointer(at),
            Kind::Shared { .. } => {
                (at..at + own.size).step_by(WORD).try_for_each(|slot| self.pointer(slot))
            }
            Kind::Array { .. } | Kind::Elements { .. } => {
                fresh.array(object).map_or(Ok(()), |array| self.elements(array))
            }
            Kind::Container(container) => self.container(object, container),
            Kind::Record(ref record) => self.record(object, record),
            Kind::Sum(ref sum) => self.sum(object, sum),
        }
    }

    fn pointer(&self, slot: usize) -> Compared {
        let (fresh, changed) = (self.sides.fresh.image(), self.sides.changed.image());
        let is_same = match fresh.is_relocated(slot) {
            true => !self.pairing.leads_elsewhere(slot),
            // An untracked pointer has kept its bits, or has been made null.
            false => [0, fresh.word(slot)].contains(&changed.word(self.other_at(slot))),
        };
        same_or(is_same, "points elsewhere")
    }

    /// Its storage is regions, so only its header is compared here.
    fn container(&mut self, header: Object, container: Container) -> Compared {
        const PROBLEM: &str = "has another size or other storage";
        let Sides { fresh, changed, .. } = self.sides;
        let is_read_only = containers::description(container.shape, container.library).is_read_only;
        if !is_read_only && let Some(own) = inline_elements(fresh, header, container) {
            let other = inline_elements(changed, self.other(header), container);
            same_or(other == Some(Array { first: self.other(own.first), ..own }), PROBLEM)?;
            return self.elements(own);
        }
        let is_same_word = |at: usize| match fresh.image().is_relocated(at) {
            true => !self.pairing.leads_elsewhere(at),
            false => fresh.image().word(at) == changed.image().word(self.other_at(at)),
        };
        let bytes = header.at..header.at + fresh.schema()[header.ty].size;
        same_or(bytes.clone().step_by(WORD).all(is_same_word), PROBLEM)?;
        if is_read_only {
            push(&mut self.found.read_only, bytes)?;
        }
        Ok(())
    }

    fn record(&mut self, object: Object, record: &Record) -> Compared {
        for member in &record.members {
            self.member(object, member).map_err(|stop| match stop {
                Stop::Shape(rest) if !member.name.is_empty() => {
                    Stop::Shape(format!(".{}{rest}", printable(&member.name)))
                }
                other => other,
            })?;
        }
        for &BitField { first_bit, width, .. } in &record.bit_fields {
            for byte in first_bit / 8..(first_bit + width).div_ceil(8) {
                let bits =
                    (0..8).filter(|bit| (first_bit..first_bit + width).contains(&(byte * 8 + bit)));
                self.bits(object.at + byte, bits.fold(0, |mask, bit| mask | 1 << bit))?;
            }
        }
        Ok(())
    }

    #[inline]
    fn member(&mut self, record: Object, member: &Member) -> Compared {
        let (Sides { fresh, changed, .. }, other) = (self.sides, self.other(record));
        let object = record.part(member.ty, member.offset);
        match (fresh.has_member(record, member), changed.has_member(other, member)) {
            (true, true) => {}
            (false, false) => return Ok(()),
            (_, is_active) => return self.switch(object, is_active),
        }
        let Some(count) = fresh.count(record, member) else { return self.object(object) };
        let is_null = matches!(fresh.schema()[member.ty].kind, Kind::Pointer { .. })
            && fresh.image().word(object.at) == 0;
        let new_count = changed.count(other, member);
        let object = Object { count: usize::try_from(count).ok(), ..object };
        if is_null || new_count == Some(count) {
            return self.object(object);
        }
        let counts = object.count.zip(new_count.and_then(|count| usize::try_from(count).ok()));
        match (&fresh.schema()[member.ty].kind, counts) {
            // An `inplace_vector` without pointers is only a value, whatever its size.
            (&Kind::Elements { element, capacity }, Some((was, is)))
                if member.name.is_empty()
                    && is <= capacity
                    && !fresh.checker().has_pointers(element) =>
            {
                self.object(Object { count: Some(was.min(is)), ..object })?;
                let size = fresh.schema()[element].size;
                if is > was {
                    self.add(object.at + was * size, (is - was) * size, 0xff, false)
                } else {
                    Ok(())
                }
            }
            _ => same_or(false, "has another number of elements"),
        }
    }

    /// An alternative that has become active or inactive. Without pointers it is only a value.
    fn switch(&mut self, Object { ty, at, .. }: Object, is_active: bool) -> Compared {
        let checker = self.sides.fresh.checker();
        same_or(!checker.has_pointers(ty), "has another alternative active")?;
        let len = checker.data_size(ty);
        if is_active && len > 0 { self.add(at, len, 0xff, false) } else { Ok(()) }
    }

    fn sum(&mut self, object: Object, sum: &Sum) -> Compared {
        let Sides { fresh, changed, .. } = self.sides;
        let part = |member: &Member| object.part(member.ty, member.offset);
        let (was, tag) = (fresh.alternative(object, sum).map(part), object.at + sum.tag_offset);
        if self.is_same(tag, sum.tag_size) {
            return was.map_or(Ok(()), |active| self.object(active));
        }
        let is = changed.alternative(self.other(object), sum).map(part);
        was.map_or(Ok(()), |was| self.switch(was, false))?;
        is.map_or(Ok(()), |is| self.switch(is, true))?;
        self.values(tag, sum.tag_size, sum.tag_size)
    }
}
