//! The hot loop over raw pointers. It settles those whose target is certain, and sorts the rest
//! into the waiting lists.
//!
//! The newest pointer goes first, which keeps a list or a subtree together. But a *row* of pointers,
//! as an array has, is followed from its start before anything that its targets lead to. They then
//! lie in the order in which the array is read.

use super::{
    Order, Pass,
    blocks::origin_of,
    forwarding::{Entry, Key, State},
    output::{Link, Task},
    resolve::Pointer,
    ring::Ring,
};
use crate::{
    base::{
        abi,
        address::{Address, Offset},
        error::{Result, TryGrow},
        os::prefetch,
    },
    heap::{Block, Contents, Likeness, Slot},
    types::{numbers::TypeNumber, tables::Type},
};
use hpvm_format::{WORD, header::MAX_SIZE, image};
use std::{collections::VecDeque, ops::Range};

/// So many pointers from one object and its storage are a row.
const ROW: usize = 64;
/// With so many links waiting, those of an array's neighbouring slots are joined into one *run*.
const CROWDED: usize = 1024;
/// A run's slot is its first, plus this for each further one.
const ONE_MORE: usize = MAX_SIZE;
/// After so many pointers to what was already copied, targets are no longer prefetched.
const SEEN_FOR_LONG: usize = 64;

#[derive(Default)]
pub struct Following {
    /// What is left of each, among the output's links. One that has been taken has a null slot.
    rows: VecDeque<Range<usize>>,
    precedent: Option<Precedent>,
    seen_in_a_row: usize,
}

impl Following {
    #[inline]
    pub fn restart(&mut self) {
        self.rows.clear();
        (self.precedent, self.seen_in_a_row) = (None, 0);
    }
}

/// A link whose target and forwarding entry are on their way into the cache.
#[derive(Clone, Copy)]
struct Located {
    link: Link,
    target: Address,
    in_heap: Option<(Slot, Key)>,
}

/// What was worked out for the last block that held one object. The next is mostly just like it.
#[derive(Clone, Copy)]
struct Precedent {
    site: Type,
    likeness: Likeness,
    ty: Type,
    number: TypeNumber,
    align: usize,
    block: image::Block,
}

impl Precedent {
    #[inline(always)]
    fn covers(&self, link: Link, slot: &Slot) -> bool {
        link.site.entry() == self.site.entry() && slot.likeness() == Some(self.likeness)
    }
}

impl Pass {
    /// Works until only waiting pointers are left. Owned storage goes before raw pointers.
    #[inline]
    pub(super) fn drain(&mut self) -> Result {
        self.run_tasks(0)?;
        self.note_row_above(0)?;
        while let Some(link) = self.next_link() {
            let first = self.locate(link)?;
            match self.next_link() {
                Some(second) => self.follow_prefetching(first, second)?,
                None => self.follow(first)?,
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn note_row_above(&mut self, floor: usize) -> Result {
        let count = self.out.links().len() - floor;
        if count > 1 && floor + count >= CROWDED {
            let kept = join_runs(&mut self.out.links()[floor..]);
            self.out.truncate_links(floor + kept);
        }
        if count >= ROW && self.order == Order::ForReading {
            self.following.rows.try_reserve(1)?;
            self.following.rows.push_back(floor..self.out.links().len());
        }
        Ok(())
    }

    #[inline(always)]
    fn next_link(&mut self) -> Option<Link> {
        if let Some(row) = self.following.rows.front_mut() {
            let run = &mut self.out.links()[row.start];
            let first = Link { slot: Offset(run.slot.0 % ONE_MORE), ..*run };
            run.slot =
                run.slot.0.checked_sub(ONE_MORE).map_or(Offset::NULL, |rest| Offset(rest + WORD));
            row.start += usize::from(run.slot.is_null());
            if row.start == row.end {
                self.following.rows.pop_front();
            }
            return Some(first);
        }
        loop {
            let links = self.out.links();
            let (count, run) = (links.len(), links.last_mut()?);
            let (first, more) = (run.slot.0 % ONE_MORE, run.slot.0 / ONE_MORE);
            let last = Link { slot: Offset(first + more * WORD), ..*run };
            if more == 0 {
                self.out.truncate_links(count - 1)
            } else {
                run.slot.0 -= ONE_MORE
            }
            if first != 0 {
                return Some(last);
            }
        }
    }

    fn follow_prefetching(&mut self, first: Located, second: Link) -> Result {
        let mut ring = Ring::starting_with(first);
        ring.push(self.locate(second)?);
        while let Some(located) = ring.pop() {
            self.follow(located)?;
            while ring.has_room()
                && let Some(link) = self.next_link()
            {
                ring.push(self.locate(link)?);
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn locate(&mut self, link: Link) -> Result<Located> {
        let target = Address(self.out.load(link.slot));
        let mut in_heap = None;
        if let Some(slot) = Slot::containing(target).filter(|_| !self.identity.planned) {
            if self.following.seen_in_a_row < SEEN_FOR_LONG {
                prefetch(target);
                prefetch(slot.start + (slot.size - 1));
            }
            in_heap = Some((slot, self.identity.forwarding.key(&slot)?));
        }
        Ok(Located { link, target, in_heap })
    }

    #[inline(always)]
    fn follow(&mut self, Located { link, target, in_heap }: Located) -> Result {
        let Some((slot, key)) = in_heap else {
            return self.follow_slowly(Pointer::raw(link, target), false);
        };
        let entry = self.identity.forwarding.get(key);
        if entry.state() == State::Unseen
            && let Some(like) = self.following.precedent
            && like.covers(link, &slot)
            && target == slot.start
        {
            let at = self.out.reserve_block(like.block.len, like.align)?;
            self.blocks.add_like(like.block, at)?;
            self.identity.forwarding.set(key, Entry::whole(State::Copied, Some(like.number), at));
            return self.copy_one(link, Task { ty: like.ty, at, from: target, count: 1 });
        }
        if let Some(ty) = link.site.element().filter(|_| target == slot.start) {
            if entry.ty() == Some(ty.number()?) {
                self.out.store(link.slot, entry.at().0);
                self.following.seen_in_a_row += 1;
                return Ok(());
            }
            if entry.state() == State::Unseen
                && let Some(block) = slot.block().filter(|&block| is_one(block, ty))
            {
                let at = self.out.reserve_block(ty.size(), ty.align())?;
                let block =
                    self.blocks.entry_for(ty.size(), Some(ty), origin_of(block.contents), 1)?;
                self.blocks.add_like(block, at)?;
                self.identity.record_whole(key, State::Copied, Some(ty), at)?;
                let (site, number, align) = (link.site, ty.number()?, ty.align());
                self.following.precedent = slot.likeness().map(|likeness| Precedent {
                    site,
                    likeness,
                    ty,
                    number,
                    align,
                    block,
                });
                return self.copy_one(link, Task { ty, at, from: target, count: 1 });
            }
        }
        self.follow_slowly(Pointer::raw(link, target), entry.is_whole())
    }

    #[inline(always)]
    fn copy_one(&mut self, link: Link, object: Task) -> Result {
        self.out.store(link.slot, object.at.0);
        self.following.seen_in_a_row = 0;
        let floor = self.out.links().len();
        self.run(object)?;
        if self.out.task_count() > 0 {
            self.run_tasks(0)?;
        }
        self.note_row_above(floor)
    }

    #[inline(never)]
    fn follow_slowly(&mut self, pointer: Pointer, is_copied: bool) -> Result {
        self.following.seen_in_a_row = 0;
        let (waiting, is_planned) = (&mut self.identity.waiting, self.identity.planned);
        let list = match Block::containing(pointer.target) {
            Some(block)
                if !is_planned && (is_copied || matches!(block.contents, Contents::Objects(_))) =>
            {
                let floor = self.out.links().len();
                self.settle(pointer)?;
                self.run_tasks(0)?;
                return self.note_row_above(floor);
            }
            _ if Self::is_refinable(pointer.link.site) => &mut waiting.refinable,
            Some(Block { contents, start, .. }) if contents.is_untyped() => {
                if start == pointer.target {
                    &mut waiting.to_untyped_start
                } else {
                    &mut waiting.to_untyped_interior
                }
            }
            _ => &mut waiting.to_elsewhere,
        };
        list.try_push(pointer.link)
    }
}

/// Gives how many runs these single links have become.
fn join_runs(links: &mut [Link]) -> usize {
    let mut last = 0;
    for index in 1..links.len() {
        let (run, link) = (links[last], links[index]);
        let next = run.slot.0 % ONE_MORE + (run.slot.0 / ONE_MORE + 1) * WORD;
        let continues = link.site.entry() == run.site.entry() && link.slot.0 == next;
        match run.slot.0.checked_add(ONE_MORE).filter(|_| continues) {
            Some(longer) => links[last].slot = Offset(longer),
            None => {
                last += 1;
                links[last] = link;
            }
        }
    }
    last + 1
}

/// Whether `block` is one object of type `ty`.
#[inline]
fn is_one(block: Block, ty: Type) -> bool {
    block.size == ty.size()
        && match block.contents {
            Contents::Objects(tag) => ty.has_tag(tag),
            // A derived class may be no larger than its base, and a flexible array may lie in padding.
            Contents::Untyped { align } | Contents::New { align, .. } => {
                !ty.is(abi::HPVM_DC_DYNAMIC | abi::HPVM_DC_OPEN_ENDED)
                    && align <= ty.align().max(crate::heap::DEFAULT_ALIGN)
                    && ty.kind() != abi::HPVM_DC_BYTE
            }
            Contents::Storage(_) | Contents::Numbers { .. } => false,
        }
}
