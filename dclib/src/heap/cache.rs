//! Each thread's own free slots, which make the usual allocation and free lock-free.
#![allow(unsafe_code)]

use super::{
    central::{self, FreeList},
    classes,
};
use crate::base::{address::Address, os::ThreadExit};
use std::{cell::Cell, sync::OnceLock};

struct Bin {
    list: Cell<FreeList>,
    /// How many more slots it may take. Zero, as it is at first, sends a free to the slow path.
    room: Cell<usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum Life {
    Unused,
    Active,
    /// The thread is ending, and nothing would empty its bins again.
    Ended,
}

struct Cache {
    bins: [Bin; classes::COUNT],
    life: Cell<Life>,
}

thread_local! {
    static CACHE: Cache = const {
        Cache {
            bins: [const { Bin { list: Cell::new(FreeList::EMPTY), room: Cell::new(0) } };
                classes::COUNT],
            life: Cell::new(Life::Unused),
        }
    };
}

/// A bin holds at most this many slots, and trades half of that at a time.
fn capacity(class: usize) -> usize {
    ((32 << 10) / classes::slot_size(class)).clamp(4, 256)
}

#[inline(always)]
fn own<'a>() -> &'a Cache {
    // SAFETY: it has no destructor, so it lasts as long as the thread, which it cannot leave.
    unsafe { &*CACHE.with(std::ptr::from_ref) }
}

#[inline(always)]
pub fn take(class: usize) -> Option<Address> {
    let cache = own();
    cache.bins[class].pop().or_else(|| cache.refill(class))
}

/// # Safety
/// `slot` is a slot of `class` that nothing uses any more.
#[inline(always)]
pub unsafe fn put(class: usize, slot: Address) {
    let cache = own();
    let bin = &cache.bins[class];
    let mut list = bin.list.get();
    // SAFETY: the caller's promise.
    unsafe { list.push(slot) };
    bin.list.set(list);
    match bin.room.get().checked_sub(1) {
        Some(room) => bin.room.set(room),
        None => cache.spill(class),
    }
}

impl Bin {
    #[inline]
    fn pop(&self) -> Option<Address> {
        let mut list = self.list.get();
        let slot = list.pop()?;
        self.list.set(list);
        self.room.set(self.room.get() + 1);
        Some(slot)
    }

    fn give_back(&self, class: usize, count: usize) {
        let mut list = self.list.get();
        central::give_back(class, &mut list, count);
        self.list.set(list);
    }
}

impl Cache {
    #[cold]
    #[inline(never)]
    fn refill(&self, class: usize) -> Option<Address> {
        if !self.activate() {
            return central::take(class, 1).0.pop();
        }
        let (list, count) = central::take(class, capacity(class) / 2);
        let bin = &self.bins[class];
        bin.list.set(list);
        bin.room.set(capacity(class) - count);
        bin.pop()
    }

    /// The bin has just taken one slot more than it had room for.
    #[cold]
    #[inline(never)]
    fn spill(&self, class: usize) {
        let was_active = self.life.get() == Life::Active;
        let count = if self.activate() && was_active { capacity(class) / 2 } else { 0 };
        self.bins[class].give_back(class, count + 1);
        self.bins[class].room.set(self.bins[class].room.get() + count);
    }

    fn activate(&self) -> bool {
        if self.life.get() == Life::Unused && thread_exit().arm() {
            self.life.set(Life::Active);
            for (class, bin) in self.bins.iter().enumerate() {
                bin.room.set(capacity(class));
            }
        }
        self.life.get() == Life::Active
    }
}

pub fn thread_exit() -> &'static ThreadExit {
    static EXIT: OnceLock<ThreadExit> = OnceLock::new();
    EXIT.get_or_init(|| ThreadExit::new(end))
}

extern "C" fn end(_: *mut libc::c_void) {
    CACHE.with(|cache| {
        cache.life.set(Life::Ended);
        for (class, bin) in cache.bins.iter().enumerate() {
            bin.give_back(class, usize::MAX);
            bin.room.set(0);
        }
    });
}
