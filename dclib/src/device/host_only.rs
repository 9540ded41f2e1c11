//! Refuses to upload what no kernel can use, by its field's name.
#![forbid(unsafe_code)]

use crate::{
    base::error::{Code, Error, Result},
    order,
    types::{forms, stored::StoredSchema},
};
use hpvm_format::{
    image::{Class, Image, UsedType},
    validate::Trust,
};

#[derive(Clone, Copy, Default)]
pub struct Accepted {
    pub vtables: bool,
    pub untracked: bool,
}

/// Of a snapshot that passes it reads only the header and the classes, unless it has pointers as keys.
pub fn check(image: &Image, accepted: Accepted) -> Result {
    if image.header.untracked > 0 && !accepted.untracked {
        return Err(untracked(image)?);
    }
    forms::refuse_any(image, "and no device can do that; keep it out of what is uploaded")?;
    if !accepted.untracked && image.classes().any(Class::is_named) {
        return Err(named(image)?);
    }
    order::check_movable(image)?;
    // A control block has one too, which only dropping a shared_ptr's last owner would use.
    if !accepted.vtables && image.classes().any(|class| class.ty != UsedType::BYTES) {
        return Err(vtable(image)?);
    }
    Ok(())
}

fn untracked(image: &Image) -> Result<Error> {
    let known = StoredSchema::of(image)?;
    let survey = known.checker.survey(image, Trust::Own)?;
    let field = match survey.first_untracked {
        Some(slot) => format!("`{}` is", known.checker.path_to(image, &survey, slot)),
        None => "the untyped bytes that were reported when it was taken hold".into(),
    };
    Ok(Error::new(
        Code::UntrackedPointer,
        format!(
            "the snapshot cannot go to a device: {field} an untracked pointer (one of {}), which \
             means nothing there. Mend the field, take the snapshot with Untracked::null, or upload \
             it with accept_untracked if no kernel follows that pointer",
            image.header.untracked
        ),
    ))
}

fn named(image: &Image) -> Result<Error> {
    let known = StoredSchema::of(image)?;
    let survey = known.checker.survey(image, Trust::Own)?;
    let first = image.symbols().find(|own| image.class(own.class).is_some_and(Class::is_named));
    Ok(Error::new(
        Code::UntrackedPointer,
        format!(
            "the snapshot cannot go to a device: `{}` leads to a function or a global of the host's, and \
             is null there. Store an index instead, or upload it with accept_untracked if no kernel \
             follows that pointer",
            known.checker.path_to(image, &survey, first.map_or(0, |symbol| symbol.slot))
        ),
    ))
}

fn vtable(image: &Image) -> Result<Error> {
    let known = StoredSchema::of(image)?;
    let survey = known.checker.survey(image, Trust::Own)?;
    let classes: Vec<_> = image.classes().collect();
    let first = image.symbols().find_map(|symbol| {
        let used = classes.get(symbol.class as usize)?.ty.0.checked_sub(1)?;
        Some((symbol.slot, *known.checker.description().used.get(used as usize)?))
    });
    let (slot, class) = first.ok_or_else(crate::base::snapshot::damaged_vtable)?;
    Ok(Error::new(
        Code::VtablePointer,
        format!(
            "the snapshot cannot go to a device: `{}` has a `{}`, whose vtable pointer is null \
             there. Use a std::variant or a tag in place of virtual functions, or upload it with \
             accept_vtables if no kernel calls one or reads a virtual base",
            known.checker.path_to(image, &survey, slot),
            known.checker.schema().name(class)
        ),
    ))
}
