//! What the containers of linked nodes have in common.

use super::{
    builder::Builder,
    validator::{Objects, Owner, Part, Validator},
};
use crate::{Result, WORD, schema::TypeId};

pub(super) const BAD_LINKS: &str = "has nodes whose links do not agree";

/// A node is links, then an element, and perhaps then a trailer such as a hash.
#[derive(Clone, Copy, Debug)]
pub struct NodeLayout {
    pub element_offset: usize,
    pub(super) trailer_offset: usize,
    pub size: usize,
    pub align: usize,
    pub has_padding: bool,
}

impl NodeLayout {
    /// For an element of this size and alignment, with so many bytes before and after it.
    #[inline]
    pub(super) fn new(links: usize, (size, align): (usize, usize), trailer: usize) -> Self {
        let element_offset = links.next_multiple_of(align);
        let trailer_offset = (element_offset + size).next_multiple_of(WORD);
        let align = align.max(WORD);
        let total = (trailer_offset + trailer).next_multiple_of(align);
        let has_padding = total > links + size + trailer;
        Self { element_offset, trailer_offset, size: total, align, has_padding }
    }

    /// Copies a node, whose element has `size` bytes. Its links have yet to be written.
    #[inline(always)]
    pub(super) fn rebuild<'a, B: Builder<'a>>(
        &self,
        builder: &mut B,
        node: usize,
        size: usize,
    ) -> std::result::Result<B::At, B::Error> {
        builder.copy(Part::Node, (node, self.size), self.element_offset..self.element_offset + size)
    }
}

/// One container's nodes, while they are checked.
#[derive(Clone, Copy)]
pub(super) struct Nodes {
    pub owner: Owner,
    pub element: TypeId,
    pub layout: NodeLayout,
}

impl Nodes {
    #[inline(always)]
    pub fn claim<'a>(&self, validator: &mut impl Validator<'a>, node: usize) -> Result {
        validator.claim(self.owner.at, node, self.layout.size, self.layout.align)
    }

    /// Nodes are owned in the order of iteration.
    #[inline(always)]
    pub fn own<'a>(&self, validator: &mut impl Validator<'a>, node: usize) -> Result {
        let element = Objects { ty: self.element, at: node + self.layout.element_offset, count: 1 };
        validator.own(self.owner, Part::Node, (node, self.layout.size), Some(element))
    }

    /// The header has its size at `offset`.
    pub fn check_count<'a>(
        &self,
        validator: &impl Validator<'a>,
        offset: usize,
        found: usize,
    ) -> Result {
        if validator.image().word(self.owner.at + offset) == found {
            return Ok(());
        }
        Err(validator.fault(self.owner.at, "has another number of nodes than its size says"))
    }
}
