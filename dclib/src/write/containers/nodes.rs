//! The nodes of lists, trees and hash tables: links, then an element, perhaps then a hash.

use crate::{
    base::{
        address::{Address, Offset},
        error::Result,
        os::prefetch,
    },
    types::tables::Type,
    write::{
        Pass,
        output::Task,
        regions::{Origin, Region},
    },
};
use hpvm_format::{schema::Shape, validate::NodeLayout};

/// How many bytes ahead the room for nodes is prefetched.
const WRITTEN_SOON: usize = 1024;

#[derive(Clone, Copy)]
pub struct Nodes {
    pub element: Type,
    pub layout: NodeLayout,
}

impl Nodes {
    #[inline]
    pub fn of(container: Type, shape: Shape) -> Result<Self> {
        let element = container.required_element()?;
        Ok(Self {
            element,
            layout: NodeLayout::new(shape, container.library(), element.size(), element.align()),
        })
    }
}

impl Pass {
    /// Room for `count` nodes side by side, which are then filled in the order of iteration.
    pub(super) fn reserve_nodes(&mut self, nodes: &Nodes, count: usize) -> Result<Offset> {
        if count == 0 {
            return Ok(Offset::NULL);
        }
        self.out.reserve(count, nodes.layout.size, nodes.layout.align)
    }

    /// Copies a node's element. Its links are written afterwards.
    #[inline]
    pub(super) fn copy_node(&mut self, nodes: &Nodes, at: Offset, from: Address) -> Result {
        let &Nodes {
            element: ty,
            layout: NodeLayout { element_offset: lead, size, has_padding, .. },
        } = nodes;
        prefetch(self.out.address(at + WRITTEN_SOON));
        if has_padding {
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
