//! Gives each loop one entrance. OpenCL need not take any other, and Mesa miscompiles some.
//!
//! A return from recursion leads into the middle of a loop, as a `goto` can. The way from there to
//! the loop's start is copied if it is short. Otherwise the loop gets a new first block, with a
//! switch on the entrance that was meant, over which the values of all entrances must be kept.

use super::markers::BARRIER;
use crate::commands::kernel::ir::{
    Block, Function, Layouts, Module, Op, Type, calls, flow, renamed,
    ssa::{self, Variables, assignment},
};
use std::collections::{BTreeSet, HashMap};

/// How many instructions one function may gain by copies.
const MOST_COPIED: usize = 400;

struct Loop {
    blocks: BTreeSet<usize>,
    entrances: Vec<usize>,
}

/// Some loop that has several entrances.
fn find(function: &Function) -> Option<Loop> {
    let edges = flow::successors(function);
    let predecessors = flow::reversed(&edges);
    let mut pending = vec![BTreeSet::from_iter(0..edges.len())];
    while let Some(within) = pending.pop() {
        for mut blocks in flow::cycles(&edges, &within) {
            let is_entrance =
                |&own: &usize| predecessors[own].iter().any(|from| !blocks.contains(from));
            let entrances: Vec<_> = blocks.iter().copied().filter(is_entrance).collect();
            match entrances[..] {
                [only] => pending.extend(blocks.remove(&only).then_some(blocks)),
                _ => return Some(Loop { blocks, entrances }),
            }
        }
    }
    None
}

fn redirect(block: &mut Block, labels: &HashMap<String, String>) {
    if let Some(last) = block.instructions.last_mut() {
        last.text = renamed(&last.text, |name| labels.get(name).cloned());
    }
}

/// Has each edge assign what the phis after it gave.
fn remove_phis(function: &mut Function) {
    let mut code = String::new();
    for (to, predecessors) in flow::reversed(&flow::successors(function)).into_iter().enumerate() {
        let label = function.blocks[to].label.clone();
        let phis: Vec<_> =
            function.blocks[to].instructions.extract_if(.., |own| own.is("phi")).collect();
        for from in BTreeSet::from_iter(predecessors).into_iter().filter(|_| !phis.is_empty()) {
            let (from, edge) = (&mut function.blocks[from], format!("%dc.edge{from}.{to}"));
            // One phi may take another's earlier value.
            let (mut reads, mut writes) = (String::new(), String::new());
            for (index, phi) in phis.iter().enumerate() {
                let (Op::Phi(ty, edges), Some(name)) = (phi.op(), &phi.result) else { continue };
                let value =
                    edges.iter().find(|own| own.1 == from.label).map_or("undef", |own| own.0.text);
                reads += &assignment(&format!("{edge}.{index}"), &ty, value);
                writes += &assignment(name, &ty, &format!("{edge}.{index}"));
            }
            code += &format!("{edge}:\n{reads}{writes}br label {label}\n");
            redirect(from, &[(label.clone(), edge)].into());
        }
    }
    Block::append(&mut function.blocks, &code, "");
}

impl Loop {
    /// The fewest blocks that lead from all entrances but one to that one, and their cost.
    fn shortest_ways(&self, function: &Function) -> Option<(usize, Vec<usize>)> {
        let edges = flow::successors(function);
        let each = self.entrances.iter().map(|&start| {
            let mut is_seen: Vec<_> =
                (0..edges.len()).map(|own| own == start || !self.blocks.contains(&own)).collect();
            let blocks = flow::postorder(
                &edges,
                self.entrances.iter().copied().filter(|&own| own != start),
                &mut is_seen,
            );
            let code = blocks.iter().flat_map(|&own| &function.blocks[own].instructions);
            (code.count(), blocks)
        });
        each.min()
    }

    /// What enters the loop at one of these blocks goes to its copy.
    fn copy(&self, function: &mut Function, blocks: &[usize], stem: &str) {
        let labels = blocks
            .iter()
            .map(|&own| (function.blocks[own].label.clone(), format!("{stem}.{own}")))
            .collect::<HashMap<_, _>>();
        for &index in blocks {
            let block = &function.blocks[index];
            function.blocks.push(Block { label: labels[&block.label].clone(), ..block.clone() });
        }
        let outside =
            function.blocks.iter_mut().enumerate().filter(|own| !self.blocks.contains(&own.0));
        outside.for_each(|(_, block)| redirect(block, &labels));
    }

    /// Each edge to an entrance says which was meant, and goes to `head`.
    fn join(&self, function: &mut Function, head: &str, variables: &mut Variables) {
        let (which, mut code, mut cases) = (format!("{head}.which"), String::new(), Vec::new());
        let predecessors = flow::reversed(&flow::successors(function));
        for (number, &entrance) in self.entrances.iter().enumerate() {
            let label = function.blocks[entrance].label.clone();
            for from in BTreeSet::from_iter(predecessors[entrance].iter().copied()) {
                let edge = format!("{head}.{number}.{from}");
                code += &format!("{edge}:\n{which} = add i32 {number}, 0\nbr label {head}\n");
                redirect(&mut function.blocks[from], &[(label.clone(), edge)].into());
            }
            cases.push(if number == 0 {
                format!("label {label} [")
            } else {
                format!("i32 {number}, label {label}")
            });
        }
        Block::append(
            &mut function.blocks,
            &format!("{code}{head}:\nswitch i32 {which}, {} ]", cases.join(" ")),
            "",
        );
        variables.insert(which, Type::Integer(32));
    }
}

fn reduce(function: &mut Function, layouts: &Layouts, mut allowance: usize) {
    if find(function).is_none() {
        return;
    }
    let (mut variables, mut numbers) = (ssa::values(function, layouts), 0..);
    remove_phis(function);
    variables.extend(ssa::values(function, layouts));
    while let Some((found, number)) = find(function).zip(numbers.next()) {
        let name = format!("%dc.loop{number}");
        match found.shortest_ways(function).filter(|own| own.0 <= allowance) {
            Some((cost, blocks)) => {
                allowance -= cost;
                found.copy(function, &blocks, &name);
            }
            None => found.join(function, &name, &mut variables),
        }
    }
    ssa::restore(function, &variables, "l");
}

pub fn run(module: &mut Module) {
    let (layouts, waits) = (module.layouts.clone(), calls::leading_to(module, [BARRIER]));
    for function in module.definitions_mut() {
        // All threads must reach the same barrier, and not its copy.
        let allowance = if waits.contains(&function.name) { 0 } else { MOST_COPIED };
        reduce(function, &layouts, allowance);
    }
}
