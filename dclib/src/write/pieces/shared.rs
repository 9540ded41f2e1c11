//! Several threads work through the pieces.
//!
//! A piece is *drafted* in a buffer of its own, *placed* once all before it have been, since only
//! then is its offset known, and *moved* there. A `flat` slice is only measured before it is placed,
//! and is then written there.
#![allow(unsafe_code)]

use super::{BUDGET, Piece, SLICE, flat::Flat};
use crate::{
    base::{
        address::Offset,
        buffer::Buffer,
        error::{Error, Result, TryGrow},
        relocation::Relocation,
        threads,
    },
    types::tables::{Root, Type},
    write::{Pass, Task, output::Landing},
};
use hpvm_format::WORD;
use std::{
    collections::VecDeque,
    ops::Range,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Mutex, MutexGuard, PoisonError},
    thread,
    time::Duration,
};

/// So that a thread can go on while an earlier, longer piece is being drafted.
const DRAFTS_EACH: usize = 3;

/// How often a thread with nothing to do looks again before it sleeps.
const PATIENCE: usize = 500;

/// A piece's number in the queue's order.
type Turn = usize;

#[derive(Default)]
struct Draft {
    pass: Box<Pass>,
    /// Where the piece's own objects lie here, and where their room is in the snapshot.
    objects: Vec<(Range<usize>, Offset)>,
    /// What the piece has added.
    added: Range<usize>,
    /// A plain or flat slice, which goes straight from the graph to the snapshot.
    direct: Option<Task>,
    /// Writes those. It has no buffer, so it cannot outgrow the room that it is lent.
    guest: Box<Pass>,
    /// What is known of the last slice's elements.
    flat: Option<(Type, Option<Flat>)>,
    left: Vec<Piece>,
    /// The stretches of `added` that are only room for arrays, in order.
    unwritten: Vec<Range<usize>>,
}

struct Board<'a> {
    pass: &'a mut Pass,
    /// Each with the piece that has made its room, and must have been moved first.
    queue: VecDeque<(Option<Turn>, Piece)>,
    next_to_draft: Turn,
    next_to_place: Turn,
    drafted: Vec<(Turn, Draft)>,
    moving: Vec<Turn>,
    spare: Vec<Draft>,
    failure: Option<Error>,
}

// SAFETY: a pass's pointers lead to what it owns, to constant tables, and to the user's graph, which
// is only read. No type in a piece has a hook, so none of the user's code runs.
unsafe impl Send for Board<'_> {}

struct Team<'a> {
    board: Mutex<Board<'a>>,
    align: usize,
}

pub(super) fn finish(pass: &mut Pass, queue: VecDeque<Piece>, align: usize) -> Result {
    let count = threads::allowed();
    let board = Board {
        pass,
        queue: queue.into_iter().map(|piece| (None, piece)).collect(),
        next_to_draft: 0,
        next_to_place: 0,
        drafted: Vec::new(),
        moving: Vec::new(),
        spare: std::iter::repeat_with(Draft::default).take(DRAFTS_EACH * count).collect(),
        failure: None,
    };
    let team = Team { board: Mutex::new(board), align };
    threads::share(count, || {
        let result = catch_unwind(AssertUnwindSafe(|| team.work()));
        if let Err(error) = result.unwrap_or_else(|_| Err(Error::internal("a thread panicked"))) {
            team.lock().failure.get_or_insert(error);
        }
    });
    team.lock().failure.take().map_or(Ok(()), Err)
}

impl<'a> Team<'a> {
    fn lock(&self) -> MutexGuard<'_, Board<'a>> {
        self.board.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn work(&self) -> Result {
        let mut board = self.lock();
        let mut idle = 0;
        while board.failure.is_none() {
            let waits = std::mem::take(&mut idle);
            if let Some((turn, mut draft, at)) = board.place_next(self.align)? {
                let landing = board.pass.out.landing();
                drop(board);

                // SAFETY: the room is this piece's alone, and the buffer stays while any is moving.
                unsafe { draft.move_to(landing, at) }?;
                board = self.lock();
                board.moving.retain(|&other| other != turn);
                board.spare.push(draft);
            } else if let Some((turn, piece, mut draft)) = board.take_next() {
                let root = board.pass.root;
                drop(board);
                draft.write(piece, root, self.align)?;
                board = self.lock();
                board.drafted.push((turn, draft));
            } else if board.queue.is_empty() && board.next_to_place == board.next_to_draft {
                break;
            } else {
                drop(board);
                // A piece mostly takes less time than waking a thread does.
                idle = waits + 1;
                if idle < PATIENCE {
                    thread::yield_now()
                } else {
                    thread::sleep(Duration::from_micros(100))
                }
                board = self.lock();
            }
        }
        Ok(())
    }
}

impl Board<'_> {
    fn take_next(&mut self) -> Option<(Turn, Piece, Draft)> {
        let (parent, front) = self.queue.front_mut()?;
        if parent.is_some_and(|turn| self.moving.contains(&turn)) {
            return None;
        }
        let draft = self.spare.pop()?;
        let piece = front.split_off().or_else(|| Some(self.queue.pop_front()?.1))?;
        self.next_to_draft += 1;
        Some((self.next_to_draft - 1, piece, draft))
    }

    /// Gives the offset of what the piece adds.
    fn place_next(&mut self, align: usize) -> Result<Option<(Turn, Draft, Offset)>> {
        let (turn, out) = (self.next_to_place, &mut self.pass.out);
        // Growing moves the buffer.
        let can_go =
            |draft: &Draft| self.moving.is_empty() || out.has_room(draft.added.len() + align);
        let Some(index) =
            self.drafted.iter().position(|(own, draft)| *own == turn && can_go(draft))
        else {
            return Ok(None);
        };
        let (_, mut draft) = self.drafted.swap_remove(index);
        let at = out.reserve_at_multiple(draft.added.len(), 1, align)?;
        out.align = out.align.max(draft.pass.out.align);
        self.queue.try_reserve(draft.left.len())?;
        for mut piece in std::mem::take(&mut draft.left) {
            piece.tasks().iter_mut().for_each(|task| task.at = draft.placed(task.at.0, at));
            self.queue.push_back((Some(turn), piece));
        }
        self.next_to_place += 1;
        self.moving.push(turn);
        Ok(Some((turn, draft, at)))
    }
}

/// Where an offset among a draft's `objects` is in the snapshot.
fn among(objects: &[(Range<usize>, Offset)], offset: usize) -> Offset {
    let (here, there) = &objects[objects.partition_point(|(here, _)| here.start <= offset) - 1];
    *there + (offset - here.start)
}

impl Draft {
    /// What the slice adds, if that can be known and it leaves nothing for other pieces.
    fn measure(&mut self, slice: Task) -> Option<usize> {
        self.flat.take_if(|(ty, _)| ty.entry() != slice.ty.entry());
        let (_, flat) = self.flat.get_or_insert_with(|| (slice.ty, Flat::of(slice.ty)));
        flat.as_ref()?.added_by(slice).filter(|&len| len <= BUDGET)
    }

    fn write(&mut self, mut piece: Piece, root: Option<Root>, align: usize) -> Result {
        self.objects.clear();
        self.unwritten.clear();
        self.direct = None;
        if let Piece::Array { rest, .. } = piece
            && let Some(len) = self.measure(rest)
        {
            (self.added, self.direct) = (0..len, Some(rest));
            return Ok(());
        }
        let Self { pass, objects, .. } = self;
        if pass.root.is_none() {
            pass.root = root;
            pass.out.attach(Buffer::new(2 * BUDGET)?);
        }
        pass.out.restart(0, WORD)?;
        pass.out.set_large(SLICE);
        for task in piece.tasks() {
            let here = pass.out.reserve_at_multiple(task.count, task.ty.size(), task.ty.align())?;
            objects.try_push((here.0..here.0 + task.len(), task.at))?;
            task.at = here;
        }
        // The gap tells a pointer just past the objects from one to what follows them.
        pass.out.add_fence()?;
        let start = pass.out.reserve_at_multiple(0, 0, align)?.0;
        pass.run_piece(piece, &mut self.left)?;
        self.added = start..pass.out.used();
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

    /// Where an offset of the draft is in the snapshot, if what it adds starts at `at`.
    fn placed(&self, offset: usize, at: Offset) -> Offset {
        offset
            .checked_sub(self.added.start)
            .map_or_else(|| among(&self.objects, offset), |distance| at + distance)
    }

    /// # Safety
    /// No other thread uses the room at `at`, or that of the piece's own objects.
    unsafe fn move_to(&mut self, landing: Landing, at: Offset) -> Result {
        // SAFETY: the caller's promise, and a task names live objects.
        unsafe {
            match self.direct {
                Some(slice) if slice.ty.raw().snapshot.is_none() => {
                    landing.copy(slice.at, slice.from.bytes(slice.len()))
                }
                Some(slice) => {
                    self.guest.out.borrow(landing, slice, at.0..at.0 + self.added.len())?;
                    self.guest.run(slice)?;
                    self.guest.out.give_back(landing, slice)?;
                }
                None => self.copy_to(landing, at),
            }
        }
        Ok(())
    }

    /// # Safety
    /// As for `move_to`.
    unsafe fn copy_to(&mut self, landing: Landing, at: Offset) {
        let Self { pass, objects, added, unwritten, .. } = self;
        let (words, bitmap) = pass.out.words_and_bitmap();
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
                landing.copy(there, &bytemuck::cast_slice(words)[here.clone()]);
                landing.mark(there, bitmap, here);
            }
        }
    }
}
