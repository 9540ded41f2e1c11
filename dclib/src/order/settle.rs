//! Finds a graph's containers, and mends those that are out of order.

use super::{
    arrays::{Moved, Moves, Reference},
    judge::{Fault, Judge, Sender, Stage, Verdict},
    plan::{Array, Layout, Ordered, Plan},
};
use crate::base::{
    address::Address,
    error::{self, Code, Error, Result, TryGrow},
    program::{ProgramMemory, ProgramMemoryMut},
};
use hpvm_format::{containers::hash::Table, image::Image, validate::Trust};
use std::rc::Rc;

/// One container's function may search another container, so they are gone over until none changes.
const MOST_PASSES: usize = 16;
/// Its number among the reasons to warn about a type.
const WARNING: u32 = 31;

/// A snapshot's objects, where they can be used.
pub trait Objects {
    fn image(&self) -> Image<'_>;

    fn address(&self, offset: usize) -> Result<Address>;

    /// The snapshot's start, if they lie in it.
    fn snapshot(&self) -> Option<Address>;
}

struct Found<'a> {
    ordered: &'a Ordered,
    offset: usize,
    at: Address,
}

/// One that is part of a key, or of a function, comes before the container that has it.
fn find<'a>(plan: &'a Plan, objects: &impl Objects) -> Result<Vec<Found<'a>>> {
    let mut all = Vec::new();
    for (offset, ty) in plan.search.find(&objects.image())?.into_iter().rev() {
        if let Some(ordered) = &plan.containers[ty.index()] {
            all.try_push(Found { ordered, offset, at: objects.address(offset)? })?;
        }
    }
    Ok(all)
}

fn judge(objects: &impl Objects, memory: ProgramMemory, (sender, stage): (Sender, Stage)) -> Judge {
    let image = objects.image();
    let (has_forms, has_untracked) = (image.has_forms(), image.header.untracked > 0);
    let addresses =
        objects.snapshot().map_or([0; 2], |start| [start.0, start.0 + image.bytes.len()]);
    Judge { memory, sender, stage, has_forms, has_untracked, addresses }
}

/// Refuses what `settle` would change.
pub fn check(plan: &Plan, objects: &impl Objects, memory: ProgramMemory) -> Result {
    let (judge, mut keys) = (judge(objects, memory, (Sender::Unknown, Stage::Unbuilt)), Vec::new());
    for found in find(plan, objects)? {
        match judge.verdict(found.ordered, found.at, &mut keys) {
            Ok(Verdict::Agrees | Verdict::Doubtful(_)) => {}
            other => {
                return Err(refusal(plan, objects, &found, other.err().unwrap_or(Fault::OnDevice)));
            }
        }
    }
    Ok(())
}

/// Refuses a table whose hashes differ between two copies of one snapshot.
pub fn check_hashes(
    plan: &Plan,
    [own, other]: [&impl Objects; 2],
    memory: ProgramMemory,
) -> Result {
    let (judge, mut keys) = (judge(own, memory, (Sender::Unknown, Stage::Unbuilt)), Vec::new());
    for found in find(plan, own)?.iter().filter(|found| found.ordered.hashes_addresses()) {
        let places = [found.at, other.address(found.offset)?];
        let fault = match places.map(|at| judge.hash_sum(found.ordered, at, &mut keys)) {
            [Ok(here), Ok(there)] if here == there => continue,
            [Err(fault), _] | [_, Err(fault)] => fault,
            _ => Fault::HashesAddresses,
        };
        return Err(refusal(plan, own, found, fault));
    }
    Ok(())
}

#[derive(Default)]
pub struct Settled {
    pub has_changed: bool,
    /// Of flat containers' elements, in the order in which they were made.
    pub moves: Vec<Moves>,
}

/// After a failure the graph is still whole.
pub fn settle(
    plan: &Plan,
    objects: &impl Objects,
    mut memory: ProgramMemoryMut,
    (sender, stage): (Sender, Stage),
) -> Result<Settled> {
    let (judge, mut all) = (judge(objects, *memory, (sender, stage)), find(plan, objects)?);
    let (mut keys, mut references, mut settled) = (Vec::new(), None, Settled::default());
    for pass in 1.. {
        let (mut arrays, mut changed, mut failure, mut doubts) =
            (Vec::new(), None, None, Vec::new());
        for (index, found) in all.iter().enumerate() {
            let mended = match judge.verdict(found.ordered, found.at, &mut keys) {
                Ok(Verdict::Agrees) => continue,
                Ok(Verdict::Doubtful(fault)) => {
                    doubts.try_push((found, fault))?;
                    continue;
                }
                // A rebuilt object may point into itself.
                Ok(_)
                    if (stage == Stage::Built || plan.has_distances)
                        && matches!(found.ordered.layout, Layout::Flat(_)) =>
                {
                    Err(Fault::Immovable)
                }
                Ok(verdict) => mend(&mut memory, (index, found), verdict, &mut arrays),
                Err(fault) => Err(fault),
            };
            match mended {
                Ok(()) => changed = Some(found),
                Err(fault) => failure = failure.or(Some((found, fault))),
            }
        }
        settled.has_changed |= changed.is_some();
        match (changed, failure) {
            (None, None) => {
                for (found, fault) in doubts {
                    if found.ordered.keys.ty().first_report(WARNING) {
                        let doubt = refusal(plan, objects, found, fault);
                        error::print(format_args!("warning: {}", doubt.message()));
                    }
                }
                break;
            }
            (None, Some((found, fault))) => return Err(refusal(plan, objects, found, fault)),
            (Some(found), _) if pass == MOST_PASSES => {
                return Err(refusal(plan, objects, found, Fault::Unsettled));
            }
            _ if arrays.is_empty() => continue,
            _ => {}
        }
        let moves = Moves::new(arrays, objects.snapshot());
        let references = match &mut references {
            Some(known) => known,
            unknown => unknown.insert(references_of(plan, objects)?),
        };
        if let Some(index) = moves.immovable(&memory, references, &objects.image()) {
            return Err(refusal(plan, objects, &all[index], Fault::Immovable));
        }
        let (slots, bitmap) = (moves.slots(&objects.image())?, objects.image().objects_end());
        moves.apply(&mut memory, references, (&slots, bitmap))?;
        all.iter_mut().for_each(|found| found.at = moves.new_address(found.at));
        settled.moves.try_push(moves)?;
    }
    Ok(settled)
}

fn references_of(plan: &Plan, objects: &impl Objects) -> Result<Vec<Reference>> {
    let mut all = Vec::new();
    for reference in plan.stored.checker.references(&objects.image())? {
        all.try_push((objects.address(reference.slot)?, reference.len))?;
    }
    Ok(all)
}

/// Links nodes at once. A flat container's vectors are added to `arrays`, to be moved together.
fn mend(
    memory: &mut ProgramMemoryMut,
    (owner, found): (usize, &Found),
    verdict: Verdict,
    arrays: &mut Vec<Moved>,
) -> std::result::Result<(), Fault> {
    match (&found.ordered.layout, verdict) {
        (Layout::Table { header, library, nodes }, Verdict::Relink(order)) => {
            if let Some(table) = Table::read(&**memory, *library, found.at + *header) {
                let Ok(()) = table.relink(memory, nodes, &order);
            }
        }
        (Layout::Tree { header, tree, key_offset }, Verdict::Sort(keys)) => {
            let node = |rank: usize| Address(keys[rank].0 - key_offset);
            let Ok(()) = tree.link(memory, found.at + *header, keys.len(), node);
        }
        (Layout::Flat(own), Verdict::Sort(keys)) => {
            let elements = |array: &Array| array.elements(memory, found.at);
            // No validation holds a flat map's values to the number of its keys.
            if own.iter().any(|array| elements(array).1 != keys.len() * array.element_size) {
                return Err(Fault::Immovable);
            }
            let mut new_indexes = Vec::new();
            new_indexes.try_grow_to(keys.len(), 0)?;
            for (index, &key) in keys.iter().enumerate() {
                new_indexes[(key - elements(&own[0]).0) / own[0].element_size] = index;
            }
            let new_indexes = Rc::new(new_indexes);
            arrays.try_reserve(own.len())?;
            arrays.extend(own.iter().map(|array| Moved {
                owner,
                first_slot: found.at + array.header,
                first: elements(array).0,
                element_size: array.element_size,
                new_indexes: new_indexes.clone(),
            }));
        }
        _ => return Err(Error::internal("a verdict is for another container").into()),
    }
    Ok(())
}

#[cold]
fn refusal(plan: &Plan, objects: &impl Objects, found: &Found, fault: Fault) -> Error {
    let problem = match fault {
        Fault::Other(error) => return error,
        Fault::Thrown => {
            "has a hash or a comparison that has thrown an exception for its keys; set up what that \
             function needs before the snapshot is read"
        }
        Fault::NullKeys => {
            "has null pointers in its keys, which its hash or comparison might follow, so they cannot \
             be put in this process's order; set `trusted` in the options if you trust the sender"
        }
        Fault::EqualKeys => {
            "has keys that this process's comparison takes for equal; set up what that comparison needs \
             before the snapshot is read, or use a multiset or a multimap"
        }
        Fault::MergedKeys => {
            "has keys that are equal without the fields that the migration has dropped; keep those, or use a \
             multi container"
        }
        Fault::Unsettled => {
            "has a hash or a comparison that gives other answers each time; make it depend on nothing \
             that changes"
        }
        Fault::Immovable => {
            "must be sorted again, but its elements cannot be moved: an iterator or a span leads to \
             them, they are polymorphic, packed or rebuilt, or its keys and values differ in number; use \
             std::set or std::map"
        }
        Fault::HashesAddresses => {
            "is hashed by address, so it has to be linked again wherever it lands, which neither a \
             device nor a borrowed message does; use std::set or std::map"
        }
        Fault::OnDevice => {
            "is in another process's order, and no device can mend that; pass the bytes to hpvm::open \
             first, and upload the view"
        }
    };
    let (checker, image) = (&plan.stored.checker, objects.image());
    let field = checker.survey(&image, Trust::Own).map_or_else(
        |_| found.ordered.keys.ty().name().into_owned(),
        |survey| checker.path_to(&image, &survey, found.offset),
    );
    Error::new(Code::Unsupported, format!("`{field}` {problem}"))
}
