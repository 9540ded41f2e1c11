//! `vector<bool>`. The bits past its end become zero.

use super::alignment;
use crate::{
    base::error::Result,
    write::{copy::Copier, raw::Task},
};
use hpvm_format::{WORD, containers::bit_vector};

pub fn copy(copier: &mut Copier, Task { ty, at, from, .. }: Task) -> Result {
    let (first, count) = bit_vector::bits(&copier.memory(), ty.library(), from);
    let len = bit_vector::storage_len(count);
    if len > 0 {
        alignment::pad_for_array(copier, (ty, from), first)?;
    }
    let words = copier.out.reserve_unless_empty(len, 1, WORD)?;
    copier.copy_bytes(words, first, len);
    if let Some((offset, mask)) = bit_vector::partial_word(count) {
        copier.out.store(words + offset, copier.out.load(words + offset) & mask);
    }
    copier.record_bytes(words, first, len)?;
    bit_vector::link(&mut copier.out, ty.library(), at, (words, count))
}
