//! The blocks from `new[]` that are not on the tracked heap, with their exact lengths.
//!
//! libdclib-guard reports each `new[]` and `delete[]`. An entry is only believed if every call passes
//! through the guard, since otherwise it may be that of an earlier block at the same address. Where an
//! allocator such as jemalloc precedes the guard, the program's calls are redirected through it.
#![allow(unsafe_code)]

mod lengths;

use crate::base::{
    abi::hpvm_dc_array_operator as Operator,
    address::Address,
    os::{
        imports::{self, Module},
        modules::{new_is_malloc, symbol},
    },
};
use lengths::Lengths;
use std::{
    ffi::CStr,
    sync::{
        OnceLock,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
};

/// What is known of a block's length, in bytes.
#[derive(Clone, Copy)]
pub enum Len {
    Exactly(usize),
    /// The rest is `malloc`'s, and holds whatever was there before.
    AtMost(usize),
}

/// How calls reach the guard.
enum Route {
    ByName,
    Redirected(Redirection),
}

struct Redirection {
    /// Each symbol, with what its imports now lead to.
    targets: Vec<(&'static CStr, Address)>,
    guard: Address,
    /// How many modules had been loaded at the last look, and how many unloaded at the first.
    loads: AtomicU64,
    unloads: u64,
    is_bypassed: AtomicBool,
}

static LENGTHS: Lengths = Lengths::new();
static ROUTE: OnceLock<Route> = OnceLock::new();
static IS_GUARD_FIRST: AtomicBool = AtomicBool::new(false);

#[inline(always)]
pub fn note(block: Address, len: usize) {
    if !block.is_null() {
        LENGTHS.insert(block, len);
    }
}

#[inline(always)]
pub fn forget(block: Address) {
    LENGTHS.remove(block);
}

/// Whether every `new[]` is on record, so that a block without an entry has come from something else.
pub fn is_complete() -> bool {
    match ROUTE.get() {
        None => false,
        Some(Route::ByName) => true,
        Some(Route::Redirected(redirection)) => redirection.still_holds(),
    }
}

/// The exact length of the live block from `new[]` that starts there. Any address may be asked about.
/// A block with a cookie starts at that.
pub fn len_at(start: Address) -> Option<usize> {
    LENGTHS.get(start).filter(|_| is_complete())
}

/// The same, or what a sanitizer knows. Its `new[]` may bypass the record, and it does not say which call
/// made a block.
pub fn allocated_len(start: Address) -> Option<usize> {
    len_at(start).or_else(|| crate::base::os::modules::sanitized_len(start))
}

/// Like `len_at`, but asks `malloc` about a block that is not on record.
///
/// # Safety
/// A live block from the global `operator new[]` starts there.
pub unsafe fn len_of_array(start: Address) -> Option<Len> {
    len_at(start).map(Len::Exactly).or_else(|| {
        // SAFETY: the caller's promise, and `new[]` has passed on what `malloc` gave it.
        let len = is_from_malloc().then(|| unsafe { libc::malloc_usable_size(start.pointer()) })?;
        Some(if is_malloc_exact() { Len::Exactly(len) } else { Len::AtMost(len) })
    })
}

/// Whether the program has an `operator new[]` of its own.
pub fn is_replaced() -> bool {
    !IS_GUARD_FIRST.load(Relaxed) && !is_from_malloc()
}

/// Whether `new[]` hands out `malloc`'s blocks unchanged.
fn is_from_malloc() -> bool {
    new_is_malloc(IS_GUARD_FIRST.load(Relaxed))
}

/// A memory checker's `malloc` tells the size that it was asked for.
fn is_malloc_exact() -> bool {
    static ANSWER: OnceLock<bool> = OnceLock::new();
    // SAFETY: the block is only measured and freed.
    let is_exact = |size| unsafe {
        let block = libc::malloc(size);
        let usable = libc::malloc_usable_size(block);
        libc::free(block);
        usable == size
    };
    *ANSWER.get_or_init(|| [3, 1001].into_iter().all(is_exact))
}

/// Begins to believe the record, if all calls reach the guard or can be made to.
///
/// # Safety
/// The table is the guard's, and the call comes from its constructor, so no module is half loaded.
pub unsafe fn watch(operators: &'static [Operator]) {
    let guard = Address::of(operators.as_ptr());
    IS_GUARD_FIRST.store(operators.iter().all(|own| own.first == own.own), Relaxed);
    // Valgrind replaces each function that has an operator's name, also the guard's.
    let is_replaced = imports::any_module(|module| module.name().contains("/vgpreload_"));
    let others: Vec<_> =
        operators.iter().filter(|own| is_replaced || own.first != own.own).collect();
    if others.is_empty() {
        return drop(ROUTE.set(Route::ByName));
    }
    // A module reaches operators of its own without an import. These never do so for the program's arrays.
    let marks =
        [Address::of(symbol(c"malloc")), Address::of(symbol(c"_ZSt15get_new_handlerv")), guard];
    let is_library =
        |module: &Module| !module.is_program() && marks.iter().any(|&at| module.has(at));
    let is_foreign = |own: &&Operator| {
        imports::any_module(|module| module.has(Address::of(own.first)) && is_library(module))
    };
    if ROUTE.get().is_some() || !others.iter().all(is_foreign) {
        return;
    }
    // SAFETY: the table's symbols are literals.
    let target =
        |own: &&Operator| (unsafe { CStr::from_ptr(own.symbol) }, Address::of(own.redirected));
    let targets: Vec<_> = others.iter().map(target).collect();
    // SAFETY: each target does what its symbol's definition does.
    let fails = |module: &Module| !module.has(guard) && !unsafe { module.redirect(&targets) };
    if !imports::any_module(fails) {
        let (loads, unloads) = imports::loads_and_unloads();
        let (loads, is_bypassed) = (loads.into(), false.into());
        drop(ROUTE.set(Route::Redirected(Redirection {
            targets,
            guard,
            loads,
            unloads,
            is_bypassed,
        })));
    }
}

impl Redirection {
    /// A module that is loaded later calls the allocator directly.
    fn still_holds(&self) -> bool {
        let (loads, unloads) = imports::loads_and_unloads();
        if loads != self.loads.load(Relaxed) {
            let bypasses =
                |module: &Module| !module.has(self.guard) && !module.leads_to(&self.targets);
            self.is_bypassed
                .fetch_or(unloads != self.unloads || imports::any_module(bypasses), Relaxed);
            self.loads.store(loads, Relaxed);
        }
        !self.is_bypassed.load(Relaxed)
    }
}
