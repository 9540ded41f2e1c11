//! Gives a container's copy the alignment that its allocator gives the original.

use crate::{
    base::{abi, address::Address, error::Result},
    types::tables::Type,
    write::copy::Copier,
};
use hpvm_format::containers::{string, vector};

const LEAST: usize = abi::HPVM_DC_ALWAYS_PROMISED as usize;
/// For an array whose allocator cannot be asked. It is enough for any vector instruction.
const ASSUMED: usize = 64;

/// What the offset of the storage must be a multiple of.
///
/// Only a promise that is known, and more than `malloc` gives, is asked of the snapshot's address too.
#[inline(always)]
pub fn of_storage(copier: &mut Copier, header: Type, from: Address, is_array: bool) -> usize {
    if !header.is(abi::HPVM_DC_ALIGNED) {
        return 1;
    }
    match header.extent(copier.memory(), from).unwrap_or(0) as usize {
        0 if is_array => ASSUMED,
        ..=LEAST => LEAST,
        promise => {
            copier.out.require_align(promise);
            promise
        }
    }
}

/// Pads the buffer for the array that is reserved next.
#[inline(always)]
pub fn pad_for_array(copier: &mut Copier, header: Type, from: Address) -> Result {
    match of_storage(copier, header, from, true) {
        1 => Ok(()),
        align => copier.out.reserve_at_multiple(0, 0, align).map(drop),
    }
}

/// The same for a vector or a string, which generated code goes on to copy.
pub fn align_storage(copier: &mut Copier, header: Type, from: Address) -> Result {
    let (memory, unit) = (copier.memory(), header.required_element()?.size());
    let len = match header.kind() {
        abi::HPVM_DC_STRING => string::storage_len(&memory, header.library(), from, unit),
        _ => vector::elements(&memory, from).1,
    };
    if len == 0 { Ok(()) } else { pad_for_array(copier, header, from) }
}
