//! One thread works through the pieces, until the snapshot is large enough for more.
#![forbid(unsafe_code)]

use super::{piece::Piece, team};
use crate::{
    base::{error::Result, threads},
    write::copy::Copier,
};
use std::collections::VecDeque;

/// Runs the tasks that the root has left. Each piece starts at a multiple of `align`.
#[inline(never)]
pub fn copy_in_pieces(copier: &mut Copier, align: usize) -> Result {
    let mut left = Vec::new();
    Piece::Tasks(Vec::new()).run(copier, &mut left)?;
    let mut queue = VecDeque::from(std::mem::take(&mut left));
    loop {
        // The record of storage is one thread's.
        if threads::count_for(copier.out.used()) > 1
            && copier.out.aliased() == 0
            && !queue.is_empty()
        {
            return team::copy_pieces(copier, queue, align, threads::allowed());
        }
        let Some(piece) =
            queue.front_mut().and_then(Piece::split_off).or_else(|| queue.pop_front())
        else {
            return Ok(());
        };
        copier.out.reserve_at_multiple(0, 0, align)?;
        piece.run(copier, &mut left)?;
        queue.try_reserve(left.len())?;
        queue.extend(left.drain(..));
    }
}
