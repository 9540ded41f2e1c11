//! A finished snapshot that is made usable for a moment, so that the program's own comparison and
//! hash functions can be asked about its containers.

use crate::{
    base::{
        address::{Address, Offset},
        error::Result,
        program::{ProgramMemory, ProgramMemoryMut},
        snapshot::SnapshotMut,
    },
    types::{tables::Type, trees, vtables},
};
use hpvm_format::{containers::NodeLayout, image::Image};

/// A copied set or map whose keys hold pointers. Its nodes lie side by side.
#[derive(Clone, Copy)]
pub struct PointerKeyed {
    pub ty: Type,
    pub header: Offset,
    pub first_node: Offset,
    pub layout: NodeLayout,
    pub count: usize,
    /// Of the original's keys, if it is a hash table.
    pub hash_sum: u64,
}

pub struct Relocated<'a> {
    snapshot: SnapshotMut<'a>,
    base: Address,
}

impl<'a> Relocated<'a> {
    /// `bytes` have just been written.
    pub(super) fn new(bytes: &'a mut [u8]) -> Result<Self> {
        let base = Address::of(bytes.as_mut_ptr());
        let mut snapshot = SnapshotMut::new(bytes)?;
        vtables::relocate(&mut snapshot, base).map(|()| Self { snapshot, base })
    }

    /// Links the tree anew if its keys are out of order.
    pub fn sort(&mut self, tree: &PointerKeyed) -> Result {
        // SAFETY: the buffer is relocated, so the tree is usable.
        let mut memory = unsafe { ProgramMemoryMut::new() };
        trees::sort(&mut memory, tree.ty, self.base + tree.header.0, |rank| self.node(tree, rank))
    }

    /// Of the keys as they are in the copy.
    pub fn hash_sum(&self, table: &PointerKeyed) -> u64 {
        // SAFETY: the buffer is relocated, so the table is usable.
        let memory = unsafe { ProgramMemory::new() };
        let element = |index| self.node(table, index) + table.layout.element_offset;
        let hash = |index| table.ty.hash(memory, self.base + table.header.0, element(index));
        (0..table.count).filter_map(hash).fold(0, u64::wrapping_add)
    }

    pub fn image(&self) -> Image<'_> {
        self.snapshot.image()
    }

    pub fn put_at_rest(mut self) -> Result {
        self.snapshot.relocate_without_vtables(Address::NULL)
    }

    fn node(&self, container: &PointerKeyed, index: usize) -> Address {
        self.base + (container.first_node + index * container.layout.size).0
    }
}
