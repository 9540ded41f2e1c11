//! The red-black tree behind `set`, `map` and their multi forms.
//!
//! The copy is linked as a perfectly balanced tree, so equal maps give equal bytes whatever the
//! order of their insertions.

use super::{Keyed, nodes::NodeLayout};
use crate::{
    abi,
    error::{Result, TryGrow},
    os::prefetch,
    schema::Type,
    snapshot::{
        Pass,
        output::{Output, Task},
    },
    units::{Address, Offset},
};
use std::ops::Range;

/// Where one library keeps each part of a node and of the core. Black is 1 and red is 0.
pub struct Shape {
    colour: Range<usize>,
    parent: usize,
    left: usize,
    right: usize,
    links_end: usize,
    /// The node that is the root's parent and the tree's end.
    end: usize,
    root: usize,
    first: usize,
    last: Option<usize>,
    count: usize,
}

const GNU: Shape = Shape {
    colour: 0..8,
    parent: 8,
    left: 16,
    right: 24,
    links_end: 32,
    end: 0,
    root: 8,
    first: 16,
    last: Some(24),
    count: 32,
};
const LLVM: Shape = Shape {
    colour: 24..25,
    parent: 16,
    left: 0,
    right: 8,
    links_end: 25,
    end: 8,
    root: 8,
    first: 0,
    last: None,
    count: 16,
};

impl Shape {
    pub fn of(tree: Type) -> &'static Self {
        if tree.is(abi::HPVM_DC_LIBCXX) { &LLVM } else { &GNU }
    }

    /// # Safety
    /// `node` is a node of a live tree, and not its last.
    unsafe fn successor(&self, mut node: Address) -> Address {
        // SAFETY: the caller's promise.
        let link = |node: Address, offset| unsafe { (node + offset).read::<Address>() };
        if !link(node, self.right).is_null() {
            node = link(node, self.right);
            while !link(node, self.left).is_null() {
                prefetch(link(node, self.right));
                node = link(node, self.left);
            }
            return node;
        }
        while node != link(link(node, self.parent), self.left) {
            node = link(node, self.parent);
        }
        link(node, self.parent)
    }
}

/// Links `count` nodes, given by their rank, for a buffer whose pointers assume `base`.
pub struct Linker<'a, F> {
    pub shape: &'static Shape,
    pub out: &'a mut Output,
    pub base: Address,
    pub count: usize,
    pub node: F,
}

impl<F: Fn(usize) -> Offset> Linker<'_, F> {
    pub fn link(&mut self, core: Offset) {
        let end = core + self.shape.end;
        let root = self.link_subtree(0..self.count, end, 0);
        let ends = self.count.checked_sub(1).map(|last| ((self.node)(0), (self.node)(last)));
        let (first, last) = ends.unwrap_or((end, end));
        self.write(core + self.shape.root, root);
        self.write(core + self.shape.first, first);
        if let Some(slot) = self.shape.last {
            self.write(core + slot, last);
        }
    }

    /// Recurses at most 64 deep.
    fn link_subtree(&mut self, ranks: Range<usize>, parent: Offset, depth: u32) -> Offset {
        if ranks.is_empty() {
            return Offset::NULL;
        }
        let (shape, middle) = (self.shape, ranks.start + ranks.len() / 2);
        let node = (self.node)(middle);
        let left = self.link_subtree(ranks.start..middle, node, depth + 1);
        let right = self.link_subtree(middle + 1..ranks.end, node, depth + 1);
        // Every level is full but perhaps the last, which is then red.
        let colour = u64::from(depth != (self.count + 1).ilog2()).to_le_bytes();
        self.out
            .bytes(node + shape.colour.start, shape.colour.len())
            .copy_from_slice(&colour[..shape.colour.len()]);
        for (slot, target) in [(shape.parent, parent), (shape.left, left), (shape.right, right)] {
            self.write(node + slot, target);
        }
        node
    }

    fn write(&mut self, slot: Offset, target: Offset) {
        self.out.store(slot, if target.is_null() { 0 } else { (self.base + target.0).0 });
    }
}

impl Pass {
    pub(super) fn copy_tree(&mut self, tree: Task) -> Result {
        let shape = Shape::of(tree.ty);
        let layout = NodeLayout::new(tree.ty, shape.links_end, 0)?;
        // SAFETY: the task names a tree.
        let (mut from, count): (Address, usize) =
            unsafe { ((tree.from + shape.first).read(), (tree.from + shape.count).read()) };
        let first = self.reserve_nodes(&layout, count)?;
        let node = |rank: usize| first + rank * layout.size;
        for rank in 0..count {
            if from.is_null() || from == tree.from + shape.end {
                return Err(self.broken(tree.ty));
            }
            self.copy_node(&layout, node(rank), from)?;
            [shape.parent, shape.left, shape.right]
                .into_iter()
                .try_for_each(|slot| self.out.mark(node(rank) + slot))?;
            if rank + 1 < count {
                // SAFETY: `from` is a node, and not the last.
                from = unsafe { shape.successor(from) };
            }
        }
        self.out.store(tree.at, 0);
        self.out.store(tree.at + shape.count, count);
        [shape.root, shape.first]
            .into_iter()
            .chain(shape.last)
            .try_for_each(|slot| self.out.mark(tree.at + slot))?;
        Linker { shape, out: &mut self.out, base: Address::NULL, count, node }.link(tree.at);

        let by_address =
            tree.ty.is(abi::HPVM_DC_ASCENDING_ADDRESS | abi::HPVM_DC_DESCENDING_ADDRESS);
        if count > 1 && (by_address || tree.ty.binding().is_some()) {
            self.keyed.try_push(Keyed {
                ty: tree.ty,
                core: tree.at,
                first,
                layout,
                count,
                hash_sum: 0,
            })?;
        }
        Ok(())
    }
}
