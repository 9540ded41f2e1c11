//! Reads object files and static archives.

pub mod archive;
mod images;

pub use images::{images_in, is_bitcode, is_bitcode_with_bundle, is_elf, sections};
