//! Copies the object that a snapshot starts from.

use super::{
    copier::Copier,
    extent::as_one_object,
    forwarding::Status,
    inference::origin_of,
    objects::copy_region,
    pointer::Pointer,
    presumed::check_alone,
    regions::{Origin, Region},
};
use crate::{
    base::{
        abi,
        address::{Address, Offset},
        error::{Error, Result},
    },
    heap::Block,
    types::tables::{Root, RootInfo},
    write::raw::{Link, Tables, Task},
};
use hpvm_format::image::{self, UsedType};

/// The whole object that the root is, or is a base of.
#[derive(Clone, Copy)]
pub struct RootObject {
    region: Region,
    adjustment: usize,
}

impl RootObject {
    #[inline]
    pub fn find(copier: &mut Copier) -> Result<Self> {
        let ty = copier.root().ty();
        let link = Link { site: ty, slot: Offset::NULL };
        let mut whole = Pointer { pointee: Some(ty), ..Pointer::raw(link, copier.graph.object()) };
        if ty.is(abi::HPVM_DC_DYNAMIC | abi::HPVM_DC_OPEN_ENDED) {
            copier.classes().restart();
            whole = as_one_object(copier, whole)?.unwrap_or(whole);
        }
        let region = Region { is_array: false, ..whole.region(Offset::NULL, Origin::Stated) };
        Ok(Self { region, adjustment: whole.adjustment })
    }

    /// Copies it as the first block, and gives the root's offset. Its tasks are left to be run.
    #[inline]
    pub fn copy(&self, copier: &mut Copier) -> Result<Offset> {
        let Region { from, len, .. } = self.region;
        let ty = self.region.ty.unwrap_or(copier.root().ty());
        let whole = Region { at: copier.out.reserve_block(len, ty.align())?, ..self.region };
        check_alone(copier, ty, from, ty)?;
        let origin = listed_origin(copier.root(), from, len)?;
        copier.blocks().add(whole.at, len, Some(ty), origin, 1)?;
        if copier.out.aliased() != 0 {
            let copies = copier.copies();
            match copies.exact_block(from, ty)? {
                Some(key) => copies.record_whole(key, Status::Copied, whole.ty, whole.at)?,
                None => copies.record_part(whole)?,
            }
        }
        copy_region(copier, whole).map(|()| whole.at + self.adjustment)
    }

    /// The root's offset after a traversal by plan, which has copied it along with the rest.
    pub fn locate(&self, copier: &mut Copier) -> Result<Offset> {
        let Region { from, len, .. } = self.region;
        let at = copier.copies().copy_of(self.region, true)?;
        let at = at.ok_or_else(|| Error::internal("the root's owner was not copied"))?;
        let origin = listed_origin(copier.root(), from, len)?;
        copier.blocks().set_origin(at, len, origin);
        Ok(at + self.adjustment)
    }
}

/// Begins the snapshot of a root that owns all it reaches, which needs none of the copier's records.
/// Arrays of more than `large` bytes are left to the worklist.
#[inline(always)]
pub fn copy_owning_root(copier: &mut Copier, large: usize) -> Result<Task> {
    let (root, from) = (copier.root(), copier.graph.object());
    let ty = root.ty();
    copier.out.restart(0, root.align())?;
    copier.out.set_large(large);
    let object = Task::one(ty, copier.out.reserve_block(ty.size(), ty.align())?, from);
    copier.run(object).map(|()| object)
}

/// Ends such a snapshot, with the tables that `Copier::finish` would give it.
#[inline(always)]
pub fn finish_owning_root(copier: &mut Copier, object: Task, info: &RootInfo) -> Result {
    let (root, len) = (copier.root(), object.ty.size());
    let origin = if info.keeps_origin { heap_origin(object.from, len) } else { image::Origin::New };
    let block = image::Block { at: object.at.0, len, ty: UsedType::ROOT, origin, extra_align: 0 };
    let (blocks, description) = (&[block.words()], &info.description);
    let tables = Tables { symbols: &[], classes: &[], blocks, marks: &[], description };
    copier.out.finish(root, object.at, 0, tables)
}

/// The origin that the table gives a root whose whole object is the `len` bytes at `from`.
#[inline]
fn listed_origin(root: Root, from: Address, len: usize) -> Result<image::Origin> {
    let keeps_origin = root.ty().root_info()?.keeps_origin;
    Ok(if keeps_origin { heap_origin(from, len) } else { image::Origin::New })
}

#[inline]
fn heap_origin(from: Address, len: usize) -> image::Origin {
    let block = Block::containing(from).filter(|block| block.start == from && block.size < 2 * len);
    match block.map(|block| origin_of(block.contents)) {
        Some(origin @ (image::Origin::Heap | image::Origin::Objects)) => origin,
        _ => image::Origin::New,
    }
}
