//! `list`.

use super::nodes::Nodes;
use crate::{
    base::error::Result,
    write::{copy::Copier, raw::Task},
};
use hpvm_format::containers::list;

pub fn copy(copier: &mut Copier, header: Task) -> Result {
    let (memory, library) = (copier.memory(), header.ty.library());
    let count = list::count(&memory, header.from);
    let after = |&node: &_| Some(list::next(&memory, library, node)).filter(|next| !next.is_null());
    let originals = || std::iter::successors(after(&header.from), after).take(count);
    let nodes = Nodes::of(copier, header, list::node_layout, originals)?;
    let first = nodes.reserve(copier, count)?;
    // The header comes before the first node and after the last.
    let node = |index: usize| if index < count { nodes.nth(first, index) } else { header.at };
    let mut from = header.from;
    for index in 0..count {
        from = list::next(&memory, library, from);
        if from == header.from || from.is_null() {
            return Err(copier.broken(header.ty));
        }
        nodes.copy(copier, node(index), from)?;
        let neighbours = (node(index.wrapping_sub(1)), node(index + 1));
        list::link_node(&mut copier.out, library, node(index), neighbours)?;
    }
    list::link(&mut copier.out, library, header.at, (node(0), node(count.wrapping_sub(1))), count)
}
