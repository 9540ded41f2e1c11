//! `deque`. The copy's chunks lie side by side.

use super::alignment;
use crate::{
    base::{abi, address::Address, error::Result},
    write::{copy::Copier, raw::Task},
};
use hpvm_format::{
    WORD,
    containers::deque::{self, Chunks},
};

pub fn copy(copier: &mut Copier, header: Task) -> Result {
    let (memory, library, ty) =
        (copier.memory(), header.ty.library(), header.ty.required_element()?);
    let original = Chunks::read(&memory, library, header.from, ty.size());
    let original @ Chunks { map_entry, chunk_len, len, .. } =
        original.ok_or_else(|| copier.broken(header.ty))?;
    // An iterator knows its chunk's bounds. Without any, equal deques can have equal bytes.
    let is_iterated = header.ty.is(abi::HPVM_DC_ITERATED);
    if len == 0 && !deque::always_has_map(library) && (map_entry.is_null() || !is_iterated) {
        return deque::link_without_map(&mut copier.out, header.at);
    }
    let phase = if is_iterated { original.phase } else { 0 };
    let count = Chunks { phase, ..original }.count();
    let map = copier.out.reserve(count, WORD, WORD)?;
    let chunk = original.iter(&memory).next().map_or(Address::NULL, |(chunk, _)| chunk);
    alignment::pad_for_array(copier, (header.ty, header.from), chunk)?;
    let first = copier.out.reserve(count, chunk_len, ty.align())?;
    copier.out.bytes(first, phase).fill(0);
    copier.out.bytes(first + phase + len, count * chunk_len - phase - len).fill(0);
    let copy = Chunks { map_entry: map, chunk_len, phase, len };
    copy.link(&mut copier.out, library, (header.at, first), ty.size())?;
    if is_iterated {
        copier.record_bytes(map, map_entry, count * WORD)?;
    }

    let mut at = first + phase;
    for (index, (chunk, used)) in original.iter(&memory).enumerate() {
        let elements = Task { ty, at, from: chunk + used.start, count: used.len() / ty.size() };
        if is_iterated && copier.out.is_aliased(ty) {
            let (at, count) = (first + index * chunk_len, chunk_len / ty.size());
            copier.record_storage(Task { ty, at, from: chunk, count })?;
            copier.fill(elements)?;
        } else {
            copier.copy_elements(elements)?;
        }
        at = at + used.len();
    }
    Ok(())
}
