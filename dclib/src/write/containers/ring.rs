//! A circular buffer. Its capacity decides what it forgets, so the copy keeps all of its room.

use super::alignment;
use crate::{
    base::error::Result,
    write::{copy::Copier, raw::Task},
};
use hpvm_format::containers::ring::Ring;

pub fn copy(copier: &mut Copier, header: Task) -> Result {
    let ty = header.ty.required_element()?;
    let ring = Ring::read(&copier.memory(), header.from, ty.size());
    let ring = ring.ok_or_else(|| copier.broken(header.ty))?;
    if ring.room > 0 {
        alignment::pad_for_array(copier, (header.ty, header.from), ring.runs()[1].0)?;
    }
    let mut at = copier.out.reserve_unless_empty(ring.room / ty.size(), ty.size(), ty.align())?;
    copier.out.bytes(at + ring.len, ring.room - ring.len).fill(0);
    ring.link(&mut copier.out, header.at, at)?;
    for (from, len) in ring.runs().into_iter().filter(|&(_, len)| len > 0) {
        copier.copy_elements(Task { ty, at, from, count: len / ty.size() })?;
        at = at + len;
    }
    Ok(())
}
