//! Gives each loop one entrance. OpenCL need not take any other, and Mesa miscompiles some.
//!
//! A return from recursion leads into the middle of a loop, as a `goto` can. Such a loop gets a new
//! first block, with a switch on the entrance that was meant.

use crate::commands::kernel::ir::{
    Block, Function, Layouts, Module, Op, Type, flow, renamed,
    ssa::{self, Variables, assignment},
};
use std::collections::BTreeSet;

/// The entrances of some loop that has several.
fn find(function: &Function) -> Option<Vec<usize>> {
    let edges = flow::successors(function);
    let predecessors = flow::reversed(&edges);
    let mut pending = vec![BTreeSet::from_iter(0..edges.len())];
    while let Some(blocks) = pending.pop() {
        for mut cycle in flow::cycles(&edges, &blocks) {
            let is_entrance =
                |&own: &usize| predecessors[own].iter().any(|from| !cycle.contains(from));
            match cycle.iter().copied().filter(is_entrance).collect::<Vec<_>>()[..] {
                [only] => pending.extend(cycle.remove(&only).then_some(cycle)),
                ref several => return Some(several.into()),
            }
        }
    }
    None
}

/// Each edge to an entrance now assigns what its phis gave, says which was meant, and goes to `head`.
fn join(function: &mut Function, entrances: &[usize], head: &str, variables: &mut Variables) {
    let (which, predecessors) =
        (format!("{head}.which"), flow::reversed(&flow::successors(function)));
    let (mut code, mut cases) = (String::new(), Vec::new());
    for (number, &entrance) in entrances.iter().enumerate() {
        let label = function.blocks[entrance].label.clone();
        let phis: Vec<_> =
            function.blocks[entrance].instructions.extract_if(.., |own| own.is("phi")).collect();
        for from in BTreeSet::from_iter(predecessors[entrance].iter().copied()) {
            let (from, edge) = (&mut function.blocks[from], format!("{head}.{number}.{from}"));
            // One phi may take another's earlier value.
            let (mut reads, mut writes) = (String::new(), String::new());
            for (index, phi) in phis.iter().enumerate() {
                let (Op::Phi(ty, edges), Some(name)) = (phi.op(), &phi.result) else { continue };
                let value =
                    edges.iter().find(|own| own.1 == from.label).map_or("undef", |own| own.0.text);
                reads += &assignment(&format!("{edge}.{index}"), &ty, value);
                writes += &assignment(name, &ty, &format!("{edge}.{index}"));
            }
            code += &format!(
                "{edge}:\n{reads}{writes}{which} = add i32 {number}, 0\nbr label {head}\n"
            );
            if let Some(last) = from.instructions.last_mut() {
                last.text = renamed(&last.text, |name| (name == label).then(|| edge.clone()));
            }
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

fn reduce(function: &mut Function, layouts: &Layouts) {
    let (mut variables, mut heads) = (None, 0..);
    while let Some((entrances, number)) = find(function).zip(heads.next()) {
        let variables = variables.get_or_insert_with(|| ssa::values(function, layouts));
        join(function, &entrances, &format!("%dc.loop{number}"), variables);
    }
    variables.iter().for_each(|all| ssa::restore(function, all, "l"));
}

pub fn run(module: &mut Module) {
    let layouts = module.layouts.clone();
    module.definitions_mut().for_each(|function| reduce(function, &layouts));
}
