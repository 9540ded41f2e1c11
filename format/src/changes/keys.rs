//! A set or a map relies on its keys, and a path on its text, so those must not be written to.

use super::values::Change;
use crate::{
    Result,
    refusal::filled,
    validate::{Source, Survey},
};
use std::ops::Range;

/// Whether a change lies in one of `keys`, or in any storage that one owns.
pub fn any_changed(
    survey: &Survey,
    mut keys: Vec<Range<usize>>,
    changes: &[Change],
) -> Result<bool> {
    if keys.is_empty() || changes.is_empty() {
        return Ok(false);
    }
    keys.sort_unstable_by_key(|range| range.start);
    // A path may lie in a key.
    keys.dedup_by(|inner, outer| inner.start < outer.end);
    let is_in_key = |at: usize| {
        keys[..keys.partition_point(|range| range.start <= at)]
            .last()
            .is_some_and(|range| at < range.end)
    };
    // An owner is found before its storage.
    let mut order = filled(survey.regions.len(), 0)?;
    survey.regions.iter().enumerate().for_each(|(index, region)| order[region.found] = index);
    let mut is_owned_by_key = filled(order.len(), false)?;
    let belongs_to_key = |is_owned_by_key: &[bool], at| {
        is_in_key(at) || survey.holding(at).is_some_and(|index| is_owned_by_key[index])
    };
    for index in order {
        if let Source::Owned { by, .. } = survey.regions[index].source {
            is_owned_by_key[index] = belongs_to_key(&is_owned_by_key, by);
        }
    }
    Ok(changes.iter().any(|change| belongs_to_key(&is_owned_by_key, change.at)))
}
