//! A set or a map relies on its keys, and a path on its text, so those must not be written to.

use super::values::Change;
use crate::{
    Result,
    refusal::filled,
    schema::{Container, Kind, Schema},
    validate::{Provenance, Region, Survey},
};
use std::ops::Range;

/// Whether a change lies in a key or a read-only container, or in any storage that one owns.
/// `read_only` has the headers of those containers.
pub fn any_changed(
    schema: &Schema,
    survey: &Survey,
    mut read_only: Vec<Range<usize>>,
    changes: &[Change],
) -> Result<bool> {
    let has_keys =
        |kind: &Kind| matches!(kind, Kind::Container(own) if own.shape.key_size().is_some());
    if changes.is_empty()
        || (read_only.is_empty() && !schema.types.iter().any(|ty| has_keys(&ty.kind)))
    {
        return Ok(false);
    }
    read_only.sort_unstable_by_key(|header| header.start);
    let is_read_only = |at: usize| {
        let before = read_only.partition_point(|header| header.start <= at);
        read_only[..before].last().is_some_and(|header| at < header.end)
    };
    // An owner is found before its storage.
    let mut order = filled(survey.regions.len(), 0)?;
    survey.regions.iter().enumerate().for_each(|(index, region)| order[region.found] = index);
    // For each region, the end of the bytes at its start that must not change.
    let mut fixed_ends = filled(order.len(), 0)?;
    let is_fixed = |fixed_ends: &[usize], at| {
        survey.holding(at).is_some_and(|index| at < fixed_ends[index]) || is_read_only(at)
    };
    for index in order {
        let region = &survey.regions[index];
        if let Provenance::Owned { by, container, .. } = region.provenance {
            fixed_ends[index] = match schema[container].kind {
                _ if is_fixed(&fixed_ends, by) => region.end(),
                Kind::Container(container) => key_end(region, container),
                _ => 0,
            };
        }
    }
    Ok(changes.iter().any(|change| is_fixed(&fixed_ends, change.at)))
}

/// An element starts with its key, and only a node's links come before that.
fn key_end(region: &Region, container: Container) -> usize {
    region.element.and(container.shape.key_size()).map_or(0, |key_size| region.first + key_size)
}
