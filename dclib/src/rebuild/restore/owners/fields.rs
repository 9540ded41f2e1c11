//! Finds each live field that the program has said something about.
//!
//! It recurses on how types nest. What containers own comes from a worklist.

use super::{
    super::source::Source,
    reports::Site,
    sought::{Row, Sought},
};
use crate::{
    base::error::{Result, TryGrow},
    types::ownership::{Basis, Ownership, Part},
};
use hpvm_format::{
    containers::{self, Contents, Run},
    schema::{Container, Expr, Kind, Member, Role, Schema, TypeId},
};

/// A raw or smart pointer that is not null.
#[derive(Clone, Copy)]
pub struct Pointer {
    pub site: Site,
    pub target: Option<TypeId>,
    pub is_shared_ptr: bool,
    pub ownership: Option<Ownership>,
}

/// A pointer or a flexible array that has a capacity.
#[derive(Clone, Copy)]
pub struct Array<'a> {
    pub site: Site,
    /// With the offset of its record. A string has none, nor has an array that `has_end`.
    pub count: Option<(&'a Expr, usize)>,
    pub element: Option<TypeId>,
    pub is_flexible: bool,
    /// Its count is the distance to another pointer.
    pub has_end: bool,
    /// Its pointer is null, or is among the `strays`.
    pub is_null: bool,
    pub ownership: Ownership,
    pub capacity: Number,
}

/// An integer field, or for a capacity also a pointer.
#[derive(Clone, Copy)]
pub struct Number {
    pub site: Site,
    pub ty: TypeId,
    pub basis: Basis,
}

#[derive(Default)]
pub struct Found<'a> {
    pub pointers: Vec<Pointer>,
    pub arrays: Vec<Array<'a>>,
    pub use_counts: Vec<Number>,
    /// The slots of empty arrays' owners that lead to the end of a neighbour, which they must not free.
    pub strays: Vec<usize>,
    /// Each block that a `unique_ptr` has, with that pointer's role and target.
    pub owned: Vec<(usize, Role, TypeId)>,
    /// By offset: the polymorphic objects that have a use count, and lie in no other object.
    pub wholes: Vec<(usize, TypeId)>,
}

/// What the fields around a place say of it.
#[derive(Clone, Copy)]
struct Context {
    record: TypeId,
    member: u32,
    ownership: Option<Ownership>,
}

struct Walk<'a, 's> {
    source: &'s Source<'a>,
    schema: &'a Schema,
    sought: &'s Sought,
    /// Containers' elements, with the context of their container.
    pending: Vec<(TypeId, Run, Context)>,
    /// How many more bytes of those there can be.
    budget: usize,
    region_end: usize,
    stack: Vec<i64>,
    found: Found<'a>,
}

pub fn find<'a>(source: &Source<'a>, sought: &Sought) -> Result<Found<'a>> {
    let (schema, budget) = (source.schema(), source.image.objects_end());
    let (pending, stack, found) = Default::default();
    let mut walk = Walk { source, schema, sought, pending, budget, region_end: 0, stack, found };
    for block in source.placed.iter().chain(source.blocks.list()) {
        let Some(ty) = block.element() else { continue };
        walk.region_end = block.end();
        let run = Run { first: block.start, count: source.count(block) };
        walk.whole_objects(ty, run, Context { record: ty, member: 0, ownership: None })?;
        while let Some((ty, run, context)) = walk.pending.pop() {
            walk.whole_objects(ty, run, context)?;
        }
    }
    walk.found.wholes.sort_unstable();
    Ok(walk.found)
}

impl<'a> Walk<'a, '_> {
    fn whole_objects(&mut self, ty: TypeId, Run { first, count }: Run, context: Context) -> Result {
        if self.sought.use_count_in[ty.index()].is_some() && self.source.checker.is_polymorphic(ty)
        {
            let size = self.schema[ty].size;
            (0..count)
                .try_for_each(|index| self.found.wholes.try_push((first + index * size, ty)))?;
        }
        self.elements(ty, first, count, context)
    }

    fn put_off(&mut self, ty: TypeId, run: Run, context: Context) -> Result {
        let len = run.count.saturating_mul(self.schema[ty].size);
        if !self.source.has(run.first, len) || len > self.budget {
            return Err(self.source.unsound());
        }
        self.budget -= len;
        self.pending.try_push((ty, run, context))
    }

    fn container(&mut self, own: Container, at: usize, context: Context) -> Result {
        let (image, floor) = (self.source.image, self.pending.len());
        if !self.is_wanted(own.element, context) {
            return Ok(());
        }
        match containers::contents(image, self.schema, at, own) {
            Some(Contents::Object(Some(first))) => {
                self.put_off(own.element, Run { first, count: 1 }, context)?
            }
            Some(Contents::Elements(mut elements)) => {
                while let Some(run) = elements.next_run(image) {
                    self.put_off(own.element, run, context)?;
                }
            }
            _ => {}
        }
        self.pending[floor..].reverse();
        Ok(())
    }

    fn is_wanted(&self, ty: TypeId, context: Context) -> bool {
        self.sought.matters[ty.index()]
            || (context.ownership.is_some() && self.source.checker.has_pointers(ty))
    }

    fn elements(&mut self, ty: TypeId, first: usize, count: usize, context: Context) -> Result {
        let (size, count) =
            (self.schema[ty].size, if self.is_wanted(ty, context) { count } else { 0 });
        (0..count).try_for_each(|index| self.object(ty, first + index * size, context))
    }

    fn evaluate(&mut self, expression: &Expr, record: usize) -> i64 {
        expression.evaluate(self.source.image, record, self.region_end, &mut self.stack)
    }

    fn leads_to_an_end(&self, slot: usize) -> bool {
        let (source, at) = (self.source, self.source.image.target(slot));
        source.image.is_relocated(slot)
            && match source.block_of_pointer(slot) {
                Some((_, block)) => block.len > 0 && block.end() == at,
                None => at != 0 && source.ends.contains(slot),
            }
    }

    fn object(&mut self, ty: TypeId, at: usize, context: Context) -> Result {
        let (schema, image) = (self.schema, self.source.image);
        let site = Site { at, record: context.record, member: context.member };
        match schema[ty].kind {
            Kind::Pointer { role: Role::Reference | Role::Node(_) | Role::Position, .. } => Ok(()),
            Kind::Pointer { role: Role::Relative { .. }, .. }
            | Kind::Shared { is_weak: true, .. } => Ok(()),
            Kind::Pointer { target, .. } | Kind::Shared { target, .. } if image.word(at) != 0 => {
                if let Kind::Pointer {
                    role: role @ (Role::Owner | Role::ArrayOwner),
                    target: Some(target),
                } = schema[ty].kind
                    && image.is_relocated(at)
                    && let Some(block) = self.source.block_of_object(image.target(at))
                {
                    self.found.owned.try_push((block, role, target))?;
                }
                let is_shared_ptr = matches!(schema[ty].kind, Kind::Shared { .. });
                let ownership =
                    context.ownership.or(self.sought.row(ty, 0).map(|row| row.ownership));
                self.found.pointers.try_push(Pointer { site, target, is_shared_ptr, ownership })
            }
            Kind::Array { element, count } => self.elements(element, at, count, context),
            Kind::Container(own) => self.container(own, at, context),
            Kind::Sum(ref sum) => {
                let tag = image.integer(at + sum.tag_offset, sum.tag_size, false);
                let active = sum.alternatives.get(tag as usize).and_then(Option::as_ref);
                active.map_or(Ok(()), |own| self.elements(own.ty, at + own.offset, 1, context))
            }
            Kind::Record(ref record) => (0..record.members.len())
                .try_for_each(|index| self.member(ty, &record.members, index, at, context)),
            _ => Ok(()),
        }
    }

    /// `outer` holds for the members of a library's type, and not for the user's own.
    fn member(
        &mut self,
        record: TypeId,
        members: &'a [Member],
        index: usize,
        start: usize,
        outer: Context,
    ) -> Result {
        let (schema, member, row) = (self.schema, &members[index], self.sought.row(record, index));
        let ownership = row.map(|row| row.ownership).filter(|own| own.part().is_some());
        let name = &schema[record].name;
        let context = match name.is_empty() || name.starts_with("std::") {
            true => Context { ownership: outer.ownership.or(ownership), ..outer },
            false => Context { record, member: index as u32, ownership },
        };
        if (row.is_none() && !self.is_wanted(member.ty, context))
            || member.when.as_ref().is_some_and(|when| self.evaluate(when, start) == 0)
        {
            return Ok(());
        }
        let at = start + member.offset;
        let number = |index: usize, basis| {
            let site = Site { at: start + members[index].offset, record, member: index as u32 };
            Number { site, ty: members[index].ty, basis }
        };
        if let Some(own) = ownership.filter(|own| own.part() == Some(Part::UseCount)) {
            return self.found.use_counts.try_push(number(index, own.basis()));
        }
        let (element, is_flexible) = match schema[member.ty].kind {
            Kind::Elements { element, .. } => (Some(element), true),
            Kind::Pointer { target, .. } => (target, false),
            _ => (None, false),
        };
        let mut read = member.count.iter().flat_map(Expr::fields);
        let has_end = !is_flexible && read.any(|(offset, _)| offset == member.offset);
        let is_stray = matches!(schema[member.ty].kind, Kind::Pointer { role: Role::Counted, .. })
            && !has_end
            && ownership.is_some_and(Ownership::knows_release)
            && self.leads_to_an_end(at);
        if let Some(Row { ownership, capacity: Some((capacity, basis)) }) = row
            && members[capacity].when.as_ref().is_none_or(|when| self.evaluate(when, start) != 0)
        {
            self.found.arrays.try_push(Array {
                site: Site { at, record, member: index as u32 },
                count: member.count.as_ref().filter(|_| !has_end).map(|count| (count, start)),
                element,
                is_flexible,
                has_end,
                is_null: is_stray || (!is_flexible && self.source.image.word(at) == 0),
                ownership,
                capacity: number(capacity, basis),
            })?;
        }
        match (&schema[member.ty].kind, &member.count) {
            _ if is_stray => self.found.strays.try_push(at),
            (&Kind::Elements { element, .. }, Some(count)) => {
                let room = self.source.image.objects_end().saturating_sub(at)
                    / schema[element].size.max(1);
                let count = self.evaluate(count, start).max(0) as usize;
                self.elements(element, at, count.min(room), context)
            }
            (&Kind::Storage { element, .. }, Some(count)) if self.is_wanted(element, context) => {
                match (self.source.image.target(at), self.evaluate(count, start) as usize) {
                    (0, _) => Ok(()),
                    (first, count) => self.put_off(element, Run { first, count }, context),
                }
            }
            _ => self.elements(member.ty, at, 1, context),
        }
    }
}
