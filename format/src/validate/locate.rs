//! Says what lies at an offset, once every object has been visited.

use super::{
    survey::{Provenance, Region},
    walk::{Walk, Whole},
};
use crate::{
    Refusal, Result,
    containers::{Validator, string},
    refusal::push,
    schema::{Container, Kind, Member, Relation, Role, Shape, TypeId},
};

/// Objects in the bytes of objects in the bytes of objects, and so on.
const MAX_PLACEMENT_DEPTH: usize = 16;

/// What a pointer needs to find.
#[derive(Clone, Copy)]
pub(super) struct Goal {
    pub at: usize,
    pub ty: TypeId,
    /// Inactive alternatives and spare elements will do.
    pub takes_dead: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Hit {
    /// More of its type follow up to `run_end`.
    Object { run_end: usize, whole: Whole },
    /// An array of bytes, in which the program may have built anything.
    Bytes { end: usize },
}

/// An object that the goal lies in.
#[derive(Clone, Copy)]
struct Place {
    ty: TypeId,
    at: usize,
    /// Of the array of its type that it is in.
    run_end: usize,
    region_end: usize,
    whole: Whole,
}

impl Walk<'_> {
    /// Gives, for each placed object, the placed object that it lies in.
    pub fn nest_placed(&mut self) -> Result<Vec<Option<usize>>> {
        let (mut parents, mut open) = (Vec::new(), Vec::<usize>::new());
        let mut previous = 0;
        for index in 0..self.survey.placed.len() {
            let placed = self.survey.placed[index];
            while open.last().is_some_and(|&outer| self.survey.placed[outer].end() <= placed.start)
            {
                open.pop();
            }
            let outer = open.last().map(|&outer| self.survey.placed[outer]);
            let outer =
                outer.or_else(|| Some(self.survey.regions[self.survey.holding(placed.start)?]));
            let goal = placed.element.map(|ty| Goal { at: placed.start, ty, takes_dead: false });
            let room = match outer.zip(goal) {
                Some((outer, goal)) => self.locate_in(&outer, goal)?,
                None => None,
            };
            let fits = matches!(room, Some(Hit::Bytes { end }) if placed.end() <= end);
            if !fits || placed.start < previous || open.len() == MAX_PLACEMENT_DEPTH {
                return Err(Refusal::damaged(format_args!(
                    "the objects at offset {} overlap something that is not an array of bytes",
                    placed.start
                )));
            }
            push(&mut parents, open.last().copied())?;
            open.push(index);
            previous = placed.start;
        }
        Ok(parents)
    }

    /// The innermost placed object that `at` lies in.
    pub fn placed_holding(&self, parents: &[Option<usize>], at: usize) -> Option<usize> {
        let placed = &self.survey.placed;
        let last = placed.partition_point(|placed| placed.start <= at).checked_sub(1);
        std::iter::successors(last, |&index| parents[index]).find(|&index| at < placed[index].end())
    }

    /// Prefers an object, in any placed object or in the region, to bytes.
    pub fn locate(
        &mut self,
        parents: &[Option<usize>],
        region: &Region,
        goal: Goal,
    ) -> Result<Option<Hit>> {
        let mut next = self.placed_holding(parents, goal.at);
        while let Some(index) = next {
            let placed = self.survey.placed[index];
            if let hit @ Some(Hit::Object { .. }) = self.locate_in(&placed, goal)? {
                return Ok(hit);
            }
            next = parents[index];
        }
        self.locate_in(region, goal)
    }

    #[inline]
    fn locate_in(&mut self, region: &Region, goal: Goal) -> Result<Option<Hit>> {
        let Some(ty) = region.element else {
            let is_bytes = matches!(region.provenance, Provenance::Block { .. });
            return Ok(is_bytes.then_some(Hit::Bytes { end: region.end() }));
        };
        let whole = Whole { ty, at: region.first };
        let run_end = region.first + region.count * self.schema[ty].size;
        let place = Place { ty, at: region.first, run_end, region_end: region.end(), whole };
        if self.checker.program(ty).is_open_ended {
            return self.locate_at(place, goal);
        }
        self.locate_element(
            Place { run_end: if goal.takes_dead { region.end() } else { run_end }, ..place },
            goal,
        )
    }

    /// `first` starts an array.
    #[inline]
    fn locate_element(&mut self, first: Place, goal: Goal) -> Result<Option<Hit>> {
        let size = self.schema[first.ty].size;
        if goal.at < first.at || size == 0 {
            return Ok(None);
        }
        let distance = goal.at - first.at;
        let at = if distance < size { first.at } else { goal.at - distance % size };
        if at + size > first.run_end {
            return Ok(None);
        }
        self.locate_at(Place { at, whole: Whole { ty: first.ty, at }, ..first }, goal)
    }

    fn serves_as(&self, found: TypeId, wanted: TypeId) -> bool {
        found == wanted
            || match (&self.schema[found].kind, &self.schema[wanted].kind) {
                (
                    Kind::Pointer { target, role: Role::Reference | Role::String },
                    Kind::Pointer { target: same, role: Role::Plain },
                ) => target == same,
                // A base class lacks its virtual bases, which its vtable finds.
                _ => self.schema[wanted].own_part() == Some(found),
            }
    }

    /// Recurses on how types nest.
    fn locate_at(&mut self, place: Place, goal: Goal) -> Result<Option<Hit>> {
        let Place { ty, at, run_end, whole, .. } = place;
        if at == goal.at && self.serves_as(ty, goal.ty) {
            let run_end = if ty == goal.ty { run_end } else { at };
            return Ok(Some(Hit::Object { run_end, whole }));
        }
        self.spend(1)?;
        let own = &self.schema[ty];
        match own.kind {
            Kind::Byte { .. } => Ok(Some(Hit::Bytes { end: run_end })),
            Kind::Union { may_hold_objects: true, .. } => {
                Ok(Some(Hit::Bytes { end: at + own.size }))
            }
            Kind::Array { element, .. } => {
                self.locate_element(Place { ty: element, ..place }, goal)
            }
            Kind::Container(Container { shape: Shape::String, element, library, .. })
                if goal.takes_dead =>
            {
                let text = at + string::short_text(library, self.schema[element].size);
                self.locate_element(
                    Place { ty: element, at: text, run_end: at + own.size, ..place },
                    goal,
                )
            }
            Kind::Sum(_) | Kind::Union { .. } if goal.takes_dead => {
                self.locate_among(place, own.members(), goal)
            }
            Kind::Sum(ref sum) => {
                self.locate_among(place, self.alternative(sum, at).into_iter().flatten(), goal)
            }
            Kind::Record(ref record) => {
                let (order, offset) = (&self.checker.program(ty).by_offset, goal.at - at);
                let before =
                    order.partition_point(|&(index, _)| record.members[index].offset <= offset);
                let near = order[..before].iter().rev().take_while(|&&(_, end)| end > offset);
                let hit =
                    self.locate_among(place, near.map(|&(index, _)| &record.members[index]), goal)?;
                let Some(Hit::Bytes { end }) = hit else { return Ok(hit) };
                // A count or a condition must not come to lie under another object's pointer.
                let reads = &self.checker.program(ty).reads;
                self.spend(reads.len())?;
                let next = reads.iter().find(|&&(start, size)| start + size > offset);
                Ok(Some(Hit::Bytes { end: next.map_or(end, |&(start, _)| end.min(at + start)) }))
            }
            _ => Ok(None),
        }
    }

    fn locate_among<'m>(
        &mut self,
        outer: Place,
        members: impl Iterator<Item = &'m Member>,
        goal: Goal,
    ) -> Result<Option<Hit>> {
        let mut bytes = None;
        for member in members {
            match self.locate_member(outer, member, goal)? {
                hit @ Some(Hit::Object { .. }) => return Ok(hit),
                hit => bytes = bytes.or(hit),
            }
        }
        Ok(bytes)
    }

    fn locate_member(&mut self, outer: Place, member: &Member, goal: Goal) -> Result<Option<Hit>> {
        self.spend(1)?;
        let (ty, at, own) = (member.ty, outer.at + member.offset, &self.schema[member.ty]);
        let is_flexible = self.checker.program(ty).is_open_ended;
        if goal.at < at || (goal.at - at >= own.size.max(1) && !is_flexible) {
            return Ok(None);
        }
        if let Some(condition) = member.when.as_ref().filter(|_| !goal.takes_dead)
            && self.evaluate(condition, outer.at, outer.region_end)? == 0
        {
            return Ok(None);
        }
        let is_field = member.relation == Relation::Field;
        // A record that is nothing but this member continues its array.
        let is_all = matches!(&self.schema[outer.ty].kind, Kind::Record(record) if record.members.len() == 1 && record.rule.is_none())
            && own.size == self.schema[outer.ty].size
            && (is_field || !self.checker.program(ty).has_vtable)
            && member.when.is_none();
        let run_end = if is_all { outer.run_end } else { at + own.size };
        let place = Place {
            ty,
            at,
            run_end,
            whole: if is_field { Whole { ty, at } } else { outer.whole },
            ..outer
        };
        let Kind::Elements { element, .. } = own.kind else { return self.locate_at(place, goal) };
        let run_end = match &member.count {
            _ if goal.takes_dead => {
                if is_flexible {
                    outer.region_end
                } else {
                    at + own.size
                }
            }
            Some(count) => {
                let count = self.evaluate(count, outer.at, outer.region_end)? as usize;
                at + self.live_elements(ty, at, count, outer.region_end).unwrap_or(0)
                    * self.schema[element].size
            }
            None => at,
        };
        self.locate_element(Place { ty: element, run_end, ..place }, goal)
    }
}
