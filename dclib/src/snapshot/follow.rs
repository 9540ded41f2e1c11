//! The hot loop over raw pointers. It settles those whose target is certain, and sorts the rest
//! into the waiting lists.

use super::{
    Pass,
    blocks::origin_of,
    forwarding::{Key, State},
    output::{Link, Task},
    resolve::Pointer,
    ring::Ring,
};
use crate::{
    abi,
    error::{Result, TryGrow},
    heap::{Block, Contents, Slot},
    os::prefetch,
    schema::Type,
    units::Address,
};

/// A link whose target and forwarding entry are on their way into the cache.
#[derive(Clone, Copy)]
struct Located {
    link: Link,
    target: Address,
    in_heap: Option<(Slot, Key)>,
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
        if let Some(ty) = link.site.element().filter(|_| target == slot.start) {
            if entry.ty() == Some(ty.number()?) {
                self.out.store(link.slot, entry.at().0);
                return Ok(());
            }
            if entry.state() == State::Unseen
                && let Some(block) = slot.block().filter(|&block| is_one(block, ty))
            {
                let at = self.out.reserve_block(ty.size(), ty.align())?;
                self.blocks.add(at, ty.size(), Some(ty), origin_of(block.contents), 1)?;
                self.identity.record_whole(key, State::Copied, Some(ty), at)?;
                self.out.store(link.slot, at.0);
                self.run(Task { ty, at, from: target, count: 1 })?;
                return self.run_tasks(0);
            }
        }
        self.follow_slowly(Pointer::raw(link, target), entry.is_whole())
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
