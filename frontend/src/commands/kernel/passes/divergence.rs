//! Finds out whether all threads of a group surely reach the same barriers.
//!
//! A value varies if it may differ between those threads. A branch on one parts them until the
//! block that all of its ways lead to, and all that they compute meanwhile varies too.

use super::markers::BARRIER;
use crate::commands::kernel::ir::{Block, Function, Instruction, Module, Op, flow, names};
use std::collections::{BTreeSet, HashSet};

/// Parts of the names of the devices' functions that tell a group's threads apart.
const OWN_PLACE: [&str; 5] = ["get_global_id", "get_local_id", ".tid.", "workitem.id", "laneid"];

/// For each block from which the function can return, the nearest that all such ways lead through.
/// The number of blocks stands for the return itself.
fn meeting_points(function: &Function, edges: &[Vec<usize>]) -> Vec<Option<usize>> {
    let (end, mut edges) = (edges.len(), edges.to_vec());
    for (block, targets) in function.blocks.iter().zip(&mut edges) {
        targets.extend(block.instructions.last().filter(|own| own.is("ret")).map(|_| end));
    }
    edges.push(Vec::new());
    let order = flow::postorder(&flow::reversed(&edges), [end], &mut vec![false; end + 1]);
    let (mut ranks, mut points) = (vec![0; end + 1], vec![None; end + 1]);
    order.iter().enumerate().for_each(|(rank, &block)| ranks[block] = rank);
    points[end] = Some(end);
    loop {
        let before = points.clone();
        for &block in order.iter().rev().skip(1) {
            let known = edges[block].iter().copied().filter(|&own| points[own].is_some());
            points[block] = known.reduce(|mut a, mut b| {
                while a != b {
                    let nearer = if ranks[a] < ranks[b] { &mut a } else { &mut b };
                    *nearer = points[*nearer].unwrap_or(end);
                }
                a
            });
        }
        if points == before {
            return points;
        }
    }
}

fn varies_by_itself(module: &Module, instruction: &Instruction) -> bool {
    match instruction.op() {
        Op::Alloca { .. } | Op::Modify { .. } | Op::Exchange { .. } | Op::Unknown => true,
        Op::Load { access, .. } => access.is_volatile || access.order.is_some(),
        Op::Call(call) => call.name().is_none_or(|name| {
            module.is_defined(name) || OWN_PLACE.iter().any(|own| name.contains(own))
        }),
        _ => false,
    }
}

/// The blocks that lie between a branch and its meeting point.
fn ways_from(branch: usize, edges: &[Vec<usize>], points: &[Option<usize>]) -> Vec<usize> {
    let mut is_seen: Vec<_> = (0..edges.len()).map(|own| Some(own) == points[branch]).collect();
    flow::postorder(edges, edges[branch].iter().copied(), &mut is_seen)
}

fn waits(block: &Block) -> bool {
    block.instructions.iter().any(|own| own.call_of(BARRIER).is_some())
}

/// Whether a barrier depends on a branch that does more than skip or repeat a loop.
pub fn has_conditional_barrier(function: &Function) -> bool {
    let edges = flow::successors(function);
    let points = meeting_points(function, &edges);
    (0..edges.len()).filter(|&own| edges[own].len() > 1).any(|branch| {
        let ways = BTreeSet::from_iter(ways_from(branch, &edges, &points));
        let loops = flow::cycles(&edges, &ways);
        ways.iter()
            .any(|own| waits(&function.blocks[*own]) && loops.iter().all(|all| !all.contains(own)))
    })
}

/// `function` has all its barriers in itself.
pub fn may_miss_barrier(module: &Module, function: &Function) -> bool {
    let edges = flow::successors(function);
    let points = meeting_points(function, &edges);
    let sources = function.instructions().filter(|own| varies_by_itself(module, own));
    let mut varying: HashSet<_> = sources.filter_map(|own| own.result.as_deref()).collect();
    let mut has_parted = vec![false; edges.len()];
    loop {
        let count = varying.len();
        for (index, block) in function.blocks.iter().enumerate() {
            let mut varies = false;
            for instruction in &block.instructions {
                varies = names(&instruction.text).any(|name| varying.contains(name));
                varying.extend(instruction.result.as_deref().filter(|_| varies));
            }
            if !varies || edges[index].len() < 2 || std::mem::replace(&mut has_parted[index], true)
            {
                continue;
            }
            let ways = ways_from(index, &edges, &points);
            if ways.iter().any(|&own| waits(&function.blocks[own])) {
                return true;
            }
            let apart = ways.iter().flat_map(|&own| &function.blocks[own].instructions);
            let joined = points[index].and_then(|own| function.blocks.get(own)).into_iter();
            let phis = joined.flat_map(|own| &own.instructions).filter(|own| own.is("phi"));
            varying.extend(apart.chain(phis).filter_map(|own| own.result.as_deref()));
        }
        if varying.len() == count {
            return false;
        }
    }
}
