//! `set`, `map` and their multi forms.
//!
//! The copy is linked as a perfectly balanced tree, so equal maps give equal bytes whatever the
//! order of their insertions.

use super::{Keyed, nodes::Nodes};
use crate::{
    base::{
        address::{Address, Offset},
        error::{Result, TryGrow},
    },
    types::trees::{self, Linker},
    write::{Pass, output::Task},
};
use hpvm_format::{schema::Shape, validate::TreeLinks};

impl Pass {
    pub(super) fn copy_tree(&mut self, tree: Task) -> Result {
        let links = TreeLinks::of(tree.ty.library());
        let nodes = Nodes::of(tree.ty, Shape::Tree { key_size: 0 })?;
        // SAFETY: the task names a tree.
        let (mut from, count): (Address, usize) =
            unsafe { ((tree.from + links.first).read(), (tree.from + links.count).read()) };
        let first = self.reserve_nodes(&nodes, count)?;
        let node = |rank: usize| first + rank * nodes.layout.size;
        for rank in 0..count {
            if from.is_null() || from == tree.from + links.end {
                return Err(self.broken(tree.ty));
            }
            self.copy_node(&nodes, node(rank), from)?;
            [links.parent, links.left, links.right]
                .into_iter()
                .try_for_each(|slot| self.out.mark(node(rank) + slot))?;
            if rank + 1 < count {
                // SAFETY: `from` is a node, and not the last.
                from = unsafe { trees::successor(links, from) };
            }
        }
        self.out.store(tree.at, 0);
        self.out.store(tree.at + links.count, count);
        [links.root, links.first]
            .into_iter()
            .chain(links.last)
            .try_for_each(|slot| self.out.mark(tree.at + slot))?;
        let origin = self.out.address(Offset::NULL);
        // SAFETY: the core and the nodes lie in the buffer.
        unsafe {
            Linker { links, origin, count, node: |rank| origin + node(rank).0 }
                .link(origin + tree.at.0)
        };

        if count > 1 && trees::is_ordered_by_address(tree.ty) {
            self.keyed.try_push(Keyed {
                ty: tree.ty,
                core: tree.at,
                first,
                layout: nodes.layout,
                count,
                hash_sum: 0,
            })?;
        }
        Ok(())
    }
}
