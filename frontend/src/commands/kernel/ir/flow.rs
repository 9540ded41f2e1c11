//! The graph of a function's blocks, which are known by their indexes.

use super::{
    function::Function,
    op::Op,
    syntax::{listed, names},
};
use std::collections::{BTreeSet, HashMap, HashSet};

pub fn reversed(edges: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut back = vec![Vec::new(); edges.len()];
    for (from, targets) in edges.iter().enumerate() {
        targets.iter().for_each(|&to| back[to].push(from));
    }
    back
}

/// The nodes that `starts` lead to and that were not seen before, each after those it leads to.
pub fn postorder(
    edges: &[Vec<usize>],
    starts: impl IntoIterator<Item = usize>,
    is_seen: &mut [bool],
) -> Vec<usize> {
    let (mut order, mut path) = (Vec::new(), Vec::new());
    for start in starts {
        if !std::mem::replace(&mut is_seen[start], true) {
            path.push((start, edges[start].iter()));
        }
        while let Some((node, rest)) = path.last_mut() {
            match rest.rfind(|&&next| !std::mem::replace(&mut is_seen[next], true)) {
                Some(&next) => path.push((next, edges[next].iter())),
                None => {
                    order.push(*node);
                    path.pop();
                }
            }
        }
    }
    order
}

/// The largest sets of `nodes` in which each leads to each, by Kosaraju's two searches.
pub fn cycles(edges: &[Vec<usize>], nodes: &BTreeSet<usize>) -> Vec<BTreeSet<usize>> {
    let (back, mut is_seen) =
        (reversed(edges), Vec::from_iter((0..edges.len()).map(|own| !nodes.contains(&own))));
    let order = postorder(edges, nodes.iter().copied(), &mut is_seen.clone());
    let each =
        order.into_iter().rev().map(|first| (first, postorder(&back, [first], &mut is_seen)));
    let cycles = each
        .filter(|(first, all)| all.len() > 1 || (all.len() == 1 && edges[*first].contains(first)));
    cycles.map(|(_, all)| all.into_iter().collect()).collect()
}

pub fn indexes(function: &Function) -> HashMap<&str, usize> {
    function.blocks.iter().enumerate().map(|(index, block)| (block.label.as_str(), index)).collect()
}

/// Of each block, one for each edge.
pub fn successors(function: &Function) -> Vec<Vec<usize>> {
    let indexes = indexes(function);
    let each =
        function.blocks.iter().map(|block| block.successors().map(|own| indexes[own]).collect());
    each.collect()
}

/// Removes the blocks that never run, and puts each of the others after those that dominate it.
pub fn put_in_order(function: &mut Function) {
    let order = postorder(&successors(function), [0], &mut vec![false; function.blocks.len()]);
    let mut blocks: Vec<_> = std::mem::take(&mut function.blocks).into_iter().map(Some).collect();
    function.blocks = order.into_iter().rev().filter_map(|index| blocks[index].take()).collect();
    let removed: HashSet<_> = blocks.iter().flatten().map(|block| block.label.as_str()).collect();
    for phi in function.blocks.iter_mut().flat_map(|block| block.phis()) {
        let has_lost_edges = names(&phi.text).any(|own| removed.contains(own));
        if has_lost_edges && let Op::Phi(ty, edges) = phi.op() {
            let edges = edges.iter().filter(|(_, from)| !removed.contains(from));
            let edges = listed(edges.map(|(value, from)| format!("[ {}, {from} ]", value.text)));
            phi.text = format!("phi {ty} {edges}");
        }
    }
}

/// For each block, those of the `variables` that it needs from before its start. One may be assigned
/// in several places.
pub fn live_at_starts(
    function: &Function,
    is_variable: impl Fn(&str) -> bool,
) -> Vec<BTreeSet<String>> {
    let (indexes, predecessors) = (indexes(function), reversed(&successors(function)));
    let (mut assigned, mut pending, mut at_ends) = (HashSet::new(), Vec::new(), Vec::new());
    for (index, block) in function.blocks.iter().enumerate() {
        for instruction in &block.instructions {
            match instruction.is("phi").then(|| instruction.op()) {
                Some(Op::Phi(_, edges)) => {
                    at_ends.extend(edges.iter().map(|(value, from)| (indexes[from], value.text)));
                }
                _ => {
                    let uses = names(&instruction.text).map(|name| (index, name));
                    pending
                        .extend(uses.filter(|own| is_variable(own.1) && !assigned.contains(own)));
                }
            }
            assigned.extend(instruction.result.as_deref().map(|name| (index, name)));
        }
    }
    pending.extend(at_ends.into_iter().filter(|own| is_variable(own.1) && !assigned.contains(own)));
    let mut live = vec![BTreeSet::new(); function.blocks.len()];
    while let Some((index, name)) = pending.pop() {
        if !live[index].contains(name) {
            live[index].insert(name.to_owned());
            let before = predecessors[index].iter().map(|&other| (other, name));
            pending.extend(before.filter(|own| !assigned.contains(own)));
        }
    }
    live
}
