//! Calls into generated code, which may call back through `ffi` with the same pass.
//!
//! Addresses handed to these methods are those of live objects of the given type. That is the
//! user's promise about the graph; no check could establish it.
#![allow(unsafe_code)]

use super::{Pass, output::Task, ring::Ring};
use crate::{
    base::{
        abi,
        address::{Address, Offset},
        error::{Result, TryGrow},
        os::{modules::has_address_sanitizer, prefetch, stream_to},
    },
    types::tables::Type,
};

/// A snapshot of this many bytes would not stay in the cache.
const UNCACHED: usize = 16 << 20;

/// Copies the plain data of one object, and nothing else.
///
/// # Safety
/// Both addresses have room for a `ty`, and do not overlap.
pub unsafe fn copy_values(ty: Type, to: Address, from: Address) {
    // SAFETY: the caller's promise.
    unsafe {
        match (ty.raw().snapshot, ty.raw().values) {
            (None, _) => to.pointer::<u8>().copy_from_nonoverlapping(from.pointer(), ty.size()),
            (_, Some(values)) => values(to.pointer(), from.pointer()),
            (_, None) => {}
        }
    }
}

impl Pass {
    fn as_writer(&mut self) -> *mut abi::hpvm_dc_writer {
        std::ptr::from_mut(self).cast()
    }

    /// A callback cannot return an error through generated code, so it leaves it here.
    #[inline]
    pub(super) fn callbacks_result(&mut self) -> Result {
        if self.failure.is_some() { self.failure.take().map_or(Ok(()), Err) } else { Ok(()) }
    }

    #[inline]
    pub(super) fn copy_bytes(&mut self, at: Offset, from: Address, len: usize) {
        // SAFETY: see the top of the file.
        self.out.bytes(at, len).copy_from_slice(unsafe { from.bytes(len) });
    }

    /// `memcpy` bypasses the cache only by the size of one array, however many there are.
    pub(super) fn copy_plain_array(&mut self, array: Task) {
        if self.out.used() < UNCACHED || has_address_sanitizer() {
            return self.copy_bytes(array.at, array.from, array.len());
        }
        let to = self.out.bytes(array.at, array.len());
        // SAFETY: see the top of the file.
        stream_to(to, unsafe { array.from.bytes(array.len()) });
    }

    /// For bytes that may include a container's spare capacity, which AddressSanitizer's `memcpy`
    /// would refuse to read.
    pub(super) fn copy_unknown_bytes(&mut self, at: Offset, from: Address, len: usize) {
        if !has_address_sanitizer() {
            return self.copy_bytes(at, from, len);
        }
        for (offset, byte) in self.out.bytes(at, len).iter_mut().enumerate() {
            // SAFETY: see the top of the file.
            *byte = unsafe { (from + offset).pointer::<u8>().read_volatile() };
        }
    }

    /// Writes every byte of the task's objects, and queues what they point to.
    #[inline(always)]
    pub(super) fn run(&mut self, Task { ty, at, from, count }: Task) -> Result {
        let Some(snapshot) = ty.raw().snapshot else {
            self.copy_bytes(at, from, count * ty.size());
            return Ok(());
        };
        // SAFETY: see the top of the file; the room was reserved when the task was made.
        unsafe { snapshot(self.as_writer(), at.0 as u64, from.pointer(), count as u64) };
        self.callbacks_result()
    }

    /// Runs a task now or, if that could recurse or it is to be cut up, from the worklist.
    #[inline]
    pub(super) fn fill(&mut self, task: Task) -> Result {
        if task.ty.is(abi::HPVM_DC_DEFERRED) || self.out.is_large(task) {
            self.out.push_task(task)
        } else {
            self.run(task)
        }
    }

    /// Writes the pointers of objects whose other bytes are already in the buffer.
    pub(super) fn fix_up(&mut self, Task { ty, at, from, count }: Task) -> Result {
        let Some(fixup) = ty.raw().fixup else { return Ok(()) };
        for offset in (0..count).map(|index| index * ty.size()) {
            // SAFETY: see the top of the file.
            unsafe { fixup(self.as_writer(), (at + offset).0 as u64, (from + offset).pointer()) };
        }
        self.callbacks_result()
    }

    /// Runs tasks until only `floor` are left.
    #[inline]
    pub(super) fn run_tasks(&mut self, floor: usize) -> Result {
        self.work_off(floor, usize::MAX)
    }

    /// Runs tasks until none is left, or the buffer has passed `limit` bytes.
    pub(super) fn run_tasks_within(&mut self, limit: usize) -> Result {
        self.work_off(0, limit)
    }

    #[inline]
    fn work_off(&mut self, floor: usize, limit: usize) -> Result {
        // A lone task has nothing to overlap with, so chains and small messages skip the ring.
        while self.out.used() <= limit
            && let Some(task) = self.out.pop_task(floor)
        {
            if self.out.task_count() > floor {
                return self.work_off_prefetching(task, floor, limit);
            }
            self.run_unless_large(task)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn run_unless_large(&mut self, task: Task) -> Result {
        if self.out.is_large(task) { self.large.try_push(task) } else { self.run(task) }
    }

    fn work_off_prefetching(&mut self, first: Task, floor: usize, limit: usize) -> Result {
        let mut ring = Ring::starting_with(first);
        while let Some(task) = ring.pop() {
            self.run_unless_large(task)?;
            // Past the limit, only those that are on their way into the cache still run.
            while ring.has_room()
                && self.out.used() <= limit
                && let Some(task) = self.out.pop_task(floor)
            {
                prefetch(task.from);
                prefetch(task.from + (task.ty.size().min(64).saturating_sub(1)));
                ring.push(task);
            }
        }
        Ok(())
    }
}
