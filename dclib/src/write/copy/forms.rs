//! Copies an object that has a `stored_as`. Its own place is left zero, and its stored form becomes a block.

use super::{
    copier::Copier,
    leftovers::Doubt,
    regions::{Origin, Region},
};
use crate::{
    base::{
        address::Address,
        error::{Code, Error, Result, TryGrow},
    },
    types::{classes::ClassId, forms::Form},
    write::{field_path::path_to, raw::Task},
};
use hpvm_format::{
    image::{self, Class},
    schema::Kind,
};

pub fn copy_rebuilt(
    copier: &mut Copier,
    object @ Task { ty, at, from, .. }: Task,
    form: Form,
) -> Result {
    copier.out.bytes(at, ty.size()).fill(0);
    let is_in_scratch = copier.state.temporaries.scratch.contains(&from);
    let is_left_out =
        is_in_scratch && copier.memory().bytes(from, ty.size()).iter().all(|&byte| byte == 0);
    if is_in_scratch && matches!(ty.stored()?.kind, Kind::Rebuilt { is_optional: true, .. }) {
        // A hook that assigns such a library type gets its bytes.
        copier.copy_bytes(at, from, ty.size());
        return if is_left_out { Ok(()) } else { copier.doubt(ty, Doubt::HookedAddress) };
    }
    if let (Some(list), 0) = (&mut copier.state.forms.passed_over, copier.state.temporaries.depth) {
        return list.try_push((form.usable().unwrap_or(form), from));
    }
    if copier.copies().is_planned() {
        copier.state.forms.planned.try_reserve(1)?;
        if !copier.state.forms.planned.insert(at) {
            return Ok(());
        }
    }
    let (stored, ty) = (stored_form(copier, object, form, is_left_out)?, ty.required_element()?);
    let form_at = copier.reserve_listed(ty.size(), Some(ty), image::Origin::New, ty.align())?;
    copier.classes().index_of(ClassId(Class::FORMS.id), Class::FORMS.ty)?;
    copier.state.forms.links.try_push((form_at, at))?;
    let task = Task::one(ty, form_at, stored);
    if copier.out.is_noted(ty) {
        copier.record_owned(Region::of(task, Origin::Owned, false), ty)?;
    }
    copier.fill(task)
}

fn stored_form(
    copier: &mut Copier,
    object: Task,
    form: Form,
    is_left_out: bool,
) -> Result<Address> {
    // A hook's local may lie where an earlier one did.
    let key = (copier.state.temporaries.depth == 0).then(|| (object.from, object.ty.fingerprint()));
    if let Some(&known) = key.and_then(|key| copier.state.forms.of_objects.get(&key)) {
        return Ok(known);
    }
    let unseen =
        || "no file both sees its class and takes or uses a snapshot that leads to it".into();
    let stored = (form.usable().ok_or_else(unseen))
        .and_then(|form| form.store(copier.memory(), (!is_left_out).then_some(object.from)));
    let stored = stored.map_err(|why| {
        let (field, name) = (path_to(copier.root(), object.ty), object.ty.name());
        Error::new(Code::Hook, format!("{field}, of type `{name}`, cannot be stored: {why}"))
    })?;
    let (address, forms) = (stored.address(), &mut copier.state.forms);
    forms.kept.try_push(stored)?;
    forms.of_objects.try_reserve(1)?;
    forms.of_objects.extend(key.map(|key| (key, address)));
    if let Some(form) = form.usable().filter(|form| key.is_some() && form.has_elements()) {
        forms.containers.try_push((form, object.ty, object.from))?;
    }
    Ok(address)
}
