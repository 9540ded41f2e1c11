//! Finds the values that differ between two snapshots of one graph.

use crate::{
    Cause, Refusal, Result, WORD,
    image::{Block, Image},
    refusal::{filled, push},
    schema::{
        BitField, Container, Expr, Kind, Library, Member, Record, Shape, Sum, TypeId, printable,
    },
    validate::{Checker, Region, Source, Survey},
};
use std::ops::Range;

/// Bytes that hold values, some of which have changed.
#[derive(Clone, Copy, Debug)]
pub struct Change {
    pub at: usize,
    pub len: usize,
    /// The bits of each byte that count.
    pub mask: u8,
    /// Whether all of them were copied from the original. Padding and an inactive alternative's
    /// bytes were not.
    pub were_copied: bool,
}

fn shape_changed(what: impl std::fmt::Display) -> Refusal {
    Refusal::new(
        Cause::ShapeChanged,
        format!(
            "the snapshot and the graph differ in shape, so nothing was written: {what}; only \
             values can be written back, so use restore to get the snapshot's own graph"
        ),
    )
}

/// `fresh` is a new snapshot of the original, with its survey. `changed` need not be valid.
pub fn between(
    checker: &Checker,
    fresh: &Image,
    survey: &Survey,
    changed: &Image,
) -> Result<Vec<Change>> {
    let extent = |block: Option<Block>| block.map(|block| (block.at, block.len, block.ty));
    let layout = |image: &Image| (image.header.root, image.header.bitmap);
    if layout(fresh) != layout(changed) {
        return Err(shape_changed("they have different numbers of objects or elements"));
    }
    if !(fresh.blocks().map(extent).eq(changed.blocks().map(extent))
        && fresh.symbols().eq(changed.symbols())
        && fresh.classes().eq(changed.classes()))
    {
        return Err(shape_changed("their objects differ in type or size"));
    }
    let mut finder = Finder {
        checker,
        fresh,
        changed,
        changes: Vec::new(),
        stack: Vec::new(),
        end: 0,
        inner: &[],
        fixed: Vec::new(),
    };
    let regions = survey.regions.iter().map(|region| (region, 0));
    for (region, first_inner) in regions.chain(survey.overlays.iter().zip(1..)) {
        finder.inner = &survey.overlays[first_inner..];
        finder.region(region).map_err(|stop| match stop {
            Stop::Shape(steps, what) => {
                let name = region.element.map_or("bytes".into(), |ty| checker.schema().name(ty));
                shape_changed(format_args!("`{name}{steps}` {what}"))
            }
            Stop::Other(refusal) => refusal,
        })?;
    }
    // What is left are the links inside containers.
    if fresh.slots().any(|slot| fresh.target(slot) != changed.target(slot)) {
        return Err(shape_changed("a container's elements are linked in another order"));
    }
    check_keys(survey, finder.fixed, &finder.changes).map(|()| finder.changes)
}

/// Refuses a change to a key or a path, or to any storage that one owns.
fn check_keys(survey: &Survey, mut fixed: Vec<Range<usize>>, changes: &[Change]) -> Result {
    if fixed.is_empty() || changes.is_empty() {
        return Ok(());
    }
    fixed.sort_unstable_by_key(|range| range.start);
    // A path may lie in a key.
    fixed.dedup_by(|inner, outer| inner.start < outer.end);
    let is_fixed = |at: usize| {
        fixed[..fixed.partition_point(|range| range.start <= at)]
            .last()
            .is_some_and(|range| at < range.end)
    };
    // An owner is found before its storage.
    let mut order = filled(survey.regions.len(), 0)?;
    survey.regions.iter().enumerate().for_each(|(index, region)| order[region.found] = index);
    let mut is_in_key = filled(order.len(), false)?;
    let is_key = |is_in_key: &[bool], at| {
        is_fixed(at) || survey.holding(at).is_some_and(|index| is_in_key[index])
    };
    for index in order {
        if let Source::Owned { by, .. } = survey.regions[index].source {
            is_in_key[index] = is_key(&is_in_key, by);
        }
    }
    if changes.iter().any(|change| is_key(&is_in_key, change.at)) {
        return Err(shape_changed("a key of a set or a map, or a path, has changed"));
    }
    Ok(())
}

enum Stop {
    /// With the steps to the field.
    Shape(String, &'static str),
    Other(Refusal),
}

type Found = std::result::Result<(), Stop>;

fn same_or(is_same: bool, what: &'static str) -> Found {
    if is_same { Ok(()) } else { Err(Stop::Shape(String::new(), what)) }
}

struct Finder<'a> {
    checker: &'a Checker,
    fresh: &'a Image<'a>,
    changed: &'a Image<'a>,
    changes: Vec<Change>,
    stack: Vec<i64>,
    /// Of the region being compared.
    end: usize,
    /// The overlays that may lie in it.
    inner: &'a [Region],
    /// Keys and paths, which their containers rely on.
    fixed: Vec<Range<usize>>,
}

impl Finder<'_> {
    fn is_same(&self, at: usize, len: usize) -> bool {
        self.fresh.bytes[at..at + len] == self.changed.bytes[at..at + len]
    }

    fn add(&mut self, change: Change) -> Found {
        push(&mut self.changes, change).map_err(Stop::Other)
    }

    /// Bytes may have objects in them, which are compared by their own types.
    fn values(&mut self, mut at: usize, len: usize, size: usize) -> Found {
        let end = at + len;
        let first = self.inner.partition_point(|overlay| overlay.start < at);
        for overlay in self.inner[first..].iter().take_while(|overlay| overlay.start < end) {
            self.plain_values(at..overlay.start.max(at), size)?;
            at = at.max(overlay.end());
        }
        self.plain_values(at.min(end)..end, size)
    }

    /// Adds each run of changed values, which have `size` bytes each.
    fn plain_values(&mut self, bytes: Range<usize>, size: usize) -> Found {
        if self.is_same(bytes.start, bytes.len()) {
            return Ok(());
        }
        let mut run_end = 0;
        for at in bytes.clone().step_by(size) {
            let len = size.min(bytes.end - at);
            if !self.is_same(at, len) {
                match self.changes.last_mut().filter(|_| run_end == at) {
                    Some(run) => run.len += len,
                    None => self.add(Change { at, len, mask: 0xff, were_copied: true })?,
                }
                run_end = at + len;
            }
        }
        Ok(())
    }

    /// Adds the changed ones among these bits of the byte at `at`.
    fn bits(&mut self, at: usize, mask: u8) -> Found {
        match (self.fresh.bytes[at] ^ self.changed.bytes[at]) & mask {
            0 => Ok(()),
            mask => self.add(Change { at, len: 1, mask, were_copied: true }),
        }
    }

    fn region(&mut self, region: &Region) -> Found {
        self.end = region.end();
        let shape = match region.source {
            Source::Owned { container, .. } => match self.checker.schema()[container].kind {
                Kind::Container(container) => Some(container.shape),
                _ => None,
            },
            Source::Block { .. } => None,
        };
        match (region.element, shape) {
            (Some(ty), _) => self.elements(ty, region.first, region.count)?,
            (None, None) => self.values(region.start, region.len, 1)?,
            (None, Some(Shape::BitVector)) => {
                (region.start..region.end()).try_for_each(|at| self.bits(at, 0xff))?
            }
            (None, _) => {}
        }
        if let Some(Shape::Tree { key_size } | Shape::Hash { key_size, .. }) =
            shape.filter(|_| region.element.is_some())
        {
            self.fixed.push(region.first..region.first + key_size);
        } else if shape == Some(Shape::Path) {
            self.fixed.push(region.start..region.end());
        }
        Ok(())
    }

    fn elements(&mut self, ty: TypeId, at: usize, count: usize) -> Found {
        let own = &self.checker.schema()[ty];
        let has_pointers = self.checker.has_pointers(ty);
        if matches!(own.kind, Kind::Integer { .. } | Kind::Byte { .. } | Kind::Float | Kind::Bool) {
            return self.values(at, count * own.size, own.size);
        }
        if !has_pointers && self.is_same(at, count * own.size) {
            return Ok(());
        }
        (0..count).try_for_each(|index| self.object(ty, at + index * own.size, None))
    }

    /// Recurses on how types nest.
    fn object(&mut self, ty: TypeId, at: usize, count: Option<usize>) -> Found {
        let own = &self.checker.schema()[ty];
        match own.kind {
            Kind::Bool
            | Kind::Integer { .. }
            | Kind::Byte { .. }
            | Kind::Float
            | Kind::Union { .. } => self.values(at, own.size, own.size),
            Kind::Opaque if self.is_same(at, own.size) => Ok(()),
            Kind::Opaque => self.add(Change { at, len: own.size, mask: 0xff, were_copied: false }),
            Kind::Absent | Kind::VtablePointer => Ok(()),
            Kind::Pointer { .. } | Kind::CodePointer | Kind::Storage { .. } => self.pointer(at),
            Kind::Shared { .. } => self.pointer(at).and_then(|()| self.pointer(at + WORD)),
            Kind::Array { element, count } => self.elements(element, at, count),
            Kind::Elements { element, .. } => self.elements(element, at, count.unwrap_or(0)),
            Kind::Container(container) => self.container(container, at, own.size),
            Kind::Record(ref record) => self.record(record, at),
            Kind::Sum(ref sum) => self.sum(sum, at),
        }
    }

    fn pointer(&self, slot: usize) -> Found {
        let is_same = match self.fresh.is_relocated(slot) {
            true => self.fresh.target(slot) == self.changed.target(slot),
            // An untracked pointer has kept its bits, or has been made null.
            false => [0, self.fresh.word(slot)].contains(&self.changed.word(slot)),
        };
        same_or(is_same, "points elsewhere")
    }

    fn container(&mut self, container: Container, at: usize, size: usize) -> Found {
        let character = self.checker.schema()[container.element].size;
        let (own, local) = match (container.shape, container.library) {
            (Shape::String, Library::Gnu) if self.fresh.target(at) == at + 16 => {
                (16, Some((at + 16, self.fresh.word(at + WORD))))
            }
            (Shape::String, Library::Llvm) if self.fresh.bytes[at] & 1 == 0 => {
                (0, Some((at + character, usize::from(self.fresh.bytes[at] / 2))))
            }
            _ => (size, None),
        };
        let is_same_word = |slot: usize| match self.fresh.is_relocated(slot) {
            true => self.fresh.target(slot) == self.changed.target(slot),
            false => self.is_same(slot, WORD),
        };
        let is_same =
            (at..at + own).step_by(WORD).all(is_same_word) && (own > 0 || self.is_same(at, 1));
        same_or(is_same, "has another size or other storage")?;
        if container.shape == Shape::Path {
            self.fixed.push(at..at + size);
        }
        local.map_or(Ok(()), |(text, length)| self.values(text, length * character, character))
    }

    /// In the fresh snapshot, and in the changed one.
    fn evaluate(&mut self, expr: &Expr, at: usize) -> (i64, i64) {
        let [fresh, changed] = [self.fresh, self.changed]
            .map(|image| expr.evaluate(image, at, self.end, &mut self.stack));
        (fresh, changed)
    }

    fn record(&mut self, record: &Record, at: usize) -> Found {
        for member in &record.members {
            self.member(member, at).map_err(|stop| match stop {
                Stop::Shape(steps, what) if !member.name.is_empty() => {
                    Stop::Shape(format!(".{}{steps}", printable(&member.name)), what)
                }
                other => other,
            })?;
        }
        for &BitField { first_bit, width, .. } in &record.bit_fields {
            for byte in first_bit / 8..(first_bit + width).div_ceil(8) {
                let bits =
                    (0..8).filter(|bit| (first_bit..first_bit + width).contains(&(byte * 8 + bit)));
                self.bits(at + byte, bits.fold(0, |mask, bit| mask | 1 << bit))?;
            }
        }
        Ok(())
    }

    fn member(&mut self, member: &Member, record: usize) -> Found {
        let at = record + member.offset;
        if let Some(condition) = &member.when {
            let (was, is) = self.evaluate(condition, record);
            match (was != 0, is != 0) {
                (true, true) => {}
                (false, false) => return Ok(()),
                (_, is_active) => return self.switch(member.ty, at, is_active),
            }
        }
        let Some(count) = &member.count else { return self.object(member.ty, at, None) };
        let (was, is) = self.evaluate(count, record);
        let is_null = matches!(self.checker.schema()[member.ty].kind, Kind::Pointer { .. })
            && self.fresh.word(at) == 0;
        same_or(was == is || is_null, "has another number of elements")?;
        self.object(member.ty, at, usize::try_from(was).ok())
    }

    /// An alternative that has become active or inactive. Without pointers it is only a value.
    fn switch(&mut self, ty: TypeId, at: usize, is_active: bool) -> Found {
        same_or(!self.checker.has_pointers(ty), "has another alternative active")?;
        let len = self.checker.data_size(ty);
        if is_active && len > 0 {
            self.add(Change { at, len, mask: 0xff, were_copied: false })
        } else {
            Ok(())
        }
    }

    fn sum(&mut self, sum: &Sum, at: usize) -> Found {
        let tag = at + sum.tag_offset;
        let [was, is] = [self.fresh, self.changed].map(|image| {
            sum.alternatives
                .get(image.integer(tag, sum.tag_size, false) as usize)
                .and_then(Option::as_ref)
        });
        if self.is_same(tag, sum.tag_size) {
            return was.map_or(Ok(()), |active| self.object(active.ty, at + active.offset, None));
        }
        for (member, is_active) in [(was, false), (is, true)] {
            member
                .map_or(Ok(()), |member| self.switch(member.ty, at + member.offset, is_active))?;
        }
        self.values(tag, sum.tag_size, sum.tag_size)
    }
}
