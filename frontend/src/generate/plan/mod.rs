//! What each byte of each type means to a snapshot.
//!
//! `lower` turns layouts into the few kinds of `types`, asking `models` about library types. `facts`
//! and `keys` work out what follows from them, `schema` how snapshots describe them, and `reach`
//! what each root needs.

mod annotations;
mod details;
mod expression;
mod facts;
mod fingerprint;
mod forms;
mod hidden;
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
mod types;

pub use expression::Expr;
pub use forms::missing_adapter;
pub use local::{Clue, clues};
pub use result::{Described, Facts, Plan, Root};
pub use types::*;

use crate::generate::layout::Program;

impl<'p> Plan<'p> {
    pub fn new(program: &'p Program) -> Self {
        let lowered = lower::lower(program);
        let mut plan = Self {
            program,
            types: lowered.types,
            facts: Vec::new(),
            roots: Vec::new(),
            ordered: Vec::new(),
            described: Described::default(),
            unions: lowered.unions,
            questions: lowered.probes,
        };
        keys::decide(&mut plan);
        plan.facts = facts::derive(&plan);
        plan.described = schema::describe(&plan);
        let candidates = reach::Candidates::new(&plan, &lowered.allocated, &lowered.heirs);
        plan.roots = reach::roots(&plan, &lowered.roots, &candidates);
        reach::add_classes(&mut plan, &lowered.classes, &candidates);
        reach::mark_used(&mut plan);
        plan.ordered = order::find(&plan);
        order::mark_keyed(&mut plan);
        plan
    }
}
