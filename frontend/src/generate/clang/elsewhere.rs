//! Finds the classes that some files only declare, and the names by which the linker finds their descriptions.

use super::{declarations::Declarations, definitions, names};
use crate::sys::libclang::{Cursor, Ty};
use clang_sys::*;
use std::collections::HashSet;

/// For a class of the program's own that has one name in all files. In C, two files may each have a struct of one
/// name, so the header that declares it counts too. Such a struct also has C++'s name, which comes last.
pub fn link_names(ty: Ty, is_c: bool) -> Vec<String> {
    let is_apt = |own: &Cursor| {
        ty.kind() == CXType_Record
            && (own.pattern().is_none() && !own.is_anonymous())
            && (!own.is_in_system_header() && !definitions::is_internal(*own))
    };
    let Some(first) = ty.declaration().map(Cursor::first_declaration).filter(is_apt) else {
        return Vec::new();
    };
    let name = names::qualified(first);
    let in_c = is_c.then(|| format!("{name} of {}", definitions::file_name(first)));
    in_c.into_iter().chain([name]).collect()
}

/// The classes that the file defines, and that a field in another of its headers points to before that.
pub fn defined<'u>(declarations: &Declarations<'u>) -> Vec<Ty<'u>> {
    let file = |own: Cursor| own.location().map(|location| location.file);
    let is_declared_apart = |ty: &Ty| {
        ty.declaration().is_some_and(|own| file(own) != file(own.first_declaration()))
            && !link_names(*ty, false).is_empty()
    };
    let mut candidates: Vec<_> = declarations.records().filter(is_declared_apart).collect();
    if candidates.is_empty() {
        return candidates;
    }
    let mut mentioned = HashSet::new();
    for field in declarations.records().flat_map(Ty::fields) {
        let mut pending = vec![field.ty()];
        while let Some(ty) = pending.pop().map(Ty::unqualified) {
            pending.extend(ty.pointee().or_else(|| ty.element()));
            pending.extend(ty.arguments().into_iter().flatten().flatten());
            if ty.declaration().is_some_and(|own| file(own) != file(field)) {
                mentioned.insert(ty.identity());
            }
        }
    }
    // A source file's class may be the target of a struct that this file never sees.
    let is_in_source = |ty: &Ty| ty.declaration().is_some_and(definitions::is_in_source_file);
    candidates.retain(|ty| mentioned.contains(&ty.identity()) || is_in_source(ty));
    candidates
}
