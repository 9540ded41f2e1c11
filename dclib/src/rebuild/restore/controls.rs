//! Control blocks, made by the program's own library, that destroy and free restored objects.
#![allow(unsafe_code)]

use super::allocation::{Allocation, Choice};
use crate::{
    base::{
        address::Address,
        error::{Error, Result, TryGrow},
        program::ProgramMemoryMut,
    },
    types::{
        controls::{RESTORED_DELETER, Restored},
        revival::{MemoryFunction, Revival},
    },
};
use hpvm_format::{containers::shared::Counts, schema::Library};
use std::{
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
    choice: Choice,
    count: usize,
    destroy: Option<unsafe extern "C" fn(*mut c_void, usize)>,
    /// Otherwise the block belongs to its `Allocations`, since the restore has failed.
    is_owner: AtomicBool,
}

/// Owns control blocks, and frees them unless they are handed over.
pub struct Controls {
    /// Each with its payload.
    made: Vec<(Address, Address)>,
    /// By block: its payload, if it has one yet.
    payloads: Vec<Address>,
    /// What frees a control block.
    operator_new: Option<MemoryFunction>,
}

/// The objects in one of the new graph's blocks.
#[derive(Clone, Copy)]
pub struct Objects {
    pub block: usize,
    pub allocation: Allocation,
    pub count: usize,
    pub destroy: Option<unsafe extern "C" fn(*mut c_void, usize)>,
    /// As in `Restored`.
    pub fingerprint: u64,
}

impl Drop for Owned {
    fn drop(&mut self) {
        let Restored { start, len, .. } = self.described;
        if *self.is_owner.get_mut() {
            // SAFETY: the last owner has gone.
            unsafe {
                self.destroy.inspect(|destroy| destroy(start.pointer(), self.count));
                Allocation { start, len, choice: self.choice }.free();
            }
        }
    }
}

type Deleter = unsafe extern "C" fn(*mut c_void);

/// A control block's deleter.
unsafe extern "C" fn drop_payload(payload: *mut c_void) {
    if !payload.is_null() {
        // SAFETY: it came from `Arc::into_raw`, and a deleter runs once.
        drop(unsafe { Arc::from_raw(payload.cast::<Owned>()) });
    }
}

/// # Safety
/// `payload` is null, or a control block has it.
unsafe fn set_owner(payload: Address, is_owner: bool) {
    // SAFETY: the caller's promise.
    let owned = unsafe { payload.pointer::<Owned>().as_ref() };
    owned.inspect(|owned| owned.is_owner.store(is_owner, Relaxed));
}

impl Controls {
    /// For so many control blocks, in a graph of so many blocks.
    pub fn new(count: usize, blocks: usize, operator_new: Option<MemoryFunction>) -> Result<Self> {
        let (mut made, mut payloads) = (Vec::new(), Vec::new());
        made.try_reserve_exact(count)?;
        payloads.try_grow_to(blocks, Address::NULL)?;
        RESTORED_DELETER.store(drop_payload as Deleter as usize, Relaxed);
        Ok(Self { made, payloads, operator_new })
    }

    /// Gives a new control block. `pointer` is for a `shared_ptr` of `library`.
    #[inline]
    pub fn add(
        &mut self,
        (pointer, library): (Revival, Library),
        counts: Counts,
        objects: Option<Objects>,
    ) -> Result<Address> {
        let make = pointer.raw().make_control;
        let make = make.ok_or_else(|| Error::internal("no control block can be made"))?;
        let payload = objects.map_or(Address::NULL, |objects| self.payload(objects));
        // SAFETY: it takes over the payload.
        let control = Address::of(unsafe { make(payload.pointer(), Some(drop_payload)) });
        if control.is_null() {
            return Err(Error::OUT_OF_MEMORY);
        }
        self.made.push((control, payload));
        // SAFETY: it is a control block of that library, which nothing else has yet.
        unsafe {
            counts.write(&mut ProgramMemoryMut::new(), library, control);
            set_owner(payload, true);
        }
        Ok(control)
    }

    /// Gives one more reference to the block's payload.
    #[inline]
    fn payload(
        &mut self,
        Objects { block, allocation, count, destroy, fingerprint }: Objects,
    ) -> Address {
        let payload = &mut self.payloads[block];
        if payload.is_null() {
            let Allocation { start, len, choice } = allocation;
            let (described, is_owner) = (Restored { start, len, fingerprint }, false.into());
            let owned = Owned { described, choice, count, destroy, is_owner };
            *payload = Address::of(Arc::into_raw(Arc::new(owned)));
        } else {
            // SAFETY: an earlier control block has a reference.
            unsafe { Arc::increment_strong_count(payload.pointer::<Owned>()) };
        }
        *payload
    }

    /// The program owns the control blocks from now on, and they own their objects. Those are whole,
    /// and their `Allocations` are handed over next.
    pub fn hand_over(mut self) {
        self.made.clear();
    }
}

impl Drop for Controls {
    fn drop(&mut self) {
        for &(control, payload) in &self.made {
            // SAFETY: no pointer has been handed over. The block is from `new`, and holds two words.
            unsafe {
                set_owner(payload, false);
                drop_payload(payload.pointer());
                self.operator_new.inspect(|memory| memory.free(control, 0, 1));
            }
        }
    }
}
