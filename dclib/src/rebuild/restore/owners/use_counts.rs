//! Gives each object that counts its owners the number that it has in the new graph. The stored count
//! includes the owners that were outside the snapshot.

use super::{
    super::source::Source,
    fields::{Found, Pointer},
    reports::{Reports, Topic},
    sought::Sought,
};
use crate::{
    base::error::{Result, TryGrow},
    types::ownership::{Basis, Part},
};
use hpvm_format::{
    WORD,
    schema::{Relation, Schema, TypeId},
};

#[derive(Clone, Copy)]
pub struct Change {
    pub at: usize,
    pub size: usize,
    pub value: usize,
}

/// The pointers to one object.
#[derive(Clone, Copy, Default)]
struct Tally {
    owners: usize,
    /// Nothing says whether they are counted.
    unsure: usize,
}

pub fn changes(source: &Source, sought: &Sought, found: &Found) -> Result<Vec<Change>> {
    let Source { image, checker, .. } = source;
    let mut counts = Vec::new();
    found.use_counts.iter().try_for_each(|&count| counts.try_push((count, Tally::default())))?;
    counts.sort_unstable_by_key(|(count, _)| count.site.at);
    counts.dedup_by_key(|(count, _)| count.site.at);
    for pointer in found.pointers.iter().filter(|pointer| image.is_relocated(pointer.site.at)) {
        let Some(at) = count_of(source, sought, found, pointer) else { continue };
        let Ok(index) = counts.binary_search_by_key(&at, |(count, _)| count.site.at) else {
            continue;
        };
        let tally = &mut counts[index].1;
        match pointer.ownership.and_then(|own| Some((own.part()?, own.knows_release()))) {
            Some((Part::Shares, _) | (Part::Owns, true)) => tally.owners += 1,
            Some((Part::Borrows, _)) => {}
            _ => tally.unsure += 1,
        }
    }

    let (mut changes, mut reports) = (Vec::new(), Reports::new(source, Topic::UseCount));
    let root = source.root_block();
    for (count, Tally { owners, unsure }) in counts {
        let (at, size) = (count.site.at, checker.schema()[count.ty].size.clamp(1, WORD));
        let stored = image.integer(at, size, false) as usize;
        // The caller, or whatever the object lies in, takes over the outside owners' part.
        let alone = source.blocks.holding(at);
        let alone =
            alone.filter(|(_, own)| own.origin_if_free().is_some() && source.count(own) == 1);
        let is_held = alone.is_none_or(|(index, _)| Some(index) == root) || owners + unsure == 0;
        let sure = owners + usize::from(is_held && stored > owners);
        if count.basis >= Basis::Seen {
            // A count that is too high only leaks.
            let value = stored.clamp(sure, sure + unsure);
            if unsure > 0 && value > sure {
                reports.warn(
                    count.site,
                    "may count pointers of which nothing says whether they own its object; mark each \
                     pointer to that type HPVM_SHARES or HPVM_BORROWS",
                );
            }
            if value != stored {
                changes.try_push(Change { at, size, value })?;
            }
        } else if owners + unsure > 0
            && alone
                .and_then(|(_, own)| own.element())
                .is_some_and(|ty| is_a(checker.schema(), ty, count.site.record))
            && (owners > 0 || count.basis == Basis::Likely)
            && stored > if owners > 0 { sure } else { sure + unsure }
        {
            reports.warn(
                count.site,
                "looks like a count of its object's owners, and includes some outside the snapshot, \
                 so the object would never be freed; mark it HPVM_USE_COUNT and the pointers that it \
                 counts HPVM_SHARES, or mark it HPVM_PLAIN if it is some other number",
            );
        }
    }
    Ok(changes)
}

/// Whether `ty` is `base`, or is derived from it. It recurses on how types nest.
fn is_a(schema: &Schema, ty: TypeId, base: TypeId) -> bool {
    ty == base || schema[ty].members().any(|own| own.name.is_empty() && is_a(schema, own.ty, base))
}

/// The offset of the use count of the object that a pointer leads to.
fn count_of(source: &Source, sought: &Sought, found: &Found, pointer: &Pointer) -> Option<usize> {
    let (schema, target) = (source.schema(), source.image.target(pointer.site.at));
    let (_, offset) = sought.use_count_in[pointer.target?.index()]?;
    // Only the whole object's class knows where a virtual base lies.
    let in_whole = || {
        let &(start, ty) =
            found.wholes[..found.wholes.partition_point(|own| own.0 <= target)].last()?;
        let (_, offset) = sought.use_count_in[ty.index()]?;
        (target - start < schema[ty].size).then_some(start + offset)
    };
    let has_virtual_base =
        schema[pointer.target?].members().any(|own| own.relation == Relation::OwnPart);
    has_virtual_base.then(in_whole).flatten().or(target.checked_add(offset))
}
