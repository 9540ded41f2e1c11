//! What a restored control block calls to destroy and free its objects. It has room for a function and a
//! pointer.
//!
//! The usual block has one object to itself. It points straight to that, and each `Kind` of object has a
//! function of its own. Any other block points to a counted `Owned`, which takes more memory.
#![allow(unsafe_code)]

use super::allocation::{Allocation, Choice};
use crate::{
    base::{address::Address, program::ProgramMemory},
    types::controls::Restored,
};
use std::{
    ffi::c_void,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

/// Each does nothing for null.
pub type Deleter = unsafe extern "C" fn(*mut c_void);

/// Objects, wherever they lie.
#[derive(Clone, Copy)]
pub struct Kind {
    pub len: usize,
    pub choice: Choice,
    pub count: usize,
    pub destroy: Option<unsafe extern "C" fn(*mut c_void, usize)>,
    /// As in `Restored`.
    pub fingerprint: u64,
}

/// Objects that one or more control blocks own.
pub struct Owned {
    start: Address,
    kind: Kind,
    /// Until then they belong to their `Allocations`, in case the restore fails.
    is_owner: AtomicBool,
}

const ROW: usize = 8;

/// The first that the process has met. Later ones need an `Owned`.
static KINDS: [OnceLock<Kind>; ROW * ROW] = [const { OnceLock::new() }; ROW * ROW];
static DELETERS: [[Deleter; ROW]; ROW] = [
    row::<0>(),
    row::<1>(),
    row::<2>(),
    row::<3>(),
    row::<4>(),
    row::<5>(),
    row::<6>(),
    row::<7>(),
];
/// A function may have several addresses, and this has one.
pub static OF_OWNED: Deleter = drop_owned;

const fn row<const R: usize>() -> [Deleter; ROW] {
    [
        drop_kind::<R, 0>,
        drop_kind::<R, 1>,
        drop_kind::<R, 2>,
        drop_kind::<R, 3>,
        drop_kind::<R, 4>,
        drop_kind::<R, 5>,
        drop_kind::<R, 6>,
        drop_kind::<R, 7>,
    ]
}

unsafe extern "C" fn drop_kind<const R: usize, const C: usize>(object: *mut c_void) {
    if let Some(kind) = KINDS[R * ROW + C].get().filter(|_| !object.is_null()) {
        // SAFETY: it is of that kind, and its last owner has gone.
        unsafe { kind.release(Address::of(object)) };
    }
}

unsafe extern "C" fn drop_owned(owned: *mut c_void) {
    if !owned.is_null() {
        // SAFETY: it came from `Arc::into_raw`, and a deleter runs once.
        drop(unsafe { Arc::from_raw(owned.cast::<Owned>()) });
    }
}

impl Kind {
    /// One that is given the objects' own address.
    #[inline]
    pub fn deleter(&self) -> Option<Deleter> {
        let key = |own: &Self| {
            (own.fingerprint, own.len, own.count, own.choice, own.destroy.map(|call| call as usize))
        };
        let first = self.fingerprint as usize % KINDS.len();
        let mut places = (first..KINDS.len()).chain(0..first);
        let place = places.find(|&place| key(KINDS[place].get_or_init(|| *self)) == key(self))?;
        Some(DELETERS.as_flattened()[place])
    }

    fn at(&self, start: Address) -> Restored {
        Restored { start, len: self.len, fingerprint: self.fingerprint }
    }

    /// # Safety
    /// Such objects lie there, and nothing uses them afterwards.
    #[inline(never)]
    unsafe fn release(&self, start: Address) {
        // SAFETY: the caller's promise.
        unsafe {
            self.destroy.inspect(|destroy| destroy(start.pointer(), self.count));
            Allocation { start, len: self.len, choice: self.choice }.free();
        }
    }
}

impl Owned {
    pub fn new(start: Address, kind: Kind) -> Arc<Self> {
        Arc::new(Self { start, kind, is_owner: false.into() })
    }

    pub fn take_over(&self) {
        self.is_owner.store(true, Relaxed);
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        if *self.is_owner.get_mut() {
            // SAFETY: the last owner has gone.
            unsafe { self.kind.release(self.start) };
        }
    }
}

/// For `READ_RESTORED`.
pub fn read(_: ProgramMemory, deleter: Address, pointer: Address) -> Option<Restored> {
    if deleter.0 == OF_OWNED as usize {
        // SAFETY: the token vouches for the control block, which keeps this alive.
        let owned = unsafe { pointer.pointer::<Owned>().as_ref() };
        return Some(owned.map_or_else(Restored::default, |own| own.kind.at(own.start)));
    }
    let place = DELETERS.as_flattened().iter().position(|&own| own as usize == deleter.0)?;
    KINDS[place].get().map(|kind| kind.at(pointer))
}
