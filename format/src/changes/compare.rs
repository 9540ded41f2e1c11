//! Runs the steps of a comparison, and words its refusals.

use super::{
    exchange,
    pairing::{Pairing, Sides},
    set::Changes,
    tables,
    values::{self, Found, Stop},
};
use crate::{
    Cause, Refusal, Result,
    image::Image,
    validate::{Checker, Trust},
    value::Snapshot,
};

/// `checker` is that of `fresh`, whose root has the type of `changed`'s.
pub fn between<'a>(
    checker: &'a Checker,
    fresh: &Image<'a>,
    changed: &Image<'a>,
) -> Result<Changes<'a>> {
    checker.validate(fresh, Trust::Own)?;
    let [fresh, changed] = [fresh, changed].map(|image| Snapshot::new(image, checker));
    let sides = Sides { fresh, changed };
    let found = pair_and_compare(&sides).map_err(|stop| match stop {
        Stop::Shape(what) => shape_changed(&what),
        Stop::Other(refusal) => refusal,
    })?;
    if found.has_changed_key {
        return Err(shape_changed("a key of a set or a map, or a path, has changed"));
    }
    Ok(found.changes.sorted())
}

fn pair_and_compare<'a>(sides: &Sides<'a>) -> std::result::Result<Found<'a>, Stop> {
    let by_offset = Pairing::by_offset(sides)?;
    // If all pointers are the same, following them would pair each region with its own offset.
    if let Some(pairing) = by_offset.as_ref().filter(|pairing| pairing.faults() == 0) {
        return compare(sides, pairing);
    }
    let survey = sides.fresh.checker().survey(sides.fresh.image(), Trust::Own)?;
    let pairing = Pairing::from_roots(sides, &survey)?;
    let fault = if exchange::is_evident(sides, &survey, &pairing) {
        None
    } else {
        match compare(sides, &pairing) {
            Err(fault @ Stop::Shape(_)) => Some(fault),
            result => return result,
        }
    };

    // The shapes differ, and what remains is to say how. Past a wrong pointer the walk from the
    // roots pairs the wrong objects, so it may blame a sound pointer. If the two snapshots have one
    // layout, pairing by offset blames the pointer that has changed.
    let Some(by_offset) = by_offset else {
        return Err(Stop::Shape("they have different numbers of objects or elements".into()));
    };
    match fault {
        Some(fault)
            if pairing.faults() < by_offset.faults() && tables::agree(sides, &by_offset)? =>
        {
            Err(fault)
        }
        _ => compare(sides, &by_offset),
    }
}

fn compare<'a>(sides: &Sides<'a>, pairing: &Pairing) -> std::result::Result<Found<'a>, Stop> {
    // Wrong pointers leave the tables unmatched too, and make for a better message.
    let is_sound = pairing.faults() == 0;
    if (is_sound || !pairing.has_moved()) && !tables::agree(sides, pairing)? {
        return Err(Stop::Shape("their objects differ in type or size".into()));
    }
    let found = values::compare(sides, pairing)?;
    // The pointers that no field accounts for are the links inside containers.
    let fault = || Stop::Shape("a container's elements are linked in another order".into());
    is_sound.then_some(found).ok_or_else(fault)
}

fn shape_changed(what: &str) -> Refusal {
    Refusal::new(
        Cause::ShapeChanged,
        format!(
            "the snapshot and the graph differ in shape, so nothing was written: {what}; only \
             values can be written back, so use restore to get the snapshot's own graph"
        ),
    )
}
