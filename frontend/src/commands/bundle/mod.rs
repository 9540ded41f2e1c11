//! Packs, lists and extracts bundles of device code. `hpvm_format::bundle` has the format.
//!
//! ```text
//! file ──container──▶ images ──select──▶ list, or extract ──files──▶ disk
//! ```

mod container;
mod describe;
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
