//! Control blocks, made by the program's own library, that destroy and free restored objects.
#![allow(unsafe_code)]

use super::allocation::{Allocation, Allocations};
use crate::{
    base::{
        address::Address,
        error::{Error, Result},
        program::ProgramMemoryMut,
    },
    types::{
        controls::{RESTORED_DELETER, Restored},
        revival::{MemoryFunction, Revival},
    },
};
use hpvm_format::{containers::shared::Counts, schema::Library};
use std::{
    collections::HashMap,
    ffi::c_void,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

/// Objects that one or more control blocks own.
#[repr(C)]
struct Owned {
    /// A later snapshot reads this.
    described: Restored,
    allocation: Allocation,
    count: usize,
    destroy: Option<unsafe extern "C" fn(*mut c_void, usize)>,
    /// Until the restore has succeeded, the block still belongs to its `Allocations`.
    is_handed_over: Arc<AtomicBool>,
}

/// Owns control blocks, and frees them unless they are handed over.
pub struct Controls {
    /// By offset in the snapshot: the new block, and its payload.
    made: HashMap<usize, (Address, Address)>,
    /// By allocation.
    owned: HashMap<usize, Arc<Owned>>,
    /// What frees a block.
    operator_new: Option<MemoryFunction>,
    is_handed_over: Arc<AtomicBool>,
}

/// The objects in one of the new graph's allocations.
#[derive(Clone, Copy)]
pub struct Objects {
    pub index: usize,
    pub count: usize,
    pub revival: Revival,
    /// As in `Restored`.
    pub fingerprint: u64,
}

impl Drop for Owned {
    fn drop(&mut self) {
        if self.is_handed_over.load(Relaxed) {
            // SAFETY: the last owner has gone.
            unsafe {
                self.destroy
                    .inspect(|destroy| destroy(self.allocation.start.pointer(), self.count));
                self.allocation.free();
            }
        }
    }
}

/// A control block's deleter.
unsafe extern "C" fn drop_payload(payload: *mut c_void) {
    if !payload.is_null() {
        // SAFETY: it came from `Arc::into_raw`, and a deleter runs once.
        drop(unsafe { Arc::from_raw(payload.cast::<Owned>()) });
    }
}

impl Controls {
    pub fn with_capacity(count: usize, operator_new: Option<MemoryFunction>) -> Result<Self> {
        let (mut made, mut owned) = (HashMap::new(), HashMap::new());
        made.try_reserve(count)?;
        owned.try_reserve(count)?;
        Ok(Self { made, owned, operator_new, is_handed_over: Arc::default() })
    }

    /// Makes the block that stands for the snapshot's at `at`. `pointer` is for a `shared_ptr` of `library`.
    pub fn add(
        &mut self,
        at: usize,
        (pointer, library): (Revival, Library),
        counts: Counts,
        objects: Option<Objects>,
        allocations: &Allocations,
    ) -> Result {
        let make = pointer
            .raw()
            .make_control
            .ok_or_else(|| Error::internal("no control block can be made"))?;
        let payload =
            objects.map_or(Address::NULL, |Objects { index, count, revival, fingerprint }| {
                let owned = self.owned.entry(index).or_insert_with(|| {
                    let (allocation, destroy) = (*allocations.get(index), revival.raw().destroy);
                    Arc::new(Owned {
                        described: Restored {
                            start: allocation.start,
                            len: allocation.len,
                            fingerprint,
                        },
                        allocation,
                        count,
                        destroy,
                        is_handed_over: self.is_handed_over.clone(),
                    })
                });
                Address::of(Arc::into_raw(owned.clone()))
            });
        let deleter: unsafe extern "C" fn(_) = drop_payload;
        RESTORED_DELETER.store(deleter as usize, Relaxed);
        // SAFETY: it takes over the payload.
        let control = Address::of(unsafe { make(payload.pointer(), Some(deleter)) });
        if control.is_null() {
            return Err(Error::OUT_OF_MEMORY);
        }
        self.made.insert(at, (control, payload));
        // SAFETY: it is a control block of that library, which nothing else has yet.
        counts.write(&mut unsafe { ProgramMemoryMut::new() }, library, control);
        Ok(())
    }

    pub fn address(&self, at: usize) -> Option<Address> {
        self.made.get(&at).map(|&(control, _)| control)
    }

    /// The program owns the control blocks from now on, and they own their objects.
    ///
    /// # Safety
    /// The allocations have been handed over, and hold whole objects as `add` was told.
    pub unsafe fn hand_over(mut self) {
        self.owned.clear();
        self.made.clear();
        self.is_handed_over.store(true, Relaxed);
    }
}

impl Drop for Controls {
    fn drop(&mut self) {
        for &(control, payload) in self.made.values() {
            // SAFETY: no pointer has been handed over. The block is from `new`, and holds two words.
            unsafe {
                drop_payload(payload.pointer());
                self.operator_new.inspect(|memory| memory.free(control, 0, 1));
            }
        }
    }
}
