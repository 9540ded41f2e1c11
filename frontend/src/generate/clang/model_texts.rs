//! Finds the text of each `HPVM_MODEL`. The macro declares a struct whose one field has it as a note.

use super::declarations::notes;
use crate::{base::diagnostic::Location, generate::layout::ModelText, sys::libclang::Cursor};
use clang_sys::*;

pub fn read(unit: Cursor, models: &[Cursor]) -> Vec<ModelText> {
    let read = |model: &Cursor| {
        let note = model.children().into_iter().flat_map(notes).next()?;
        let text = note.strip_prefix("model:")?;
        let class = text.split(['<', '{']).next()?.trim().trim_start_matches("::");
        let path: Vec<_> = class.split("::").map(str::trim).collect();
        // Preprocessing moves the column of anything that a macro declares.
        let location = model.location().map(|location| Location { column: 1, ..location });
        Some(ModelText { text: text.into(), location, has_class: has_class(unit, &path) })
    };
    models.iter().filter_map(read).collect()
}

/// It recurses on how scopes nest.
fn has_class(scope: Cursor, path: &[&str]) -> bool {
    let [name, rest @ ..] = path else {
        return scope.is_record() || scope.kind() == CXCursor_ClassTemplate;
    };
    scope.children().into_iter().any(|child| {
        let is_transparent = child.kind() == CXCursor_LinkageSpec
            || (child.kind() == CXCursor_Namespace
                && (child.is_inline_namespace() || child.name().is_empty()));
        (child.name() == *name && has_class(child, rest))
            || (is_transparent && has_class(child, path))
    })
}
