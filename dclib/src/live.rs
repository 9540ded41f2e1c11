//! Where the process's snapshots and views lie, so that freeing a part of one can be stopped.
//!
//! Every `operator delete` asks, so the usual answer takes no lock.

use crate::{
    error,
    os::lock::{Lock, survive_forks},
    units::Address,
};
use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed},
};

/// A range that nests in more than this many others hides them.
const MAX_NESTING: usize = 4;
const CELLS: usize = 1 << 15;
const LARGE: usize = 256 << 10;

/// Counts, for each page modulo `CELLS`, the ranges that touch it.
struct Filter {
    page_bits: u32,
    ranges: AtomicUsize,
    cells: [AtomicU32; CELLS],
}

/// For small ranges and for large ones.
static FILTERS: [Filter; 2] = [Filter::new(12), Filter::new(21)];
/// By start and length, with how often each has been added.
static RANGES: Lock<BTreeMap<(Address, usize), usize>> = Lock::new(BTreeMap::new());

survive_forks!(RANGES);

impl Filter {
    const fn new(page_bits: u32) -> Self {
        Self { page_bits, ranges: AtomicUsize::new(0), cells: [const { AtomicU32::new(0) }; CELLS] }
    }

    /// Under the lock.
    fn count(start: Address, len: usize, step: i32) {
        let own = &FILTERS[usize::from(len >= LARGE)];
        own.ranges.store(own.ranges.load(Relaxed).wrapping_add_signed(step as isize), Relaxed);
        for page in (start.0 >> own.page_bits..=(start.0 + len) >> own.page_bits).take(CELLS) {
            let cell = &own.cells[page % CELLS];
            cell.store(cell.load(Relaxed).wrapping_add_signed(step), Relaxed);
        }
    }

    #[inline]
    fn may_have(&self, address: Address) -> bool {
        self.ranges.load(Relaxed) != 0
            && self.cells[(address.0 >> self.page_bits) % CELLS].load(Relaxed) != 0
    }
}

pub fn add(start: Address, len: usize) {
    RANGES.with(|ranges| {
        *ranges.entry((start, len)).or_default() += 1;
        Filter::count(start, len, 1);
    });
}

pub fn remove(start: Address, len: usize) {
    RANGES.with(|ranges| {
        let Some(count) = ranges.get_mut(&(start, len)) else { return };
        *count -= 1;
        if *count == 0 {
            ranges.remove(&(start, len));
        }
        Filter::count(start, len, -1);
    });
}

/// Aborts if `block` lies inside a snapshot.
#[inline]
pub fn check_free(call: &str, block: Address) {
    if FILTERS.iter().any(|filter| filter.may_have(block)) {
        check_free_slowly(call, block);
    }
}

#[cold]
fn check_free_slowly(call: &str, block: Address) {
    // A range's own start is the address of whatever holds the snapshot.
    let is_inside = RANGES.with(|ranges| {
        ranges
            .range(..(block, 0))
            .rev()
            .take(MAX_NESTING)
            .any(|(&(start, len), _)| block - start < len)
    });
    if is_inside {
        error::abort(
            call,
            format_args!(
                "{:#x} lies inside a snapshot, and is not on the tracked heap or any other: a \
                 container in a view cannot grow, shrink or be destroyed; use hpvm::restore to get \
                 a graph that can",
                block.0
            ),
        );
    }
}
