//! libstdc++'s red-black tree, behind `set`, `map` and their multi forms.
//!
//! The copy is linked as a perfectly balanced tree, so equal maps give equal bytes whatever the
//! order of their insertions.

use super::{Keyed, nodes::NodeLayout};
use crate::{
    abi,
    error::{Result, TryGrow},
    os::prefetch,
    snapshot::{
        Pass,
        output::{Output, Task},
    },
    units::{Address, Offset},
};
use std::ops::Range;

// A node starts with its colour and these. So does the core, where they are the root, the first
// node and the last, and where the count follows.
const PARENT: usize = 8;
pub const LEFT: usize = 16;
pub const RIGHT: usize = 24;
pub const LINKS_END: usize = 32;
const RED: usize = 0;
const BLACK: usize = 1;

/// # Safety
/// `node` is a node of a live tree, and not its last.
unsafe fn successor(mut node: Address) -> Address {
    // SAFETY: the caller's promise.
    let link = |node: Address, offset| unsafe { (node + offset).read::<Address>() };
    if !link(node, RIGHT).is_null() {
        node = link(node, RIGHT);
        while !link(node, LEFT).is_null() {
            prefetch(link(node, RIGHT));
            node = link(node, LEFT);
        }
        return node;
    }
    while node == link(link(node, PARENT), RIGHT) {
        node = link(node, PARENT);
    }
    link(node, PARENT)
}

/// Links `count` nodes, given by their rank, for a buffer whose pointers assume `base`.
pub struct Linker<'a, F> {
    pub out: &'a mut Output,
    pub base: Address,
    pub count: usize,
    pub node: F,
}

impl<F: Fn(usize) -> Offset> Linker<'_, F> {
    pub fn link(&mut self, core: Offset) {
        let root = self.link_subtree(0..self.count, core, 0);
        let ends = self.count.checked_sub(1).map(|last| ((self.node)(0), (self.node)(last)));
        let (first, last) = ends.unwrap_or((core, core));
        self.write(core, RED, [root, first, last]);
    }

    /// Recurses at most 64 deep.
    fn link_subtree(&mut self, ranks: Range<usize>, parent: Offset, depth: u32) -> Offset {
        if ranks.is_empty() {
            return Offset::NULL;
        }
        let middle = ranks.start + ranks.len() / 2;
        let node = (self.node)(middle);
        let left = self.link_subtree(ranks.start..middle, node, depth + 1);
        let right = self.link_subtree(middle + 1..ranks.end, node, depth + 1);
        // Every level is full but perhaps the last, which is then red.
        let colour = if depth == (self.count + 1).ilog2() { RED } else { BLACK };
        self.write(node, colour, [parent, left, right]);
        node
    }

    fn write(&mut self, node: Offset, colour: usize, links: [Offset; 3]) {
        self.out.store(node, colour);
        for (slot, target) in [PARENT, LEFT, RIGHT].into_iter().zip(links) {
            self.out
                .store(node + slot, if target.is_null() { 0 } else { (self.base + target.0).0 });
        }
    }
}

impl Pass {
    pub(super) fn copy_tree(&mut self, tree: Task) -> Result {
        let layout = NodeLayout::new(tree.ty, LINKS_END, 0)?;
        // SAFETY: the task names a tree.
        let (mut from, last, count): (Address, Address, usize) = unsafe {
            ((tree.from + LEFT).read(), (tree.from + RIGHT).read(), (tree.from + LINKS_END).read())
        };
        let first = self.reserve_nodes(&layout, count)?;
        let node = |rank: usize| first + rank * layout.size;
        for rank in 0..count {
            if from.is_null() || (from == last) != (rank + 1 == count) {
                return Err(self.broken(tree.ty));
            }
            self.copy_node(&layout, node(rank), from)?;
            self.mark_tree_links(node(rank))?;
            if from != last {
                // SAFETY: `from` is a node, and not the last.
                from = unsafe { successor(from) };
            }
        }
        self.mark_tree_links(tree.at)?;
        self.out.store(tree.at + LINKS_END, count);
        Linker { out: &mut self.out, base: Address::NULL, count, node }.link(tree.at);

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

    fn mark_tree_links(&mut self, node: Offset) -> Result {
        [PARENT, LEFT, RIGHT].into_iter().try_for_each(|slot| self.out.mark(node + slot))
    }
}
