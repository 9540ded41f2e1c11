//! Copies what a raw pointer leads to, when nothing has copied it yet. This decides its extent.

use crate::{
    base::{
        abi,
        address::{Address, Offset},
        error::Result,
    },
    heap::{Block, Contents, DEFAULT_ALIGN, Slot, TagId},
    types::{
        classes,
        tables::{Root, Type},
    },
    write::copy::{
        Copier, Doubt, Key, Origin, Pointer, Region, Status, copy_region,
        hidden::note_untyped_block,
        inference::{
            align_of_block_at, allocation_of, block_align, has_unlisted_gaps, is_array_of,
            origin_of,
        },
        presumed::{check_alone, is_full_of},
    },
};
use hpvm_format::image;
use rustc_hash::FxHashMap;

/// What has become of a target.
pub enum Target {
    Copied(Region),
    /// It has no known extent.
    Unknown,
    /// It may be a container's storage that was not recorded, because no pointer's type fits it.
    MaybeUnrecorded,
}

#[derive(Default)]
pub struct Targets {
    by_tag: FxHashMap<TagId, Option<Type>>,
    /// The copies with a stated extent that lie close to others, by start, length and fingerprint. The
    /// index of regions may miss one among overlapping ones; this cannot, so a cycle always ends.
    stated: FxHashMap<(Address, usize, u64), Offset>,
}

impl Targets {
    pub fn clear(&mut self) {
        self.by_tag.clear();
        self.stated.clear();
    }

    pub fn copy(&mut self, copier: &mut Copier, pointer: &Pointer) -> Result<Target> {
        if pointer.exact.is_some() {
            return self.copy_stated(copier, pointer, None);
        }
        let Some((block, slot)) =
            Block::containing(pointer.target).zip(Slot::containing(pointer.target))
        else {
            return Ok(Target::Unknown);
        };
        let key = copier.copies().key(&slot)?;
        match block.contents {
            Contents::Objects(tag) => self.copy_typed(copier, pointer, (block, key), tag),
            // The container is in the snapshot, and the target is not among its elements.
            _ if copier.copies().entry(key).status() == Status::PartlyOwned => Ok(Target::Unknown),
            Contents::Untyped { .. } | Contents::New { is_array: true, .. } => {
                copy_untyped(copier, pointer, (block, key))
            }
            _ if !copier.out.records_all_storage() => Ok(Target::MaybeUnrecorded),
            Contents::New { .. } => copy_untyped(copier, pointer, (block, key)),
            Contents::Numbers { .. } => copy_block(copier, (block, key), None),
            Contents::Storage(tag) => {
                // An element that is a node of the standard library has no description.
                let lone = pointer.pointee.filter(|ty| {
                    !ty.is_scalar() && ty.size() <= (block.start + block.size) - pointer.target
                });
                let is_node = tag.tag().is_some_and(|tag| !tag.plain && tag.size == block.size);
                match lone.filter(|_| is_node && self.type_with_tag(copier, pointer, tag).is_none())
                {
                    Some(ty) => {
                        self.copy_stated(copier, &pointer.widened(pointer.target, ty.size()), None)
                    }
                    None => self.copy_typed(copier, pointer, (block, key), tag),
                }
            }
        }
    }

    /// The description of what the heap has labelled with `tag`, if there is one.
    pub fn type_with_tag(
        &mut self,
        copier: &mut Copier,
        pointer: &Pointer,
        tag: TagId,
    ) -> Option<Type> {
        if let Some(ty) = pointer.pointee.filter(|ty| ty.has_tag(tag)) {
            return Some(ty);
        }
        if let Some(&known) = self.by_tag.get(&tag) {
            return known;
        }
        // Local types are matched by name, which several may share.
        let mut matches = copier.root().types().filter(|ty| ty.has_tag(tag));
        let found = matches.next().filter(|&first| matches.all(|other| other == first));
        let is_dynamic = pointer.pointee.is_none_or(|ty| ty.is(abi::HPVM_DC_DYNAMIC));
        let registered = || {
            let mut roots = classes::all().into_iter().map(|class| class.root());
            roots.find(|root| root.ty().has_tag(tag) && root.ty().has_tag_of_its_own())
        };
        let class = (found.is_none() && is_dynamic).then(registered).flatten();
        copier.out.require_align(class.map_or(1, Root::align));
        let found = found.or(class.map(Root::ty));
        if self.by_tag.try_reserve(1).is_ok() {
            self.by_tag.insert(tag, found);
        }
        found
    }

    fn copy_typed(
        &mut self,
        copier: &mut Copier,
        pointer: &Pointer,
        block: (Block, Key),
        tag: TagId,
    ) -> Result<Target> {
        let ty = self.type_with_tag(copier, pointer, tag);
        if ty.is_none() && !tag.tag().is_some_and(|tag| tag.plain) {
            copier.doubt(pointer.link.site, Doubt::UnknownType(tag))?;
        }
        copy_block(copier, block, ty)
    }

    /// `origin` is given where the address does not show it.
    pub fn copy_stated(
        &mut self,
        copier: &mut Copier,
        pointer: &Pointer,
        origin: Option<image::Origin>,
    ) -> Result<Target> {
        let mut region = pointer.region(Offset::NULL, Origin::Stated);
        let key = (region.from, region.len, region.ty.map_or(0, |ty| ty.fingerprint()));
        let is_same = |own: &&Region| {
            (own.origin, own.from, own.len, own.ty) == (region.origin, key.0, key.1, region.ty)
        };
        let known = copier.copies().index()?.mapped(region.from).filter(is_same).map(|own| own.at);
        if let Some(at) = known.or_else(|| self.stated.get(&key).copied()) {
            return Ok(Target::Copied(Region { at, ..region }));
        }
        if let Some(ty) = region.ty.filter(|ty| ty.size() == region.len) {
            check_alone(copier, pointer.link.site, region.from, ty)?;
        }
        let over_aligned = Some(align_of_block_at(region.from)).filter(|&own| own > DEFAULT_ALIGN);
        let asked = copier.asked_align(pointer.link.site, region.from)?;
        let align = over_aligned.unwrap_or(asked).max(region.ty.map_or(1, Type::align));
        let origin = origin.unwrap_or_else(|| allocation_of(&region));
        // Such an array may be left uninitialized, or end with the allocator's slack.
        let site = pointer.link.site;
        let has_slack = origin != image::Origin::NewArray
            && site.is(abi::HPVM_DC_NEW_ARRAY)
            && !site.is(abi::HPVM_DC_COOKIE);
        let listed = region.ty.filter(|ty| ty.needs_fixup() || !has_slack);
        region.at = copier.reserve_listed(region.len, listed, origin, align)?;
        let is_raw = !site.is(abi::HPVM_DC_NEW_ARRAY | abi::HPVM_DC_VIEW);
        if origin == image::Origin::Outside && is_raw && asked <= DEFAULT_ALIGN {
            copier.note_if_new_array(&region);
        }
        if !copier.copies().record_if_apart(region)? {
            self.stated.try_reserve(1)?;
            self.stated.insert(key, region.at);
            copier.copies().record_part(region)?;
        }
        copy_region(copier, region).map(|()| Target::Copied(region))
    }
}

fn copy_untyped(
    copier: &mut Copier,
    pointer: &Pointer,
    (block, key): (Block, Key),
) -> Result<Target> {
    let status = copier.copies().entry(key).status();
    // A type that another starts with may be a mere part, which only a later pointer can show.
    let is_sure = |ty: &Type| {
        let is_sure_array = is_array_of(block, *ty) && !ty.is(abi::HPVM_DC_PREFIX);
        (block.start, status) == (pointer.target, Status::Unseen)
            && !ty.is_scalar()
            && (block.size == ty.size() || is_sure_array)
    };
    let mut ty = pointer.pointee.filter(is_sure);
    if let Some(element) = ty.filter(|ty| block.size > ty.size() && ty.needs_fixup())
        && !is_full_of(copier, pointer.link.site, block, element)?
    {
        ty = None;
    }
    // A number may be one field of an object from `new`.
    let may_be_object = matches!(block.contents, Contents::New { is_array: false, .. });
    if ty.is_none() && (may_be_object || !pointer.pointee.is_some_and(Type::is_scalar)) {
        copier.doubt(pointer.link.site, Doubt::Bytes { from: block.start, len: block.size })?;
    }
    if ty.is_none() {
        note_untyped_block(copier, pointer.link.site, block.start)?;
    }
    copy_block(copier, (block, key), ty)
}

/// Copies a whole block, as an array of `ty` or as bytes.
fn copy_block(copier: &mut Copier, (block, key): (Block, Key), ty: Option<Type>) -> Result<Target> {
    let align = block_align(block).max(ty.map_or(1, Type::align));
    let listed = ty.filter(|ty| !has_unlisted_gaps(block, *ty));
    let at = copier.reserve_listed(block.size, listed, origin_of(block.contents), align)?;
    let copies = copier.copies();
    if copies.entry(key).status() != Status::Unseen {
        copies.note_overlap();
    }
    copies.record_whole(key, Status::Copied, ty, at)?;
    let region = copies.whole_region(block, copies.entry(key));
    copy_region(copier, region).map(|()| Target::Copied(region))
}
