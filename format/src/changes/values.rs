//! Compares each block with its counterpart, by its type, and then the storage that it owns.

use super::{
    pairing::{Pairing, Sides},
    runs,
    set::{Change, Changes},
};
use crate::{
    Refusal, WORD,
    containers::{self, Contents, Run, bit_vector},
    image::{Block, Origin},
    refusal::push,
    schema::{BitField, Container, Kind, Member, Record, Role, Sum, Type, TypeId, printable},
    value::{Array, Object, Snapshot},
};
use std::{collections::VecDeque, ops::Range};

/// Arrays wait their turn in a short queue, as the writer's do. So they come in about the order of the
/// buffer, and those beside a long chain do not pile up.
const QUEUE_LENGTH: usize = 32;
/// After so many elements of an array, the storage that they own has its turn.
const STRIDE: usize = 32;
/// The `key_size` of all that a key owns.
const ALL_KEY: usize = usize::MAX;

pub struct Found<'a> {
    pub changes: Changes<'a>,
    /// A set or a map relies on its keys, and a path on its text, so those must not be written to.
    pub has_changed_key: bool,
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

/// Leaves out what has no counterpart. The fresh snapshot must be valid.
pub fn compare<'a>(sides: &Sides<'a>, pairing: &Pairing) -> Result<Found<'a>, Stop> {
    let changes = Changes::new(sides.fresh.image().bytes, sides.changed.image().bytes);
    let mut comparison = Comparison {
        sides,
        pairing,
        found: Found { changes, has_changed_key: false },
        here: Place::default(),
        placed: Vec::new(),
        waiting: Vec::new(),
        queue: VecDeque::new(),
    };
    let blocks = || sides.fresh.image().blocks().flatten();
    for block in blocks().filter(|block| block.origin == Origin::Placement) {
        push(&mut comparison.placed, Placed { block, is_key: false })?;
    }
    for block in blocks().filter(|block| block.origin != Origin::Placement) {
        comparison.block(block, 0, 0)?;
    }
    for index in 0..comparison.placed.len() {
        let Placed { block, is_key } = comparison.placed[index];
        comparison.block(block, if is_key { ALL_KEY } else { 0 }, index + 1)?;
    }
    Ok(comparison.found)
}

#[inline]
fn is_number(ty: &Type) -> bool {
    matches!(ty.kind, Kind::Integer { .. } | Kind::Byte { .. } | Kind::Float | Kind::Bool)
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

/// Elements that have not been compared yet.
#[derive(Clone, Copy)]
struct Waiting {
    array: Array,
    /// Those of the same container that follow.
    rest: Option<containers::Elements>,
    /// So many bytes at the start of each array must not change.
    key_size: usize,
    first_placed: usize,
}

/// What holds for the array that is being compared.
#[derive(Clone, Copy, Default)]
struct Place {
    /// From it to its counterpart. It wraps.
    shift: usize,
    /// Its bytes before this offset are a key's.
    key_end: usize,
    /// The index of the first placed object that may lie in it.
    first_placed: usize,
}

#[derive(Clone, Copy)]
struct Placed {
    block: Block,
    is_key: bool,
}

/// Its methods take the fresh snapshot's offsets and objects.
struct Comparison<'s, 'a> {
    sides: &'s Sides<'a>,
    pairing: &'s Pairing<'s>,
    found: Found<'a>,
    here: Place,
    /// By offset.
    placed: Vec<Placed>,
    waiting: Vec<Waiting>,
    queue: VecDeque<Waiting>,
}

impl Comparison<'_, '_> {
    #[inline]
    fn other_at(&self, at: usize) -> usize {
        at.wrapping_add(self.here.shift)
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
        self.found.has_changed_key |= at < self.here.key_end;
        Ok(self.found.changes.add(change)?)
    }

    /// Bytes may have objects placed in them, which are compared by their own types.
    fn values(&mut self, mut at: usize, len: usize, size: usize) -> Compared {
        let end = at + len;
        let before = |placed: &Placed| placed.block.at < at;
        let first = self.here.first_placed.max(self.placed.partition_point(before));
        for index in first..self.placed.len() {
            let Placed { block, ref mut is_key } = self.placed[index];
            if block.at >= end {
                break;
            }
            *is_key |= block.at < self.here.key_end;
            self.plain_values(at..block.at.max(at), size)?;
            at = at.max(block.at + block.len);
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

    /// Runs `compare` for the block or the storage that `at` lies in, if that has a counterpart.
    #[inline]
    fn at_place(
        &mut self,
        (at, key_size, first_placed): (usize, usize, usize),
        compare: impl FnOnce(&mut Self) -> Compared,
    ) -> Compared {
        let Some(other) = self.pairing.translate(at) else { return Ok(()) };
        let (shift, key_end) = (other.wrapping_sub(at), at.saturating_add(key_size));
        let outer = std::mem::replace(&mut self.here, Place { shift, key_end, first_placed });
        compare(self).map(|()| self.here = outer)
    }

    /// With all the storage that it owns.
    fn block(&mut self, block: Block, key_size: usize, first_placed: usize) -> Compared {
        let (Block { at, len, .. }, fresh) = (block, &self.sides.fresh);
        if len == 0 {
            return Ok(());
        }
        let Some(used) = block.ty.0.checked_sub(1) else {
            return self.at_place((at, key_size, first_placed), |own| own.values(at, len, 1));
        };
        let ty = fresh.checker().description().used[used as usize];
        let count = len.checked_div(fresh.schema()[ty].size);
        let count = count.filter(|_| !fresh.checker().is_open_ended(ty)).unwrap_or(1);
        let array = Array { first: Object::new(ty, at, at + len), len: count };
        let mut next = Some(Waiting { array, rest: None, key_size, first_placed });
        while let Some(waiting) = next {
            self.take_turn(waiting)?;
            while self.queue.len() < QUEUE_LENGTH
                && let Some(waiting) = self.waiting.pop()
            {
                self.queue.try_reserve(1).map_err(Refusal::from)?;
                self.queue.push_back(waiting);
            }
            next = self.queue.pop_front();
        }
        Ok(())
    }

    /// Compares the first of the elements, and lets the others wait.
    fn take_turn(&mut self, mut waiting: Waiting) -> Compared {
        let (Waiting { array, key_size, first_placed, .. }, fresh) = (waiting, &self.sides.fresh);
        let ty = array.first.ty;
        let len = if fresh.checker().has_pointers(ty) { array.len.min(STRIDE) } else { array.len };
        if len < array.len {
            waiting.array = Array { first: fresh.element(array, len), len: array.len - len };
            push(&mut self.waiting, waiting)?;
        } else if let Some(run) =
            waiting.rest.as_mut().and_then(|rest| rest.next_run(fresh.image()))
        {
            let array = self.array_of(ty, run);
            push(&mut self.waiting, Waiting { array, ..waiting })?;
        }
        let place = (array.first.at, key_size, first_placed);
        self.at_place(place, |own| own.elements(Array { len, ..array })).map_err(
            |stop| match stop {
                Stop::Shape(rest) => Stop::Shape(format!("`{}{rest}", fresh.schema().name(ty))),
                other => other,
            },
        )
    }

    #[inline]
    fn array_of(&self, ty: TypeId, Run { first, count }: Run) -> Array {
        let end = first + count * self.sides.fresh.schema()[ty].size;
        Array { first: Object::new(ty, first, end), len: count }
    }

    /// The `key_size` of the storage that the header at `at` owns. `own` is that of its elements.
    #[inline]
    fn key_size(&self, at: usize, own: usize) -> usize {
        if at < self.here.key_end { ALL_KEY } else { own }
    }

    /// An array of numbers owns nothing, so it need not wait.
    #[inline]
    fn storage(
        &mut self,
        ty: TypeId,
        run: Run,
        rest: Option<containers::Elements>,
        key_size: usize,
    ) -> Compared {
        let (array, rest) = (self.array_of(ty, run), rest.filter(|rest| !rest.is_empty()));
        if rest.is_none() && is_number(&self.sides.fresh.schema()[ty]) {
            return self.at_place((run.first, key_size, 0), |own| own.elements(array));
        }
        Ok(push(&mut self.waiting, Waiting { array, rest, key_size, first_placed: 0 })?)
    }

    fn elements(&mut self, array: Array) -> Compared {
        let (fresh, Object { ty, at, .. }) = (&self.sides.fresh, array.first);
        let own = &fresh.schema()[ty];
        if is_number(own) {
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
            // `write_back` refuses a snapshot that has stored forms.
            Kind::Absent | Kind::VtablePointer | Kind::Rebuilt { .. } | Kind::Named(_) => Ok(()),
            Kind::Pointer { role: Role::Relative { .. }, .. } => {
                same_or(self.is_same(at, WORD), "points elsewhere")
            }
            Kind::Pointer { .. } | Kind::Inside { .. } => self.pointer(at),
            Kind::CodePointer => self.code_pointer(at),
            Kind::Storage { element, .. } => {
                self.pointer(at)?;
                match (fresh.image().target(at), object.count) {
                    (first @ 1.., Some(count @ 1..)) => {
                        self.storage(element, Run { first, count }, None, self.key_size(at, 0))
                    }
                    _ => Ok(()),
                }
            }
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

    /// `tables` has compared the names.
    fn code_pointer(&self, slot: usize) -> Compared {
        let (changed, at) = (self.sides.changed.image(), self.other_at(slot));
        let Some((_, symbol)) = changed.symbol_at(at) else { return self.pointer(slot) };
        let class = changed.class(symbol.class);
        let is_same = class.is_some_and(|class| class.accounts_for(symbol, changed.word(at)));
        same_or(is_same, "points elsewhere")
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

    fn container(&mut self, header: Object, container: Container) -> Compared {
        const PROBLEM: &str = "has another size or other storage";
        let Sides { fresh, changed } = self.sides;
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
        same_or(bytes.step_by(WORD).all(is_same_word), PROBLEM)?;

        let own = if is_read_only { ALL_KEY } else { container.shape.key_size().unwrap_or(0) };
        let (ty, key_size) = (container.element, self.key_size(header.at, own));
        match contents(fresh, header.at, container) {
            Some(Contents::Text { first, length: length @ 1.., unit }) => {
                self.at_place((first, key_size, 0), |own| own.values(first, length * unit, unit))
            }
            Some(Contents::Bits { first, count: count @ 1.. }) => {
                let mut bytes = first..first + bit_vector::storage_len(count);
                self.at_place((first, key_size, 0), |own| {
                    bytes.try_for_each(|at| own.bits(at, 0xff))
                })
            }
            Some(Contents::Object(Some(first))) => {
                self.storage(ty, Run { first, count: 1 }, None, key_size)
            }
            Some(Contents::Elements(mut all)) => match all.next_run(fresh.image()) {
                Some(run) => self.storage(ty, run, Some(all), key_size),
                None => Ok(()),
            },
            _ => Ok(()),
        }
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
        // Those that share a byte are compared together.
        let (mut last, mut mask) = (0, 0);
        for &BitField { first_bit, width, .. } in &record.bit_fields {
            for byte in first_bit / 8..(first_bit + width).div_ceil(8) {
                if byte != last {
                    self.bits(object.at + last, std::mem::take(&mut mask))?;
                }
                let bits =
                    (0..8).filter(|bit| (first_bit..first_bit + width).contains(&(byte * 8 + bit)));
                (last, mask) = (byte, bits.fold(mask, |mask, bit| mask | 1 << bit));
            }
        }
        if mask == 0 { Ok(()) } else { self.bits(object.at + last, mask) }
    }

    #[inline]
    fn member(&mut self, record: Object, member: &Member) -> Compared {
        let (Sides { fresh, changed }, other) = (self.sides, self.other(record));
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
        let Sides { fresh, changed } = self.sides;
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
