//! The nodes of lists, trees and hash tables: links, then an element, perhaps then a hash.

use super::alignment;
use crate::{
    base::{
        address::{Address, Offset},
        error::Result,
        os::prefetch,
    },
    types::tables::Type,
    write::{
        copy::{Copier, Origin, Region},
        raw::Task,
    },
};
use hpvm_format::containers::NodeLayout;

/// How many bytes ahead the room for nodes is prefetched.
const WRITTEN_SOON: usize = 1024;

#[derive(Clone, Copy)]
pub struct Nodes {
    pub element: Type,
    /// Its size is the distance from one copy to the next.
    pub layout: NodeLayout,
    /// Of their offsets.
    multiple: usize,
}

impl Nodes {
    /// `layout` is given the element's size and alignment. `originals` is seldom called.
    #[inline]
    pub fn of<I: Iterator<Item = Address>>(
        copier: &mut Copier,
        header: Task,
        layout: impl FnOnce((usize, usize)) -> NodeLayout,
        originals: impl FnOnce() -> I,
    ) -> Result<Self> {
        let element = header.ty.required_element()?;
        let mut layout = layout((element.size(), element.align()));
        let multiple = alignment::of_storage(copier, (header.ty, header.from), false, originals)
            .max(layout.align);
        let size = (layout.size + multiple - 1) & !(multiple - 1);
        (layout.has_padding, layout.size) = (layout.has_padding || size > layout.size, size);
        Ok(Self { element, layout, multiple })
    }

    /// Room for `count` nodes side by side, which are then filled in the order of iteration.
    pub fn reserve(&self, copier: &mut Copier, count: usize) -> Result<Offset> {
        if count == 0 {
            return Ok(Offset::NULL);
        }
        copier.out.require_align(self.layout.align);
        copier.out.reserve_at_multiple(count, self.layout.size, self.multiple)
    }

    #[inline(always)]
    pub fn nth(&self, first: Offset, index: usize) -> Offset {
        first + index * self.layout.size
    }

    /// Copies a node's element. Its links are written afterwards.
    #[inline(always)]
    pub fn copy(&self, copier: &mut Copier, at: Offset, from: Address) -> Result {
        let (ty, NodeLayout { element_offset: lead, size, has_padding, .. }) =
            (self.element, self.layout);
        prefetch(copier.out.address(at + WRITTEN_SOON));
        if has_padding {
            copier.out.bytes(at, size).fill(0);
        }
        if copier.out.is_noted(ty) {
            let (len, lead, origin) = (lead + ty.size(), lead as u32, Origin::Owned);
            let node = Region { from, len, at, ty: Some(ty), lead, origin, is_array: true };
            copier.record_owned(node, ty)?;
        }
        copier.fill(Task::one(ty, at + lead, from + lead))
    }
}
