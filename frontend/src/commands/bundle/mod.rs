//! Packs, lists and extracts bundles of device code. `hpvm_format::bundle` has the format.
//!
//! ```text
//! file ──container──▶ images ──select──▶ list, or extract ──files──▶ disk
//! ```

pub(crate) mod archive;
pub(crate) mod container;
mod extract;
mod files;
mod keys;
mod list;
mod pack;
mod select;

pub use container::Container;
pub use extract::{Destination, derived_name, extract};
pub use keys::Keys;
pub use list::{Format, list};
pub use pack::pack;
pub use select::Selection;

use crate::commands::inspect::names::escaped;
use std::{os::unix::ffi::OsStrExt, path::Path};

/// Text from a file, made harmless to a terminal.
pub(crate) fn shown(text: &[u8]) -> String {
    escaped(&String::from_utf8_lossy(text))
}

pub(crate) fn shown_path(path: &Path) -> String {
    shown(path.as_os_str().as_bytes())
}
