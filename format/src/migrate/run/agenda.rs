//! Does the work that has been put off, until none is left.

use super::{
    locate::{Goal, Miss},
    moves::Moved,
    output::Room,
    state::{Link, Run, Task},
};
use crate::{
    Refusal, Result,
    containers::{Write, shared::Counts},
    image::{Block, Class, Origin},
    refusal::push,
    validate::Provenance,
};

impl<'a, R: Room> Run<'a, R> {
    /// Converts all that the root leads to, and gives the root's new offset.
    pub fn convert_root(&mut self) -> Result<usize> {
        let root = self.image.header.root as usize;
        let link = Link { pointer: &self.plan.root, from: 0, to: 0, target: root, count: 1 };
        let blocks = self.blocks()?;
        blocks
            .preceding(root)
            .map(|rank| blocks.entries[rank].from)
            .into_iter()
            .for_each(|at| blocks.owned.insert(at));
        self.keeps_storage |= !self.blocks()?.placed.is_empty();
        let at = self.settle(&link)?.at;
        self.finish().map(|()| at)
    }

    /// Notes where a container's storage has gone.
    #[inline(always)]
    pub fn note(&mut self, moved: Moved) -> Result {
        if self.blocks.as_ref().is_some_and(|blocks| !blocks.placed.is_empty()) {
            self.note_placed(moved, None)?;
        }
        self.storage.add(moved)
    }

    /// The same for an array that has become a container.
    pub fn note_array(&mut self, moved: Moved) -> Result {
        self.storage.arrays.try_reserve(1)?;
        self.storage.arrays.insert((moved.from, moved.conversion), moved);
        Ok(())
    }

    /// Queues the objects that have been built in the bytes of `moved`.
    pub fn note_placed(&mut self, moved: Moved, parent: Option<usize>) -> Result {
        let inside = self.blocks.iter().flat_map(|blocks| blocks.placed_in(&moved, parent));
        inside.into_iter().try_for_each(|index| push(&mut self.agenda.placed, (index, moved)))
    }

    /// Afterwards, all that has a place has been written, but for the pointers that wait.
    pub fn drain(&mut self) -> Result {
        self.is_settled = false;
        loop {
            while let Some(task) = self.agenda.tasks.pop_front() {
                self.ends = task.ends;
                self.convert_all(task)?;
            }
            if !self.agenda.shared.is_empty() {
                self.convert_shared()?;
                continue;
            }
            if let Some((index, outer)) = self.agenda.placed.pop() {
                self.place(index, &outer)?;
                continue;
            }
            // A reader builds objects in the order of their forms, so that is kept.
            let Some((form, (room, conversion))) = self.agenda.forms.pop_first() else { break };
            let blocks = self.blocks()?;
            let rank = blocks.starting_at(form).filter(|&rank| blocks.entries[rank].to == 0);
            let rank = rank.ok_or_else(|| {
                Refusal::damaged("a stored form is tied to another part of the graph")
            })?;
            let (at, _) = self.reach(rank, None, Some(conversion))?;
            self.out.tables.class(Class::FORMS);
            self.agenda.tasks.pop_back().map_or(Ok(()), |task| self.convert_all(task))?;
            self.out.point(at, room)?;
        }
        self.is_settled = true;
        Ok(())
    }

    /// Converts placed objects, over the bytes that have been copied for them.
    fn place(&mut self, index: usize, outer: &Moved) -> Result {
        let block = self.blocks()?.placed[index].block;
        let (conversion, problem) =
            (self.plan.blocks[block.ty.0 as usize], "has objects built in its bytes");
        let own = &self.plan[conversion];
        let (count, len) =
            own.extent(block.len, own.old.is_some_and(|old| self.plan.checker.is_open_ended(old)));
        self.is_settled = true;
        let in_bytes = self.locate(outer, block.at, Goal::Bytes(block.len))?;
        // Only an array of its own can change with it. In an arena, another object may follow.
        let filling = self.locate(outer, block.at, Goal::Filled { had: block.len, needs: len })?;
        self.is_settled = false;
        if in_bytes == Err(Miss::Dropped) {
            return Ok(());
        }
        self.plan.refusal(&self.reader.schema, conversion).map_or(Ok(()), Err)?;
        let found = filling.ok().or(in_bytes.ok().filter(|_| len <= block.len));
        let Some(to) = found.filter(|to| to.is_multiple_of(own.align)) else {
            let remedy = "keep them in an aligned array of bytes, and give one that grows an array of its own size";
            return Err(
                self.fault(block.at, &format!("{problem}, which no longer fit there; {remedy}"))
            );
        };
        let copied = if in_bytes.is_ok() { block.len.max(len) } else { len };
        self.out.room.bytes_mut()[to..to + copied].fill(0);
        self.out.align = self.out.align.max(own.align);
        let ty = own.new.map(|ty| self.out.tables.used_type(ty)).unwrap_or_default();
        push(
            &mut self.out.tables.placed,
            Block { at: to, len, ty, origin: Origin::Placement, extra_align: 0 },
        )?;
        let moved = Moved {
            from: block.at,
            len: block.len,
            to,
            stride: own.new_size,
            conversion,
            leads: (0, 0),
        };
        self.blocks()?.placed[index].moved = Some(moved);
        self.note_placed(moved, Some(index))?;
        let ends = (moved.end(), to + len);
        self.agenda.tasks.push_back(Task {
            conversion,
            from: block.at,
            to,
            count,
            stride: own.new_size,
            ends,
        });
        Ok(())
    }

    pub fn finish(&mut self) -> Result {
        self.drain()?;
        self.settle_links()?;
        self.link_tables()?;
        self.check_conditions()?;
        self.check_owners()?;
        for control in
            self.blocks.iter().flat_map(|blocks| &blocks.controls).filter(|own| own.to != 0)
        {
            Counts::of(control.shared, control.weak, control.is_alive).write(
                self.out,
                control.library,
                control.to,
            );
        }
        Ok(())
    }

    /// A raw pointer does not keep what a dropped `unique_ptr` has owned.
    fn check_owners(&self) -> Result {
        let Some(blocks) = self.blocks.as_deref().filter(|_| self.plan.may_drop_owners) else {
            return Ok(());
        };
        for entry in blocks
            .entries
            .iter()
            .filter(|entry| entry.to != 0 && !blocks.owned.contains(entry.from))
        {
            let is_polymorphic = self.plan[entry.conversion]
                .old
                .is_some_and(|old| self.plan.checker.is_polymorphic(old));
            if !is_polymorphic
                && self
                    .image
                    .block(entry.index as usize)
                    .is_none_or(|block| block.origin != Origin::NewArray)
            {
                continue;
            }
            let survey = self.survey()?;
            let region = survey.holding(entry.from).map(|index| &survey.regions[index]);
            if region.is_some_and(|region| {
                matches!(region.provenance, Provenance::Block { owner: Some(_), .. })
            }) {
                let problem = "has an object whose unique_ptr is dropped, though other pointers still lead to it; keep that field, or drop those too";
                return Err(self.fault(entry.from, problem));
            }
        }
        Ok(())
    }
}
