//! An object graph of the program's, as a call from C hands it over.
#![allow(unsafe_code)]

use super::tables::Root;
use crate::base::{address::Address, program::ProgramMemory};

/// An object, its type, and the right to read all that it reaches.
#[derive(Clone, Copy)]
pub struct Graph {
    object: Address,
    root: Root,
    memory: ProgramMemory,
}

impl Graph {
    /// # Safety
    /// `object` is an object of `root`'s type. While the result is used, all that it reaches is alive,
    /// is what its types say, and does not change.
    #[inline(always)]
    pub unsafe fn new(object: Address, root: Root) -> Self {
        // SAFETY: the caller's promise.
        Self { object, root, memory: unsafe { ProgramMemory::new() } }
    }

    #[inline(always)]
    pub fn object(self) -> Address {
        self.object
    }

    #[inline(always)]
    pub fn root(self) -> Root {
        self.root
    }

    #[inline(always)]
    pub fn memory(self) -> ProgramMemory {
        self.memory
    }
}
