//! A snapshot that is being restored, with what its tables say.
#![forbid(unsafe_code)]

use super::regions::{Region, RegionKind, Regions};
use crate::base::error::{Error, Result, TryGrow};
use hpvm_format::{
    WORD,
    bits::Words,
    header,
    image::{Block, Image, Origin},
    schema::{Kind, Relation, Role, Schema, TypeId},
    validate::{Checker, Trust},
};

pub struct Source<'a> {
    pub image: &'a Image<'a>,
    pub checker: &'a Checker,
    pub blocks: Regions,
    /// Objects that lie in the bytes of a region, by start.
    pub placed: Vec<Region>,
    /// The slots that have a mark of each kind.
    pub ends: Words,
    pub casts: Words,
}

impl<'a> Source<'a> {
    /// It has read no table yet.
    #[inline(always)]
    pub fn new(image: &'a Image<'a>, checker: &'a Checker) -> Self {
        let (blocks, placed, ends, casts) = Default::default();
        Self { image, checker, blocks, placed, ends, casts }
    }

    /// The root's block, if the root fills it and there is no other.
    #[inline(always)]
    pub fn only_block(&self) -> Option<Region> {
        let (header, size) = (&self.image.header, self.schema()[TypeId::ROOT].size);
        let block = self.region_of(self.image.blocks().next().filter(|_| header.blocks == 1)??)?;
        ((block.element(), block.start, block.len)
            == (Some(TypeId::ROOT), header.root as usize, size))
            .then_some(block)
    }

    pub fn read_tables(&mut self) -> Result {
        let (image, mut list) = (self.image, Vec::new());
        list.try_reserve_exact(image.blocks().len())?;
        for block in image.blocks() {
            let region = block.and_then(|block| self.region_of(block));
            match region.ok_or_else(|| self.unsound())? {
                region if region.origin_if_free() == Some(Origin::Placement) => {
                    self.placed.try_push(region)?
                }
                region => list.push(region),
            }
        }
        self.blocks = Regions::new(list, image.objects_end())?.ok_or_else(|| self.unsound())?;
        if image.header.marks > 0 {
            (self.ends, self.casts) =
                (Words::new(image.objects_end())?, Words::new(image.objects_end())?);
            for mark in image.marks() {
                if mark.is_end { &mut self.ends } else { &mut self.casts }.insert(mark.slot);
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn region_of(&self, Block { at, len, ty, origin, extra_align }: Block) -> Option<Region> {
        let element = match ty.0.checked_sub(1) {
            Some(used) => Some(*self.checker.description().used.get(used as usize)?),
            None => None,
        };
        let is_short = |ty| self.checker.is_open_ended(ty) && len < self.schema()[ty].size;
        let kind = RegionKind::Block { origin, extra_align, is_owned: false };
        (self.has(at, len.max(1)) && !element.is_some_and(is_short)).then_some(Region::new(
            (at, len),
            element,
            kind,
        ))
    }

    #[inline(always)]
    pub fn schema(&self) -> &'a Schema {
        self.checker.schema()
    }

    /// Whether these bytes, at least one, lie among its objects.
    #[inline(always)]
    pub fn has(&self, at: usize, len: usize) -> bool {
        let end = self.image.objects_end();
        (header::SIZE..end).contains(&at) && len.wrapping_sub(1) < end - at
    }

    /// How many elements, or else bytes, a block or a placed object has.
    #[inline(always)]
    pub fn count(&self, block: &Region) -> usize {
        let Some(ty) = block.element() else { return block.len };
        match self.schema()[ty].size {
            size if size == block.len || size == 0 || self.checker.is_open_ended(ty) => 1,
            size => block.len / size,
        }
    }

    /// The block that the pointer in `slot` belongs to, with its index.
    #[inline]
    pub fn block_of_pointer(&self, slot: usize) -> Option<(usize, &Region)> {
        let at = self.image.target(slot);
        if self.ends.contains(slot) {
            let is_inside = |(_, block): &(usize, &Region)| at > block.start;
            return self.blocks.ending_at(at).or_else(|| self.blocks.holding(at).filter(is_inside));
        }
        // At any other end, a container's storage may start.
        let is_sure = |(_, block): &(usize, &Region)| block.len == 0 || !at.is_multiple_of(WORD);
        self.blocks.holding(at).or_else(|| self.blocks.ending_at(at).filter(is_sure))
    }

    /// The block that the object at `at` lies in, or an empty one that starts there.
    #[inline]
    pub fn block_of_object(&self, at: usize) -> Option<usize> {
        let is_empty = |(_, block): &(usize, &Region)| block.len == 0;
        let found = self.blocks.holding(at).or_else(|| self.blocks.ending_at(at).filter(is_empty));
        found.map(|(index, _)| index)
    }

    /// The index of the block that the root lies in. It has none if it is a container's element.
    pub fn root_block(&self) -> Option<usize> {
        self.block_of_object(self.image.header.root as usize)
    }

    /// The same, if the root or the object that it is a base of fills that block, and nothing owns it.
    #[inline]
    pub fn lone_root(&self) -> Option<usize> {
        self.root_block().filter(|&index| {
            let block = &self.blocks.list()[index];
            let offset = self.image.header.root as usize - block.start;
            let has_root = |ty| self.count(block) == 1 && is_root_at(self.schema(), ty, offset);
            block.origin_if_free().is_some()
                && (block.element().is_some_and(has_root)
                    || block.len + self.schema()[TypeId::ROOT].size == 0)
        })
    }

    /// Records that a `unique_ptr` to `ty` has this block, and so will free it as `new` has made it.
    pub fn set_owner(&mut self, index: usize, role: Role, ty: TypeId) {
        let block = self.blocks.get_mut(index);
        let (origin, element) = match role {
            // Its block may be listed as bytes.
            Role::ArrayOwner => (Origin::NewArray, Some(ty)),
            _ => (Origin::New, block.element()),
        };
        let kind = RegionKind::Block { origin, extra_align: 0, is_owned: true };
        *block = Region::new((block.start, block.len), element, kind);
    }

    /// For bytes that cannot be followed. The validator says what is wrong with them.
    #[cold]
    pub fn unsound(&self) -> Error {
        match self.checker.survey(self.image, Trust::Own) {
            Err(refusal) => refusal.into(),
            Ok(_) => Error::internal("a valid snapshot cannot be restored"),
        }
    }
}

/// Whether `ty` is the root's type, or has it as a base at `offset`. It recurses on how types nest.
fn is_root_at(schema: &Schema, ty: TypeId, offset: usize) -> bool {
    (offset == 0 && serves_as(schema, ty, TypeId::ROOT))
        || schema[ty].members().any(|base| {
            base.relation != Relation::Field
                && offset.wrapping_sub(base.offset) < schema[base.ty].size
                && is_root_at(schema, base.ty, offset - base.offset)
        })
}

/// A base class lacks its virtual bases, which its vtable finds.
pub fn serves_as(schema: &Schema, found: TypeId, wanted: TypeId) -> bool {
    found == wanted
        || matches!(&schema[wanted].kind, Kind::Record(record)
            if record.members.first().is_some_and(|own| (own.relation, own.ty) == (Relation::OwnPart, found)))
}
