//! Finds the fields whose type is plain data, but in which the program may keep objects or addresses.
//!
//! `uses` reads that from the program's own casts and placement `new`s. `storage` reads it from the
//! declarations, which also serves for libraries and for code in other files. Both may err towards
//! yes: a field is reported only if a snapshot does find an address in it.
//!
//! The same statements show which pointers are `advanced`.

mod advanced;
mod storage;
mod uses;

pub use uses::Code;

use super::names;
use crate::{
    generate::layout::Hidden,
    sys::libclang::{Cursor, Ty},
};
use std::collections::HashSet;
use storage::Declared;
use uses::{Use, Uses};

pub struct Evidence<'u> {
    unit: Cursor<'u>,
    uses: Uses<'u>,
    declared: Declared,
    advanced: HashSet<usize>,
}

impl<'u> Evidence<'u> {
    pub fn new(unit: Cursor<'u>, code: &Code<'u>, calls: &[Cursor<'u>]) -> Self {
        let mut declared = Declared::default();
        Self {
            unit,
            uses: Uses::of(code, calls, &mut declared),
            declared,
            advanced: advanced::fields(code),
        }
    }

    pub fn is_advanced(&self, field: Cursor) -> bool {
        self.advanced.contains(&field.identity())
    }

    /// `record` is not the standard library's.
    pub fn of_field(&mut self, record: Ty<'u>, field: Cursor<'u>) -> Option<Hidden> {
        let objects = |ty| Hidden::Objects(names::stable(self.unit, ty));
        match self.uses.get(record, field) {
            Some(Use::Objects(ty)) if storage::is_managed(record, ty) => return None,
            Some(Use::Objects(ty)) if ty.size().is_some() && storage::is_in_place(field.ty()) => {
                return Some(objects(ty));
            }
            Some(Use::Objects(_)) => return Some(Hidden::Likely),
            Some(Use::Address) => return Some(Hidden::Address),
            Some(Use::Distance) => return Some(Hidden::Distance),
            Some(Use::PlainData) | None => {}
        }
        if let Some((ty, fills)) = self.declared.argument_in(record, field) {
            return Some(if fills { objects(ty) } else { Hidden::Likely });
        }
        if self.declared.is_relative_pointer(record) {
            return Some(Hidden::Distance);
        }
        let is_explained = self.uses.get(record, field).is_some();
        (storage::is_address_type(field)
            || (!is_explained && storage::is_for_anything(record, field)))
        .then_some(Hidden::Likely)
    }
}
