//! Pointers to a class that their file only declares, and that another file of the program defines.
//!
//! A generated file's schema notes the class's name on each. A program joins its files' schemas before it uses
//! one, so a snapshot is the same as if every file had seen the definition.

use super::{Container, Kind, Schema, Type, TypeId};

const START: &str = "elsewhere ";

/// For a pointer, a shared one or a `unique_ptr`'s header.
pub fn elsewhere_note(class: &str) -> String {
    format!("{START}{class}")
}

impl Schema {
    /// Whether some pointer has such a note.
    pub fn has_elsewhere(&self) -> bool {
        self.types.iter().flat_map(|ty| &ty.notes).any(|note| note.starts_with(START))
    }

    /// Drops the notes from these types. Each pointer gets the target that `find` gives for its class, if any.
    pub fn complete(
        &mut self,
        types: std::ops::Range<usize>,
        find: impl Fn(&str) -> Option<TypeId>,
    ) {
        for ty in &mut self.types[types] {
            let Some(index) = ty.notes.iter().position(|note| note.starts_with(START)) else {
                continue;
            };
            let Some(class) = find(&ty.notes.remove(index)[START.len()..]) else { continue };
            match &mut ty.kind {
                Kind::Pointer { target, .. } => {
                    *target = Some(class);
                    ty.name.clear();
                }
                Kind::Shared { target, .. } => *target = Some(class),
                Kind::Container(Container { element, .. }) => *element = class,
                _ => {}
            }
        }
    }
}

/// Whether `stored` is the pointer `own`, as a program that has no definition of its target describes it.
pub(super) fn lacks_target(stored: (&Schema, TypeId), own: (&Schema, TypeId)) -> bool {
    let (theirs, ours) = (&stored.0[stored.1], &own.0[own.1]);
    let is_for = |class: TypeId| {
        let name = &own.0[class].name;
        let is_class = matches!(own.0[class].kind, Kind::Record(_)) && !name.is_empty();
        is_class && ["", name].contains(&theirs.name.trim_end_matches(['*', '&', ' ']))
    };
    let completed = |kind| Type { kind, name: ours.name.clone(), ..theirs.clone() };
    match (&theirs.kind, &ours.kind) {
        (&Kind::Pointer { target: None, role }, &Kind::Pointer { target: Some(class), .. }) => {
            is_for(class) && completed(Kind::Pointer { target: Some(class), role }) == *ours
        }
        (&Kind::Shared { target: None, is_weak, library }, &Kind::Shared { target, .. }) => {
            target.is_some()
                && theirs.name == ours.name
                && completed(Kind::Shared { target, is_weak, library }) == *ours
        }
        (Kind::Container(first), Kind::Container(second)) => {
            let (declared, defined) = (&stored.0[first.element], &own.0[second.element]);
            (declared.size == 0 && defined.size > 0 && declared.name == defined.name)
                && theirs.unlinked() == ours.unlinked()
        }
        _ => false,
    }
}
