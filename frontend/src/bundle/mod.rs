//! Lists bundles of device code.

use crate::diagnostic::{Code, Diagnostic};
use std::{fmt::Display, fs, path::Path};

pub fn list(file: &Path) -> Result<String, Diagnostic> {
    let failure = |code, cause: &dyn Display| {
        Diagnostic::error(code, format!("cannot read {}: {cause}", file.display()))
    };
    let bytes = fs::read(file).map_err(|error| failure(Code::Input, &error))?;
    let images = hpvm_format::bundle::read(&bytes).map_err(|why| failure(Code::Bundle, &why))?;
    let lines = images.iter().map(|image| {
        format!("{} {}\n", image.triple().escape_ascii(), image.arch().escape_ascii())
    });
    Ok(lines.collect())
}
