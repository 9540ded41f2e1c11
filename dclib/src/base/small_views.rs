//! Lets a view of a small message begin and end without a mutex.
//!
//! A snapshot's address selects a `Cell`. A thread that has entered it has the snapshot to itself, and
//! may list the view there in place of `snapshot_ranges`. One that cannot enter takes the general way.
#![allow(unsafe_code)]

use super::{address::Address, os::lock::ForkLock};
use std::sync::atomic::{
    AtomicBool, AtomicUsize,
    Ordering::{Acquire, Relaxed, Release},
};

/// The objects of a listed snapshot end within so many bytes of its start.
pub const REACH: usize = 512;
/// A range is one word: the start in these bits, and the length above them.
const START_BITS: u32 = 48;
const ENTERED: usize = usize::MAX;

#[repr(align(64))]
pub struct Cell {
    /// `ENTERED`, or how many threads are keeping the others out.
    state: AtomicUsize,
    /// Of a view, or zero.
    range: AtomicUsize,
}

pub static CELLS: [Cell; 128] =
    [const { Cell { state: AtomicUsize::new(0), range: AtomicUsize::new(0) } }; 128];
static IS_USED: AtomicBool = AtomicBool::new(false);

/// Its holder runs none of the program's code, so others may wait for it.
pub struct Entered(&'static Cell);

/// While it lasts, no thread enters the cell.
pub struct Closed(&'static Cell);

#[inline(always)]
fn cell_for(start: usize) -> &'static Cell {
    let hash = (start / REACH).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    &CELLS[hash >> (usize::BITS - CELLS.len().ilog2())]
}

#[inline(always)]
fn packed(start: Address, len: usize) -> Option<usize> {
    (start.0 >> START_BITS == 0 && len >> (usize::BITS - START_BITS) == 0)
        .then_some(len << START_BITS | start.0)
}

impl Cell {
    fn close(&self) {
        let add_one = |state: usize| state.checked_add(1);
        while self.state.fetch_update(Acquire, Relaxed, add_one).is_err() {
            std::thread::yield_now();
        }
    }

    /// Follows `close`.
    fn reopen(&self) {
        self.state.fetch_sub(1, Release);
    }
}

impl ForkLock for Cell {
    fn lock(&'static self) {
        self.close();
    }

    unsafe fn unlock(&'static self) {
        self.reopen();
    }
}

impl Entered {
    #[inline(always)]
    pub fn new(start: Address) -> Option<Self> {
        let cell = cell_for(start.0);
        cell.state.compare_exchange(0, ENTERED, Acquire, Relaxed).ok().map(|_| Self(cell))
    }

    /// If there is room for the view, lets `begin` begin it, and lists it unless that gives `None`.
    #[inline(always)]
    pub fn add<T>(
        &self,
        (start, len): (Address, usize),
        begin: impl FnOnce() -> Option<T>,
    ) -> Option<T> {
        let range = packed(start, len).filter(|_| self.0.range.load(Relaxed) == 0)?;
        let begun = begin()?;
        if !IS_USED.load(Relaxed) {
            IS_USED.store(true, Relaxed);
        }
        self.0.range.store(range, Relaxed);
        Some(begun)
    }

    /// If the view is listed, lets `end` end it, and drops it unless that gives `None`.
    #[inline(always)]
    pub fn remove(
        &self,
        (start, len): (Address, usize),
        end: impl FnOnce() -> Option<()>,
    ) -> Option<()> {
        (packed(start, len)? == self.0.range.load(Relaxed)).then(end)??;
        self.0.range.store(0, Relaxed);
        Some(())
    }
}

impl Drop for Entered {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.state.store(0, Release);
    }
}

impl Closed {
    pub fn new(start: Address) -> Self {
        let cell = cell_for(start.0);
        cell.close();
        Self(cell)
    }

    /// Drops the view, if it is listed.
    pub fn remove(&self, start: Address, len: usize) {
        if let Some(range) = packed(start, len) {
            let _ = self.0.range.compare_exchange(range, 0, Relaxed, Relaxed);
        }
    }
}

impl Drop for Closed {
    fn drop(&mut self) {
        self.0.reopen();
    }
}

/// The start and length of the innermost listed view that has `address` among its objects.
#[inline(always)]
pub fn around(address: Address) -> Option<(Address, usize)> {
    IS_USED.load(Relaxed).then_some(())?;
    let listed_near = |near: usize| {
        let range = cell_for(near).range.load(Relaxed);
        let (start, len) = (Address(range % (1 << START_BITS)), range >> START_BITS);
        (address != start && address - start < len).then_some((start, len))
    };
    listed_near(address.0).or_else(|| listed_near(address.0.wrapping_sub(REACH)))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Other tests' views may share the cell for a moment.
    fn entered(start: Address) -> Entered {
        std::iter::repeat_with(|| Entered::new(start)).flatten().next().unwrap()
    }

    #[test]
    fn a_listed_view_is_found_from_each_of_its_objects() {
        let view @ (start, _) = (Address(3 * REACH - 8), 700);
        assert_eq!(entered(start).add(view, || None::<()>), None);
        assert_eq!(around(start + 8), None);
        assert_eq!(entered(start).add(view, || Some(7)), Some(7));
        assert_eq!(entered(start).add(view, || Some(7)), None);
        assert!((1..=REACH).all(|offset| around(start + offset) == Some(view)));
        assert_eq!([start, Address(start.0 - 1), start + 700].map(around), [None; 3]);
        assert_eq!(entered(start).remove((start, 701), || Some(())), None);
        assert_eq!(entered(start).remove(view, || Some(())), Some(()));
        assert_eq!(around(start + 8), None);
    }

    #[test]
    fn a_closed_cell_cannot_be_entered() {
        let start = Address(9 * REACH);
        let [first, second] = [Closed::new(start), Closed::new(start)];
        drop(first);
        assert!(Entered::new(start).is_none());
        drop(second);
        let _inside = entered(start);
        assert!(Entered::new(start).is_none());
    }
}
