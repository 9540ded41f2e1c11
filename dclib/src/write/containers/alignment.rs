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
const ONLY_NAMED: usize = abi::HPVM_DC_ONLY_NAMED as usize;

/// The largest of the `named` alignments that all the blocks have.
#[cold]
fn shown(named: usize, blocks: impl IntoIterator<Item = Address>) -> Option<usize> {
    let bits = blocks
        .into_iter()
        .map(|block| block.pointer::<u8>().addr())
        .reduce(|a, b| a | b)
        .filter(|&bits| bits != 0)?;
    let had = bits ^ bits.wrapping_sub(1);
    (named & had & !ONLY_NAMED).checked_ilog2().map(|power| 1 << power)
}

/// What the offset of the storage must be a multiple of.
///
/// Only a promise that is known, and more than `malloc` gives, is asked of the snapshot's address too.
/// `blocks` gives the original's storage, and is called only if that has to show the alignment.
#[inline(always)]
pub fn of_storage<I: IntoIterator<Item = Address>>(
    copier: &mut Copier,
    (header, from): (Type, Address),
    is_array: bool,
    blocks: impl FnOnce() -> I,
) -> usize {
    if !header.is(abi::HPVM_DC_ALIGNED) {
        return 1;
    }
    let mut promise = header.extent(copier.memory(), from).unwrap_or(0) as usize;
    if promise & ONLY_NAMED != 0 {
        let least = if is_array { ASSUMED } else { LEAST };
        promise = shown(promise, blocks()).filter(|&own| own >= least).unwrap_or(0);
    }
    match promise {
        0 if is_array => ASSUMED,
        ..=LEAST => LEAST,
        promise => {
            copier.out.require_align(promise);
            promise
        }
    }
}

/// Pads the buffer for the array that is reserved next, as a copy of `original`.
#[inline(always)]
pub fn pad_for_array(copier: &mut Copier, header: (Type, Address), original: Address) -> Result {
    match of_storage(copier, header, true, || [original]) {
        1 => Ok(()),
        align => copier.out.reserve_at_multiple(0, 0, align).map(drop),
    }
}

/// The same for a vector or a string, which generated code goes on to copy.
pub fn align_storage(copier: &mut Copier, header: Type, from: Address) -> Result {
    let (memory, unit) = (copier.memory(), header.required_element()?.size());
    let (first, len) = match header.kind() {
        abi::HPVM_DC_STRING => (
            string::text(&memory, header.library(), from, unit).0,
            string::storage_len(&memory, header.library(), from, unit),
        ),
        _ => vector::elements(&memory, from),
    };
    if len == 0 { Ok(()) } else { pad_for_array(copier, (header, from), first) }
}
