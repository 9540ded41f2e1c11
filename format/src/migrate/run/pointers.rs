//! Follows each pointer to its target's new place. A block is converted when the first leads to it.

use super::{
    moves::{Blocks, Entry, Moved, unsound},
    output::Room,
    sharing::Sharing,
    state::{Link, Run, Task},
};
use crate::{
    Refusal, Result, WORD,
    containers::{Write, shared},
    image::{Block, Mark, Origin, UsedType},
    migrate::conversion::{Hold, Id, Pointer},
    refusal::push,
    schema::Role,
};

/// Where a pointer now leads.
#[derive(Clone, Copy)]
pub struct Arrival {
    pub at: usize,
    /// `Some` if it needs a mark, with whether that is an end's.
    pub mark: Option<bool>,
}

impl Link<'_> {
    pub fn role(&self) -> Role {
        if let Hold::Raw(role) = self.pointer.old { role } else { Role::Plain }
    }
}

impl<'a, R: Room> Run<'a, R> {
    #[inline(always)]
    pub fn blocks(&mut self) -> Result<&mut Blocks> {
        if self.blocks.is_none() {
            self.list_blocks()?;
        }
        self.blocks.as_deref_mut().ok_or_else(unsound)
    }

    #[cold]
    fn list_blocks(&mut self) -> Result {
        let mut blocks = Blocks::of(self.image, self.plan.may_drop_owners)?;
        if let Some((to, rank)) =
            self.prototype_root.zip(blocks.starting_at(self.image.header.root as usize))
        {
            (blocks.entries[rank].to, blocks.entries[rank].conversion) = (to, self.plan.entries[0]);
        }
        self.blocks = Some(Box::new(blocks));
        Ok(())
    }

    #[cold]
    pub fn untracked(&self, slot: usize) -> Refusal {
        self.fault(slot, "is a pointer that a snapshot cannot follow; make it null, or annotate it")
    }

    #[inline(always)]
    pub fn pointer(
        &mut self,
        pointer: &'a Pointer,
        from: usize,
        to: usize,
        count: Option<usize>,
    ) -> Result {
        let target = match pointer.old {
            Hold::Unique => return self.unique(pointer, from, to),
            Hold::Raw(role) => role.target(self.image, from),
            Hold::Shared { .. } => self.image.target(from + shared::OBJECT),
        };
        let control = match self.share(pointer, from, to)? {
            Sharing::Expired => return Ok(()),
            Sharing::Alone => None,
            Sharing::With(control) => Some(control),
        };
        let link = Link { pointer, from, to, target, count: count.unwrap_or(1) };
        if target == 0 {
            return self.arrive(&link, Arrival { at: 0, mark: None });
        }
        let is_usual =
            link.count == 1 && self.image.header.untracked == 0 && pointer.new != Hold::Unique;
        let blocks = self.blocks()?;
        if is_usual && !blocks.marked.contains(from) {
            let last =
                control.map(|at| blocks.controls[at].object).filter(|own| own.from == target);
            let found = if last.is_some() { last } else { self.whole_block(&link, control)? };
            if let Some(entry) = found.filter(|own| Some(own.conversion) == pointer.target) {
                return self.arrive(&link, Arrival { at: entry.to, mark: None });
            }
        }
        self.follow(link)
    }

    /// The block that starts at the link's target, with its place.
    #[inline(always)]
    fn whole_block(&mut self, link: &Link, control: Option<usize>) -> Result<Option<Entry>> {
        let blocks = self.blocks()?;
        let Some(rank) = blocks.starting_at(link.target) else { return Ok(None) };
        if matches!(link.role(), Role::Owner | Role::ArrayOwner) {
            blocks.owned.insert(link.target);
        }
        if blocks.entries[rank].to == 0 {
            self.reach(rank, Some(link.pointer), None)?;
        }
        let Blocks { entries, controls, .. } = self.blocks()?;
        control.into_iter().for_each(|at| controls[at].object = entries[rank]);
        Ok(Some(entries[rank]))
    }

    #[inline(always)]
    pub fn arrive(&mut self, link: &Link, Arrival { at, mark }: Arrival) -> Result {
        if let Hold::Raw(Role::Relative { null }) = link.pointer.new {
            self.out.store(link.to, if at == 0 { null.into() } else { at.wrapping_sub(link.to) });
        } else {
            self.out.point(link.to, at)?;
        }
        mark.map_or(Ok(()), |is_end| {
            push(&mut self.out.tables.marks, Mark { slot: link.to, is_end })
        })
    }

    /// One whose stored object is no block.
    fn unique(&mut self, pointer: &'a Pointer, from: usize, to: usize) -> Result {
        let target = self.image.target(from);
        self.share(pointer, from, to)?;
        if target == 0 {
            return self.out.point(to, 0);
        }
        let problem =
            "owns an object of a class that this file only declares; include its definition";
        let conversion = pointer.target.ok_or_else(|| self.fault(from, problem))?;
        let own = &self.plan[conversion];
        let at = self.out.reserve(own.new_size, own.align)?;
        if let Some(ty) = own.new.filter(|_| pointer.new != Hold::Unique) {
            let ty = self.out.tables.used_type(ty);
            push(
                &mut self.out.tables.blocks,
                Block { at, len: own.new_size, ty, origin: Origin::New, extra_align: 0 },
            )?;
        }
        self.out.point(to, at)?;
        if self.keeps_storage {
            self.note(Moved {
                from: target,
                len: own.old_size,
                to: at,
                stride: own.new_size,
                conversion,
                leads: (0, 0),
            })?;
        }
        self.convert_owned(Task {
            conversion,
            from: target,
            to: at,
            count: 1,
            stride: own.new_size,
            ends: (0, 0),
        })
    }

    /// Gives a block its place, and its conversion: the one that is `chosen`, the pointer's, or its type's.
    pub fn reach(
        &mut self,
        rank: usize,
        pointer: Option<&Pointer>,
        chosen: Option<Id>,
    ) -> Result<(usize, Id)> {
        let (plan, index) = (self.plan, self.blocks()?.entries[rank].index);
        let block = self.image.block(index as usize).ok_or_else(unsound)?;
        let listed =
            plan.checker.description().used.get((block.ty.0 as usize).wrapping_sub(1)).copied();
        // A block of plain values is listed as bytes, so only a pointer tells that they have changed.
        let has_changed = |id: Id| {
            let own = &plan[id];
            !own.is_verbatim && (own.tail.is_some() || block.len.is_multiple_of(own.old_size))
        };
        let pointer = pointer.filter(|own| own.decides).filter(|own| match listed {
            Some(_) => own.old_target == listed,
            None => own.target.is_some_and(has_changed),
        });
        let (old, by_pointer) = pointer.map_or((listed, None), |own| (own.old_target, own.target));
        let conversion = chosen
            .or(by_pointer)
            .or_else(|| plan.blocks.get(block.ty.0 as usize).copied())
            .ok_or_else(unsound)?;
        let own = &plan[conversion];
        if own.is_blocked() {
            return Err(plan.refusal(&self.reader.schema, conversion).unwrap_or_else(unsound));
        }
        let (count, len) =
            own.extent(block.len, old.is_some_and(|old| plan.checker.is_open_ended(old)));
        // A program may free an array, or keep other objects in it.
        let is_array = block.origin != Origin::New || own.new_size == 1;
        is_array.then(|| self.out.reserve(WORD, WORD)).transpose()?;
        let kept = if is_array { self.alignment_of(block.at, 1) } else { 1 };
        let at = self.out.reserve(len, own.align.max(1 << block.extra_align).max(kept))?;
        let ty = own.new.map_or(UsedType::BYTES, |ty| self.out.tables.used_type(ty));
        push(&mut self.out.tables.blocks, Block { at, len, ty, ..block })?;
        let blocks = self.blocks()?;
        (blocks.entries[rank].to, blocks.entries[rank].conversion) = (at, conversion);
        if !blocks.placed.is_empty() {
            self.note_placed(
                Moved {
                    from: block.at,
                    len: block.len,
                    to: at,
                    stride: own.new_size,
                    conversion,
                    leads: (0, 0),
                },
                None,
            )?;
        }
        self.agenda.tasks.try_reserve(1)?;
        let ends = (block.at + block.len, at + len);
        self.agenda.tasks.push_back(Task {
            conversion,
            from: block.at,
            to: at,
            count,
            stride: own.new_size,
            ends,
        });
        Ok((at, conversion))
    }
}
