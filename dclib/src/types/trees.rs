//! Sorts a set or a map again, after its keys' pointers have changed.
#![forbid(unsafe_code)]

use super::tables::Type;
use crate::base::{abi, address::Address, error::Result, program::ProgramMemoryMut};
use hpvm_format::containers::tree::Tree;
use std::cmp::Ordering;

/// Whether the order of its keys may depend on where things lie.
pub fn is_ordered_by_address(tree: Type) -> bool {
    tree.is(abi::HPVM_DC_ASCENDING_ADDRESS | abi::HPVM_DC_DESCENDING_ADDRESS)
        || tree.binding().is_some()
}

/// Links the tree at `header` anew if its keys are out of order. `node` gives its nodes by their
/// present rank.
pub fn sort(
    memory: &mut ProgramMemoryMut,
    ty: Type,
    header: Address,
    node: impl Fn(usize) -> Address,
) -> Result {
    let (tree, element, reader) = (Tree::of(ty.library()), ty.required_element()?, **memory);
    let key_offset = tree.node_layout((element.size(), element.align())).element_offset;
    let less = |a: usize, b: usize| {
        let (a, b) = (node(a) + key_offset, node(b) + key_offset);
        // Without a function, each key is a pointer.
        ty.less(reader, header, a, b).unwrap_or_else(|| {
            let (a, b): (Address, Address) = (reader.read(a), reader.read(b));
            if ty.is(abi::HPVM_DC_DESCENDING_ADDRESS) { a > b } else { a < b }
        })
    };
    let count = tree.count(&reader, header);
    if (1..count).all(|index| !less(index, index - 1)) {
        return Ok(());
    }
    let mut order = Vec::new();
    order.try_reserve_exact(count)?;
    order.extend(0..count);
    order.sort_unstable_by(|&a, &b| match (less(a, b), less(b, a)) {
        (true, _) => Ordering::Less,
        (_, true) => Ordering::Greater,
        _ => a.cmp(&b),
    });
    let Ok(()) = tree.link(memory, header, count, |rank| node(order[rank]));
    Ok(())
}
