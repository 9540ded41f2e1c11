//! What each root reaches, and which storage its raw pointers may point into.

use super::{Extent, Kind, Plan, Root, TypeId, annotations::BYTES};
use crate::generate::layout::{self, Hidden, LayoutId, Role, Scalar, Shape};
use hpvm_format::schema::{class_id, fingerprint};
use std::collections::{BTreeSet, HashSet};

/// A growing set of types, and what their raw pointers point to.
struct Reach<'a> {
    plan: &'a Plan<'a>,
    types: Vec<TypeId>,
    seen: HashSet<TypeId>,
    /// By fingerprint.
    pointees: HashSet<u64>,
    has_void_pointer: bool,
}

impl Reach<'_> {
    fn add(&mut self, start: TypeId) {
        let mut pending = vec![start];
        while let Some(id) = pending.pop() {
            if self.seen.insert(id) {
                self.types.push(id);
                let ty = &self.plan[id];
                self.has_void_pointer |= matches!(ty.kind, Kind::Pointer(None, _));
                self.pointees
                    .extend(ty.pointee().map(|pointee| self.plan.facts(pointee).fingerprint));
                pending.extend(ty.successors());
            }
        }
    }

    /// Whether one of the raw pointers may point to it or into it.
    fn is_target(&self, id: TypeId) -> bool {
        let (mut pending, mut seen) = (vec![id], HashSet::new());
        while let Some(id) = pending.pop() {
            if self.has_void_pointer || self.pointees.contains(&self.plan.facts(id).fingerprint) {
                return true;
            }
            pending.extend(
                self.plan[id]
                    .parts()
                    .into_iter()
                    .map(|(_, part)| part)
                    .filter(|&part| seen.insert(part)),
            );
        }
        false
    }

    fn aliased(&mut self, root: TypeId) -> u64 {
        let plan = self.plan;
        let bit = |id: TypeId| 1 << (plan.facts(id).fingerprint % 64);
        // A hook, a distance, or a class that is derived or defined in another file, may lead to any type.
        let mut targets = self.types.iter().filter_map(|&id| plan[id].pointee()).chain([root]);
        let has_hook = self.types.iter().any(|&id| matches!(plan[id].kind, Kind::Hooked(_)));
        let has_distance = self.types.iter().any(|&id| plan.hidden(id) == Some(&Hidden::Distance));
        let has_unseen = self.types.iter().any(|&id| plan.declared_target(id).is_some());
        if self.has_void_pointer
            || has_unseen
            || has_hook
            || has_distance
            || targets.any(|id| plan.is_dynamic(id))
        {
            return u64::MAX;
        }
        if self.pointees.is_empty() {
            return 0;
        }
        // A pointer may lead to the container that the root is an element of.
        self.pointees.insert(plan.facts(root).fingerprint);
        // Such a pointer would otherwise get a copy of its own, with no report.
        let has_counted_bytes = self.types.iter().any(|&id| counts_bytes(plan, id));
        let stored = self.types.iter().filter_map(|&id| plan[id].owned());
        stored
            .filter(|&element| {
                self.is_target(element) || (has_counted_bytes && !plan.facts(element).needs_fixup)
            })
            .fold(bit(root), |mask, element| mask | bit(element))
    }
}

/// Whether it is a pointer with a count that may see any plain data as bytes.
fn counts_bytes(plan: &Plan, id: TypeId) -> bool {
    let Kind::Pointer(Some(target), Extent::Counted) = plan[id].kind else { return false };
    plan[target].name == BYTES
        || matches!(plan.shape(target), Some(Shape::Scalar(Scalar::Byte { .. })))
}

/// The types that a pointer may turn out to lie in.
pub struct Candidates {
    /// The file puts them on the tracked heap.
    allocated: Vec<TypeId>,
    /// A `shared_ptr` may own them. A reader needs them too, to compare them with the stored ones.
    heirs: Vec<TypeId>,
}

impl Candidates {
    pub fn new(plan: &Plan, allocated: &[TypeId], heirs: &[TypeId]) -> Self {
        Self { allocated: sound(plan, allocated), heirs: sound(plan, heirs) }
    }
}

/// Allocating a type that cannot be copied is no error. A pointer into one is reported when met.
fn sound(plan: &Plan, allocated: &[TypeId]) -> Vec<TypeId> {
    let is_broken = plan.leading_to(
        |ty| matches!(ty.kind, Kind::Unknown(_)),
        |ty| {
            let is_excused = matches!(ty.kind, Kind::Hooked(_) | Kind::Skipped(_));
            ty.successors().filter(move |_| !is_excused)
        },
    );
    allocated.iter().copied().filter(|id| !is_broken[id.0]).collect()
}

fn root(plan: &Plan, root: &layout::Root, ty: TypeId, candidates: &Candidates) -> Root {
    let mut reach = Reach {
        plan,
        types: Vec::new(),
        seen: HashSet::new(),
        pointees: HashSet::new(),
        has_void_pointer: false,
    };
    reach.add(ty);
    let identify = if root.role == Role::Class { class_id } else { fingerprint };
    let fingerprint = identify(&plan.described.schema, plan.described.id(ty));
    let mut known = 0;
    let allocated = candidates.allocated.iter().filter(|_| root.role != Role::Read);
    while std::mem::replace(&mut known, reach.types.len()) < reach.types.len() {
        for &candidate in allocated.clone().chain(&candidates.heirs) {
            if !reach.seen.contains(&candidate) && reach.is_target(candidate) {
                reach.add(candidate);
            }
        }
    }
    Root {
        ty,
        layout: root.layout,
        role: root.role,
        site: root.site.clone(),
        location: root.location.clone(),
        dynamic_types: reach.types.iter().copied().filter(|&id| plan.is_dynamic(id)).collect(),
        fingerprint,
        aliased: reach.aliased(ty),
        reached: reach.types,
    }
}

/// `types` are the roots' own.
pub fn roots(plan: &Plan, types: &[TypeId], candidates: &Candidates) -> Vec<Root> {
    plan.program
        .roots
        .iter()
        .zip(types)
        .map(|(declared, &ty)| root(plan, declared, ty, candidates))
        .collect()
}

/// Adds a root for each class of the program's own, and for any other that a root may lead to.
pub fn add_classes(plan: &mut Plan, classes: &[TypeId], candidates: &Candidates) {
    let program = plan.program;
    let own: HashSet<_> = program
        .classes
        .iter()
        .filter(|(_, is_system)| !is_system)
        .chain(&program.defined)
        .map(|&(layout, _)| layout)
        .collect();
    let mut waiting: Vec<_> =
        classes.iter().filter_map(|&ty| Some((ty, plan[ty].layout?))).collect();
    loop {
        let is_needed = |&(_, layout): &(TypeId, LayoutId)| {
            own.contains(&layout)
                || plan.may_lead_to(
                    layout,
                    &[Role::Write, Role::Read, Role::Hook, Role::Restore, Role::Class],
                )
        };
        let needed: Vec<_>;
        (needed, waiting) = waiting.into_iter().partition(is_needed);
        if needed.is_empty() {
            return;
        }
        for (ty, layout) in needed {
            let class = layout::Root {
                site: None,
                layout,
                role: Role::Class,
                location: program[layout].location.clone(),
            };
            let mut added = root(plan, &class, ty, candidates);
            // Its own bases do not lead to their other derived classes; only pointers and members do.
            let pointees: HashSet<_> =
                added.reached.iter().filter_map(|&id| plan[id].pointee()).collect();
            added.dynamic_types.retain(|&id| {
                pointees.contains(&id)
                    || plan[id].layout.is_some_and(|part| !program.derives_from(layout, part))
            });
            plan.roots.push(added);
        }
        while spread_dynamic_types(plan) {}
    }
}

/// What a class points to is read or written wherever that class is. Says whether a root has gained any.
fn spread_dynamic_types(plan: &mut Plan) -> bool {
    let mut has_grown = false;
    for index in 0..plan.roots.len() {
        let root = &plan.roots[index];
        if root.role != Role::Class {
            let more = plan.classes_of(root).flat_map(|class| &class.dynamic_types);
            let all: BTreeSet<_> = root.dynamic_types.iter().chain(more).copied().collect();
            has_grown |= all.len() > root.dynamic_types.len();
            plan.roots[index].dynamic_types = all.into_iter().collect();
        }
    }
    has_grown
}

pub fn mark_used(plan: &mut Plan) {
    for id in plan.roots.iter().flat_map(|root| &root.reached) {
        plan.facts[id.0].is_used = true;
    }
    let used = plan.ids().filter(|&id| plan.facts(id).is_used);
    let targets =
        used.filter_map(|id| plan[id].pointee()).chain(plan.roots.iter().map(|root| root.ty));
    let mut pending: Vec<_> = targets.collect();
    let (mut seen, mut prefixes) = (HashSet::new(), HashSet::new());
    while let Some(id) = pending.pop() {
        for (_, first) in plan[id].parts().into_iter().filter(|&(offset, _)| offset == 0) {
            if plan[first].size < plan[id].size {
                prefixes.insert(plan.facts(first).fingerprint);
            }
            if seen.insert(first) {
                pending.push(first);
            }
        }
    }
    for id in plan.ids() {
        let record = plan[id].layout.and_then(|layout| plan.program[layout].record());
        plan.facts[id.0].is_prefix = prefixes.contains(&plan.facts(id).fingerprint)
            || record.is_some_and(|record| record.starts_another);
    }
}
