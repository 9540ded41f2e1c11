//! Several threads work through the pieces.
//!
//! A piece is *written* to a local buffer, *placed* once all before it have been, since only then is
//! its offset known, and *moved* there. The schedule is what keeps the threads apart in the output.
#![allow(unsafe_code)]

use super::{local::LocalBuffer, piece::Piece};
use crate::{
    base::{
        address::Offset,
        error::{Error, Result},
        threads,
    },
    write::{
        copy::Copier,
        raw::{Output, SharedOutput},
    },
};
use std::{
    collections::VecDeque,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Mutex, MutexGuard, PoisonError},
    thread,
    time::Duration,
};

/// So that a thread can go on while an earlier, longer piece is being written.
const BUFFERS_EACH: usize = 3;

/// How often a thread with nothing to do looks again before it sleeps.
const PATIENCE: usize = 500;

/// A piece's number in the queue's order.
type Turn = usize;

struct Schedule<'a> {
    out: &'a mut Output,
    /// Each with the piece that has made its room, and must have been moved first.
    queue: VecDeque<(Option<Turn>, Piece)>,
    next_to_write: Turn,
    next_to_place: Turn,
    written: Vec<(Turn, LocalBuffer)>,
    moving: Vec<Turn>,
    spare: Vec<LocalBuffer>,
    failure: Option<Error>,
}

// SAFETY: a copier's pointers lead to what it owns, to constant tables, and to the program's graph, which
// is only read. No type in a piece has a hook, so none of the program's code runs.
unsafe impl Send for Schedule<'_> {}

struct Team<'a> {
    schedule: Mutex<Schedule<'a>>,
    align: usize,
}

/// Has `count` threads copy the pieces, and all that those leave.
pub fn copy_pieces(
    copier: &mut Copier,
    queue: VecDeque<Piece>,
    align: usize,
    count: usize,
) -> Result {
    let graph = copier.graph;
    let schedule = Schedule {
        out: &mut copier.out,
        queue: queue.into_iter().map(|piece| (None, piece)).collect(),
        next_to_write: 0,
        next_to_place: 0,
        written: Vec::new(),
        moving: Vec::new(),
        spare: std::iter::repeat_with(|| LocalBuffer::new(graph))
            .take(BUFFERS_EACH * count)
            .collect(),
        failure: None,
    };
    let team = Team { schedule: Mutex::new(schedule), align };
    threads::share(count, || {
        let result = catch_unwind(AssertUnwindSafe(|| team.work()));
        if let Err(error) = result.unwrap_or_else(|_| Err(Error::internal("a thread panicked"))) {
            team.lock().failure.get_or_insert(error);
        }
    });
    team.lock().failure.take().map_or(Ok(()), Err)
}

impl<'a> Team<'a> {
    fn lock(&self) -> MutexGuard<'_, Schedule<'a>> {
        self.schedule.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn work(&self) -> Result {
        let mut schedule = self.lock();
        let mut idle = 0;
        while schedule.failure.is_none() {
            let waits = std::mem::take(&mut idle);
            if let Some((turn, mut local, at)) = schedule.place_next(self.align)? {
                let shared = SharedOutput::of(schedule.out);
                drop(schedule);
                // SAFETY: the room is this piece's alone, and the buffer stays while any is moving.
                unsafe { local.move_to(shared, at) }?;
                schedule = self.lock();
                schedule.moving.retain(|&other| other != turn);
                schedule.spare.push(local);
            } else if let Some((turn, piece, mut local)) = schedule.take_next() {
                drop(schedule);
                local.write(piece, self.align)?;
                schedule = self.lock();
                schedule.written.push((turn, local));
            } else if schedule.queue.is_empty() && schedule.next_to_place == schedule.next_to_write
            {
                break;
            } else {
                drop(schedule);
                // A piece mostly takes less time than waking a thread does.
                idle = waits + 1;
                if idle < PATIENCE {
                    thread::yield_now()
                } else {
                    thread::sleep(Duration::from_micros(100))
                }
                schedule = self.lock();
            }
        }
        Ok(())
    }
}

impl Schedule<'_> {
    fn take_next(&mut self) -> Option<(Turn, Piece, LocalBuffer)> {
        let (parent, front) = self.queue.front_mut()?;
        if parent.is_some_and(|turn| self.moving.contains(&turn)) {
            return None;
        }
        let local = self.spare.pop()?;
        let piece = front.split_off().or_else(|| Some(self.queue.pop_front()?.1))?;
        self.next_to_write += 1;
        Some((self.next_to_write - 1, piece, local))
    }

    /// Gives the offset of what the piece adds.
    fn place_next(&mut self, align: usize) -> Result<Option<(Turn, LocalBuffer, Offset)>> {
        let (turn, out) = (self.next_to_place, &mut *self.out);
        // Growing moves the buffer.
        let can_go =
            |local: &LocalBuffer| self.moving.is_empty() || out.has_room(local.added_len() + align);
        let Some(index) =
            self.written.iter().position(|(own, local)| *own == turn && can_go(local))
        else {
            return Ok(None);
        };
        let (_, mut local) = self.written.swap_remove(index);
        let at = out.reserve_at_multiple(local.added_len(), 1, align)?;
        out.require_align(local.align());
        let left = local.take_left(at);
        self.queue.try_reserve(left.len())?;
        self.queue.extend(left.into_iter().map(|piece| (Some(turn), piece)));
        self.next_to_place += 1;
        self.moving.push(turn);
        Ok(Some((turn, local, at)))
    }
}
