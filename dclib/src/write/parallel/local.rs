//! Where a thread writes a piece whose place in the snapshot is not known yet.
//!
//! A `flat` slice is only measured before it is placed, and is then written in its place.
#![allow(unsafe_code)]

use super::{
    flat::Flat,
    piece::{BUDGET, Piece, SLICE},
};
use crate::{
    base::{
        address::Offset,
        buffer::Buffer,
        error::{Result, TryGrow},
        relocation::Relocation,
    },
    types::{graph::Graph, tables::Type},
    write::{
        copy::Copier,
        raw::{SharedOutput, Task},
    },
};
use hpvm_format::WORD;
use std::ops::Range;

pub struct LocalBuffer {
    copier: Box<Copier>,
    /// Where the piece's own objects lie here, and where their room is in the snapshot.
    objects: Vec<(Range<usize>, Offset)>,
    /// What the piece has added.
    added: Range<usize>,
    /// A plain or flat slice, which goes straight from the graph to the snapshot.
    direct: Option<Task>,
    /// Writes those. It has no buffer, so it cannot outgrow the room that it is lent.
    borrower: Box<Copier>,
    /// What is known of the last slice's elements.
    flat: Option<(Type, Option<Flat>)>,
    left: Vec<Piece>,
    /// The ranges of `added` that are only room for arrays, in order.
    unwritten: Vec<Range<usize>>,
}

/// Where an offset among a local buffer's `objects` is in the snapshot.
fn among(objects: &[(Range<usize>, Offset)], offset: usize) -> Offset {
    let (here, there) = &objects[objects.partition_point(|(here, _)| here.start <= offset) - 1];
    *there + (offset - here.start)
}

impl LocalBuffer {
    pub fn new(graph: Graph) -> Self {
        Self {
            copier: Box::new(Copier::new(graph)),
            objects: Vec::new(),
            added: 0..0,
            direct: None,
            borrower: Box::new(Copier::new(graph)),
            flat: None,
            left: Vec::new(),
            unwritten: Vec::new(),
        }
    }

    /// How much room the piece needs in the snapshot, besides that of its own objects.
    pub fn added_len(&self) -> usize {
        self.added.len()
    }

    /// What the piece asks of the snapshot's address.
    pub fn align(&self) -> usize {
        self.copier.out.align()
    }

    /// The pieces that it leaves, once what it adds is known to start at `at`.
    pub fn take_left(&mut self, at: Offset) -> Vec<Piece> {
        let mut left = std::mem::take(&mut self.left);
        left.iter_mut()
            .flat_map(Piece::tasks)
            .for_each(|task| task.at = self.placed(task.at.0, at));
        left
    }

    /// What the slice adds, if that can be known and it leaves nothing for other pieces.
    fn measure(&mut self, slice: Task) -> Option<usize> {
        self.flat.take_if(|(ty, _)| ty.entry() != slice.ty.entry());
        let (_, flat) = self.flat.get_or_insert_with(|| (slice.ty, Flat::of(slice.ty)));
        flat.as_ref()?.added_by(self.copier.memory(), slice).filter(|&len| len <= BUDGET)
    }

    pub fn write(&mut self, mut piece: Piece, align: usize) -> Result {
        self.objects.clear();
        self.unwritten.clear();
        self.direct = None;
        if let Piece::Array { rest, .. } = piece
            && let Some(len) = self.measure(rest)
        {
            (self.added, self.direct) = (0..len, Some(rest));
            return Ok(());
        }
        let Self { copier, objects, .. } = self;
        if !copier.out.has_buffer() {
            copier.out.attach(Buffer::new(2 * BUDGET)?);
        }
        copier.out.restart(0, WORD)?;
        copier.out.set_large(SLICE);
        for task in piece.tasks() {
            let here =
                copier.out.reserve_at_multiple(task.count, task.ty.size(), task.ty.align())?;
            objects.try_push((here.0..here.0 + task.len(), task.at))?;
            task.at = here;
        }
        // The gap tells a pointer just past the objects from one to what follows them.
        copier.out.add_guard_word()?;
        let start = copier.out.reserve_at_multiple(0, 0, align)?.0;
        piece.run(copier, &mut self.left)?;
        self.added = start..copier.out.used();
        for piece in &self.left {
            if let Piece::Array { rest, .. } = piece
                && rest.at.0 >= start
            {
                let end = rest.at.0 + rest.len();
                self.unwritten.try_push(rest.at.0.next_multiple_of(WORD)..end - end % WORD)?;
            }
        }
        Ok(())
    }

    /// Where an offset of this buffer is in the snapshot, if what it adds starts at `at`.
    fn placed(&self, offset: usize, at: Offset) -> Offset {
        offset
            .checked_sub(self.added.start)
            .map_or_else(|| among(&self.objects, offset), |distance| at + distance)
    }

    /// # Safety
    /// The output has not grown. No other thread uses the room at `at`, or that of the piece's own objects.
    pub unsafe fn move_to(&mut self, shared: SharedOutput, at: Offset) -> Result {
        // SAFETY: the caller's promise.
        unsafe {
            match self.direct {
                Some(slice) if slice.ty.is_memcpy() => {
                    shared.copy(slice.at, self.copier.memory().bytes(slice.from, slice.len()))
                }
                Some(slice) => {
                    let room = at.0..at.0 + self.added.len();
                    shared.write_in_place(&mut self.borrower, slice, room)?;
                }
                None => self.copy_to(shared, at),
            }
        }
        Ok(())
    }

    /// # Safety
    /// As for `move_to`.
    unsafe fn copy_to(&mut self, shared: SharedOutput, at: Offset) {
        let Self { copier, objects, added, unwritten, .. } = self;
        let (words, bitmap) = copier.out.words_and_bitmap();
        let (first, len) = (added.start as u64, added.len() as u64);
        Relocation { first, len, delta: (at.0 as u64).wrapping_sub(first) }.all(
            words,
            bitmap,
            |index, words| {
                words[index] = among(objects, words[index] as usize).0 as u64;
            },
        );
        let starts = [added.start].into_iter().chain(unwritten.iter().map(|gap| gap.end));
        let ends = unwritten.iter().map(|gap| gap.start).chain([added.end]);
        let written = starts.zip(ends).map(|(start, end)| (start..end, at + (start - added.start)));
        for (here, there) in objects.iter().cloned().chain(written) {
            // SAFETY: the caller's promise.
            unsafe {
                shared.copy(there, &bytemuck::cast_slice(words)[here.clone()]);
                shared.mark(there, bitmap, here);
            }
        }
    }
}
