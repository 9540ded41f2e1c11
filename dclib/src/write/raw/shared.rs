//! Lets several threads fill room that one `Output` has reserved.

use super::{
    context::{Callbacks, Context},
    output::Output,
    task::Task,
};
use crate::base::{
    address::{Address, Offset},
    error::{Code, Error, Result},
    os,
};
use hpvm_format::{WORD, header::BYTES_PER_BITMAP_WORD};
use std::{
    ops::Range,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

/// An output's bytes and marks, until it next grows.
#[derive(Clone, Copy)]
pub struct SharedOutput {
    data: Address,
    slots: *mut u64,
}

impl SharedOutput {
    pub fn of(out: &mut Output) -> Self {
        Self { data: out.address(Offset::NULL), slots: out.raw_slots() }
    }

    /// # Safety
    /// The output has not grown. The room at `at` is reserved, and is this thread's alone.
    pub unsafe fn copy(self, at: Offset, bytes: &[u8]) {
        // SAFETY: the caller's promise.
        os::stream_to(unsafe { (self.data + at.0).bytes_mut(bytes.len()) }, bytes);
    }

    /// Gives the room at `at` the marks that `bitmap` has for `bytes` of another buffer.
    ///
    /// # Safety
    /// As for `copy`, and meanwhile the marks are only changed by this function.
    pub unsafe fn mark(self, at: Offset, bitmap: &[u64], bytes: Range<usize>) {
        let (mut from, mut to, end) = (bytes.start / WORD, at.0 / WORD, bytes.end / WORD);
        while from < end {
            let count = (64 - to % 64).min(end - from);
            let word =
                |index: usize| u128::from(bitmap.get(from / 64 + index).copied().unwrap_or(0));
            let marks =
                ((word(0) | word(1) << 64) >> (from % 64)) as u64 & u64::MAX >> (64 - count);
            // SAFETY: the caller's promise. A neighbour may share only a word that is partly filled.
            let own = unsafe { AtomicU64::from_ptr(self.slots.add(to / 64)) };
            match count {
                64 => own.store(own.load(Relaxed) | marks, Relaxed),
                _ => _ = own.fetch_or(marks << (to % 64), Relaxed),
            }
            (from, to) = (from + count, to + count);
        }
    }

    /// Copies `slice` to its place, and what it owns to `room`, which that must fill exactly.
    /// `borrower` has no buffer of its own, so it cannot outgrow the room.
    ///
    /// # Safety
    /// As for `mark`, for both. The slice points to nothing that has pointers.
    pub unsafe fn write_in_place<S: Callbacks>(
        self,
        borrower: &mut Context<S>,
        slice: Task,
        room: Range<usize>,
    ) -> Result {
        // SAFETY: the caller's promise.
        unsafe { borrower.out.borrow(self.data, slice, room.clone()) }?;
        borrower.run(slice)?;
        let first = slice.at.0 % BYTES_PER_BITMAP_WORD;
        if slice.ty.needs_fixup() {
            // SAFETY: the caller's promise.
            unsafe { self.mark(slice.at, borrower.out.own_slots(), first..first + slice.len()) };
        }
        if borrower.out.used() != room.end {
            let why = "the graph has changed while it was being copied; let no thread write to it meanwhile";
            return Err(Error::new(Code::BadObject, why));
        }
        Ok(())
    }
}
