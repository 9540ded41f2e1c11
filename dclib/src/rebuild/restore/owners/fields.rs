//! Finds each live field that the program has said something about. It recurses on how types nest.

use super::{
    super::{allocation::Operators, own_types::OwnTypes, surveyed::Surveyed},
    reports::{self, Site},
};
use crate::{
    base::error::{Result, TryGrow},
    types::ownership::{Basis, Ownership, Part},
};
use hpvm_format::{
    schema::{Expr, Kind, Member, Relation, Role, Schema, TypeId},
    validate::{Provenance, Region},
};
use rustc_hash::FxHashMap;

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
    /// By stored type: how deep its nearest use count is nested, and its offset.
    pub use_count_in: Vec<Option<(usize, usize)>>,
}

/// What is said of one stored member.
#[derive(Clone, Copy)]
struct Row {
    ownership: Ownership,
    capacity: Option<(usize, Basis)>,
}

/// What the fields around a place say of it.
#[derive(Clone, Copy)]
struct Context {
    record: TypeId,
    member: u32,
    ownership: Option<Ownership>,
}

struct Walk<'a> {
    snapshot: Surveyed<'a>,
    schema: &'a Schema,
    /// By stored type and member.
    rows: Vec<Vec<Option<Row>>>,
    /// By stored type: whether anything in it, or in its containers, is looked for.
    matters: Vec<bool>,
    /// By the offset of a container.
    inherited: FxHashMap<usize, Context>,
    region_end: usize,
    stack: Vec<i64>,
    found: Found<'a>,
}

/// `None` if the program has said nothing about the snapshot's types.
pub fn find<'a>(
    snapshot: Surveyed<'a>,
    own_types: &mut OwnTypes,
    operators: Operators,
) -> Result<Option<Found<'a>>> {
    let schema = snapshot.checker.schema();
    let Some(rows) = rows(schema, own_types, operators)? else { return Ok(None) };
    let use_count_in = use_count_in(schema, &rows);
    let matters = matters(schema, &rows, &use_count_in);
    let found = Found { use_count_in, ..Found::default() };
    let (inherited, stack) = Default::default();
    let mut walk = Walk { snapshot, schema, rows, matters, inherited, region_end: 0, stack, found };

    // A container is found before its storage.
    let mut order = Vec::new();
    let is_wanted = |region: &&Region| {
        region
            .element
            .is_some_and(|ty| snapshot.checker.has_pointers(ty) || walk.matters[ty.index()])
    };
    snapshot
        .survey
        .regions
        .iter()
        .filter(is_wanted)
        .try_for_each(|region| order.try_push(region))?;
    order.sort_unstable_by_key(|region| region.found);
    snapshot.survey.placed.iter().chain(order).try_for_each(|region| walk.region(region))?;
    Ok(Some(walk.found))
}

fn rows(
    schema: &Schema,
    own_types: &mut OwnTypes,
    operators: Operators,
) -> Result<Option<Vec<Vec<Option<Row>>>>> {
    let (mut all, mut is_wary) = (Vec::new(), None);
    let mut is_told = |own: Ownership| match (own.part(), own.basis()) {
        _ if own.capacity().is_some() => true,
        (Some(Part::Owns), Basis::Presumed) => {
            *is_wary.get_or_insert_with(|| reports::is_wary(operators))
        }
        (part, _) => part.is_some(),
    };
    for (mut id, own) in own_types.matching(|ty| Ownership::of_members(ty).any(&mut is_told))? {
        if let Some(part) = schema[id].members().find(|member| member.relation == Relation::OwnPart)
        {
            id = part.ty;
        }
        let members: Vec<_> = own.members().collect();
        let stored = |index: usize| {
            let own = members.get(index)?;
            let is_it = |member: &Member| member.offset == own.offset && member.name == own.name();
            // A `shared_ptr` is stored as a whole.
            schema[id]
                .members()
                .position(is_it)
                .or(matches!(schema[id].kind, Kind::Shared { .. }).then_some(0))
        };
        for (index, ownership) in Ownership::of_members(own).enumerate() {
            let capacity = ownership.capacity().and_then(|(at, basis)| Some((stored(at)?, basis)));
            let Some(index) = stored(index).filter(|_| is_told(ownership)) else { continue };
            all.resize(schema.types.len(), Vec::<Option<Row>>::new());
            let rows = &mut all[id.index()];
            rows.resize(rows.len().max(index + 1), None);
            // Each file sees its own code.
            let rank = |own: Ownership| (own.basis(), own.knows_release());
            if rows[index].is_none_or(|known| rank(known.ownership) < rank(ownership)) {
                rows[index] = Some(Row { ownership, capacity });
            }
        }
    }
    Ok((!all.is_empty()).then_some(all))
}

fn use_count_in(schema: &Schema, rows: &[Vec<Option<Row>>]) -> Vec<Option<(usize, usize)>> {
    let mut all = vec![None; schema.types.len()];
    // Each round goes one level outwards.
    for depth in 0.. {
        let nearest = |id: TypeId| {
            let Kind::Record(record) = &schema[id].kind else { return None };
            let is_count = |index: usize| {
                let row = rows[id.index()].get(index).copied().flatten();
                row.is_some_and(|row| row.ownership.part() == Some(Part::UseCount))
            };
            record.members.iter().enumerate().find_map(|(index, member)| {
                let inner = if is_count(index) { Some((0, 0)) } else { all[member.ty.index()] };
                inner.map(|(_, offset): (usize, usize)| (depth, member.offset + offset))
            })
        };
        let open = schema.ids().filter(|id| all[id.index()].is_none());
        let added: Vec<_> = open.filter_map(|id| Some((id, nearest(id)?))).collect();
        if added.is_empty() {
            break;
        }
        added.into_iter().for_each(|(id, place)| all[id.index()] = Some(place));
    }
    all
}

fn matters(
    schema: &Schema,
    rows: &[Vec<Option<Row>>],
    counts: &[Option<(usize, usize)>],
) -> Vec<bool> {
    let (mut users, mut pending) = (vec![Vec::new(); rows.len()], Vec::new());
    for id in schema.ids() {
        let is_sought = match schema[id].kind {
            Kind::Pointer { target, .. } | Kind::Shared { target, .. } => {
                target.is_some_and(|ty| counts[ty.index()].is_some())
            }
            _ => {
                schema[id].links().into_iter().for_each(|part| users[part.index()].push(id));
                false
            }
        };
        pending.extend((is_sought || !rows[id.index()].is_empty()).then_some(id));
    }
    let mut all = vec![false; rows.len()];
    while let Some(id) = pending.pop() {
        if !std::mem::replace(&mut all[id.index()], true) {
            pending.append(&mut users[id.index()]);
        }
    }
    all
}

impl<'a> Walk<'a> {
    fn region(&mut self, region: &Region) -> Result {
        let Some(ty) = region.element else { return Ok(()) };
        let outer = match region.provenance {
            Provenance::Owned { by, .. } => self.inherited.get(&by).copied(),
            Provenance::Block { .. } => None,
        };
        self.region_end = region.end();
        let context = outer.unwrap_or(Context { record: ty, member: 0, ownership: None });
        self.elements(ty, region.first, region.count, context)
    }

    fn is_wanted(&self, ty: TypeId, context: Context) -> bool {
        self.matters[ty.index()]
            || (context.ownership.is_some() && self.snapshot.checker.has_pointers(ty))
    }

    fn elements(&mut self, ty: TypeId, first: usize, count: usize, context: Context) -> Result {
        let (size, count) =
            (self.schema[ty].size, if self.is_wanted(ty, context) { count } else { 0 });
        (0..count).try_for_each(|index| self.object(ty, first + index * size, context))
    }

    fn evaluate(&mut self, expression: &Expr, record: usize) -> i64 {
        expression.evaluate(self.snapshot.image, record, self.region_end, &mut self.stack)
    }

    fn leads_to_an_end(&self, slot: usize) -> bool {
        let Surveyed { image, survey, .. } = self.snapshot;
        let target = image.target(slot);
        let region = image.is_relocated(slot).then(|| survey.region_of_pointer(slot, target));
        region
            .flatten()
            .map(|index| &survey.regions[index])
            .is_some_and(|own| own.len > 0 && own.end() == target)
    }

    fn row(&self, ty: TypeId, index: usize) -> Option<Row> {
        self.rows[ty.index()].get(index).copied().flatten()
    }

    fn object(&mut self, ty: TypeId, at: usize, context: Context) -> Result {
        let (schema, image) = (self.schema, self.snapshot.image);
        let site = Site { at, record: context.record, member: context.member };
        match schema[ty].kind {
            Kind::Pointer { role: Role::Reference | Role::Node(_) | Role::Position, .. } => Ok(()),
            Kind::Shared { is_weak: true, .. } => Ok(()),
            Kind::Pointer { target, .. } | Kind::Shared { target, .. } if image.word(at) != 0 => {
                let is_shared_ptr = matches!(schema[ty].kind, Kind::Shared { .. });
                let ownership = context.ownership.or(self.row(ty, 0).map(|row| row.ownership));
                self.found.pointers.try_push(Pointer { site, target, is_shared_ptr, ownership })
            }
            Kind::Array { element, count } => self.elements(element, at, count, context),
            Kind::Container(_) | Kind::Storage { .. } => {
                self.inherited.try_reserve(1)?;
                self.inherited.insert(at, context);
                Ok(())
            }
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
        let (schema, member, row) = (self.schema, &members[index], self.row(record, index));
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
                is_null: is_stray || (!is_flexible && self.snapshot.image.word(at) == 0),
                ownership,
                capacity: number(capacity, basis),
            })?;
        }
        match (element.filter(|_| is_flexible), &member.count) {
            _ if is_stray => self.found.strays.try_push(at),
            (Some(element), Some(count)) => {
                let count = self.evaluate(count, start).max(0) as usize;
                self.elements(element, at, count, context)
            }
            _ => self.elements(member.ty, at, 1, context),
        }
    }
}
