//! The items of the two worklists that generated code fills.

use crate::{
    base::{
        abi,
        address::{Address, Offset},
    },
    types::tables::Type,
};

/// Live objects of the program's that have their place in the buffer: an `hpvm_dc_task`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Task {
    pub ty: Type,
    pub at: Offset,
    pub from: Address,
    pub count: usize,
}

/// A raw pointer whose slot still holds the original address: an `hpvm_dc_link`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Link {
    /// The pointer's own type, which stands for its field.
    pub site: Type,
    pub slot: Offset,
}

const _: () = assert!(size_of::<Task>() == size_of::<abi::hpvm_dc_task>());
const _: () = assert!(size_of::<Link>() == size_of::<abi::hpvm_dc_link>());

impl Task {
    #[inline(always)]
    pub fn one(ty: Type, at: Offset, from: Address) -> Self {
        Self { ty, at, from, count: 1 }
    }

    /// In bytes.
    #[inline]
    pub fn len(&self) -> usize {
        self.count * self.ty.size()
    }

    /// Takes its first `count` elements away.
    pub fn split_off(&mut self, count: usize) -> Self {
        let front = Self { count: count.min(self.count), ..*self };
        (self.at, self.from) = (self.at + front.len(), self.from + front.len());
        self.count -= front.count;
        front
    }
}
