//! What each byte of each type means to a snapshot.
//!
//! `lower` turns layouts into the few kinds of `types`, asking `models` about the standard library's and Eigen's,
//! and `stated` about those that have an `HPVM_MODEL`, which `syntax` reads. `facts` and `keys` work out what follows from them, `schema` how snapshots describe them, and `reach`
//! what each root needs.

mod annotations;
mod details;
mod expression;
mod facts;
mod fingerprint;
mod forms;
mod hidden;
pub mod initials;
mod keys;
mod local;
mod lower;
mod lowerer;
mod members;
mod models;
mod order;
pub mod ownership;
mod reach;
mod result;
mod schema;
mod stated;
mod syntax;
mod types;

pub use expression::Expr;
pub use forms::missing_adapter;
pub use local::{Clue, clues};
pub use result::{Described, Facts, Plan, Root};
pub use types::*;

use crate::generate::layout::Program;
use std::{collections::BTreeMap, mem::take};

impl<'p> Plan<'p> {
    pub fn new(program: &'p Program) -> Self {
        let (own, mistakes) = stated::of_user(program);
        let all: Vec<_> = own.iter().chain(stated::built_in()).collect();
        let mut lowered = lower::lower(program, &all);
        let mut plan = Self { mistakes, ..Self::without_roots(program, &mut lowered) };
        let candidates = reach::Candidates::new(&plan, &lowered.allocated, &lowered.heirs);
        plan.roots = reach::roots(&plan, &lowered.roots, &candidates);
        reach::add_classes(&mut plan, &lowered.classes, &candidates);
        reach::mark_used(&mut plan);
        // The roots have their fingerprints by now, which nothing that follows is a part of.
        plan.find_elsewhere();
        if !plan.elsewhere.is_empty() {
            plan.described = schema::describe(&plan);
        }
        if !lowered.modelled.is_empty() {
            let mut lowered_without = lower::lower(program, &all[..own.len()]);
            let without = Self::without_roots(program, &mut lowered_without);
            schema::add_declared(&mut plan.described, &without, &lowered.modelled);
        }
        (plan.ordered, plan.ordered_for_migration) = order::find(&plan);
        order::mark_keyed(&mut plan);
        plan
    }

    /// Takes the types out of `lowered`.
    fn without_roots(program: &'p Program, lowered: &mut lower::Lowered) -> Self {
        let mut plan = Self {
            program,
            types: take(&mut lowered.types),
            facts: Vec::new(),
            roots: Vec::new(),
            ordered: Vec::new(),
            ordered_for_migration: Vec::new(),
            described: Described::default(),
            elsewhere: BTreeMap::new(),
            mistakes: Vec::new(),
            unions: take(&mut lowered.unions),
            questions: take(&mut lowered.probes),
        };
        keys::decide(&mut plan);
        plan.facts = facts::derive(&plan);
        plan.described = schema::describe(&plan);
        plan
    }
}
