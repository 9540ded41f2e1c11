//! `set`, `map` and their multi forms.

use super::nodes::Nodes;
use crate::{
    base::{
        address::Address,
        error::{Result, TryGrow},
    },
    types::trees,
    write::{
        copy::Copier,
        raw::{PointerKeyed, Task},
    },
};
use hpvm_format::containers::tree::Tree;

pub fn copy(copier: &mut Copier, header @ Task { ty, at, from: original, .. }: Task) -> Result {
    let (memory, tree) = (copier.memory(), Tree::of(ty.library()));
    let (mut from, count) = (tree.first(&memory, original), tree.count(&memory, original));
    let originals = || {
        let is_node = move |node: &Address| !node.is_null() && *node != original + tree.end();
        let after = move |&node: &Address| Some(tree.successor(&memory, node)).filter(is_node);
        std::iter::successors(Some(from).filter(is_node), after).take(count)
    };
    let nodes = Nodes::of(copier, header, |element| tree.node_layout(element), originals)?;
    let first_node = nodes.reserve(copier, count)?;
    for rank in 0..count {
        if from.is_null() || from == original + tree.end() {
            return Err(copier.broken(ty));
        }
        nodes.copy(copier, nodes.nth(first_node, rank), from)?;
        if rank + 1 < count {
            from = tree.successor(&memory, from);
        }
    }
    tree.link(&mut copier.out, at, count, |rank| nodes.nth(first_node, rank))?;
    if count > 1 && trees::is_ordered_by_address(ty) {
        let layout = nodes.layout;
        let keyed = PointerKeyed { ty, header: at, first_node, layout, count, hash_sum: 0 };
        copier.leftovers().pointer_keyed.try_push(keyed)?;
    }
    Ok(())
}
