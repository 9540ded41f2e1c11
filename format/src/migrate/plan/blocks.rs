//! Finds the reader's type for each that a snapshot's tables name: the classes, and the other blocks.

use super::planner::{Outcome, Planner};
use crate::{
    Cause,
    migrate::{
        conversion::{Action, Conversion, Id, Problem, Step},
        fields::Fields,
    },
    schema::{Closeness, Kind, Schema, Type, TypeId, is_same},
};
use std::collections::{HashMap, HashSet};

/// A class and its bases. A base stands for the whole type that it is the own part of.
fn lineage(schema: &Schema, id: TypeId, wholes: &HashMap<TypeId, TypeId>) -> Vec<TypeId> {
    let parts = Fields::of(schema, id).map_or(Vec::new(), |own| own.parts);
    parts.iter().map(|part| wholes.get(&part.ty).copied().unwrap_or(part.ty)).chain([id]).collect()
}

fn wholes(schema: &Schema) -> HashMap<TypeId, TypeId> {
    schema.ids().filter_map(|id| Some((schema[id].own_part()?, id))).collect()
}

fn full_name(ty: &Type) -> &str {
    ty.detail("name").unwrap_or(&ty.name)
}

/// What `Planner::blocks` has found.
pub struct Blocks {
    /// As in `Plan`.
    pub conversions: Vec<Id>,
    /// Those that a pointer of the reader's may lead to.
    pub reached: Vec<Id>,
    /// The stored types that the reader has no description of, and that are not polymorphic.
    pub unknown: Vec<TypeId>,
}

impl Planner<'_> {
    /// `bases` are the reader's types that a pointer to such an object may have.
    fn counterpart(
        &mut self,
        old: TypeId,
        bases: &[TypeId],
        wholes: &HashMap<TypeId, TypeId>,
    ) -> Outcome<Option<TypeId>> {
        let (theirs, partners) = (&self.old[old], self.partners(old));
        self.spend(
            (self.conversions.len() + self.new.types.len())
                / if self.names.has_renames() { 8 } else { 128 },
        )?;
        let is_namesake = |&id: &TypeId| {
            let ours = &self.new[id];
            let is_it = || match theirs.detail("name").zip(ours.detail("name")) {
                Some((old, new)) => self.names.are_same(old, new),
                None => {
                    theirs.name == ours.name
                        || (self.names.has_renames()
                            && self.names.are_same(&theirs.name, &ours.name))
                }
            };
            let is_twin = theirs.name == ours.name && theirs.closeness(ours) == Closeness::Apart;
            !theirs.name.is_empty()
                && !matches!(ours.kind, Kind::Array { .. })
                && !wholes.contains_key(&id)
                && is_it()
                && !is_twin
        };
        let mut all = HashSet::<TypeId>::from_iter(
            self.new.ids().filter(is_namesake).chain(partners.iter().copied()),
        );
        let schema = self.new;
        let fits =
            |&new: &TypeId| lineage(schema, new, wholes).iter().any(|base| bases.contains(base));
        if self.checker.is_polymorphic(old) && !bases.is_empty() {
            all.retain(fits);
        }
        if all.len() < 2 {
            return Ok(all.into_iter().next());
        }
        self.spend(all.len() * self.old.types.len())?;
        // A program may have a class both as it is, and as it was under another name.
        let rank = |&new: &TypeId| {
            (
                fits(&new),
                partners.contains(&new),
                is_same((self.old, old), (self.new, new)),
                full_name(theirs) != full_name(&self.new[new]),
                self.common.target.classes.contains(&new),
                theirs.closeness(&self.new[new]),
            )
        };
        let best = all.iter().map(rank).max();
        let mut found = Vec::from_iter(all.into_iter().filter(|new| Some(rank(new)) == best));
        found.sort();
        match found[..] {
            [first, second, ..] if self.checker.is_polymorphic(old) => Err(Problem {
                cause: Cause::UnknownClass,
                text: format!(
                    "may be this program's `{}` or its `{}`; rename one of them, or take its HPVM_WAS away",
                    self.new.name(first),
                    self.new.name(second)
                ),
            }),
            _ => Ok(found.first().copied()),
        }
    }

    fn refused(&mut self, old: TypeId, problem: Problem) -> Id {
        self.add(Conversion { old: Some(old), problem: Some(problem), ..Conversion::default() })
    }

    /// `adopted` has the copies that the reader's schema has been given of the types that it lacks.
    pub fn blocks(&mut self, adopted: &HashMap<TypeId, TypeId>) -> Blocks {
        let steps = vec![Step::new((0, 0), 1, Action::Copy)];
        let bytes = Conversion {
            old_size: 1,
            new_size: 1,
            align: 1,
            is_verbatim: true,
            keeps_places: true,
            ..Conversion::default()
        };
        let bytes = self.add(Conversion { program: steps.clone(), steps, ..bytes });
        let (used, wholes) =
            (&self.checker.description().used, [wholes(self.old), wholes(self.new)]);
        let (mut found, mut reached, mut unknown) = (HashMap::new(), Vec::new(), Vec::new());
        let mut left = Vec::from_iter(HashSet::<TypeId>::from_iter(used.iter().copied()));
        left.sort();
        left.retain(|&id| !matches!(self.old[id].kind, Kind::Named(_)));
        // Each class may have pointers that lead to more. Those that none leads to come last.
        let mut takes_all = false;
        while !left.is_empty() {
            self.complete_all();
            let count = left.len();
            for old in std::mem::take(&mut left) {
                let affordable = self.spend(self.old[old].links().len() + 16);
                let lineage = if affordable.is_ok() {
                    lineage(self.old, old, &wholes[0])
                } else {
                    Vec::new()
                };
                let bases = Vec::from_iter(
                    lineage.iter().filter_map(|base| self.targets.get(base)).flatten().copied(),
                );
                if bases.is_empty() && !takes_all && self.spend(lineage.len() * 4).is_ok() {
                    left.push(old);
                    continue;
                }
                let new = affordable.and_then(|()| match adopted.get(&old) {
                    Some(&copy) => Ok(Some(copy)),
                    None => self.counterpart(old, &bases, &wholes[1]),
                });
                let id = match new {
                    Ok(Some(new)) => self.id_of(Some(old), new),
                    Ok(None) => {
                        unknown.extend((!self.checker.is_polymorphic(old)).then_some(old));
                        let text = format!(
                            "is a class that this program does not have, or derives otherwise; if it has been renamed, mark it \
                             HPVM_WAS({}), and otherwise link its code, and run hetero-dc on a file that \
                             includes both its definition and hpvm_dclib.hpp",
                            self.old.name(old)
                        );
                        self.refused(old, Problem { cause: Cause::UnknownClass, text })
                    }
                    Err(problem) => self.refused(old, problem),
                };
                found.insert(old, id);
                // A pointer's own conversion serves a block of its type.
                reached.extend(
                    (!bases.is_empty()
                        && (self.checker.is_polymorphic(old) || !self.targets.contains_key(&old)))
                    .then_some(id),
                );
            }
            takes_all = left.len() == count;
        }
        self.complete_all();
        let typed = used.iter().map(|old| found.get(old).copied().unwrap_or(bytes));
        Blocks { conversions: [bytes].into_iter().chain(typed).collect(), reached, unknown }
    }
}

/// Gives `new` a copy of each of these stored types, and of all that they reach and it has no equal of.
/// `None` if there are none, or too many.
pub fn adopt(old: &Schema, types: &[TypeId], new: &mut Schema) -> Option<HashMap<TypeId, TypeId>> {
    /// These bound the time for a forged schema: the types that are copied, and those that are compared.
    const MAX_ADOPTED: usize = 1024;
    const MAX_COMPARED: usize = 256;
    types.first()?;
    let mut by_name = HashMap::<String, Vec<TypeId>>::new();
    new.ids()
        .filter(|&id| !new[id].name.is_empty())
        .for_each(|id| by_name.entry(new[id].name.clone()).or_default().push(id));
    let (own, mut compared) = (new.clone(), 0);
    let (mut ids, mut copies) = (HashMap::new(), Vec::new());
    let mut id_of = |id: TypeId, copies: &mut Vec<TypeId>| {
        *ids.entry(id).or_insert_with(|| {
            let mut namesakes = by_name.get(&old[id].name).into_iter().flatten().copied();
            let is_it = |&other: &TypeId| {
                compared += usize::from(!old[id].links().is_empty());
                (compared < MAX_COMPARED || old[id].links().is_empty())
                    && is_same((old, id), (&own, other))
            };
            namesakes.find(is_it).unwrap_or_else(|| {
                copies.push(id);
                TypeId((own.types.len() + copies.len() - 1) as u32)
            })
        })
    };
    let adopted = types.iter().map(|&id| (id, id_of(id, &mut copies))).collect();
    while let Some(&next) = copies.get(new.types.len() - own.types.len()) {
        let mut copy = old[next].clone();
        copy.links_mut().into_iter().for_each(|link| *link = id_of(*link, &mut copies));
        new.types.push(copy);
        if copies.len() > MAX_ADOPTED {
            *new = own.clone();
            return None;
        }
    }
    Some(adopted)
}
