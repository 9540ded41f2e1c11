//! Copies what a raw pointer leads to, when nothing has copied it yet. This decides its extent.
#![allow(unsafe_code)]

use super::{
    Pass,
    blocks::origin_of,
    extent::terminated_len,
    forwarding::{Key, State},
    output::Task,
    regions::{Origin, Region},
    report::Doubt,
    resolve::{Pointer, is_array_of},
};
use crate::{
    base::{abi, address::Offset, error::Result, literals},
    heap::{Block, Contents, DEFAULT_ALIGN, Slot, TagId},
    types::{
        classes,
        tables::{Root, Type},
    },
};
use hpvm_format::image;

impl Pass {
    /// `None` if the target has no known extent.
    pub(super) fn copy_target(&mut self, pointer: &Pointer) -> Result<Option<Region>> {
        if pointer.exact.is_some() {
            return self.copy_loose(pointer, None).map(Some);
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
            Contents::Untyped { .. } | Contents::New { is_array: true, .. } => {
                self.copy_untyped(pointer, block, key, state).map(Some)
            }
            _ if self.out.aliased() != u64::MAX => {
                self.identity.blind = true;
                Ok(None)
            }
            Contents::New { .. } => self.copy_untyped(pointer, block, key, state).map(Some),
            Contents::Numbers { .. } => self.copy_block(block, key, None).map(Some),
            Contents::Storage(tag) => {
                // An element that is a node of the standard library has no description.
                let lone = pointer.pointee.filter(|ty| {
                    !ty.is_scalar() && ty.size() <= (block.start + block.size) - pointer.target
                });
                let is_node = tag.tag().is_some_and(|tag| !tag.plain && tag.size == block.size);
                match lone.filter(|_| is_node && self.type_with_tag(pointer, tag).is_none()) {
                    Some(ty) => self
                        .copy_loose(&Pointer { exact: Some(ty.size()), ..*pointer }, None)
                        .map(Some),
                    None => self.copy_typed(pointer, block, key, tag).map(Some),
                }
            }
        }
    }

    pub(super) fn type_with_tag(&mut self, pointer: &Pointer, tag: TagId) -> Option<Type> {
        if let Some(ty) = pointer.pointee.filter(|ty| ty.has_tag(tag)) {
            return Some(ty);
        }
        if let Some(&known) = self.identity.tagged.get(&tag) {
            return known;
        }
        // Local types are matched by name, which several may share.
        let mut matches = self.root?.types().filter(|ty| ty.has_tag(tag));
        let found = matches.next().filter(|&first| matches.all(|other| other == first));
        let is_dynamic = pointer.pointee.is_none_or(|ty| ty.is(abi::HPVM_DC_DYNAMIC));
        let registered = || {
            let mut roots = classes::all().into_iter().map(|class| class.root());
            roots.find(|root| {
                root.ty().has_tag(tag)
                    && root.ty().binding().is_some_and(|binding| !binding.tag.is_null())
            })
        };
        let class = (found.is_none() && is_dynamic).then(registered).flatten();
        self.out.align = self.out.align.max(class.map_or(1, Root::align));
        let found = found.or(class.map(Root::ty));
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
        let ty = pointer.pointee.filter(is_sure);
        // A number may be one field of an object from `new`.
        let may_be_object = matches!(block.contents, Contents::New { is_array: false, .. });
        if ty.is_none() && (may_be_object || !pointer.pointee.is_some_and(Type::is_scalar)) {
            self.doubt(pointer.link.site, Doubt::Bytes { from: block.start, len: block.size })?;
        }
        self.copy_block(block, key, ty)
    }

    /// Copies a whole block, as an array of `ty` or as bytes.
    fn copy_block(&mut self, block: Block, key: Key, ty: Option<Type>) -> Result<Region> {
        let align = block_align(block).max(ty.map_or(1, Type::align));
        let listed = ty.filter(|ty| !has_unlisted_gaps(block, *ty));
        let at = self.reserve_listed(block.size, listed, origin_of(block.contents), align)?;
        let identity = &mut self.identity;
        identity.overlapped |= identity.forwarding.get(key).state() != State::Unseen;
        identity.record_whole(key, State::Copied, ty, at)?;
        let region = identity.whole_region(block, identity.forwarding.get(key));
        self.copy_region(region)?;
        Ok(region)
    }

    /// Room for a block, and its entry in the table.
    pub(super) fn reserve_listed(
        &mut self,
        len: usize,
        ty: Option<Type>,
        origin: image::Origin,
        align: usize,
    ) -> Result<Offset> {
        if origin == image::Origin::Outside {
            self.out.add_fence()?;
        }
        let at = self.out.reserve_block(len, align)?;
        self.blocks.add(at, len, ty, origin, align).map(|()| at)
    }

    /// Writes all of a region that has its room.
    pub(super) fn copy_region(&mut self, region: Region) -> Result {
        let Region { from, at, len, .. } = region;
        let Some(objects @ Task { ty, .. }) = region.objects() else {
            self.copy_unknown_bytes(at, from, len);
            return Ok(());
        };
        if ty.is(abi::HPVM_DC_OPEN_ENDED) {
            self.out.bytes(at, len).fill(0);
        }
        let is_storage = |block: Block| matches!(block.contents, Contents::Storage(_));
        if !(region.origin == Origin::Guess && Block::containing(from).is_some_and(is_storage)) {
            return self.run(objects);
        }
        if ty.raw().snapshot.is_none() {
            self.copy_unknown_bytes(at, from, len);
            return Ok(());
        }
        // No container is there to say which elements are alive, but the others are zero.
        let has_gaps = ty.has_vtable();
        for offset in (0..len).step_by(ty.size()) {
            let element = Task { ty, at: at + offset, from: from + offset, count: 1 };
            // SAFETY: the element lies in a live block.
            if unsafe { element.from.bytes(ty.size()) }.iter().any(|&byte| byte != 0) {
                self.run(element)?;
                if has_gaps {
                    self.blocks.add_overlay(element.at, ty.size(), ty, Some(at))?;
                }
            } else {
                self.out.bytes(element.at, ty.size()).fill(0);
                if !has_gaps {
                    self.write_blank(element)?;
                }
            }
        }
        Ok(())
    }

    fn copy_literal(&mut self, pointer: &Pointer) -> Result<Option<Region>> {
        let text = pointer.pointee.filter(|ty| ty.is(abi::HPVM_DC_TEXT));
        let Some((ty, room)) = text.and_then(|ty| Some((ty, literals::room_from(pointer.target)?)))
        else {
            return Ok(None);
        };
        // SAFETY: the bytes lie in a mapped, constant segment.
        let count = unsafe { terminated_len(pointer.target, ty, room) };
        count
            .map(|count| {
                self.copy_loose(
                    &Pointer { exact: Some(count * ty.size()), ..*pointer },
                    Some(image::Origin::Literal),
                )
            })
            .transpose()
    }

    /// `origin` is given where the address does not show it.
    fn copy_loose(&mut self, pointer: &Pointer, origin: Option<image::Origin>) -> Result<Region> {
        let mut region = pointer.region(Offset::NULL, Origin::Loose);
        if let Some(at) = self.seen_exactly(region, Offset::NULL) {
            return Ok(Region { at, ..region });
        }
        let whole_block = Block::containing(region.from).filter(|block| block.start == region.from);
        let is_over_aligned = |&align: &usize| align > DEFAULT_ALIGN;
        let align = whole_block
            .map(block_align)
            .filter(is_over_aligned)
            .unwrap_or(1)
            .max(region.ty.map_or(1, Type::align));
        let origin = origin.unwrap_or_else(|| region.allocation());
        // Without a count, the end of such an array is the allocator's slack, which holds no values.
        let site = pointer.link.site;
        let has_slack = origin != image::Origin::NewArray
            && site.is(abi::HPVM_DC_NEW_ARRAY)
            && !site.is(abi::HPVM_DC_COOKIE);
        let listed = region.ty.filter(|ty| ty.needs_fixup() || !has_slack);
        region.at = self.reserve_listed(region.len, listed, origin, align)?;
        self.remember_exactly(region, Offset::NULL)?;
        self.identity.record_part(region)?;
        self.copy_region(region)?;
        Ok(region)
    }
}

/// A container's spare elements are copied as empty objects, unless those would need a vtable.
pub fn has_unlisted_gaps(block: Block, ty: Type) -> bool {
    matches!(block.contents, Contents::Storage(_)) && ty.has_vtable()
}

/// Visits the offset of each raw pointer that is always part of a `ty` at `offset`.
pub fn each_raw_pointer(ty: Type, offset: usize, visit: &mut dyn FnMut(usize) -> Result) -> Result {
    match (ty.kind(), ty.element()) {
        _ if !ty.needs_fixup() => Ok(()),
        (abi::HPVM_DC_POINTER, _) if !ty.is(abi::HPVM_DC_SINGLE | abi::HPVM_DC_NEW_ARRAY) => {
            visit(offset)
        }
        (abi::HPVM_DC_RECORD, _) => ty
            .members()
            .try_for_each(|member| each_raw_pointer(member.ty, offset + member.offset, visit)),
        (abi::HPVM_DC_ARRAY, Some(element)) => (0..ty.count()).try_for_each(|index| {
            each_raw_pointer(element, offset + index * element.size(), visit)
        }),
        _ => Ok(()),
    }
}

/// The alignment that the program may rely on in a block's copy.
pub fn block_align(block: Block) -> usize {
    match block.contents {
        Contents::Untyped { align } | Contents::Numbers { align } | Contents::New { align, .. } => {
            align
        }
        Contents::Objects(id) | Contents::Storage(id) => id.tag().map_or(1, |tag| tag.align),
    }
}
