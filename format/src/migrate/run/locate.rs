//! Finds the new place of what a pointer has led to, inside objects that have moved.

use super::{moves::Moved, output::Room, state::Run};
use crate::{
    Result,
    containers::{string, tree::Tree},
    migrate::conversion::{Action, Conversion, Id, Keeper, Step},
    schema::{Container, Kind, Role, Schema, Shape, TypeId},
};

#[derive(Clone, Copy)]
pub enum Goal {
    /// An object that has these types, of which one may be unknown.
    Object { old: Option<TypeId>, new: Option<TypeId> },
    /// So many bytes, which must mean what they did.
    Bytes(usize),
    /// A whole array that had so many bytes, and now has at least `needs`.
    Filled { had: usize, needs: usize },
    /// Whatever starts there. All that does must still start in one place.
    Any,
    /// What a list's or a tree's `end()` points to.
    End,
}

/// Why there is no such place, the most telling last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Miss {
    Changed,
    Ambiguous,
    Dropped,
}

pub type Found = std::result::Result<usize, Miss>;

/// An object on both sides, and how far into the stored one the pointer leads.
#[derive(Clone, Copy)]
struct Inside {
    from: usize,
    to: usize,
    offset: usize,
}

/// Whether a pointer to a `wanted` may lead to a `found`.
fn serves(schema: &Schema, found: Option<TypeId>, wanted: Option<TypeId>) -> bool {
    let Some((found, wanted)) = found.zip(wanted) else { return wanted.is_none() };
    found == wanted
        || schema[wanted].own_part() == Some(found)
        || matches!(
            (&schema[found].kind, &schema[wanted].kind),
            (Kind::Pointer { target, .. }, Kind::Pointer { target: same, role: Role::Plain }) if target == same
        )
}

fn end_of(keeper: Keeper) -> Option<usize> {
    match keeper {
        Keeper::Container {
            header,
            container: Container { shape: Shape::Tree { .. }, library, .. },
            ..
        } => Some(header + Tree::of(library).end()),
        Keeper::Container {
            header,
            container: Container { shape: Shape::List | Shape::ForwardList, .. },
            ..
        } => Some(header),
        _ => None,
    }
}

impl<'a, R: Room> Run<'a, R> {
    /// `at` lies in `moved`.
    pub fn locate(&mut self, moved: &Moved, at: usize, goal: Goal) -> Result<Found> {
        let (own, offset) = (&self.plan[moved.conversion], at.wrapping_sub(moved.from));
        if offset >= moved.len {
            return Ok(Err(Miss::Changed));
        }
        self.ends.0 = moved.end();
        if let Goal::Bytes(len) = goal
            && (own.keeps_places
                && (moved.stride == own.old_size || own.tail.is_some())
                && len <= moved.len - offset)
        {
            return Ok(Ok(moved.to + offset));
        }
        let index = if own.tail.is_some() || offset < own.old_size {
            0
        } else {
            offset / own.old_size.max(1)
        };
        let (from, to) =
            (moved.from + index * own.old_size, moved.to.wrapping_add(index * moved.stride));
        self.locate_in(own, Inside { from, to, offset: at - from }, goal)
    }

    fn is_goal(&self, goal: Goal, theirs: Option<TypeId>, ours: Option<TypeId>) -> bool {
        matches!(goal, Goal::Object { old, new } if serves(self.plan.checker.schema(), theirs, old) && serves(&self.reader.schema, ours, new))
    }

    /// Recurses on how types nest.
    fn locate_in(
        &mut self,
        own: &'a Conversion,
        inside @ Inside { to, offset, .. }: Inside,
        goal: Goal,
    ) -> Result<Found> {
        if offset == 0 && self.is_goal(goal, own.old, own.new) {
            return Ok(Ok(to));
        }
        self.spend(1 + own.steps.len() + own.bases.len() + own.dropped.len())?;
        let mut bases = own.bases.iter().filter(|base| base.from == offset);
        if let Some(base) =
            bases.clone().find(|base| self.is_goal(goal, Some(base.old), Some(base.new)))
        {
            return Ok(Ok(to.wrapping_add(base.to)));
        }
        match goal {
            Goal::Bytes(len) if own.keeps_places && offset.saturating_add(len) <= own.old_size => {
                return Ok(Ok(to + offset));
            }
            Goal::Any if own.keeps_places => return Ok(Ok(to + offset)),
            _ => {}
        }
        let is_dropped = own.dropped.iter().any(|range| range.contains(&offset));
        let (mut found, mut is_covered) =
            (Err(if is_dropped { Miss::Dropped } else { Miss::Changed }), is_dropped);
        for step in
            own.steps.iter().filter(|step| offset >= step.from && offset - step.from < step.len)
        {
            is_covered = true;
            found = match (self.locate_step(step, inside, goal)?, found) {
                (Err(miss), Err(other)) => Err(miss.max(other)),
                (now, _) => now,
            };
            if found.is_ok() {
                break;
            }
        }
        let start = (offset == 0).then_some(to).or_else(|| bases.next().map(|base| to + base.to));
        Ok(match (goal, start) {
            (Goal::Any, Some(start)) if !is_covered || found == Ok(start) => Ok(start),
            (Goal::Any, Some(_)) => Err(Miss::Ambiguous),
            _ => found,
        })
    }

    fn locate_step(&mut self, step: &'a Step, outer: Inside, goal: Goal) -> Result<Found> {
        let inside @ Inside { from, to, offset } = Inside {
            from: outer.from + step.from,
            to: outer.to.wrapping_add(step.to),
            offset: outer.offset - step.from,
        };
        let plan = self.plan;
        let array = |conversion: Id, len| Moved {
            from,
            len,
            to,
            stride: plan[conversion].new_size,
            conversion,
            leads: (0, 0),
        };
        let is_start = offset == 0 && matches!(goal, Goal::Any);
        let is_filled = |room: usize| matches!(goal, Goal::Filled { had, needs } if (offset, step.len) == (0, had) && needs <= room);
        match &step.action {
            Action::Part(id) => self.locate_in(&plan[*id], inside, goal),
            Action::Dependent(own) => match &own.old {
                Some(old) if self.exists(old, from)? => {
                    self.locate_in(&plan[own.member], inside, goal)
                }
                _ => Ok(Err(Miss::Changed)),
            },
            &Action::Shrunk { room, .. } if is_filled(room) => Ok(Ok(to)),
            &Action::Array { element, room, .. }
                if plan[element].is_verbatim && is_filled(room * plan[element].new_size) =>
            {
                Ok(Ok(to))
            }
            &(Action::Array { element, .. } | Action::Elements { element, .. }) => {
                let end = self.ends.0;
                let found = self.locate(
                    &array(element, step.len.min(end.saturating_sub(from))),
                    from + offset,
                    goal,
                );
                self.ends.0 = end;
                found
            }
            Action::Sum(sum) => match sum.alternatives.get(self.tag(sum, from)) {
                Some(Ok((_, Some(value)))) if offset.wrapping_sub(value.from) < value.len => {
                    self.locate_step(value, inside, goal)
                }
                _ => Ok(Err(Miss::Changed)),
            },
            // A short text may have moved out of its string.
            Action::Text(text) if self.is_settled && !is_start => {
                let (first, length) =
                    string::text(self.image, text.old.unwrap_or(text.new), from, text.unit);
                let to = string::text(self.out, text.new, to, text.unit).0;
                self.locate(
                    &Moved { from: first, to, ..array(text.character, (length + 1) * text.unit) },
                    from + offset,
                    goal,
                )
            }
            Action::Collection(own) => match (goal, own.old) {
                (Goal::End, _) => Ok(end_of(own.new)
                    .filter(|_| end_of(own.old) == Some(offset))
                    .map(|end| to + end)
                    .ok_or(Miss::Changed)),
                (_, Keeper::Array { .. }) => {
                    match self.storage.arrays.get(&(from, own.element)).copied() {
                        Some(moved) => self.locate(&moved, from + offset, goal),
                        None => Ok(Err(Miss::Changed)),
                    }
                }
                _ => Ok(is_start.then_some(to).ok_or(Miss::Changed)),
            },
            _ => Ok(is_start.then_some(to).ok_or(Miss::Changed)),
        }
    }
}
