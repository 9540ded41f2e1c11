//! Walks and links the red-black tree behind `set`, `map` and their multi forms.
#![allow(unsafe_code)]

use crate::{
    base::{abi, address::Address, error::Result, os::prefetch},
    types::tables::Type,
};
use hpvm_format::validate::TreeLinks;
use std::{cmp::Ordering, ops::Range};

/// # Safety
/// `node` is a node of a live tree, and not its last.
#[inline]
pub unsafe fn successor(links: &TreeLinks, mut node: Address) -> Address {
    // SAFETY: the caller's promise.
    let link = |node: Address, offset| unsafe { (node + offset).read::<Address>() };
    if !link(node, links.right).is_null() {
        node = link(node, links.right);
        while !link(node, links.left).is_null() {
            prefetch(link(node, links.right));
            node = link(node, links.left);
        }
        return node;
    }
    while node != link(link(node, links.parent), links.left) {
        node = link(node, links.parent);
    }
    link(node, links.parent)
}

/// Links `count` nodes, given by their rank, in perfect balance.
pub struct Linker<F> {
    pub links: &'static TreeLinks,
    /// Is taken from each address that is stored. It is the buffer's while that is written.
    pub origin: Address,
    pub count: usize,
    pub node: F,
}

impl<F: Fn(usize) -> Address> Linker<F> {
    /// # Safety
    /// The core and the nodes are writable.
    pub unsafe fn link(&self, core: Address) {
        let end = core + self.links.end;
        let ends = self.count.checked_sub(1).map(|last| ((self.node)(0), (self.node)(last)));
        let (first, last) = ends.unwrap_or((end, end));
        // SAFETY: the caller's promise.
        unsafe {
            self.write(core + self.links.root, self.link_subtree(0..self.count, end, 0));
            self.write(core + self.links.first, first);
            self.links.last.into_iter().for_each(|slot| self.write(core + slot, last));
        }
    }

    /// Recurses at most 64 deep.
    unsafe fn link_subtree(&self, ranks: Range<usize>, parent: Address, depth: u32) -> Address {
        if ranks.is_empty() {
            return Address::NULL;
        }
        let (links, middle) = (self.links, ranks.start + ranks.len() / 2);
        let node = (self.node)(middle);
        // Every level is full but perhaps the last, which is then red.
        let is_black = depth != (self.count + 1).ilog2();
        // SAFETY: the promise of `link`. A colour that comes first has its word to itself.
        unsafe {
            match links.colour.start {
                0 => node.write(u64::from(is_black)),
                offset => (node + offset).write(u8::from(is_black)),
            }
            self.write(node + links.parent, parent);
            self.write(node + links.left, self.link_subtree(ranks.start..middle, node, depth + 1));
            self.write(
                node + links.right,
                self.link_subtree(middle + 1..ranks.end, node, depth + 1),
            );
        }
        node
    }

    unsafe fn write(&self, slot: Address, target: Address) {
        // SAFETY: the promise of `link`.
        unsafe { slot.write(if target.is_null() { 0 } else { target - self.origin }) }
    }
}

/// Whether the order of its keys may depend on where things lie.
pub fn is_ordered_by_address(tree: Type) -> bool {
    tree.is(abi::HPVM_DC_ASCENDING_ADDRESS | abi::HPVM_DC_DESCENDING_ADDRESS)
        || tree.binding().is_some()
}

/// Links the nodes anew if their keys are out of order. Each has its element `lead` bytes in.
///
/// # Safety
/// `core` is that of a usable tree of type `ty`, whose nodes `node` gives by their present rank.
pub unsafe fn sort(
    ty: Type,
    core: Address,
    lead: usize,
    count: usize,
    node: impl Fn(usize) -> Address,
) -> Result {
    // SAFETY: the caller's promise. Without a function, each element starts with a pointer.
    let less = |a: usize, b: usize| unsafe {
        let (a, b) = (node(a) + lead, node(b) + lead);
        match ty.binding().and_then(|binding| binding.less) {
            Some(less) => less(ty.container(core).pointer(), a.pointer(), b.pointer()) != 0,
            None if ty.is(abi::HPVM_DC_DESCENDING_ADDRESS) => a.read::<Address>() > b.read(),
            None => a.read::<Address>() < b.read(),
        }
    };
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
    let linker = Linker {
        links: TreeLinks::of(ty.library()),
        origin: Address::NULL,
        count,
        node: |rank: usize| node(order[rank]),
    };
    // SAFETY: the caller's promise.
    unsafe { linker.link(core) };
    Ok(())
}
