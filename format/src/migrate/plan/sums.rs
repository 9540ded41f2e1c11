//! `optional`, `variant` and `expected`.

use super::planner::{Outcome, Planner};
use crate::{
    migrate::{
        conversion::{self, Action, Conversion, Effect, Problem, Step},
        names::template,
    },
    schema::{Member, Sum, TypeId},
};
use std::rc::Rc;

fn tag(sum: &Sum) -> (usize, usize) {
    (sum.tag_offset, sum.tag_size)
}

impl Planner<'_> {
    /// For each stored alternative of a variant, the one that it is here.
    fn match_alternatives(&mut self, old: &Sum, new: &Sum) -> Outcome<Vec<Option<usize>>> {
        self.spend(old.alternatives.len() * new.alternatives.len())?;
        let ours =
            Vec::from_iter(new.alternatives.iter().flatten().map(|own| self.new.name(own.ty)));
        let mut found: Vec<Option<usize>> = Vec::new();
        for member in &old.alternatives {
            let name = member.as_ref().map(|own| self.old.name(own.ty)).unwrap_or_default();
            let is_it =
                |at: &usize| !found.contains(&Some(*at)) && self.names.are_same(&name, &ours[*at]);
            found.push((0..ours.len()).filter(is_it).min_by_key(|&at| ours[at] != name));
        }
        // If none has moved, one whose type has changed is still in its place.
        if found.len() <= ours.len()
            && found.iter().enumerate().all(|(at, own)| own.is_none_or(|own| own == at))
        {
            found = (0..found.len()).map(Some).collect();
        }
        Ok(found)
    }

    fn alternative(
        &mut self,
        own: &mut Conversion,
        old: Option<(usize, TypeId)>,
        new: &Member,
    ) -> Step {
        let label = if new.name.starts_with("get<") || new.name == "error()" {
            format!(".{}", new.name)
        } else {
            String::new()
        };
        let part = self.part(own, &label, old.map(|(_, ty)| ty), new.ty);
        let (from, len) = old.map_or((0, 0), |(offset, ty)| (offset, self.old[ty].size));
        Step::new((from, new.offset), len, Action::Part(part))
    }

    pub fn sum(
        &mut self,
        own: &mut Conversion,
        (old, theirs): (TypeId, &Sum),
        (new, ours): (TypeId, &Sum),
    ) -> Outcome {
        let partners = match template(&self.new[new]) {
            "std::variant" => self.match_alternatives(theirs, ours)?,
            _ => (0..theirs.alternatives.len()).map(Some).collect(),
        };
        let mut alternatives = Vec::new();
        for (index, (member, partner)) in theirs.alternatives.iter().zip(partners).enumerate() {
            own.effect.add(if partner == Some(index) { Effect::NONE } else { Effect::RENUMBERS });
            alternatives.push(
                match (member, partner.and_then(|at| Some((at, ours.alternatives.get(at)?)))) {
                    (None, Some((at, None))) => Ok((at, None)),
                    (Some(member), Some((at, Some(other)))) => Ok((
                        at,
                        Some(self.alternative(own, Some((member.offset, member.ty)), other)),
                    )),
                    _ => Err(format!(
                        "holds {}, which `{}` cannot hold; add that alternative again",
                        member.as_ref().map_or("nothing".into(), |own| format!(
                            "a `{}`",
                            self.old.name(own.ty)
                        )),
                        self.new.name(new)
                    )),
                },
            );
        }
        let sum = conversion::Sum { old_tag: Some(tag(theirs)), new_tag: tag(ours), alternatives };
        own.steps.push(Step::new((0, 0), self.old[old].size, Action::Sum(Rc::new(sum))));
        Ok(())
    }

    pub fn wrap_in_optional(&mut self, own: &mut Conversion, old: TypeId, new: &Sum) -> Outcome {
        own.effect.add(Effect::ALTERS);
        self.with_alternative(own, Some(old), new, 1)
    }

    /// It always has the alternative `index`, which is made of `old` or has its default value.
    pub fn with_alternative(
        &mut self,
        own: &mut Conversion,
        old: Option<TypeId>,
        new: &Sum,
        index: usize,
    ) -> Outcome {
        let member =
            new.alternatives.get(index).ok_or_else(|| Problem::new("has no alternative"))?;
        let value =
            member.as_ref().map(|member| self.alternative(own, old.map(|ty| (0, ty)), member));
        let sum = conversion::Sum {
            old_tag: None,
            new_tag: tag(new),
            alternatives: vec![Ok((index, value))],
        };
        own.steps.push(Step::new((0, 0), own.old_size, Action::Sum(Rc::new(sum))));
        Ok(())
    }
}
