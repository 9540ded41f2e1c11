//! Turns a snapshot back into an ordinary graph.
//!
//! | module | does |
//! | --- | --- |
//! | `plan`, `steps`, `own_types` | work out, once for each root type, what each type needs |
//! | `source`, `regions` | read the snapshot's tables |
//! | `owners` | finds what the program's own fields say of freeing, capacities and use counts |
//! | `allocators`, `allocation`, `copies` | give each block and each piece of storage its memory |
//! | `walk` | runs the steps, which copy the containers |
//! | `pointers`, `shared`, `controls`, `deleters` | write the other pointers, and make control blocks |
//! | `containers` | sorts and checks what depends on the new addresses |
//!
//! No code of the user's types runs, but for allocators, key functions and each `stored_as`.

mod allocation;
mod allocators;
mod containers;
mod controls;
mod copies;
mod deleters;
mod own_types;
pub mod owners;
mod plan;
mod pointers;
mod regions;
pub mod roots;
mod shared;
mod source;
mod steps;
mod walk;

pub use allocation::Operators;

use crate::{
    base::{
        address::Address,
        error::{Code, Error, Result},
        program::ProgramMemoryMut,
    },
    order::{self, Stage},
    read::{built::Built, live},
    types::{stored::StoredSchema, tables::Root},
};
use allocation::{Allocation, Allocations};
use allocators::Chooser;
use controls::Controls;
use copies::Copies;
use hpvm_format::{image::Image, validate::Trust};
use owners::Owners;
use plan::Plan;
use regions::Region;
use source::Source;
use walk::Walk;

/// Longer lists are not kept for the next graph.
const KEPT_ENTRIES: usize = 256;

/// Gives the new graph's root. After a failure, all that it has allocated is freed.
///
/// Bytes that this process has written or validated are `trusted`, and are only checked for bounds.
pub fn restore(
    image: &Image,
    is_trusted: bool,
    root: Root,
    operators: Operators,
) -> Result<Address> {
    let stored = StoredSchema::of(image)?;
    stored.check_types(image, root)?;
    live::check_unchanged(image)?;
    if !is_trusted {
        stored.check_vtables(image, &stored.checker.validate(image, Trust::Own)?)?;
    }
    let plan = &*Plan::of(image, stored, root, operators)?;
    let allocations = plan.allocations.take().unwrap_or_else(|| Allocations::new(operators).into());
    let mut copies = Copies::new(Source::new(image, &plan.stored.checker), memory(), allocations);
    let has_only_containers = !plan.has_pointers
        && image.header.symbols == 0
        && plan.sought.is_empty()
        && !order::may_have_keys(&image.header, root);
    let object = match copies.source.only_block().filter(|_| has_only_containers) {
        Some(block) => rebuild_containers(plan, &mut copies, block)?,
        None => rebuild_any(plan, &mut copies, root)?,
    };
    if copies.allocations.hand_over() <= KEPT_ENTRIES {
        plan.allocations.set(Some(copies.allocations));
    }
    Ok(object)
}

#[allow(unsafe_code)]
fn memory() -> ProgramMemoryMut {
    // SAFETY: it is only given addresses in the copies, within the lengths that they were made with.
    unsafe { ProgramMemoryMut::new() }
}

/// For a root that owns all the rest through containers, so that nothing is ever looked up.
#[inline(always)]
fn rebuild_containers<'a>(
    plan: &'a Plan,
    copies: &mut Copies<'a>,
    mut block: Region,
) -> Result<Address> {
    let (choice, count) = Chooser::new(plan, None).choose(&copies.source, &block, true, None)?;
    let bytes = &copies.source.image.bytes[block.start..block.end()];
    block.copy = copies.allocations.add(&choice, (bytes, 0), count)?;
    let mut walk = Walk::new(plan, copies, false);
    walk.block(&block)?;
    containers::fit(plan, &walk.noted, memory())?;
    roots::remember(Allocation { start: block.copy, len: block.len, choice });
    Ok(block.copy)
}

#[inline(never)]
fn rebuild_any<'a>(plan: &'a Plan, copies: &mut Copies<'a>, root: Root) -> Result<Address> {
    let image = copies.source.image;
    copies.source.read_tables()?;
    let mut owners = Owners::find(&plan.sought, plan.operators, &mut copies.source)?;
    let chooser = Chooser::new(plan, lone_root(plan, &copies.source)?);
    let root_choice = chooser.copy_blocks(copies, owners.as_mut())?;
    let mut walk = Walk::new(plan, copies, true);
    walk.all_blocks()?;
    let Walk { pointers, noted, .. } = walk;
    let groups = pointers.map_or(Ok(Default::default()), |own| own.finish(copies))?;
    // The walk may have met the root's owner.
    let lone_root = lone_root(plan, &copies.source)?;

    pointers::write_vtables(copies)?;
    let controls = groups.finish(chooser, copies, owners.as_ref())?;
    owners.iter().try_for_each(|owners| owners.fit(&plan.own_types, copies))?;
    order::settle_restored(
        image,
        root,
        |offset| copies.address(offset),
        (memory(), Stage::Unbuilt),
    )?;
    containers::fit(plan, &noted, memory())?;

    let at = image.header.root as usize;
    let object = match copies.source.root_block() {
        Some(index) => copies.source.blocks.list()[index].address(at),
        None => copies.address(at)?,
    };
    let built = Built::in_restored(image, root, |offset| copies.address(offset))?;
    if let Some((index, choice)) = lone_root.zip(root_choice) {
        let start = copies.source.blocks.list()[index].copy;
        roots::remember(Allocation { start, len: copies.room(index), choice });
    }
    controls.into_iter().for_each(Controls::hand_over);
    built.hand_over();
    Ok(object)
}

/// The root's block, unless the root is a part of something else, or something owns it.
#[inline]
fn lone_root(plan: &Plan, source: &Source) -> Result<Option<usize>> {
    match source.lone_root() {
        // Where no type leads back to the root, the caller has no other way to free the graph.
        None if !plan.root_info.may_be_a_part => Err(Error::new(
            Code::Unsupported,
            "cannot restore a root that is only a part of another object in the snapshot; take the snapshot of that whole object",
        )),
        found => Ok(found),
    }
}
