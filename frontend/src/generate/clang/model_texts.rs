//! Finds the text of each `HPVM_MODEL`. The macro declares a struct whose one field has it as a note.

use super::declarations::{declared_at, notes};
use crate::{base::diagnostic::Location, generate::layout::ModelText, sys::libclang::Cursor};
use clang_sys::*;

pub fn read(unit: Cursor, models: &[Cursor]) -> Vec<ModelText> {
    let is_class = |own: Cursor| own.is_record() || own.kind() == CXCursor_ClassTemplate;
    let read = |model: &Cursor| {
        let note = model.children().into_iter().flat_map(notes).next()?;
        let text = note.strip_prefix("model:")?;
        let class = text.split(['<', '{']).next()?.trim().trim_start_matches("::");
        let path: Vec<_> = class.split("::").map(str::trim).collect();
        // Preprocessing moves the column of anything that a macro declares.
        let location = model.location().map(|location| Location { column: 1, ..location });
        Some(ModelText {
            text: text.into(),
            location,
            has_class: declared_at(unit, &path, &is_class).is_some(),
        })
    };
    models.iter().filter_map(read).collect()
}
