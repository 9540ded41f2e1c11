//! Which members of a snapshot's types the program has said something about.

use super::{
    super::{allocation::Operators, own_types::OwnTypes, regions::RegionKind, source::Source},
    reports,
};
use crate::{
    base::error::Result,
    types::ownership::{Basis, Ownership, Part},
};
use hpvm_format::{
    image::Origin,
    schema::{Kind, Member, Relation, Role, Schema, TypeId},
    validate::Checker,
};

/// What is said of one stored member.
#[derive(Clone, Copy)]
pub(super) struct Row {
    pub ownership: Ownership,
    pub capacity: Option<(usize, Basis)>,
}

pub struct Sought {
    /// By stored type and member.
    rows: Vec<Vec<Option<Row>>>,
    /// By stored type: whether anything in it, or in its containers, is looked for.
    pub(super) matters: Vec<bool>,
    /// By stored type: how deep its nearest use count is nested, and its offset.
    pub(super) use_count_in: Vec<Option<(usize, usize)>>,
    /// Whether a field may decide how any block is allocated.
    concerns_all: bool,
    /// Some `unique_ptr` may own a polymorphic block.
    has_owners: bool,
}

impl Sought {
    pub fn new(checker: &Checker, own_types: &OwnTypes, operators: Operators) -> Result<Self> {
        let schema = checker.schema();
        let rows = rows(schema, own_types, operators)?;
        let use_count_in = use_count_in(schema, &rows);
        let matters = matters(schema, &rows, &use_count_in);
        let (mut concerns_all, mut has_owners) = (rows.iter().any(|own| !own.is_empty()), false);
        for ty in &schema.types {
            if let Kind::Pointer { role: role @ (Role::Owner | Role::ArrayOwner), target } = ty.kind
            {
                has_owners = true;
                concerns_all |= role == Role::ArrayOwner
                    || !target.is_some_and(|ty| checker.is_polymorphic(ty));
            }
        }
        Ok(Self { rows, matters, use_count_in, concerns_all, has_owners })
    }

    /// Whether the fields must be found before the blocks are allocated. A polymorphic block that is
    /// listed as from `new` is allocated the same way with or without a `unique_ptr`.
    #[inline]
    pub(super) fn concerns(&self, source: &Source) -> bool {
        const FROM_NEW: RegionKind =
            RegionKind::Block { origin: Origin::New, extra_align: 0, is_owned: false };
        self.concerns_all
            || (self.has_owners
                && source.blocks.list().iter().any(|block| {
                    block.kind != FROM_NEW
                        && block.element().is_some_and(|ty| source.checker.is_polymorphic(ty))
                }))
    }

    /// Whether no field has a say, in a graph that has no pointers.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        !self.concerns_all
    }

    pub(super) fn row(&self, ty: TypeId, index: usize) -> Option<Row> {
        self.rows[ty.index()].get(index).copied().flatten()
    }
}

fn rows(
    schema: &Schema,
    own_types: &OwnTypes,
    operators: Operators,
) -> Result<Vec<Vec<Option<Row>>>> {
    let (mut all, mut is_wary) = (vec![Vec::<Option<Row>>::new(); schema.types.len()], None);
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
            let rows = &mut all[id.index()];
            rows.resize(rows.len().max(index + 1), None);
            // Each file sees its own code.
            let rank = |own: Ownership| (own.basis(), own.knows_release());
            if rows[index].is_none_or(|known| rank(known.ownership) < rank(ownership)) {
                rows[index] = Some(Row { ownership, capacity });
            }
        }
    }
    Ok(all)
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
            Kind::Pointer { role: Role::Owner | Role::ArrayOwner, .. } => true,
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
