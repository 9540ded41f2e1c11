//! Turns a snapshot back into an ordinary graph.
//!
//! The validator's survey lists each region that the graph would have on a heap. `restore` is the list of
//! steps from there. No code of the user's types runs, but for allocators and key functions.

mod allocation;
mod containers;
mod controls;
mod copies;
mod own_types;
pub mod owners;
mod pointers;
mod regions;
pub mod roots;
mod shared;
mod surveyed;

pub use allocation::Operators;

use crate::{
    base::{address::Address, error::Result, program::ProgramMemoryMut},
    order,
    read::validate,
    types::tables::Root,
};
use hpvm_format::image::Image;
use own_types::OwnTypes;
use owners::Owners;
use surveyed::Surveyed;

/// Gives the new graph's root. After a failure, all that it has allocated is freed.
#[allow(unsafe_code)]
pub fn restore(image: &Image, root: Root, operators: Operators) -> Result<Address> {
    let (stored, survey) = validate::survey(image, root)?;
    let (checker, root_info) = (&stored.checker, root.ty().root_info()?);
    let snapshot = Surveyed { image, checker, survey: &survey, root_info };
    let own_types = &mut OwnTypes::new(image, checker, root);

    let owners = Owners::find(snapshot, own_types, operators)?;
    let mut copies = regions::copy(snapshot, own_types, &owners, operators)?;
    let controls = shared::make_controls(snapshot, own_types, &copies, operators)?;
    pointers::write(snapshot, &mut copies, &controls)?;
    owners.fit(snapshot, &mut copies)?;
    // SAFETY: the snapshot has been validated, and the pointers have just been written.
    let memory = || unsafe { ProgramMemoryMut::new() };
    order::settle_restored(image, root, |offset| copies.address(offset), memory())?;
    containers::fit(snapshot, own_types, &copies, memory())?;

    let object = copies.address_in(snapshot.root_region()?, image.header.root as usize);
    if let Some(region) = snapshot.lone_root()? {
        roots::remember(*copies.allocations().get(region));
    }
    copies.hand_over();
    // SAFETY: the graph is whole, and is the program's.
    unsafe { controls.hand_over() };
    Ok(object)
}
