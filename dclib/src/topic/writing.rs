//! Writes a snapshot straight into shared memory, whose block grows or moves as the snapshot needs.
#![allow(unsafe_code)]

use super::{
    block::Block,
    outbox::{LEAST, Outbox, Recent},
};
use crate::{
    base::{
        address::Address,
        buffer::{Buffer, Lender},
        error::{Code, Error, Result},
    },
    types::graph::Graph,
    write::{self, Untracked},
};
use hpvm_topic::pool::{MAX_ALIGN, UNIT};

/// A snapshot that is being written, and can ask for more room.
struct GrowingMessage<'a> {
    outbox: &'a mut Outbox,
    block: &'a mut Block,
    failure: Option<Error>,
    /// The capacity that it has failed to grow to.
    lacked: &'a mut usize,
}

/// `least` and `extra`, then less and less of the extra. Taking the first that fits leaves few further steps.
fn lengths(least: usize, extra: usize) -> impl Iterator<Item = usize> {
    let extras =
        std::iter::successors(Some(extra), |&extra| (extra > 0).then_some(extra / 2 / UNIT * UNIT));
    extras.map(move |extra| least + extra)
}

/// The first success, or else the last failure.
fn first_fit<T>(
    mut lens: impl Iterator<Item = usize>,
    mut take: impl FnMut(usize) -> Result<T>,
) -> Result<T> {
    let first = take(lens.next().unwrap_or(LEAST));
    lens.fold(first, |taken, len| taken.or_else(|_| take(len)))
}

fn first_block(outbox: &mut Outbox, lens: impl Iterator<Item = usize>) -> Result<Block> {
    let align = outbox.recent.align;
    first_fit(lens, |len| outbox.block(align, len, align))
}

/// The size is not known until the end, so it starts with room for a little more than usual.
pub fn write(outbox: &mut Outbox, graph: Graph, untracked: Untracked) -> Result<Block> {
    outbox.reclaim_some();
    outbox.recent.align = outbox.recent.align.max(graph.root().align());
    let Recent { usual_size, last_size, .. } = outbox.recent;
    let mut block = first_block(outbox, [usual_size / 8 * 9, last_size, LEAST].into_iter())?;
    loop {
        let mut lacked = 0;
        let written = outbox.filled(block, |outbox, block| {
            GrowingMessage { outbox, block, failure: None, lacked: &mut lacked }
                .write(graph, untracked)
        });
        match written {
            // Its own block may have been all that was in the way.
            Err(error) if error.code() == Code::PoolFull && lacked > 0 => {
                block = first_block(outbox, lengths(lacked, lacked))?
            }
            written => return written,
        }
    }
}

impl GrowingMessage<'_> {
    fn room(&mut self) -> (Address, usize) {
        let bytes = self.block.bytes_mut();
        (Address::of(bytes.as_mut_ptr()), bytes.len())
    }

    fn write(&mut self, graph: Graph, untracked: Untracked) -> Result {
        let (room, align) = (self.room(), self.block.skip);
        // SAFETY: the block has `align` bytes before the room, and the buffer is dropped below.
        let mut buffer = Some(unsafe { Buffer::lent(room, align, self) });
        let written = write::write(&mut buffer, graph, untracked);
        drop(buffer);
        written.map_err(|error| self.failure.take().unwrap_or(error))?;
        let Self { outbox, block, .. } = self;
        let size = block.pin()?;
        outbox.pool.resize(&mut block.chunk, block.skip + size);
        outbox.recent.last_size = size;
        outbox.recent.usual_size = size.max(outbox.recent.usual_size / 16 * 15);
        Ok(())
    }

    fn grow_in_place(&mut self, needed: usize) -> bool {
        let Block { chunk, skip, .. } = &mut *self.block;
        let least = *skip + needed;
        lengths(least, (2 * chunk.len()).saturating_sub(least))
            .any(|len| self.outbox.pool.resize(chunk, len))
    }

    fn move_to_larger(&mut self, used: usize, needed: usize, align: usize) -> Result {
        let (outbox, capacity) = (&mut *self.outbox, self.block.capacity());
        let extra = if needed > capacity { (2 * capacity).saturating_sub(needed) } else { 0 };
        let mut chunk = first_fit(lengths(align + needed, extra), |len| outbox.chunk(len, align))?;
        chunk.bytes_mut()[align..][..used].copy_from_slice(&self.block.bytes_mut()[..used]);
        self.block.skip = align;
        outbox.pool.free(&mut std::mem::replace(&mut self.block.chunk, chunk));
        Ok(())
    }
}

// SAFETY: the room is the block's, whose chunk is aligned and starts `align` bytes before it.
unsafe impl Lender for GrowingMessage<'_> {
    fn lend_more(&mut self, used: usize, needed: usize, align: usize) -> Option<(Address, usize)> {
        if align <= MAX_ALIGN {
            self.outbox.recent.align = self.outbox.recent.align.max(align);
        }
        let stays = align == self.block.skip
            && (self.grow_in_place(needed) || {
                // If the lock is what it lacks, moving reports that.
                let _ = self.outbox.free_all_that_can_be();
                self.grow_in_place(needed)
            });
        if !stays && let Err(error) = self.move_to_larger(used, needed, align) {
            *self.lacked = needed;
            self.failure = Some(error);
            return None;
        }
        Some(self.room())
    }
}
