//! The nodes of lists, trees and hash tables: links, then an element, perhaps then a hash.

use crate::{
    error::Result,
    format::WORD,
    schema::Type,
    snapshot::{
        Pass,
        output::Task,
        regions::{Origin, Region},
    },
    units::{Address, Offset},
};

#[derive(Clone, Copy)]
pub struct NodeLayout {
    pub element: Type,
    pub element_offset: usize,
    /// The first word after the element.
    pub tail_offset: usize,
    pub size: usize,
    align: usize,
    has_padding: bool,
}

impl NodeLayout {
    /// `head` and `tail` are the bytes before and after the element.
    pub fn new(container: Type, head: usize, tail: usize) -> Result<Self> {
        let element = container.required_element()?;
        let align = element.align().max(WORD);
        let element_offset = head.next_multiple_of(element.align());
        let tail_offset = (element_offset + element.size()).next_multiple_of(WORD);
        let size = (tail_offset + tail).next_multiple_of(align);
        let has_padding = size > head + element.size() + tail;
        Ok(Self { element, element_offset, tail_offset, size, align, has_padding })
    }
}

impl Pass {
    /// Room for `count` nodes side by side, which are then filled in the order of iteration.
    pub(super) fn reserve_nodes(&mut self, layout: &NodeLayout, count: usize) -> Result<Offset> {
        if count == 0 {
            return Ok(Offset::NULL);
        }
        self.out.reserve(count, layout.size, layout.align)
    }

    /// Copies a node's element. Its links are written afterwards.
    #[inline]
    pub(super) fn copy_node(&mut self, layout: &NodeLayout, at: Offset, from: Address) -> Result {
        let &NodeLayout { element: ty, element_offset: lead, size, .. } = layout;
        if layout.has_padding {
            self.out.bytes(at, size).fill(0);
        }
        if self.out.is_aliased(ty) {
            let (len, lead, origin) = (lead + ty.size(), lead as u32, Origin::Owned);
            self.identity.record_part(Region {
                from,
                len,
                at,
                ty: Some(ty),
                lead,
                origin,
                is_array: true,
            })?;
        }
        self.fill(Task { ty, at: at + lead, from: from + lead, count: 1 })
    }
}
