//! The room that an uncompressed Eigen sparse matrix keeps between its vectors.

use crate::{
    base::{address::Offset, error::Result},
    types::tables::Type,
    write::raw::Output,
};
use hpvm_format::schema::{Kind, Record, Rule};

/// Whether the `Storage` at `offset` in `ty` has elements that are only numbers.
fn stores_numbers(ty: Type, offset: usize) -> bool {
    match ty.members().find(|member| offset.wrapping_sub(member.offset) < member.ty.size()) {
        Some(member) => stores_numbers(member.ty, offset - member.offset),
        None => ty.element().is_some_and(|element| !element.needs_fixup()),
    }
}

/// Zeroes that room, and keeps the copy from claiming any beyond what is stored.
pub fn clear_sparse_gaps(out: &mut Output, ty: Type, at: Offset) -> Result {
    let Kind::Record(Record { rule: Some(Rule::Sparse(sparse)), .. }) = ty.stored()?.kind else {
        return Ok(());
    };
    let [outer, stored, starts, lengths, values, indices] = [
        sparse.outer_size,
        sparse.stored,
        sparse.starts,
        sparse.lengths,
        sparse.values,
        sparse.indices,
    ]
    .map(|offset| out.load(at + offset));
    if lengths == 0 {
        return Ok(());
    }
    let size = sparse.index_size;
    let value_size = if stores_numbers(ty, sparse.values) { sparse.value_size } else { 0 };
    let mut used_end = 0;
    for vector in 0..=outer {
        let mut read = |array: usize| {
            let bytes = out.bytes(Offset(array + vector * size), size);
            bytes.iter().rev().fold(0, |value, &byte| value << 8 | usize::from(byte))
        };
        let (start, length) =
            (read(starts).min(stored), if vector < outer { read(lengths) } else { 0 });
        out.bytes(Offset(starts + vector * size), size)
            .copy_from_slice(&start.to_le_bytes()[..size]);
        let gap = if vector < outer { start } else { stored }.saturating_sub(used_end);
        for (array, size) in [(values, value_size), (indices, size)].into_iter().filter(|_| gap > 0)
        {
            out.bytes(Offset(array + used_end * size), gap * size).fill(0);
        }
        used_end = used_end.max(start.saturating_add(length));
    }
    Ok(())
}
