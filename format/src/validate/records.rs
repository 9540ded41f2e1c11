//! The records whose members depend on their data, or that have a rule of their own.

use super::{
    program::Exclusion,
    targets::Pending,
    walk::{Owner, Walk, Whole},
};
use crate::{
    Result, WORD,
    schema::{Kind, Member, Record, Relation, Role, Rule, Sparse},
};

impl Walk<'_> {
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

    /// One whose members depend on its data.
    pub fn record(&mut self, own: Owner, record: &Record, whole: Whole) -> Result {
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
        if let Some(condition) = &record.requires
            && self.evaluate(condition, own.at, self.room_end)? == 0
        {
            return Err(self.fault(own.at, "has sizes or settings that are impossible"));
        }
        let Some(rule) = record.rule else { return Ok(()) };
        self.note(own.at, own.ty)?;
        match rule {
            Rule::Unlocked | Rule::NoResource => {
                self.check_zero(end, own.at + self.schema[own.ty].size)
            }
            // A table that was left out is all zeros.
            Rule::LoadFactor(offset) if self.image.integer(own.at + offset, 4, false) == 0 => {
                Ok(())
            }
            Rule::LoadFactor(offset) => self.check_load_factor(own.at, own.at + offset),
            Rule::Sparse(sparse) if self.sparse_is_sound(own.at, sparse)? => Ok(()),
            Rule::Sparse(_) => {
                self.doubt(own.at, "is a sparse matrix with indexes out of range", "finalize it")
            }
        }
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
        let count = usize::try_from(if is_moot { 0 } else { count });
        let count =
            count.map_err(|_| self.fault(at, "has a count that is negative or overflows"))?;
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

    fn sparse_is_sound(&mut self, at: usize, sparse: Sparse) -> Result<bool> {
        let image = self.image.clone();
        let [outer, inner, stored] = [sparse.outer_size, sparse.inner_size, sparse.stored]
            .map(|offset| image.word(at + offset) as i64);
        let [starts, lengths, indices] =
            [sparse.starts, sparse.lengths, sparse.indices].map(|offset| image.target(at + offset));
        let end = image.objects_end();
        if (outer | inner | stored) < 0
            || (outer | stored) as usize > 2 * end
            || starts.max(lengths).max(indices) > end
        {
            return Ok(false);
        }
        self.spend((outer + stored) as usize)?;
        let read = |array: usize, index: i64| {
            image.integer(array + index as usize * sparse.index_size, sparse.index_size, true)
        };
        Ok((0..=stored).contains(&read(starts, 0))
            && (0..outer).all(|vector| {
                let (start, next) = (read(starts, vector), read(starts, vector + 1));
                let end =
                    if lengths == 0 { next } else { start.saturating_add(read(lengths, vector)) };
                (start <= end && end <= next && next <= stored)
                    && (start..end).all(|entry| (0..inner).contains(&read(indices, entry)))
            }))
    }
}
