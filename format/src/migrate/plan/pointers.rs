//! Raw pointers, iterators and smart pointers.

use super::planner::{BY_HAND, Outcome, Planner};
use crate::{
    migrate::{
        conversion::{Action, Conversion, Effect, Hold, LinkKind, Pointer, Step},
        fields::Fields,
        meaning::{Holder, Meaning},
        names::template,
    },
    schema::{Kind, Role, Schema, TypeId},
};
use std::rc::Rc;

fn hold(schema: &Schema, id: TypeId) -> Option<(Hold, Option<TypeId>)> {
    Some(match schema[id].kind {
        Kind::Pointer { target, role } => (Hold::Raw(role), target),
        // One to a class that its program only declares is always null.
        Kind::Container(own) => {
            (Hold::Unique, Some(own.element).filter(|&own| schema[own].size > 0))
        }
        Kind::Shared { target, is_weak, library } => (Hold::Shared { is_weak, library }, target),
        _ => return None,
    })
}

/// Whether a pointer of one kind can become one of the other.
fn can_become(old: Hold, new: Hold) -> bool {
    let is_raw = |role| {
        matches!(
            role,
            Role::Plain
                | Role::End
                | Role::Reference
                | Role::Counted
                | Role::String
                | Role::Relative { .. }
        )
    };
    match (old, new) {
        (Hold::Shared { is_weak: old, .. }, Hold::Shared { is_weak: new, .. }) => old == new,
        (Hold::Unique | Hold::Raw(Role::Owner), new) => {
            matches!(
                new,
                Hold::Unique | Hold::Raw(Role::Owner) | Hold::Shared { is_weak: false, .. }
            )
        }
        (Hold::Raw(old), Hold::Raw(new)) => old == new || (is_raw(old) && is_raw(new)),
        _ => false,
    }
}

impl Planner<'_> {
    pub fn pointer(
        &mut self,
        own: &mut Conversion,
        (old, theirs): (TypeId, Holder),
        (new, ours): (TypeId, Meaning),
    ) -> Outcome {
        let owns = |schema: &Schema, id| template(&schema[id]) == "std::unique_ptr";
        let (offset, ty) = match ours {
            // One with a deleter of its own has a raw pointer's role.
            Meaning::Pointer(ours) if owns(self.old, old) == owns(self.new, new) => {
                self.other_members(own, Some(&theirs), &ours);
                (ours.offset, ours.ty)
            }
            Meaning::Other if matches!(self.new[new].kind, Kind::Shared { .. }) => (0, new),
            _ => return Err(self.mismatch(old, new, BY_HAND)),
        };
        self.pointer_step(own, [(old, theirs.ty), (new, ty)], (theirs.offset, offset))
    }

    pub fn shared(&mut self, own: &mut Conversion, old: TypeId, new: TypeId) -> Outcome {
        self.pointer_step(own, [(old, old), (new, new)], (0, 0))
    }

    /// Each side has the user's type, and the pointer's own.
    fn pointer_step(
        &mut self,
        own: &mut Conversion,
        [old, new]: [(TypeId, TypeId); 2],
        offsets: (usize, usize),
    ) -> Outcome {
        let both = hold(self.old, old.1).zip(hold(self.new, new.1));
        let both = both.filter(|(old, new)| can_become(old.0, new.0));
        let (theirs, ours) = both.ok_or_else(|| self.mismatch(old.0, new.0, BY_HAND))?;
        let pointer = self.between(own, theirs, ours)?;
        own.effect.add(Effect::ALTERS);
        own.steps.push(Step::new(offsets, self.old[old.1].size, Action::Pointer(Rc::new(pointer))));
        Ok(())
    }

    pub fn between(
        &mut self,
        own: &mut Conversion,
        (old, old_target): (Hold, Option<TypeId>),
        (new, new_target): (Hold, Option<TypeId>),
    ) -> Outcome<Pointer> {
        let mut pointer =
            Pointer { old, new, old_target, new_target, target: None, decides: false };
        self.has_pointers |= old != Hold::Unique;
        let Some((theirs, ours)) = old_target.zip(new_target) else { return Ok(pointer) };
        pointer.decides = !self.checker.is_polymorphic(theirs);
        let is_abstract = !self.common.target.classes.contains(&ours)
            && Fields::of(self.new, ours).is_some_and(|own| !own.vtables.is_empty());
        let kind = match () {
            _ if old == Hold::Unique => LinkKind::Holds,
            _ if pointer.decides && !is_abstract => LinkKind::Points,
            _ => self.check_names(own, theirs, ours).map(|()| LinkKind::MayPoint)?,
        };
        let known = self.targets.entry(theirs).or_default();
        known.extend((!known.contains(&ours)).then_some(ours));
        Ok(Pointer { target: Some(self.later(own, ("->", kind), theirs, ours)), ..pointer })
    }

    /// A deleter, an allocator or a comparison keeps its state if it has the same type.
    pub fn other_members(&mut self, own: &mut Conversion, old: Option<&Holder>, new: &Holder) {
        let mut free = old.map_or(Vec::new(), |old| old.others.clone());
        for member in &new.others {
            let found = free
                .iter()
                .position(|other| self.names.correspond(&self.old[other.ty], &self.new[member.ty]));
            let origin = found.map(|at| free.remove(at));
            let part = self.part(own, "", origin.map(|other| other.ty), member.ty);
            let (from, len) =
                origin.map_or((0, 0), |other| (other.offset, self.old[other.ty].size));
            own.steps.push(Step::new((from, member.offset), len, Action::Part(part)));
        }
    }
}
