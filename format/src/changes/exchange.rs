//! Notices objects that have been exchanged in a view.
//!
//! Swapping two pointers to objects of one shape, or sorting a list, gives the same bytes as laying
//! the graph out in another order and changing its values. Writing those values back would make the
//! original equal to the snapshot, but by moving values between objects, behind the back of whatever
//! points to them. Only the values can tell the two apart: an exchange leaves them at their offsets.

use super::pairing::{Pairing, Sides};
use crate::{WORD, validate::Survey};

/// Values that have all been overwritten fit both readings about equally well, by chance. This
/// margin keeps that from counting as evidence.
const MARGIN: usize = 2;

/// Whether the two snapshots have one layout, in which the pairing has only permuted like regions,
/// and their bytes are those of the regions at their offsets rather than of their counterparts.
pub fn is_evident(sides: &Sides, survey: &Survey, pairing: &Pairing) -> bool {
    let (fresh, changed) = (sides.fresh.image(), sides.changed.image());
    if !pairing.has_moved() || pairing.faults() > 0 || fresh.objects_end() != changed.objects_end()
    {
        return false;
    }
    let (mut by_offset, mut by_pointer) = (0, 0);
    for (index, region) in survey.regions.iter().enumerate() {
        let Some(start) = pairing.counterpart(index).filter(|&start| start != region.start) else {
            continue;
        };
        let there = survey.holding(start).or_else(|| survey.ending_at(start));
        let there = there.map(|index| &survey.regions[index]);
        if there.is_none_or(|there| {
            (there.start, there.len, there.element) != (start, region.len, region.element)
        }) {
            return false;
        }
        let [new, at_offset, paired] = [(changed, start), (fresh, start), (fresh, region.start)]
            .map(|(image, start)| image.bytes[start..][..region.len].chunks(WORD));
        for (word, (new, (at_offset, paired))) in new.zip(at_offset.zip(paired)).enumerate() {
            if at_offset == paired || fresh.is_relocated(region.start + word * WORD) {
                continue;
            }
            for (new, (at_offset, paired)) in new.iter().zip(at_offset.iter().zip(paired)) {
                by_offset += usize::from(new == at_offset && new != paired);
                by_pointer += usize::from(new == paired && new != at_offset);
            }
        }
    }
    by_offset > MARGIN * by_pointer
}
