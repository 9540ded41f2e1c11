//! Computes each address that is a fixed offset from another just before its uses.
//!
//! The optimizer keeps such addresses over a call, where each would take a word of the frame.

use crate::commands::kernel::ir::{Function, Instruction, Op, names, renamed};
use std::collections::{HashMap, HashSet};

/// The value that it is an offset from.
fn base_of(instruction: &Instruction) -> Option<String> {
    let Op::Element { base, indexes, .. } =
        instruction.is("getelementptr").then(|| instruction.op())?
    else {
        return None;
    };
    indexes.iter().all(|own| own.integer().is_some()).then(|| base.text.into())
}

pub fn sink(function: &mut Function) {
    let each = function
        .instructions()
        .filter_map(|own| Some((own.result.clone()?, (base_of(own)?, own.text.clone()))));
    let (offsets, mut numbers): (HashMap<_, _>, _) = (each.collect(), 0..);
    let is_offset =
        |own: &Instruction| own.result.as_ref().is_some_and(|name| offsets.contains_key(name));
    let chain = |name: &str| {
        std::iter::successors(offsets.get_key_value(name), |(_, (base, _))| {
            offsets.get_key_value(base)
        })
    };
    let phis = function.instructions().filter(|own| own.is("phi"));
    let kept: HashSet<_> =
        phis.flat_map(|own| names(&own.text)).flat_map(chain).map(|own| own.0).collect();
    for block in &mut function.blocks {
        for mut instruction in std::mem::take(&mut block.instructions) {
            if is_offset(&instruction) || instruction.is("phi") {
                let is_kept = instruction.is("phi")
                    || instruction.result.as_ref().is_some_and(|own| kept.contains(own));
                block.instructions.extend(is_kept.then_some(instruction));
                continue;
            }
            instruction.text = renamed(&instruction.text, |name| {
                let mut last = None;
                for ((_, (base, text)), number) in
                    chain(name).collect::<Vec<_>>().into_iter().rev().zip(&mut numbers)
                {
                    let text = renamed(text, |own| last.clone().filter(|_| own == base));
                    last = Some(format!("%dc.offset{number}"));
                    block.instructions.push(Instruction {
                        result: last.clone(),
                        text,
                        attachments: String::new(),
                    });
                }
                last
            });
            block.instructions.push(instruction);
        }
    }
}
