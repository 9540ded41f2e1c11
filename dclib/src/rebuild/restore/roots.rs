//! Lets `hpvm_delete` and `hpvm_free` take a restored root.
//!
//! A snapshot seldom says how its root was allocated, so that comes from `new`, or in C from
//! `malloc`. One that is freed that way leaves its entry here until its address is next used.
#![forbid(unsafe_code)]

use super::allocation::Allocation;
use crate::{
    base::{
        address::Address,
        os::lock::{ForkLock, Lock},
    },
    heap::Slot,
};
use std::collections::BTreeMap;

/// The addresses are inverted, so that a leak checker does not take them for owners.
static ROOTS: Lock<BTreeMap<usize, Allocation>> = Lock::new(BTreeMap::new());
pub static LOCK: &dyn ForkLock = &ROOTS;

pub(super) fn remember(mut root: Allocation) {
    if Slot::containing(root.start).is_none() {
        let key = !std::mem::take(&mut root.start).0;
        ROOTS.with(|roots| roots.insert(key, root));
    }
}

/// The size of the root that `address` lies in.
pub fn size_around(address: Address) -> Option<usize> {
    ROOTS.with(|roots| {
        let (key, root) = roots.range(!address.0..).next()?;
        (address - Address(!key) < root.len.max(1)).then_some(root.len)
    })
}

/// Forgets the root that starts there, for the caller to free it.
pub fn take(start: Address) -> Option<Allocation> {
    let mut root = ROOTS.with(|roots| roots.remove(&!start.0))?;
    root.start = start;
    Some(root)
}
