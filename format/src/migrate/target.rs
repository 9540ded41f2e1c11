//! What a snapshot is migrated to.

use crate::schema::{Schema, TypeId};

pub struct Target {
    /// It is minimized.
    pub schema: Schema,
    pub root: TypeId,
    /// The polymorphic classes that the program has vtables for.
    pub classes: Vec<TypeId>,
    /// What the snapshot's address needs for this build's vector instructions.
    pub align: usize,
}

/// How a program gives a new object or field its value.
pub enum Initial {
    /// It has no code for that.
    Nothing,
    /// This is a snapshot of what its code has made.
    Snapshot(Vec<u8>),
    /// It has code, but is not running. The result of such a migration is only fit to be thrown away.
    Unseen,
    /// It has code that cannot be run. The text says why, and gives the remedy.
    Unavailable(String),
}

/// What only the running program knows. An `Err` goes on from the name of the type.
pub trait Program {
    /// The id that stands for a class in snapshots, and the distance of its vtable pointer at each offset.
    fn class(&self, class: TypeId, offsets: &[usize]) -> Result<(u64, Vec<u32>), String>;

    /// What a field's default member initializer gives. Without a field, it is the default constructor.
    fn initial(&self, record: TypeId, field: Option<&str>) -> Initial;

    /// Whether that initializer reads the `other` field of its object.
    fn reads(&self, record: TypeId, field: &str, other: &str) -> bool;
}
