//! A pointer that owns its elements, as Eigen's matrices have.

use crate::{
    base::{
        address::{Address, Offset},
        error::Result,
    },
    write::{copy::Copier, raw::Task},
};
use hpvm_format::containers::storage;

/// The record around the pointer has given the `count`.
pub fn copy_storage(copier: &mut Copier, pointer: Task, count: i64) -> Result {
    let ty = pointer.ty.required_element()?;
    let count = usize::try_from(count).map_err(|_| copier.broken(pointer.ty))?;
    let from: Address = copier.memory().read(pointer.from);
    let (mut at, len) = (Offset::NULL, count.saturating_mul(ty.size()));
    if len > 0 {
        copier.out.require_align(ty.align());
        copier.out.add_guard_word()?;
        let align = storage::alignment(len).max(ty.align());
        at = copier.out.reserve_at_multiple(count, ty.size(), align)?;
    }
    copier.out.point(pointer.at, at)?;
    if from.is_null() {
        // A hook's empty sparse matrix has no index, and its copy needs one.
        copier.out.bytes(at, len).fill(0);
        return Ok(());
    }
    copier.copy_elements(Task { ty, at, from, count })
}
