//! Copies a graph that owns all it reaches in pieces, whose order depends on the graph alone.
//!
//! A piece runs tasks until it has filled its budget, and those left over join a queue as further
//! pieces. One thread works through that queue in the buffer itself. Several (`shared`) put each
//! piece in the same place, so the bytes are the same.

mod flat;
mod shared;

use super::{Pass, Task};
use crate::base::{
    error::{Result, TryGrow},
    threads,
};
use std::collections::VecDeque;

/// An array of more bytes than this is cut into slices.
pub const SLICE: usize = 64 << 10;
/// What a piece may add to the buffer. With its slice, that stays in a core's own cache.
const BUDGET: usize = 256 << 10;
/// A slice's budget is looked at after this many elements.
const STRIDE: usize = 32;
/// A slice lets this many tasks gather, so that they can be prefetched together.
const GATHERED: usize = 256;

#[derive(Clone)]
enum Piece {
    Tasks(Vec<Task>),
    /// Each `step` of its elements are a piece.
    Array {
        rest: Task,
        step: usize,
    },
}

impl Task {
    #[inline]
    pub fn len(&self) -> usize {
        self.count * self.ty.size()
    }

    /// Takes its first `count` elements away.
    fn split_off(&mut self, count: usize) -> Self {
        let front = Self { count: count.min(self.count), ..*self };
        (self.at, self.from) = (self.at + front.len(), self.from + front.len());
        self.count -= front.count;
        front
    }
}

impl Piece {
    fn array(rest: Task) -> Self {
        // Plain data adds nothing to the buffer, so how it is cut makes no difference.
        let bytes = match rest.ty.raw().snapshot {
            None if threads::allowed() == 1 => usize::MAX,
            None => 16 * SLICE,
            Some(_) => SLICE,
        };
        Self::Array { rest, step: (bytes / rest.ty.size()).max(1) }
    }

    /// An array's first slice, if it has more than one.
    fn split_off(&mut self) -> Option<Self> {
        match self {
            Self::Array { rest, step } if rest.count > *step => {
                Some(Self::Array { rest: rest.split_off(*step), step: *step })
            }
            _ => None,
        }
    }

    fn tasks(&mut self) -> &mut [Task] {
        match self {
            Self::Tasks(tasks) => tasks,
            Self::Array { rest, .. } => std::slice::from_mut(rest),
        }
    }
}

impl Pass {
    /// Runs the tasks that the root has left. Each piece starts at a multiple of `align`.
    #[inline(never)]
    pub(super) fn run_in_pieces(&mut self, align: usize) -> Result {
        // A failure may have left some.
        self.large.clear();
        let mut left = Vec::new();
        self.run_piece(Piece::Tasks(Vec::new()), &mut left)?;
        let mut queue = VecDeque::from(left);
        let mut left = Vec::new();
        loop {
            if threads::count_for(self.out.used()) > 1
                && self.out.aliased() == 0
                && !queue.is_empty()
            {
                return shared::finish(self, queue, align);
            }
            let Some(piece) =
                queue.front_mut().and_then(Piece::split_off).or_else(|| queue.pop_front())
            else {
                return Ok(());
            };
            self.out.reserve_at_multiple(0, 0, align)?;
            self.run_piece(piece, &mut left)?;
            queue.try_reserve(left.len())?;
            queue.extend(left.drain(..));
        }
    }

    /// Adds what it leaves undone to `left`.
    fn run_piece(&mut self, piece: Piece, left: &mut Vec<Piece>) -> Result {
        let limit = self.out.used() + BUDGET;
        match piece {
            Piece::Tasks(tasks) => {
                tasks.into_iter().rev().try_for_each(|task| self.out.push_task(task))?
            }
            Piece::Array { rest, .. } if rest.ty.raw().snapshot.is_none() => {
                self.copy_plain_array(rest)
            }
            Piece::Array { mut rest, .. } => {
                let (count, mut stride) = (rest.count, 1);
                while rest.count > 0 && self.out.used() <= limit {
                    self.run(rest.split_off(stride))?;
                    stride = (2 * stride).min(STRIDE);
                    if self.out.task_count() >= GATHERED {
                        self.run_tasks_within(limit)?;
                    }
                }
                if rest.count > 0 {
                    // Slices of this length will mostly fit their budgets.
                    left.try_push(Piece::Array {
                        rest,
                        step: ((count - rest.count) * 3).div_ceil(4),
                    })?;
                }
            }
        }
        self.run_tasks_within(limit)?;

        let (group, mut tasks) = (self.out.task_count().div_ceil(4).max(8), Vec::new());
        while let Some(task) = self.out.pop_task(0) {
            if task.len() > SLICE { &mut self.large } else { &mut tasks }.try_push(task)?;
            if tasks.len() == group || (self.out.task_count() == 0 && !tasks.is_empty()) {
                left.try_push(Piece::Tasks(std::mem::take(&mut tasks)))?;
            }
        }
        self.large.sort_unstable_by_key(|task| task.at);
        self.large.drain(..).try_for_each(|task| left.try_push(Piece::array(task)))
    }
}
