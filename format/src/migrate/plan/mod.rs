//! Works out a conversion for each pair of a stored type and the reader's. It looks at no value.
//!
//! `planner` has the table, and `values` chooses the rule for a pair. The other rules are in `records`,
//! `sums`, `collections` and `pointers`, and `renames` refuses what may be one. `defaults` serves what the
//! snapshot lacks, from `prototypes`. `blocks` pairs the
//! classes. `programs` shortens each conversion, and `verdict` draws the conclusions from all of them.

mod blocks;
mod collections;
mod defaults;
mod planner;
mod pointers;
mod programs;
mod prototypes;
mod records;
mod renames;
mod sums;
mod values;
mod verdict;

use super::{
    conversion::Plan,
    target::{Program, Target},
};
use crate::{schema::TypeId, validate::Checker};
use planner::{Common, Planner};
use std::collections::HashMap;

/// Also gives the type and the id of each class that the steps name.
///
/// A snapshot may hold a type that the reader only ever points into. `target` gets a copy of each such.
pub fn plan(
    checker: Checker,
    target: &mut Target,
    program: &dyn Program,
) -> (Plan, Vec<(TypeId, u64)>) {
    let attempt = |target: &Target, adopted: &HashMap<TypeId, TypeId>| {
        let common =
            Common { target, program, classes: Default::default(), prototypes: Default::default() };
        let (conversions, unknown) =
            Planner::new(&common, &checker, false).finish(target.root, adopted);
        (conversions, unknown, common.classes.into_inner())
    };
    let (mut conversions, unknown, mut classes) = attempt(target, &HashMap::new());
    if let Some(adopted) = blocks::adopt(checker.schema(), &unknown, &mut target.schema) {
        (conversions, _, classes) = attempt(target, &adopted);
    }
    (conversions.of(checker), classes)
}
