//! A share of the copying, small enough to stay in the cache.
#![forbid(unsafe_code)]

use crate::{
    base::{
        error::{Result, TryGrow},
        threads,
    },
    write::{copy::Copier, raw::Task},
};

/// An array of more bytes than this is cut into slices.
pub const SLICE: usize = 64 << 10;
/// What a piece may add to the buffer. With its slice, that stays in a processor's own cache.
pub const BUDGET: usize = 256 << 10;
/// A slice's budget is looked at after this many elements.
const STRIDE: usize = 32;
/// A slice lets this many tasks gather, so that they can be prefetched together.
const GATHERED: usize = 256;

#[derive(Clone)]
pub enum Piece {
    Tasks(Vec<Task>),
    /// Each `step` of its elements are a piece.
    Array {
        rest: Task,
        step: usize,
    },
}

impl Piece {
    fn array(rest: Task) -> Self {
        // Plain data adds nothing to the buffer, so how it is cut makes no difference.
        let bytes = match rest.ty.is_memcpy() {
            true if threads::allowed() == 1 => usize::MAX,
            true => 16 * SLICE,
            false => SLICE,
        };
        Self::Array { rest, step: (bytes / rest.ty.size()).max(1) }
    }

    /// An array's first slice, if it has more than one.
    pub fn split_off(&mut self) -> Option<Self> {
        match self {
            Self::Array { rest, step } if rest.count > *step => {
                Some(Self::Array { rest: rest.split_off(*step), step: *step })
            }
            _ => None,
        }
    }

    pub fn tasks(&mut self) -> &mut [Task] {
        match self {
            Self::Tasks(tasks) => tasks,
            Self::Array { rest, .. } => std::slice::from_mut(rest),
        }
    }

    /// Adds what it leaves undone to `left`.
    pub fn run(self, copier: &mut Copier, left: &mut Vec<Self>) -> Result {
        let limit = copier.out.used() + BUDGET;
        match self {
            Self::Tasks(tasks) => {
                tasks.into_iter().rev().try_for_each(|task| copier.out.push_task(task))?
            }
            Self::Array { rest, .. } if rest.ty.is_memcpy() => copier.copy_plain_array(rest),
            Self::Array { mut rest, .. } => {
                let (count, mut stride) = (rest.count, 1);
                while rest.count > 0 && copier.out.used() <= limit {
                    copier.run(rest.split_off(stride))?;
                    stride = (2 * stride).min(STRIDE);
                    if copier.out.task_count() >= GATHERED {
                        copier.run_tasks_within(limit)?;
                    }
                }
                if rest.count > 0 {
                    // Slices of this length will mostly fit their budgets.
                    left.try_push(Self::Array {
                        rest,
                        step: ((count - rest.count) * 3).div_ceil(4),
                    })?;
                }
            }
        }
        copier.run_tasks_within(limit)?;

        let (group, mut tasks) = (copier.out.task_count().div_ceil(4).max(8), Vec::new());
        while let Some(task) = copier.out.pop_task(0) {
            if task.len() > SLICE { copier.large_arrays() } else { &mut tasks }.try_push(task)?;
            if tasks.len() == group || (copier.out.task_count() == 0 && !tasks.is_empty()) {
                left.try_push(Self::Tasks(std::mem::take(&mut tasks)))?;
            }
        }
        copier.large_arrays().sort_unstable_by_key(|task| task.at);
        copier.large_arrays().drain(..).try_for_each(|task| left.try_push(Self::array(task)))
    }
}
