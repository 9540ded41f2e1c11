//! Copies what a raw pointer leads to, when nothing has copied it yet. This decides its extent.
#![allow(unsafe_code)]

use super::{
    Pass,
    forwarding::{Key, State},
    output::Task,
    regions::{Origin, Region},
    report::Doubt,
    resolve::{Pointer, is_array_of},
};
use crate::{
    abi,
    error::{Code, Error, Result},
    heap::{Block, Contents, Slot, TagId},
    os::modules::read_only_bytes_from,
    schema::Type,
    units::{Address, Offset},
};

impl Pass {
    /// `None` if the target has no known extent.
    pub(super) fn copy_target(&mut self, pointer: &Pointer) -> Result<Option<Region>> {
        if let Some(count) = pointer.count {
            self.check_count(pointer.link.site, pointer.target, count)?;
            return self
                .copy_loose(pointer.link.site.required_element()?, pointer.target, count)
                .map(Some);
        }
        let Some((block, slot)) =
            Block::containing(pointer.target).zip(Slot::containing(pointer.target))
        else {
            return self.copy_literal(pointer);
        };
        let key = self.identity.forwarding.key(&slot)?;
        let state = self.identity.forwarding.get(key).state();
        match block.contents {
            Contents::Objects(tag) => self.copy_typed(pointer, block, key, tag).map(Some),
            // The container is in the snapshot, and the target is not among its elements.
            _ if state == State::Claimed => Ok(None),
            Contents::Untyped { .. } => self.copy_untyped(pointer, block, key, state).map(Some),
            _ if self.out.aliased() != u64::MAX => {
                self.identity.blind = true;
                Ok(None)
            }
            Contents::Numbers { .. } => self.copy_block(block, key, None).map(Some),
            Contents::Storage(tag) => {
                // An element that is a node of the standard library has no description.
                let lone = pointer.pointee().filter(|ty| {
                    !ty.is_scalar() && ty.size() <= (block.start + block.size) - pointer.target
                });
                let is_node = tag.tag().is_some_and(|tag| !tag.plain && tag.size == block.size);
                match lone.filter(|_| is_node && self.type_with_tag(pointer, tag).is_none()) {
                    Some(ty) => self.copy_loose(ty, pointer.target, 1).map(Some),
                    None => self.copy_typed(pointer, block, key, tag).map(Some),
                }
            }
        }
    }

    /// Fails if `count` elements at `target` would run past a block of the tracked heap.
    pub(super) fn check_count(&self, site: Type, target: Address, count: usize) -> Result {
        let len = site.required_element()?.size().saturating_mul(count);
        let room = Block::containing(target).map_or(0, |block| (block.start + block.size) - target);
        if len <= room || Slot::containing(target).is_none() {
            return Ok(());
        }
        Err(Error::new(
            Code::BadObject,
            format!(
                "{} is given a count of {count}, which is {len} bytes, but only {room} bytes of \
                 its block are allocated from there on; correct the count",
                self.path_to(site)
            ),
        ))
    }

    fn type_with_tag(&mut self, pointer: &Pointer, tag: TagId) -> Option<Type> {
        if let Some(ty) = pointer.pointee().filter(|ty| ty.has_tag(tag)) {
            return Some(ty);
        }
        if let Some(&known) = self.identity.tagged.get(&tag) {
            return known;
        }
        // Local types are matched by name, which several may share.
        let mut matches = self.root?.types().filter(|ty| ty.has_tag(tag));
        let found = matches.next().filter(|&first| matches.all(|other| other == first));
        if self.identity.tagged.try_reserve(1).is_ok() {
            self.identity.tagged.insert(tag, found);
        }
        found
    }

    fn copy_typed(
        &mut self,
        pointer: &Pointer,
        block: Block,
        key: Key,
        tag: TagId,
    ) -> Result<Region> {
        let ty = self.type_with_tag(pointer, tag);
        if ty.is_none() && !tag.tag().is_some_and(|tag| tag.plain) {
            self.doubt(pointer.link.site, Doubt::UnknownType(tag))?;
        }
        self.copy_block(block, key, ty)
    }

    fn copy_untyped(
        &mut self,
        pointer: &Pointer,
        block: Block,
        key: Key,
        state: State,
    ) -> Result<Region> {
        // A type that another starts with may be a mere part, which only a later pointer can show.
        let is_sure = |ty: &Type| {
            let is_sure_array = is_array_of(block, *ty) && !ty.is(abi::HPVM_DC_PREFIX);
            (block.start, state) == (pointer.target, State::Unseen)
                && !ty.is_scalar()
                && (block.size == ty.size() || is_sure_array)
        };
        let ty = pointer.pointee().filter(is_sure);
        if ty.is_none() && !pointer.pointee().is_some_and(Type::is_scalar) {
            self.doubt(pointer.link.site, Doubt::UntypedBytes(block))?;
        }
        self.copy_block(block, key, ty)
    }

    /// Copies a whole block, as an array of `ty` or as bytes.
    fn copy_block(&mut self, block: Block, key: Key, ty: Option<Type>) -> Result<Region> {
        let align = block_align(block).max(ty.map_or(1, Type::align));
        let at = self.out.reserve(1, block.size, align)?;
        let identity = &mut self.identity;
        identity.overlapped |= identity.forwarding.get(key).state() != State::Unseen;
        identity.record_whole(key, State::Copied, ty, at)?;
        let region = identity.whole_region(block, identity.forwarding.get(key));
        self.copy_region(region)?;
        Ok(region)
    }

    /// Writes all of a region that has its room.
    pub(super) fn copy_region(&mut self, region: Region) -> Result {
        let Region { from, at, len, .. } = region;
        let Some(ty) = region.ty.filter(|ty| ty.size() > 0) else {
            self.copy_bytes(at, from, len);
            return Ok(());
        };
        let is_storage = |block: Block| matches!(block.contents, Contents::Storage(_));
        if !(region.origin == Origin::Guess
            && ty.needs_fixup()
            && Block::containing(from).is_some_and(is_storage))
        {
            return self.run(Task { ty, at, from, count: len / ty.size() });
        }
        // No container is there to say which elements are alive, but the others are zero.
        for offset in (0..len).step_by(ty.size()) {
            // SAFETY: the element lies in a live block.
            if unsafe { (from + offset).bytes(ty.size()) }.iter().all(|&byte| byte == 0) {
                self.out.bytes(at + offset, ty.size()).fill(0);
            } else {
                self.run(Task { ty, at: at + offset, from: from + offset, count: 1 })?;
            }
        }
        Ok(())
    }

    fn copy_literal(&mut self, pointer: &Pointer) -> Result<Option<Region>> {
        let text = pointer.pointee().filter(|ty| ty.is(abi::HPVM_DC_TEXT));
        let Some((ty, room)) =
            text.and_then(|ty| Some((ty, read_only_bytes_from(pointer.target)?)))
        else {
            return Ok(None);
        };
        // One character at a time, since a sanitizer poisons what follows the terminator.
        let is_nul = |index: &usize| {
            // SAFETY: the character lies in a mapped, constant segment.
            unsafe { (pointer.target + index * ty.size()).bytes(ty.size()) }.iter().all(|&b| b == 0)
        };
        let length = (0..room / ty.size()).find(is_nul);
        length.map(|length| self.copy_loose(ty, pointer.target, length + 1)).transpose()
    }

    fn copy_loose(&mut self, ty: Type, from: Address, count: usize) -> Result<Region> {
        let mut objects = Task { ty, at: Offset::NULL, from, count };
        if let Some(at) = self.seen_exactly(objects, Offset::NULL) {
            return Ok(Region::of(Task { at, ..objects }, Origin::Loose, true));
        }
        objects.at = self.out.reserve(count, ty.size(), ty.align())?;
        let region = Region::of(objects, Origin::Loose, true);
        self.remember_exactly(objects, Offset::NULL)?;
        self.identity.record_part(region)?;
        self.run(objects)?;
        Ok(region)
    }
}

/// The alignment that the program may rely on in a block's copy.
pub fn block_align(block: Block) -> usize {
    match block.contents {
        Contents::Untyped { align } | Contents::Numbers { align } => align,
        Contents::Objects(id) | Contents::Storage(id) => id.tag().map_or(1, |tag| tag.align),
    }
}
