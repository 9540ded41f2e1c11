//! A snapshot that has passed validation, with all that is needed to show it.

use super::{file, names::Names};
use hpvm_format::{
    Result,
    image::Image,
    schema::{Role, Schema, TypeId},
    value::{Location, Regions, Snapshot},
};

pub struct Loaded<'a> {
    pub snapshot: Snapshot<'a>,
    pub regions: Regions,
    pub names: Names,
}

/// Calls `show` if `bytes` are a valid snapshot.
pub fn with_snapshot<T>(bytes: &[u8], show: impl FnOnce(&Loaded) -> T) -> Result<T> {
    let (image, checker) = file::open(bytes)?;
    let snapshot = Snapshot::new(&image, &checker);
    let (regions, names) = (Regions::new(&snapshot)?, Names::new(checker.schema()));
    Ok(show(&Loaded { snapshot, regions, names }))
}

impl<'a> Loaded<'a> {
    pub fn image(&self) -> &Image<'a> {
        self.snapshot.image()
    }

    pub fn schema(&self) -> &'a Schema {
        self.snapshot.schema()
    }

    /// Validation has seen to it that they are there.
    pub fn bytes(&self, at: usize, len: usize) -> &'a [u8] {
        self.snapshot.bytes(at, len).unwrap_or_default()
    }

    /// Of a pointer that leads among the objects.
    pub fn target(&self, slot: usize, ty: Option<TypeId>, role: Role) -> Location {
        self.regions.target(&self.snapshot, slot, ty, role)
    }
}
