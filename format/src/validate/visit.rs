//! Visits each object once, and checks what can be checked where it lies.
//!
//! This recurses on how types nest. What containers own comes from a worklist.

use super::{
    program::{Action, Exclusion, Program, Step},
    unvisited::Series,
    walk::{Keeps, Pending, Walk, Whole},
};
use crate::{
    Result, WORD,
    containers::{
        self, Objects, Owner, Validator, hash, shared, sparse, storage, string, unique, vector,
    },
    refusal::push,
    schema::{Kind, Member, Record, Relation, Role, Rule, TypeId},
};

impl Walk<'_> {
    /// Afterwards, `pending` has only the pointers that `Starts` cannot settle.
    pub fn visit_blocks(&mut self) -> Result {
        self.prepare()?;
        for (index, block) in self.image.blocks().enumerate() {
            if let Some(objects) = self.enter_block(index, block)? {
                self.visit_array(objects)?;
            }
            // What a container owns has no flexible array.
            self.room_end = 0;
            self.visit_stack()?;
            if self.unvisited.has_tagged() {
                self.visit_tagged()?;
            }
        }
        if self.starts.is_prepared() && !self.pending.is_empty() {
            self.settle_pending()?;
        }
        if self.keeps >= Keeps::Regions {
            self.survey.index(self.image.objects_end())?;
        }
        Ok(())
    }

    #[inline(always)]
    fn visit_stack(&mut self) -> Result {
        while let Some(Series { ty, at, count, stride }) = self.unvisited.pop() {
            if stride == 0 {
                self.visit_array(Objects { ty, at, count })?;
            } else {
                self.visit_nodes(ty, at, count, stride)?;
            }
        }
        Ok(())
    }

    /// Leaves nothing unvisited.
    #[inline(never)]
    fn visit_tagged(&mut self) -> Result {
        let mut next = self.unvisited.sweep();
        while let Some((_, tag)) = next {
            let ty = self.checker.tags.type_of(tag);
            let steps = &self.checker.program(ty).steps[..];
            while let Some((at, _)) = next.filter(|&(_, own)| own == tag) {
                self.spend(steps.len())?;
                self.set_current(ty, at, 1);
                self.run(steps, at, Whole { ty, at })?;
                self.visit_stack()?;
                next = self.unvisited.sweep();
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn visit_nodes(&mut self, ty: TypeId, at: usize, count: usize, stride: usize) -> Result {
        let steps = &self.checker.program(ty).steps[..];
        self.spend(steps.len().saturating_mul(count))?;
        for index in 0..count {
            let at = at + index * stride;
            self.set_current(ty, at, 1);
            self.run(steps, at, Whole { ty, at })?;
        }
        Ok(())
    }

    #[inline(always)]
    pub fn visit_array(&mut self, Objects { ty, at, count }: Objects) -> Result {
        self.set_current(ty, at, count);
        let Program { steps, size, .. } = self.checker.program(ty);
        match steps[..] {
            [Step { action: Action::Pointer(_), .. }] if self.settle_array(ty, at, count)? => {
                Ok(())
            }
            [Step { action: Action::Shared { .. }, offset, .. }] => {
                self.visit_shared(Objects { ty, at, count }, *size, offset)
            }
            _ => self.visit_elements(ty, at, count),
        }
    }

    /// For objects of `size` bytes, with nothing to check but a shared pointer at `offset`.
    #[inline(never)]
    fn visit_shared(
        &mut self,
        Objects { ty, at, count }: Objects,
        size: usize,
        offset: usize,
    ) -> Result {
        const AT_ONCE: usize = 32;
        for first in (0..count).step_by(AT_ONCE) {
            let (at, count) = (at + first * size, AT_ONCE.min(count - first));
            let slots = (0..count).map(|index| at + index * size + offset + shared::CONTROL);
            if let Some(symbols) = &self.tables.symbols {
                symbols.fetch_controls(slots.map(|slot| self.image.target(slot)));
            }
            self.visit_elements(ty, at, count)?;
        }
        Ok(())
    }

    #[inline(never)]
    fn visit_elements(&mut self, ty: TypeId, at: usize, count: usize) -> Result {
        let program = self.checker.program(ty);
        let (steps, size) = (&program.steps[..], program.size);
        if steps.is_empty() {
            return Ok(());
        }
        self.spend(steps.len().saturating_mul(count))?;
        for index in 0..count {
            let at = at + index * size;
            self.run(steps, at, Whole { ty, at })?;
        }
        Ok(())
    }

    #[inline(never)]
    fn visit(&mut self, ty: TypeId, at: usize, whole: Whole) -> Result {
        let steps = &self.checker.program(ty).steps;
        self.spend(steps.len())?;
        self.run(steps, at, whole)
    }

    #[inline(always)]
    fn run(&mut self, steps: &[Step], start: usize, whole: Whole) -> Result {
        for step in steps {
            let (ty, at) = (step.ty, start + step.offset);
            match step.action {
                Action::Bool if self.image.bytes[at] <= 1 => {}
                Action::Bool => self.doubt(at, "is neither true nor false", "initialize it")?,
                Action::Vector { element, size, align } => {
                    vector::check_sized(self, Owner { at, ty }, element, size, align)?
                }
                Action::GnuString { character, size } => {
                    string::check_gnu(self, Owner { at, ty }, character, size)?;
                }
                Action::Unique { element } => {
                    unique::check_object(self, Owner { at, ty }, element)?
                }
                Action::Tagged { element, tag } => {
                    if let Some(object) = unique::object(self, at)? {
                        self.own_tagged(Owner { at, ty }, element, tag, object)?;
                    }
                }
                Action::Pointer(set) => self.plain_pointer(at, ty, set)?,
                Action::Shared { is_weak, library } => {
                    self.shared_pointer(Owner { at, ty }, is_weak, library)?
                }
                Action::VtablePointer => self.vtable_pointer(at, whole)?,
                Action::Inside(distance) => self.inside(at, distance)?,
                Action::Storage { member, element } => {
                    self.record_with_storage(Owner { at, ty }, member as usize, element)?
                }
                Action::Part => self.visit(ty, at, whole)?,
                Action::Object => self.visit(ty, at, Whole { ty, at })?,
                Action::Found => push(&mut self.survey.notable, (at, ty))?,
                Action::ByKind => self.by_kind(ty, at, whole, None)?,
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn by_kind(&mut self, ty: TypeId, at: usize, whole: Whole, count: Option<usize>) -> Result {
        match self.schema[ty].kind {
            Kind::Absent => self.check_zero(at, at + self.schema[ty].size),
            Kind::Pointer { .. } => {
                self.raw_pointer(Pending { slot: at, ty, count: count.unwrap_or(1), partner: 0 })
            }
            Kind::CodePointer => self.code_pointer(at, ty),
            Kind::Rebuilt { is_optional, .. } => self.room(Owner { at, ty }, is_optional),
            Kind::Array { element, count } => self.visit_elements(element, at, count),
            Kind::Elements { element, .. } => {
                let count = self.live_elements(ty, at, count.unwrap_or(0), self.room_end);
                let count =
                    count.ok_or_else(|| self.fault(at, "has a count that it has no room for"))?;
                self.visit_elements(element, at, count)
            }
            Kind::Storage { element, .. } => {
                storage::check(self, Owner { at, ty }, element, count.unwrap_or(0))
            }
            Kind::Container(container) => containers::check(self, Owner { at, ty }, container),
            Kind::Record(ref record) => self.record(Owner { at, ty }, record, whole),
            Kind::Sum(ref sum) => match self.alternative(sum, at) {
                Some(Some(active)) => {
                    let (ty, at) = (active.ty, at + active.offset);
                    self.visit(ty, at, Whole { ty, at })
                }
                Some(None) => Ok(()),
                None if self.image.integer(at + sum.tag_offset, sum.tag_size, true) == -1
                    && sum.alternatives.iter().all(Option::is_some) =>
                {
                    self.doubt(
                        at,
                        "has a discriminant that selects no alternative",
                        "give it a value",
                    )
                }
                None => Err(self.fault(at, "has a discriminant that selects no alternative")),
            },
            _ => Ok(()),
        }
    }

    pub fn check_zero(&mut self, from: usize, to: usize) -> Result {
        self.spend(to.saturating_sub(from))?;
        if (from..to).all(|at| self.image.bytes[at] == 0) {
            return Ok(());
        }
        self.doubt(
            from,
            "is not as a snapshot leaves it: unlocked, or zero",
            "take the snapshot again",
        )
    }

    /// One whose members depend on its data, or that has a rule of its own.
    fn record(&mut self, own: Owner, record: &Record, whole: Whole) -> Result {
        self.spend(record.members.len())?;
        let (mut exclusion, mut end) = (Exclusion::default(), own.at);
        let is_blank = matches!(record.rule, Some(Rule::Unlocked | Rule::NoResource));
        for &(index, _) in &self.checker.program(own.ty).by_offset {
            let member = &record.members[index];
            if let Some(condition) = &member.when
                && self.evaluate(condition, own.at, self.room_end)? == 0
            {
                continue;
            }
            let (at, program) = (own.at + member.offset, self.checker.program(member.ty));
            if !exclusion.admits(member, program) || (program.is_open_ended && at < end) {
                return Err(self.fault(at, "is active together with another member of its union"));
            }
            if is_blank {
                self.check_zero(end, at)?;
            }
            end = end.max(at + program.data_end);
            self.member(own, member, whole)?;
        }
        self.check_required(record, own.at)?;
        let Some(rule) = record.rule else { return Ok(()) };
        self.note(own)?;
        match rule {
            Rule::Unlocked | Rule::NoResource => {
                self.check_zero(end, own.at + self.schema[own.ty].size)
            }
            Rule::LoadFactor(offset) => hash::check_llvm_load_factor(self, own.at, own.at + offset),
            Rule::Sparse(layout) => sparse::check(self, own.at, layout),
        }
    }

    #[inline(never)]
    fn record_with_storage(&mut self, own: Owner, member: usize, element: TypeId) -> Result {
        let Kind::Record(record) = &self.schema[own.ty].kind else { return Ok(()) };
        let Member { ty, offset, ref count, .. } = record.members[member];
        let at = own.at + offset;
        let count =
            count.as_ref().map_or(Ok(0), |own_count| self.evaluate(own_count, own.at, 0))?;
        storage::check(self, Owner { at, ty }, element, self.as_count(count, at)?)?;
        self.check_required(record, own.at)
    }

    #[inline(always)]
    fn check_required(&mut self, record: &Record, at: usize) -> Result {
        match record.requires.as_ref().filter(|_| self.checks_conditions) {
            Some(condition) if self.evaluate(condition, at, self.room_end)? == 0 => {
                Err(self.fault(at, "has sizes or settings that are impossible"))
            }
            _ => Ok(()),
        }
    }

    #[inline(always)]
    fn as_count(&self, value: i64, member: usize) -> Result<usize> {
        usize::try_from(value)
            .map_err(|_| self.fault(member, "has a count that is negative or overflows"))
    }

    fn member(&mut self, outer: Owner, member: &Member, whole: Whole) -> Result {
        let record = outer.at;
        let (ty, at) = (member.ty, record + member.offset);
        let kind = &self.schema[ty].kind;
        let takes_count =
            matches!(kind, Kind::Pointer { .. } | Kind::Elements { .. } | Kind::Storage { .. });
        let Some(expr) = member.count.as_ref().filter(|_| takes_count) else {
            let is_own = member.relation != Relation::Field || *kind == Kind::VtablePointer;
            return self.visit(ty, at, if is_own { whole } else { Whole { ty, at } });
        };
        let count = self.evaluate(expr, record, self.room_end)?;
        let is_pointer = matches!(kind, Kind::Pointer { .. });
        // The count of a null pointer may be anything.
        let is_moot =
            matches!(kind, Kind::Pointer { role: Role::Counted, .. }) && self.image.word(at) == 0;
        let count = self.as_count(if is_moot { 0 } else { count }, at)?;
        if !is_pointer {
            return self.by_kind(ty, at, whole, Some(count));
        }
        // A count that is the distance to another pointer makes that one point into the same array.
        let reads = |member: &Member| expr.fields().any(|field| field == (member.offset, WORD));
        let is_end = |other: &&Member| {
            matches!(self.schema[other.ty].kind, Kind::Pointer { role: Role::End, .. })
                && other.when == member.when
                && reads(other)
        };
        let mut siblings = self.schema[outer.ty].members();
        let end = reads(member).then(|| siblings.find(is_end)).flatten();
        let partner =
            end.map(|end| record + end.offset).filter(|&slot| self.image.is_relocated(slot));
        self.spend(if reads(member) {
            expr.0.len() * self.checker.program(outer.ty).by_offset.len()
        } else {
            0
        })?;
        self.raw_pointer(Pending { slot: at, ty, count, partner: partner.unwrap_or(0) })
    }
}
