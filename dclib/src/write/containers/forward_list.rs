//! `forward_list`. It does not know its size, so each node gets its room as it is met.

use super::nodes::Nodes;
use crate::{
    base::{address::Offset, error::Result},
    write::{copy::Copier, raw::Task},
};
use hpvm_format::containers::forward_list;

pub fn copy(copier: &mut Copier, header: Task) -> Result {
    let memory = copier.memory();
    let after = |&node: &_| forward_list::next(&memory, node);
    let originals = || std::iter::successors(after(&header.from), after);
    let nodes = Nodes::of(copier, header, forward_list::node_layout, originals)?;
    let (mut previous, mut from) = (header.at, header.from);
    while let Some(next) = forward_list::next(&copier.memory(), from) {
        let node = nodes.reserve(copier, 1)?;
        nodes.copy(copier, node, next)?;
        forward_list::link(&mut copier.out, previous, node)?;
        (previous, from) = (node, next);
    }
    forward_list::link(&mut copier.out, previous, Offset::NULL)
}
