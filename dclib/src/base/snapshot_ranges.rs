//! Where the process's snapshots and views lie, so that freeing a part of one can be stopped, and a
//! snapshot of one does not take it for the heap.
//!
//! Every `operator delete` asks, so the usual answer takes no lock.
#![forbid(unsafe_code)]

use crate::base::{
    address::Address,
    error,
    os::lock::{ForkLock, Lock},
    small_views,
};
use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize, Ordering::Relaxed},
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
pub static LOCK: &dyn ForkLock = &RANGES;

/// A bit for each root, by its hash, that a use has begun with. The user may free such bytes without
/// ending the use, so they cannot be a range.
static USED_ROOTS: [AtomicU64; 1 << 10] = [const { AtomicU64::new(0) }; 1 << 10];
static HAS_UNLISTED: AtomicBool = AtomicBool::new(false);

impl Filter {
    const fn new(page_bits: u32) -> Self {
        Self { page_bits, ranges: AtomicUsize::new(0), cells: [const { AtomicU32::new(0) }; CELLS] }
    }

    /// Under the lock.
    fn count(start: Address, len: usize, step: i32) {
        let own = &FILTERS[usize::from(len >= LARGE)];
        own.ranges.store(own.ranges.load(Relaxed).wrapping_add_signed(step as isize), Relaxed);
        let pages = start.0 >> own.page_bits..(start.0 + len).div_ceil(1 << own.page_bits);
        for page in pages.take(CELLS) {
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
    try_remove(start, len);
}

/// False if it is not there.
pub fn try_remove(start: Address, len: usize) -> bool {
    RANGES.with(|ranges| {
        let Some(count) = ranges.get_mut(&(start, len)) else { return false };
        *count -= 1;
        if *count == 0 {
            ranges.remove(&(start, len));
        }
        Filter::count(start, len, -1);
        true
    })
}

fn used_root_bit(root: Address) -> (&'static AtomicU64, u64) {
    let hash = root.0.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 48;
    (&USED_ROOTS[hash / 64], 1 << (hash % 64))
}

#[inline]
pub fn note_used_root(root: Address) {
    if !may_be_used_root(root) {
        let (word, bit) = used_root_bit(root);
        word.fetch_or(bit, Relaxed);
        HAS_UNLISTED.fetch_or(around(root).is_none(), Relaxed);
    }
}

/// Whether a snapshot may lie in the user's own memory, where no range is known.
pub fn has_unlisted() -> bool {
    HAS_UNLISTED.load(Relaxed)
}

#[inline]
pub fn may_be_used_root(root: Address) -> bool {
    let (word, bit) = used_root_bit(root);
    word.load(Relaxed) & bit != 0
}

/// The start and length of the innermost range that `address` lies in. A range's own start is the
/// address of whatever holds the snapshot, and so is not in it.
#[inline(always)]
pub fn around(address: Address) -> Option<(Address, usize)> {
    let small = small_views::around(address);
    let may_have = FILTERS.iter().any(|filter| filter.may_have(address));
    if may_have { look_up(address).max(small) } else { small }
}

#[cold]
#[inline(never)]
fn look_up(address: Address) -> Option<(Address, usize)> {
    RANGES.with(|ranges| {
        let before = ranges.range(..(address, 0)).rev().take(MAX_NESTING);
        before.map(|(&range, _)| range).find(|&(start, len)| address - start < len)
    })
}

/// Aborts if `block` lies inside a snapshot.
#[inline(always)]
pub fn check_free(call: &str, block: Address) {
    if around(block).is_some() {
        refuse_free(call, block);
    }
}

#[cold]
#[inline(never)]
fn refuse_free(call: &str, block: Address) -> ! {
    error::abort(
        call,
        format_args!(
            "{:#x} lies inside a snapshot, and is not on the tracked heap or any other: a \
                 container in a view cannot grow, shrink or be destroyed; use hpvm::restore to get \
                 a graph that can",
            block.0
        ),
    )
}
