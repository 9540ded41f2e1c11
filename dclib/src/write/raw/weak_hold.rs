//! A weak reference to the control block of one of the program's `shared_ptr`s. While it is held, the
//! block says whether its object lives, and no other block can get its address.

use crate::base::{address::Address, program::ProgramMemory};
use hpvm_format::{WORD, containers::shared, schema::ControlLibrary};
use std::sync::atomic::{AtomicI32, AtomicI64, Ordering::AcqRel};

pub struct WeakHold {
    memory: ProgramMemory,
    library: ControlLibrary,
    control: Address,
}

impl WeakHold {
    /// A live `shared_ptr` or `weak_ptr` of the graph has `control`, which lies in no snapshot.
    pub fn new(memory: ProgramMemory, library: ControlLibrary, control: Address) -> Self {
        let own = Self { memory, library, control };
        own.add(1);
        own
    }

    pub fn control(&self) -> Address {
        self.control
    }

    pub fn is_alive(&self) -> bool {
        shared::is_alive(&self.memory, self.library, self.control)
    }

    /// Whether nothing else has the block any more.
    pub fn is_last(&self) -> bool {
        shared::Counts::read(&self.memory, self.library, self.control).watchers == 1
    }

    /// Gives how many there were.
    fn add(&self, step: i32) -> i64 {
        let count = self.control + shared::watchers_offset(self.library);
        // SAFETY: the block lives, and the library changes this count atomically too.
        unsafe {
            match self.library {
                ControlLibrary::Gnu | ControlLibrary::Boost => {
                    AtomicI32::from_ptr(count.pointer()).fetch_add(step, AcqRel).into()
                }
                ControlLibrary::Llvm => {
                    AtomicI64::from_ptr(count.pointer()).fetch_add(step.into(), AcqRel) + 1
                }
            }
        }
    }
}

impl Drop for WeakHold {
    fn drop(&mut self) {
        if self.add(-1) == 1 {
            // SAFETY: this is what the last `weak_ptr` does. The function frees the block, and cannot throw.
            unsafe {
                let entry =
                    self.control.read::<Address>() + shared::free_index(self.library) * WORD;
                entry.read::<unsafe extern "C" fn(Address)>()(self.control);
            }
        }
    }
}
