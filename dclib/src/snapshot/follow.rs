//! The hot loop over raw pointers. It settles those whose target is certain, and sorts the rest
//! into the waiting lists.

use super::{
    Pass,
    blocks::origin_of,
    forwarding::{Entry, Key, State},
    output::{Link, Task},
    resolve::Pointer,
    ring::Ring,
};
use crate::{
    abi,
    error::{Result, TryGrow},
    heap::{Block, Contents, Likeness, Slot},
    os::prefetch,
    schema::{Type, TypeNumber},
    units::Address,
};
use hpvm_format::image;

/// A link whose target and forwarding entry are on their way into the cache.
#[derive(Clone, Copy)]
struct Located {
    link: Link,
    target: Address,
    in_heap: Option<(Slot, Key)>,
}

/// What was worked out for the last block that held one object. The next is mostly just like it.
#[derive(Clone, Copy)]
pub struct Precedent {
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
        while let Some(link) = self.out.pop_link() {
            let first = self.locate(link)?;
            match self.out.pop_link() {
                Some(second) => self.follow_prefetching(first, second)?,
                None => self.follow(first)?,
            }
        }
        Ok(())
    }

    fn follow_prefetching(&mut self, first: Located, second: Link) -> Result {
        let mut ring = Ring::starting_with(first);
        ring.push(self.locate(second)?);
        while let Some(located) = ring.pop() {
            self.follow(located)?;
            while ring.has_room()
                && let Some(link) = self.out.pop_link()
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
            prefetch(target);
            prefetch(slot.start + (slot.size - 1));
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
        if let Some(like) = self.precedent
            && like.covers(link, &slot)
            && target == slot.start
            && entry.state() == State::Unseen
        {
            let at = self.out.reserve_block(like.block.len, like.align)?;
            self.blocks.add_like(like.block, at)?;
            self.identity.forwarding.set(key, Entry::whole(State::Copied, Some(like.number), at));
            return self.copy_one(link, Task { ty: like.ty, at, from: target, count: 1 });
        }
        if let Some(ty) = link.site.element().filter(|_| target == slot.start) {
            if entry.ty() == Some(ty.number()?) {
                self.out.store(link.slot, entry.at().0);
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
                self.precedent = slot.likeness().map(|likeness| Precedent {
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
        self.run(object)?;
        if self.out.task_count() > 0 { self.run_tasks(0) } else { Ok(()) }
    }

    #[inline(never)]
    fn follow_slowly(&mut self, pointer: Pointer, is_copied: bool) -> Result {
        let (waiting, is_planned) = (&mut self.identity.waiting, self.identity.planned);
        let list = match Block::containing(pointer.target) {
            Some(block)
                if !is_planned && (is_copied || matches!(block.contents, Contents::Objects(_))) =>
            {
                self.settle(pointer)?;
                return self.run_tasks(0);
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
