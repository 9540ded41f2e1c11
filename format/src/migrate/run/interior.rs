//! Follows the pointers that lead into a block or a container's storage, or just past one.

use super::{
    locate::{Found, Goal, Miss},
    moves::{Moved, unsound},
    output::Room,
    pointers::Arrival,
    state::{Link, Run},
};
use crate::{
    Refusal, Result,
    image::Block,
    migrate::conversion::{Hold, Pointer},
    refusal::push,
    schema::Role,
};

impl<'a, R: Room> Run<'a, R> {
    /// The block that `at` lies in, or just past if it `is_end`.
    fn block_at(&mut self, at: usize, is_end: bool) -> Result<Option<(usize, Block)>> {
        let (image, blocks) = (self.image, &*self.blocks()?);
        let near = |probe| {
            blocks
                .preceding(probe)
                .and_then(|rank| Some((rank, image.block(blocks.entries[rank].index as usize)?)))
        };
        let has_it = |(_, block): &(usize, Block)| match at - block.at {
            distance if is_end => distance == block.len,
            distance => distance < block.len.max(1),
        };
        Ok(near(at).filter(has_it).or_else(|| near(at - 1).filter(has_it)))
    }

    /// The same, once it has its place.
    fn reached_block(&mut self, link: &Link, is_end: bool) -> Result<Option<Moved>> {
        let Some((rank, block)) = self.block_at(link.target, is_end)? else { return Ok(None) };
        let entry = self.blocks()?.entries[rank];
        let (to, conversion) = if entry.to == 0 {
            self.reach(rank, Some(link.pointer), None)?
        } else {
            (entry.to, entry.conversion)
        };
        Ok(Some(Moved {
            from: block.at,
            len: block.len,
            to,
            stride: self.plan[conversion].new_size,
            conversion,
            leads: (0, 0),
        }))
    }

    /// What cannot be settled at once waits until all else has been converted.
    #[inline(never)]
    pub fn follow(&mut self, link: Link<'a>) -> Result {
        if self.image.header.untracked > 0
            && !self.image.is_relocated(link.from)
            && !matches!(link.role(), Role::Relative { .. })
        {
            return Err(self.untracked(link.from));
        }
        let blocks = self.blocks()?;
        if matches!(link.role(), Role::Owner | Role::ArrayOwner) {
            blocks
                .preceding(link.target)
                .map(|rank| blocks.entries[rank].from)
                .into_iter()
                .for_each(|at| blocks.owned.insert(at));
        }
        let (is_end, has_placed) = (blocks.ends.contains(link.from), !blocks.placed.is_empty());
        if let Some(moved) = self
            .reached_block(&link, is_end)?
            .filter(|_| !has_placed || link.pointer.new == Hold::Unique)
        {
            if link.pointer.new == Hold::Unique {
                return self.adopt_block(&link, moved);
            }
            let ends = self.ends;
            let found = self.arrival(&link, &moved, is_end)?;
            self.ends = ends;
            if let Ok(arrival) = found {
                return self.arrive(&link, arrival);
            }
        }
        push(&mut self.agenda.links, link)
    }

    /// For a class that is no longer polymorphic: its `unique_ptr` owns the object as a container does.
    fn adopt_block(&mut self, link: &Link, moved: Moved) -> Result {
        if Some(moved.conversion) != link.pointer.target || moved.from != link.target {
            return Err(self.fault(
                link.from,
                "owns an object of a derived class; give its class a virtual destructor again",
            ));
        }
        push(&mut self.out.tables.unlisted, moved.to)?;
        self.arrive(link, Arrival { at: moved.to, mark: None })
    }

    /// Where a pointer that leads into `moved`, or just past it, now leads.
    fn arrival(
        &mut self,
        link: &Link,
        moved: &Moved,
        is_end: bool,
    ) -> Result<Result<Arrival, Miss>> {
        let (own, Link { target: at, pointer, .. }) = (&self.plan[moved.conversion], *link);
        let is_marked = self.blocks()?.marked.contains(link.from);
        let is_open_ended = own.old.is_some_and(|old| self.plan.checker.is_open_ended(old));
        let end = moved.to.wrapping_add(own.extent(moved.len, is_open_ended).1);
        let is_array = moved.stride == own.new_size;
        let found = match link.role() {
            Role::Node(_) if at == moved.start() && moved.leads.0 > 0 => {
                (moved.leads.1 > 0).then(|| moved.to - moved.leads.1 as usize).ok_or(Miss::Changed)
            }
            Role::Node(_) => self.locate(moved, at, Goal::End)?,
            Role::Position => (is_array && own.old_size == own.new_size)
                .then(|| moved.to + (at - moved.from))
                .ok_or(Miss::Changed),
            // It ends one of a deque's chunks.
            _ if is_end && at < moved.end() => self.past_one(link, moved)?,
            _ if at == moved.end() => {
                let is_whole = own.keeps_places
                    || moved.len == 0
                    || pointer.old_target.is_none_or(|ty| own.old == Some(ty));
                match is_whole {
                    true => is_array.then_some(end).ok_or(Miss::Changed),
                    false => self.past_one(link, moved)?,
                }
            }
            _ => self.inside(link, moved, is_marked)?,
        };
        let mark = |at| {
            let ends_chunk = is_end && link.target < moved.end();
            if ends_chunk || (is_array && at == end && (moved.len > 0 || is_marked)) {
                Some(true)
            } else {
                is_marked.then_some(false)
            }
        };
        Ok(found.map(|at| Arrival { at, mark: mark(at) }))
    }

    /// For a pointer that leads just past an object of its type.
    fn past_one(&mut self, link: &Link, moved: &Moved) -> Result<Found> {
        let Some(own) = link.pointer.target.map(|id| &self.plan[id]) else {
            return Ok(Err(Miss::Changed));
        };
        let last = self.locate(
            moved,
            link.target.wrapping_sub(own.old_size),
            Goal::Object { old: own.old, new: own.new },
        )?;
        Ok(last.map(|last| last + own.new_size))
    }

    fn inside(&mut self, link: &Link, moved: &Moved, is_marked: bool) -> Result<Found> {
        let Link {
            target: at,
            count,
            pointer: &Pointer { old_target: old, new_target: new, target, .. },
            ..
        } = *link;
        if old.or(new).is_none() {
            return self.locate(moved, at, Goal::Any);
        }
        let (goal, own) = (Goal::Object { old, new }, target.map(|id| &self.plan[id]));
        // The field that follows an array starts where that ends.
        let may_be_past = is_marked || count == 0 || link.role() == Role::End;
        let mut found = self.locate(moved, at, goal)?;
        if may_be_past
            && (found.is_err() || is_marked || link.role() == Role::End)
            && moved.stride == self.plan[moved.conversion].new_size
        {
            found = self.past_one(link, moved)?.or(found);
        }
        if let (Ok(first), Some(own), 2..) = (found, own, count) {
            let last = self.locate(
                moved,
                at.saturating_add((count - 1).saturating_mul(own.old_size)),
                goal,
            )?;
            found = found.and(last).and_then(|last| {
                (last == first + (count - 1) * own.new_size).then_some(first).ok_or(Miss::Changed)
            });
        }
        match (found, own) {
            // It has been cast from another type, or leads into bytes.
            (Err(miss), own) if own.is_none_or(|own| own.is_verbatim) => {
                let size = old
                    .map(|ty| self.plan.checker.schema()[ty].size)
                    .or(new.map(|ty| self.reader.schema[ty].size));
                let bytes = Goal::Bytes(count.saturating_mul(size.unwrap_or(1)));
                Ok(self.locate(moved, at, bytes)?.map_err(|other| other.max(miss)))
            }
            _ => Ok(found),
        }
    }

    /// What `link` leads into, or just past, if that has a place.
    fn moved_at(&mut self, link: &Link, is_end: bool) -> Result<Option<Moved>> {
        if let Some(block) = self.reached_block(link, is_end)? {
            return self.drain().map(|()| Some(block));
        }
        let (at, end) = (link.target, self.image.objects_end());
        let found = self.storage.preceding(if is_end { at - 1 } else { at }, end)?;
        Ok(found.filter(|own| at < own.end() + usize::from(is_end)))
    }

    /// For a pointer that has waited.
    pub fn settle(&mut self, link: &Link) -> Result<Arrival> {
        let (at, mut is_end) = (link.target, self.blocks()?.ends.contains(link.from));
        let mut moved = self.moved_at(link, is_end)?;
        let mut miss = if moved.is_some() { Miss::Changed } else { Miss::Dropped };
        if moved.is_none() {
            // The storage's owner may be a block that only this pointer keeps.
            let survey = self.survey()?;
            is_end = survey.holding(at).is_none() || (is_end && survey.ending_at(at).is_some());
            let region = if is_end { survey.ending_at(at) } else { survey.holding(at) };
            let owner = region
                .and_then(|index| self.image.block(survey.regions[index].block))
                .ok_or_else(unsound)?;
            let blocks = self.blocks()?;
            if let Some(rank) =
                blocks.preceding(owner.at).filter(|&rank| blocks.entries[rank].to == 0)
            {
                self.keeps_storage = true;
                self.reach(rank, None, None)?;
                self.drain()?;
            }
            moved = self.moved_at(link, is_end)?;
        }
        let mut around = Vec::from_iter(
            self.blocks()?
                .placed_around(at)
                .filter(|own| at < own.end() || link.role() == Role::End || link.count == 0),
        );
        around.retain(|own| !is_end || at == own.end());
        // An end that has no mark lies where the next array starts.
        let may_be_end =
            !is_end && (link.count == 0 || matches!(link.role(), Role::End | Role::Position));
        let before = if may_be_end && moved.is_some() {
            self.storage.preceding(at - 1, self.image.objects_end())?
        } else {
            None
        };
        for own in around.iter().chain(&moved).chain(before.iter().filter(|own| own.end() == at)) {
            match self.arrival(link, own, is_end)? {
                // A placed array may end inside its bytes.
                Ok(arrival) if around.iter().any(|placed| std::ptr::eq(placed, own)) => {
                    return Ok(Arrival { mark: arrival.mark.map(|_| is_end), ..arrival });
                }
                Ok(arrival) => return Ok(arrival),
                Err(other) => miss = miss.max(other),
            }
        }
        Err(self.missed(link, miss))
    }

    pub fn settle_links(&mut self) -> Result {
        while let Some(link) = self.agenda.links.pop() {
            let arrival = self.settle(&link)?;
            self.arrive(&link, arrival)?;
        }
        Ok(())
    }

    #[cold]
    pub fn missed(&self, link: &Link, miss: Miss) -> Refusal {
        let target = self.path_to(link.target);
        let problem = match (miss, link.role()) {
            (_, Role::Position) => "is an iterator of a deque or a vector<bool> whose layout has changed; store an index instead".into(),
            (Miss::Dropped, _) => format!("points into `{target}`, which is dropped; keep that field, or drop the pointer too"),
            (Miss::Ambiguous, _) => format!(
                "is a void* that may mean `{target}` or an object that starts with it, and those now lie apart; \
                 say what it points to with HPVM_AS"
            ),
            (Miss::Changed, _) => format!(
                "points to `{target}`, which has changed in a way that the pointer cannot follow: it has another type than \
                 the pointer, its elements no longer lie side by side, or this program does not describe its class; \
                 change both alike"
            ),
        };
        self.fault(link.from, &problem)
    }
}
