//! Finds the program's class for one of a snapshot's, where its id does not settle that.
//!
//! Classes with internal linkage may have the same name and fields. Such *twins* differ only in their
//! `Definition`, which the first release did not store, and which an edit changes.
#![forbid(unsafe_code)]

use super::{
    classes::{self, ClassId},
    tables::Class,
};
use crate::base::{
    error::{Code, Error, Result},
    snapshot::damaged_vtable,
};
use hpvm_format::{
    image::{self, Image},
    schema::{Closeness, Description, Schema, Type, TypeId, check_same, is_same, printable},
};

/// For a snapshot's control blocks, and for its twins that the program has as one class.
const SPARE_CLASSES: usize = 64;

type Stored<'a> = (&'a Schema, TypeId);

/// What stands for `class` in a snapshot. It is pinned if a reader could take a twin for it.
pub fn id_to_store(class: Class) -> Result<ClassId> {
    let id = classes::id_of(class);
    for rival in classes::rivals(class) {
        let (own, other) = (class.root().ty().in_schema()?, rival.root().ty().in_schema()?);
        let definitions = own.0[own.1].definition().zip(other.0[other.1].definition());
        if definitions.is_none_or(|(a, b)| a.place == b.place) && is_same(own, other) {
            return Ok(ClassId(image::Class::pinned(id.0)));
        }
    }
    Ok(id)
}

/// The program's class for one of a snapshot's.
pub fn stored_as(image: &Image, class: image::Class) -> Result<Class> {
    match classes::without_rivals(ClassId(class.id)) {
        Some(own) => Ok(own),
        None => classes::remembered(image.schema(), class, || search(image, class)),
    }
}

#[cold]
fn search(image: &Image, class: image::Class) -> Result<Class> {
    if image::Class::CONTROLS.contains(&class.id) {
        return Err(unknown("std::shared_ptr", LINK_IT));
    }
    let description = Description::decode(image.schema())?;
    let stored = description.used.get((class.ty.0 as usize).wrapping_sub(1));
    let stored = (&description.schema, *stored.ok_or_else(damaged_vtable)?);
    let (all, mut alike) = (classes::all(), Vec::new());
    for &own in &all {
        let (schema, id) = own.root().ty().in_schema()?;
        if is_same(stored, (schema, id)) {
            alike.push((own, &schema[id]));
        }
    }
    if alike.is_empty() {
        return Err(changed_or_missing(stored));
    }
    // Each search takes as long as the schema is, so the table must not be longer than it can be.
    if image.classes().len() > 2 * all.len() + SPARE_CLASSES {
        return Err(unknown_among(image.classes().len(), all.len()));
    }
    let closeness = |&(own, ty): &(Class, &Type)| match stored.0[stored.1].definition() {
        _ if class.id == image::Class::pinned(classes::id_of(own).0) => Closeness::Same,
        _ if class.is_pinned() => Closeness::Apart,
        // The first release has stored a class with internal linkage like any other.
        None => Closeness::Unknown,
        Some(_) => stored.0[stored.1].closeness(ty),
    };
    let best = alike.iter().map(closeness).max().filter(|&best| best != Closeness::Apart);
    let closest: Vec<_> =
        alike.iter().copied().filter(|own| Some(closeness(own)) == best).collect();
    match closest[..] {
        [] => Err(only_twins(stored, &alike)),
        [first, ..] if closest.iter().all(|&other| behave_alike(first, other)) => Ok(first.0),
        _ => Err(ambiguous(stored, &closest)),
    }
}

/// Several files may have a class from one header, each with its own vtables.
fn behave_alike((a, a_type): (Class, &Type), (b, b_type): (Class, &Type)) -> bool {
    let definitions = a_type.definition().zip(b_type.definition());
    a.vtables() == b.vtables()
        || classes::id_of(a) == classes::id_of(b)
        || definitions.is_some_and(|(a, b)| a.digest == b.digest)
}

const LINK_IT: &str = "link the class's code, and run hetero-dc on a file that includes both its \
                       definition and hpvm_dclib.hpp";

fn unknown(name: &str, remedy: &str) -> Error {
    Error::new(
        Code::UnknownClass,
        format!(
            "the snapshot holds a `{name}`, and this program has no such class, or a different one; {remedy}"
        ),
    )
}

fn unknown_among(stored: usize, own: usize) -> Error {
    let counts =
        format!("the snapshot holds objects of {stored} classes, and this program has {own}");
    Error::new(Code::UnknownClass, format!("{counts}; for each that it lacks, {LINK_IT}"))
}

fn changed_or_missing(stored: Stored) -> Error {
    let name = stored.0.name(stored.1);
    let namesake = |own: Class| {
        let own =
            own.root().ty().in_schema().ok().filter(|&(schema, id)| schema.name(id) == name)?;
        check_same(stored, own).err()
    };
    let difference = classes::all().into_iter().find_map(namesake);
    unknown(&name, &difference.map_or(LINK_IT.into(), |difference| difference.to_string()))
}

fn place(ty: &Type) -> String {
    let place = ty.definition().map(|own| own.place).filter(|place| !place.is_empty());
    place.map_or("no particular file".into(), printable)
}

fn places(classes: &[(Class, &Type)]) -> String {
    let mut places: Vec<_> = classes.iter().map(|(_, ty)| place(ty)).collect();
    places.sort();
    places.dedup();
    places.join(" and ")
}

fn only_twins(stored: Stored, alike: &[(Class, &Type)]) -> Error {
    let remedy = format!(
        "the stored one is from {}, and this program's, from {}, is defined otherwise; link the \
         class's own code, or define it in a header, outside any anonymous namespace or function",
        place(&stored.0[stored.1]),
        places(alike)
    );
    unknown(&stored.0.name(stored.1), &remedy)
}

fn ambiguous(stored: Stored, closest: &[(Class, &Type)]) -> Error {
    Error::new(
        Code::UnknownClass,
        format!(
            "the snapshot holds a `{}`, and does not say which of this program's classes of that \
             name it is, from {}; rename the others, or build the writer from the same sources \
             and take the snapshot again",
            stored.0.name(stored.1),
            places(closest)
        ),
    )
}
