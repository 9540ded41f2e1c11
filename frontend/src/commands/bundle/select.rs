//! Picks images by their keys or their index.

use super::{Container, Keys, container::Found, describe::summary};
use crate::base::{
    diagnostic::{Code, Diagnostic},
    text::shown_path,
};
use std::path::Path;

/// How many images an error lists.
const MAX_NOTES: usize = 20;

/// Each part must match something. With no parts, everything is selected.
#[derive(Default)]
pub struct Selection {
    pub keys: Vec<Keys>,
    pub indices: Vec<usize>,
}

pub(super) struct Selected<'a> {
    /// In the file's order, and each once.
    pub unnamed: Vec<&'a Found<'a>>,
    /// Those that were selected with a `file` key.
    pub named: Vec<(&'a Found<'a>, &'a Path)>,
}

impl Selection {
    pub(super) fn apply<'a>(
        &'a self,
        container: &Container,
        all: &'a [Found<'a>],
    ) -> Result<Selected<'a>, Diagnostic> {
        let nothing = |part: &str| {
            let message = format!("no image in {} matches {part}", shown_path(&container.path));
            listing(Diagnostic::error(Code::Bundle, message), all.iter())
                .remedy("select one of these; a value must match in full")
        };
        let mut is_selected = vec![self.keys.is_empty() && self.indices.is_empty(); all.len()];
        let mut named = Vec::new();
        for &index in &self.indices {
            *is_selected.get_mut(index).ok_or_else(|| nothing(&format!("--index {index}")))? = true;
        }
        for keys in &self.keys {
            let matches: Vec<_> = all.iter().filter(|found| keys.matches(&found.image)).collect();
            match (&keys.file, &*matches) {
                (_, []) => return Err(nothing(&keys.shown)),
                (None, _) => matches.iter().for_each(|found| is_selected[found.index] = true),
                (Some(file), &[only]) => named.push((only, file.as_path())),
                (Some(file), _) => return Err(too_many(file, &matches)),
            }
        }
        Ok(Selected {
            unnamed: all.iter().filter(|found| is_selected[found.index]).collect(),
            named,
        })
    }
}

pub(super) fn too_many(file: &Path, matches: &[&Found]) -> Diagnostic {
    let message = format!("{} images are selected for {}", matches.len(), shown_path(file));
    listing(Diagnostic::error(Code::Bundle, message), matches.iter().copied())
        .remedy("add keys, use --index N -o FILE, or name no file and get one for each")
}

fn listing<'a>(
    mut error: Diagnostic,
    images: impl ExactSizeIterator<Item = &'a Found<'a>>,
) -> Diagnostic {
    let more = images.len().saturating_sub(MAX_NOTES);
    error.notes.extend(images.take(MAX_NOTES).map(|found| (None, summary(found))));
    if more > 0 {
        error.notes.push((None, format!("and {more} more, which `hetero-dc bundle list` shows")));
    }
    error
}
