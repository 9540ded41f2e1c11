//! What follows from all the conversions together: which are blocked, which keys need a new order, and
//! what changes.

use super::{blocks::Blocks, planner::Planner};
use crate::{
    Refusal,
    migrate::{
        changes::Change,
        conversion::{
            Action, Conversion, Effect, Hold, Id, Keys, LinkKind, Plan, Pointer, Reordering,
        },
    },
    schema::{Kind, Role, Schema, TypeId},
    validate::Checker,
};
use std::collections::{BTreeSet, HashMap, VecDeque};

/// A plan that lacks only its checker, which the planner has borrowed.
pub struct Conversions {
    all: Vec<Conversion>,
    root: Pointer,
    blocks: Vec<Id>,
    entries: Vec<Id>,
    has_pointers: bool,
}

/// For each conversion, those that have a link to it, and that link's index.
fn users(all: &[Conversion]) -> Vec<Vec<(usize, usize)>> {
    let mut users = vec![Vec::new(); all.len()];
    for (user, own) in all.iter().enumerate() {
        own.links
            .iter()
            .enumerate()
            .for_each(|(at, link)| users[link.to.0 as usize].push((user, at)));
    }
    users
}

fn spread_problems_and_effects(all: &mut [Conversion]) {
    let users = users(all);
    let mut blocked = VecDeque::from_iter((0..all.len()).filter(|&id| all[id].problem.is_some()));
    while let Some(id) = blocked.pop_front() {
        for &(user, link) in &users[id] {
            if !all[user].is_blocked() && all[user].links[link].kind != LinkKind::MayPoint {
                all[user].blocked_by = Some(link);
                blocked.push_back(user);
            }
        }
    }
    let mut raised = Vec::from_iter(0..all.len());
    while let Some(id) = raised.pop() {
        for &(user, link) in &users[id] {
            let effect = all[id].effect;
            if !all[user].effect.has(effect) && all[user].links[link].kind == LinkKind::Holds {
                all[user].effect.add(effect);
                raised.push(user);
            }
        }
    }
}

fn decide(keys: &Keys, key: &Conversion) {
    let is_number = matches!(&key.steps[..], [only] if matches!(only.action, Action::Number(_)));
    let keeps_order =
        (keys.has_same_function && key.effect == Effect::NONE) || (keys.is_numeric && is_number);
    keys.reordering.set((!keeps_order).then_some(Reordering {
        is_required: !keys.is_flat || key.effect.has(Effect::RENUMBERS),
        may_have_equal_keys: key.effect.has(Effect::LOSES),
    }));
}

impl Planner<'_> {
    /// For a snapshot whose root becomes a `root`. Also gives the stored types that the reader lacks.
    pub fn finish(
        mut self,
        root: TypeId,
        adopted: &HashMap<TypeId, TypeId>,
    ) -> (Conversions, Vec<TypeId>) {
        let (mut start, hold) = (Conversion::default(), Hold::Raw(Role::Reference));
        let pointer = self.between(&mut start, (hold, Some(TypeId::ROOT)), (hold, Some(root)));
        let target = self.id_of(Some(TypeId::ROOT), root);
        self.has_pointers = false;
        let Blocks { conversions: blocks, reached, unknown } = self.blocks(adopted);
        let root = pointer.unwrap_or_else(|problem| {
            self.conversions[target.0 as usize].problem = Some(problem);
            Pointer {
                old: hold,
                new: hold,
                old_target: None,
                new_target: None,
                target: Some(target),
                decides: true,
            }
        });
        let mut all = self.conversions;
        spread_problems_and_effects(&mut all);
        for step in all.iter().flat_map(|own| &own.steps) {
            let keys = match &step.action {
                Action::Collection(own) => own.keys.as_ref(),
                Action::Keys(keys) => Some(&**keys),
                _ => None,
            };
            keys.into_iter().for_each(|keys| decide(keys, &all[keys.key.0 as usize]));
        }
        let entries = [target].into_iter().chain(reached).collect();
        (Conversions { all, root, blocks, entries, has_pointers: self.has_pointers }, unknown)
    }
}

impl Conversions {
    pub fn of(self, checker: Checker) -> Plan {
        let Self { all, root, blocks, entries, has_pointers } = self;
        let is_owner = |kind: &Kind| {
            matches!(kind, Kind::Pointer { role: Role::Owner | Role::ArrayOwner, .. })
        };
        let may_drop_owners = all.iter().any(|own| !own.dropped.is_empty())
            && checker.schema().types.iter().any(|ty| is_owner(&ty.kind));
        Plan { checker, conversions: all, root, blocks, has_pointers, may_drop_owners, entries }
    }
}

impl Plan {
    /// Why an object cannot be converted by `start`, whatever its values. `new` is the reader's schema.
    pub fn refusal(&self, new: &Schema, start: Id) -> Option<Refusal> {
        let mut own = &self[start];
        let name = |own: &Conversion| {
            own.new.map(|id| new.name(id)).or_else(|| Some(self.checker.schema().name(own.old?)))
        };
        let mut path = name(own).unwrap_or_default();
        while let Some(link) =
            own.blocked_by.map(|at| &own.links[at]).filter(|_| own.problem.is_none())
        {
            let is_field_of_target = path.ends_with("->") && link.label.starts_with('.');
            path += &link.label[usize::from(is_field_of_target)..];
            own = &self[link.to];
        }
        let problem = own.problem.as_ref()?;
        let path = path.strip_suffix("->").map_or(path.clone(), |pointer| format!("*{pointer}"));
        Some(Refusal::new(problem.cause, format!("cannot migrate: `{path}` {}", problem.text)))
    }

    /// Of the types that the root may lead to.
    pub fn changes(&self) -> Vec<Change> {
        let (mut pending, mut is_seen) =
            (self.entries.clone(), vec![false; self.conversions.len()]);
        let mut all = BTreeSet::new();
        while let Some(id) = pending.pop() {
            if !std::mem::replace(&mut is_seen[id.0 as usize], true) {
                all.extend(&self[id].changes);
                pending.extend(
                    self[id]
                        .links
                        .iter()
                        .filter(|link| link.kind != LinkKind::MayPoint)
                        .map(|link| link.to),
                );
            }
        }
        all.into_iter().cloned().collect()
    }
}
