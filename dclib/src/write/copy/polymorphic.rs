//! Objects whose class is known only from their vtable pointer.

use super::{classes::Vtable, copier::Copier};
use crate::{
    base::{
        address::Address,
        error::{Code, Error, Result},
        os::modules,
    },
    types::{
        classes,
        tables::{Root, Type},
        twins,
    },
    write::{field_path::path_to, raw::Task},
};
use hpvm_format::WORD;

/// `None` if what lies at `object` is no vtable pointer, as in freed memory.
#[inline(always)]
fn identify(copier: &mut Copier, site: Type, object: Address) -> Result<Option<Vtable>> {
    let address = copier.memory().read::<Address>(object);
    match copier.classes().vtable(address) {
        Some(known) => Ok(Some(known)),
        None => learn(copier, site, object, address),
    }
}

#[cold]
fn learn(
    copier: &mut Copier,
    site: Type,
    object: Address,
    address: Address,
) -> Result<Option<Vtable>> {
    let (memory, root) = (copier.memory(), copier.root());
    let to_top = Address(address.0.wrapping_sub(2 * WORD));
    if !address.0.is_multiple_of(WORD)
        || modules::bytes_from(to_top).is_none_or(|room| room < 2 * WORD)
    {
        return Ok(None);
    }
    let offset = memory.read::<usize>(to_top).wrapping_neg();
    if offset > u32::MAX as usize {
        return Ok(None);
    }
    let first = memory.read::<Address>(Address(object.0 - offset));
    let class =
        classes::starting_with(first, root).ok_or_else(|| unknown_class(root, site, first))?;
    let vtable = Vtable { address, class, offset, index: None };
    copier.classes().set_vtable(vtable).map(|()| Some(vtable))
}

fn unknown_class(root: Root, site: Type, vtable: Address) -> Error {
    let class = modules::class_name(vtable)
        .map_or("a class without RTTI".into(), |name| format!("`{name}`"));
    Error::new(
        Code::UnknownClass,
        format!(
            "{} leads to an object of {class}, which no file has described; include \
             hpvm_dclib.hpp in a file that has the class's definition, and run hetero-dc on it",
            path_to(root, site)
        ),
    )
}

/// The start and the type of the whole object that `object` is a polymorphic part of.
#[inline(always)]
pub fn whole_object(
    copier: &mut Copier,
    site: Type,
    object: Address,
) -> Result<Option<(Address, Type)>> {
    Ok(identify(copier, site, object)?.map(|Vtable { class, offset, .. }| {
        copier.out.require_align(class.root().align());
        (Address(object.0 - offset), class.root().ty())
    }))
}

/// At rest the slot is zero, and a table says what belongs there.
#[inline(always)]
pub fn copy_vtable_pointer(copier: &mut Copier, Task { ty: site, at, from, .. }: Task) -> Result {
    let vtable = identify(copier, site, from)?.ok_or_else(|| {
        copier.bad_field(site, "is not a live object: it has no vtable; construct it first")
    })?;
    let index = vtable.index.map_or_else(|| list_class(copier, vtable), Ok)?;
    copier.out.store(at, 0);
    copier.classes().add_symbol(at, index, (vtable.address - vtable.class.vtables()) as u32)
}

#[cold]
fn list_class(copier: &mut Copier, vtable: Vtable) -> Result<u32> {
    let ty = copier.blocks().number(vtable.class.root().ty())?;
    let index = copier.classes().index_of(twins::id_to_store(vtable.class)?, ty)?;
    copier.classes().set_vtable(Vtable { index: Some(index), ..vtable }).map(|()| index)
}
