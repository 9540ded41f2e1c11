//! Refuses to upload what no kernel can use, and to download what no host can, by its field's name.
#![forbid(unsafe_code)]

use super::tokens::{Seen, Target};
use crate::{
    base::{
        address::Address,
        error::{Code, Error, Result},
        snapshot::damaged_vtable,
    },
    order,
    types::{forms, stored::StoredSchema},
};
use hpvm_format::{
    image::{Image, UsedType},
    kernels::Token,
    schema::{Kind, printable},
    validate::Trust,
};

#[derive(Clone, Copy, Default)]
pub struct Accepted {
    pub vtables: bool,
    pub untracked: bool,
}

/// What a snapshot's classes are on a device.
#[derive(Default)]
pub struct Classes {
    /// For each, what its symbols count from.
    pub starts: Vec<Address>,
    /// A bundle must have seen these.
    pub required: Vec<Token>,
}

/// Of a snapshot that passes it reads only the header and the classes, unless it has pointers as keys.
pub fn check(image: &Image, accepted: Accepted, seen: Seen) -> Result<Classes> {
    if image.header.untracked > 0 && !accepted.untracked {
        return Err(untracked(image)?);
    }
    forms::refuse_any(image, "and no device can do that; keep it out of what is uploaded")?;
    order::check_movable(image)?;
    let mut classes = Classes::default();
    for (index, class) in (0..).zip(image.classes()) {
        let (target, is_accepted) = (
            Target::of(image, class)?,
            if class.is_named() { accepted.untracked } else { accepted.vtables },
        );
        let is_usable = match target {
            Target::Plain(_) => !class.is_named() || !matches!(seen, Seen::Nothing),
            Target::Class(token) | Target::Function(token) => {
                classes.required.extend((!is_accepted).then_some(token));
                seen.has(token)
            }
            Target::Global => false,
        };
        if !is_usable && !is_accepted {
            return Err(unseen(image, index, target, seen)?);
        }
        classes.starts.push(if is_usable || !class.is_named() {
            target.start()
        } else {
            Address::NULL
        });
    }
    Ok(classes)
}

fn path_to(image: &Image, slot: usize) -> Result<String> {
    let checker = &StoredSchema::of(image)?.checker;
    Ok(checker.path_to(image, &checker.survey(image, Trust::Own)?, slot))
}

fn untracked(image: &Image) -> Result<Error> {
    let field = match StoredSchema::of(image)?.checker.survey(image, Trust::Own)?.first_untracked {
        Some(slot) => format!("`{}` is", path_to(image, slot)?),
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

/// Of the class with this index.
fn unseen(image: &Image, index: u32, target: Target, seen: Seen) -> Result<Error> {
    let (checker, class) =
        (&StoredSchema::of(image)?.checker, image.class(index).ok_or_else(damaged_vtable)?);
    let field =
        path_to(image, image.symbols().find(|own| own.class == index).map_or(0, |own| own.slot))?;
    let name = match checker.named(class) {
        Some((name, _)) => printable(name),
        None => {
            let used = checker.description().used.get((class.ty.0 as usize).wrapping_sub(1));
            checker.schema().name(*used.ok_or_else(damaged_vtable)?)
        }
    };
    let problem = match (target, seen) {
        (Target::Class(_), Seen::Nothing) => format!(
            "has a `{name}`, whose vtable pointer means nothing to your own kernels. Build them with \
             hetero-dc kernel, or upload it with accept_vtables if none calls a virtual function or reads a virtual base"
        ),
        (Target::Class(_), _) => format!(
            "has a `{name}`, a class that the bundle has not seen, or has with another definition. Include \
             it and its virtual functions in the kernels' source, build the bundle again and load it first, \
             or upload it with accept_vtables if no kernel uses that object"
        ),
        (Target::Function(_), Seen::Only(_)) => format!(
            "leads to `{name}`, a function that the bundle has not seen. Define it and take its address in the \
             kernels' source, without `static` if another file takes it too; or upload it with accept_untracked \
             if no kernel calls through that pointer"
        ),
        _ => format!(
            "leads to `{name}`, a function or a global of the host's, and is null there. Store an index \
             instead, or upload it with accept_untracked if no kernel follows that pointer"
        ),
    };
    let code = if class.is_named() { Code::UntrackedPointer } else { Code::VtablePointer };
    Ok(Error::new(code, format!("the snapshot cannot go to a device: `{field}` {problem}")))
}

/// A snapshot's tables say which class each object has, so a kernel may not change that.
pub fn check_classes_kept(image: &Image, starts: &[Address]) -> Result {
    let is_changed = |symbol: &hpvm_format::image::Symbol| {
        let is_class = image.class(symbol.class).is_some_and(|own| own.ty != UsedType::BYTES);
        let given =
            starts.get(symbol.class as usize).map(|start| start.0 + symbol.distance as usize);
        is_class
            && symbol.slot < image.objects_end()
            && ![Some(0), given].contains(&Some(image.word(symbol.slot)))
    };
    image.symbols().find(is_changed).map_or(Ok(()), |symbol| {
        let message = format!(
            "a kernel has changed the class of the object at offset {}, or has destroyed it; leave the \
             objects that have virtual functions where they are, and change only their values",
            symbol.slot
        );
        Err(Error::new(Code::VtablePointer, message))
    })
}

/// For a snapshot whose symbols are null again. A token that is left would be called on the host.
pub fn check_no_tokens(image: &Image) -> Result {
    let checker = &StoredSchema::of(image)?.checker;
    let has = |is: fn(&Kind) -> bool| checker.schema().types.iter().any(|own| is(&own.kind));
    let may_have_objects = has(|own| *own == Kind::VtablePointer)
        && has(|own| matches!(own, Kind::Sum(_) | Kind::Elements { .. }));
    let may_have_functions = image.header.untracked == 0 && has(|own| *own == Kind::CodePointer);
    if !may_have_objects && !may_have_functions {
        return Ok(());
    }
    match checker.survey(image, Trust::Own).map(|own| own.first_untracked) {
        Err(refusal) if refusal.message().contains("vtable") => {
            let message = format!(
                "a kernel has constructed or destroyed an object that has virtual functions; do that on the host ({})",
                refusal.message()
            );
            Err(Error::new(Code::VtablePointer, message))
        }
        Ok(Some(slot)) if may_have_functions => {
            let message = format!(
                "a kernel has set `{}` to a function that the host cannot tell. It may change only a pointer \
                 that was not null, and only to a function that the snapshot led to; otherwise store an index",
                path_to(image, slot)?
            );
            Err(Error::new(Code::EscapedPointer, message))
        }
        _ => Ok(()),
    }
}
