//! An output's lists of tasks and of links, to which inline code and Rust both add.

use super::{
    output::Output,
    task::{Link, Task},
};
use crate::base::error::Result;

/// Doubles a worklist whose `count` items lie in `store`'s capacity.
fn grow_list<T, C>(store: &mut Vec<T>, count: u64) -> Result<(*mut C, u64)> {
    // SAFETY: the first `count` items were written, and need no drop.
    unsafe { store.set_len(count as usize) };
    store.try_reserve(store.len().max(256))?;
    Ok((store.as_mut_ptr().cast(), store.capacity() as u64))
}

impl Output {
    #[inline]
    pub fn task_count(&self) -> usize {
        self.cursor.task_count as usize
    }

    #[inline]
    pub fn push_task(&mut self, task: Task) -> Result {
        let cursor = &mut self.cursor;
        if cursor.task_count == cursor.task_capacity {
            (cursor.tasks, cursor.task_capacity) = grow_list(&mut self.tasks, cursor.task_count)?;
        }
        // SAFETY: there is room for one more.
        unsafe { cursor.tasks.cast::<Task>().add(cursor.task_count as usize).write(task) };
        cursor.task_count += 1;
        Ok(())
    }

    /// The newest task, unless only `floor` are left.
    #[inline]
    pub fn pop_task(&mut self, floor: usize) -> Option<Task> {
        (self.task_count() > floor).then(|| {
            self.cursor.task_count -= 1;
            // SAFETY: it was pushed, here or by generated code.
            unsafe { self.cursor.tasks.cast::<Task>().add(self.task_count()).read() }
        })
    }

    pub fn push_link(&mut self, link: Link) -> Result {
        let cursor = &mut self.cursor;
        if cursor.link_count == cursor.link_capacity {
            (cursor.links, cursor.link_capacity) = grow_list(&mut self.links, cursor.link_count)?;
        }
        // SAFETY: there is room for one more.
        unsafe { cursor.links.cast::<Link>().add(cursor.link_count as usize).write(link) };
        cursor.link_count += 1;
        Ok(())
    }

    #[inline]
    pub fn links(&mut self) -> &mut [Link] {
        // SAFETY: they were pushed, here or by generated code.
        unsafe {
            std::slice::from_raw_parts_mut(self.links.as_mut_ptr(), self.cursor.link_count as usize)
        }
    }

    /// Drops the newest.
    #[inline]
    pub fn pop_link(&mut self) {
        self.cursor.link_count = self.cursor.link_count.saturating_sub(1);
    }

    #[inline]
    pub fn truncate_links(&mut self, count: usize) {
        self.cursor.link_count = self.cursor.link_count.min(count as u64);
    }
}
