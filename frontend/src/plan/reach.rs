//! What each root reaches, and which storage its raw pointers may point into.

use super::{Kind, Plan, TypeId, fingerprint};
use crate::{
    diagnostic::Location,
    layout::{LayoutId, Role},
};
use std::collections::HashSet;

pub struct Root {
    pub ty: TypeId,
    pub layout: LayoutId,
    pub role: Role,
    pub location: Option<Location>,
    /// Its own types, then those that its pointers may turn out to lie in.
    pub reached: Vec<TypeId>,
    pub fingerprint: u64,
    /// As in `hpvm_dc_root`.
    pub aliased: u64,
}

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
                self.has_void_pointer |= matches!(ty.kind, Kind::Pointer(None));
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
        if self.has_void_pointer
            || self.types.iter().any(|&id| matches!(plan[id].kind, Kind::Hooked(_)))
        {
            return u64::MAX;
        }
        if self.pointees.is_empty() {
            return 0;
        }
        // A pointer may lead to the container that the root is an element of.
        self.pointees.insert(plan.facts(root).fingerprint);
        let stored = self.types.iter().filter_map(|&id| plan[id].owned());
        stored
            .filter(|&element| self.is_target(element))
            .fold(bit(root), |mask, element| mask | bit(element))
    }
}

/// `types` are the roots' own, and `allocated` those that the file puts on the tracked heap.
pub fn roots(plan: &Plan, types: &[TypeId], allocated: &[TypeId]) -> Vec<Root> {
    // Allocating a type that cannot be copied is no error. A pointer into one is reported when met.
    let is_broken = plan.leading_to(
        |ty| matches!(ty.kind, Kind::Unknown(_)),
        |ty| {
            ty.successors().filter({
                let is_hooked = matches!(ty.kind, Kind::Hooked(_));
                move |_| !is_hooked
            })
        },
    );
    let sound: Vec<_> = allocated.iter().copied().filter(|id| !is_broken[id.0]).collect();
    let roots = plan.program.roots.iter().zip(types).map(|(root, &ty)| {
        let mut reach = Reach {
            plan,
            types: Vec::new(),
            seen: HashSet::new(),
            pointees: HashSet::new(),
            has_void_pointer: false,
        };
        reach.add(ty);
        let fingerprint = fingerprint::of_root(plan, ty, &reach.types);
        let mut known = 0;
        while root.role != Role::Read
            && std::mem::replace(&mut known, reach.types.len()) < reach.types.len()
        {
            for &candidate in &sound {
                if !reach.seen.contains(&candidate) && reach.is_target(candidate) {
                    reach.add(candidate);
                }
            }
        }
        let aliased = reach.aliased(ty);
        Root {
            ty,
            layout: root.layout,
            role: root.role,
            location: root.location.clone(),
            reached: reach.types,
            fingerprint,
            aliased,
        }
    });
    roots.collect()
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
    for facts in &mut plan.facts {
        facts.is_prefix = prefixes.contains(&facts.fingerprint);
    }
}
