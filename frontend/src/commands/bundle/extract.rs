//! Writes images to files.

use super::{
    Container, Selection,
    container::Found,
    files::{self, Output, Overwrite},
    select::too_many,
};
use crate::base::{diagnostic::Diagnostic, text::shown_path};
use std::{ffi::OsStr, os::unix::ffi::OsStrExt, path::Path};

/// In bytes. Three such parts, an index and an extension fit in a file's name.
const MAX_PART: usize = 64;

pub struct Destination<'a> {
    /// Relative names count from here. It is made if it is missing.
    pub folder: Option<&'a Path>,
    /// For the one image that is selected without a `file` key.
    pub file: Option<&'a Path>,
    /// Whether a derived name may replace a file.
    pub force: bool,
}

/// Gives the paths that it derived, one on a line.
pub fn extract(
    container: &Container,
    selection: &Selection,
    destination: &Destination,
) -> Result<String, Diagnostic> {
    let all = container.images()?;
    let mut selected = selection.apply(container, &all)?;
    if let Some(file) = destination.file {
        match *std::mem::take(&mut selected.unnamed) {
            [only] => selected.named.push((only, file)),
            [] => {
                let error = selection.keys[0].error("both it and -o name the image's file");
                return Err(error.remedy("leave one of them out"));
            }
            ref several => return Err(too_many(file, several)),
        }
    }
    let folder = destination.folder.unwrap_or(Path::new(""));
    let (mut outputs, mut listing) = (Vec::new(), String::new());
    for (found, file) in selected.named {
        let path = if files::is_stdout(file) { file.into() } else { folder.join(file) };
        outputs.push(Output { path, bytes: found.image.bytes, overwrite: Overwrite::Named });
    }
    let overwrite = if destination.force { Overwrite::Forced } else { Overwrite::Never };
    for found in selected.unnamed {
        let path = folder.join(derived_name(container, found));
        listing += &(shown_path(&path) + "\n");
        outputs.push(Output { path, bytes: found.image.bytes, overwrite });
    }
    files::write(&outputs, container.files(), destination.folder)?;
    // The names would end up in the image.
    if outputs.iter().any(|output| files::is_stdout(&output.path)) {
        listing.clear();
    }
    Ok(listing)
}

/// `STEM-TRIPLE-ARCH.INDEX.EXTENSION`. The index makes it unique, and it is never a path, a hidden
/// file or an option.
pub fn derived_name(container: &Container, found: &Found) -> String {
    let origin = found.member.map(|member| Path::new(OsStr::from_bytes(member.file_name())));
    let stem = origin.unwrap_or(&container.path).file_stem().unwrap_or_default();
    let parts = [stem.as_bytes(), found.image.triple(), found.image.arch()];
    let parts: Vec<_> = parts.into_iter().filter(|part| !part.is_empty()).map(harmless).collect();
    let name =
        format!("{}.{}.{}", parts.join("-"), found.index, found.image.image_kind.extension());
    if name.starts_with(['.', '-']) { format!("_{name}") } else { name }
}

fn harmless(part: &[u8]) -> String {
    let keep = |c: char| if c.is_alphanumeric() || "+-.".contains(c) { c } else { '_' };
    String::from_utf8_lossy(&part[..part.len().min(MAX_PART)]).chars().map(keep).collect()
}
