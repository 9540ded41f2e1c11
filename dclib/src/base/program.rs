//! Access to the objects of the program that has called libdclib.
//!
//! Nothing can check that a C pointer leads to a live object: the caller's word is all there is. These
//! tokens take that word once, where the call comes in. They have no size.
#![allow(unsafe_code)]

use super::{address::Address, os::prefetch};
use bytemuck::Pod;
use hpvm_format::containers::Read;
use std::ops::Deref;

/// The right to read an object graph.
#[derive(Clone, Copy)]
pub struct ProgramMemory(());

/// The right to change one too.
pub struct ProgramMemoryMut(ProgramMemory);

impl ProgramMemory {
    /// # Safety
    /// While the token or a copy of it is used, the graph is alive, is what its types say, and does not
    /// change. The token is only given addresses that following those types from the root leads to.
    #[inline(always)]
    pub unsafe fn new() -> Self {
        Self(())
    }

    /// At any alignment.
    #[inline(always)]
    pub fn read<T: Pod>(self, at: Address) -> T {
        // SAFETY: the promise of `new`, and any bytes are a `T`.
        unsafe { at.read() }
    }

    #[inline(always)]
    pub fn bytes(&self, at: Address, len: usize) -> &[u8] {
        // SAFETY: the promise of `new`.
        unsafe { at.bytes(len) }
    }
}

impl Read for ProgramMemory {
    type At = Address;

    #[inline(always)]
    fn word(&self, at: Address) -> usize {
        self.read(at)
    }

    #[inline(always)]
    fn target(&self, slot: Address) -> Address {
        self.read(slot)
    }

    #[inline(always)]
    fn prefetch(&self, at: Address) {
        prefetch(at);
    }
}

impl ProgramMemoryMut {
    /// # Safety
    /// As for `ProgramMemory::new`, but the graph changes through this token. What is written to is
    /// writable, and no other thread uses it meanwhile.
    #[inline(always)]
    pub unsafe fn new() -> Self {
        Self(ProgramMemory(()))
    }

    /// At any alignment.
    #[inline(always)]
    pub fn write<T: Pod>(&mut self, at: Address, value: T) {
        // SAFETY: the promise of `new`.
        unsafe { at.write(value) }
    }

    #[inline(always)]
    pub fn bytes_mut(&mut self, at: Address, len: usize) -> &mut [u8] {
        // SAFETY: the promise of `new`.
        unsafe { at.bytes_mut(len) }
    }
}

impl Deref for ProgramMemoryMut {
    type Target = ProgramMemory;

    #[inline(always)]
    fn deref(&self) -> &ProgramMemory {
        &self.0
    }
}

impl hpvm_format::containers::Write for ProgramMemoryMut {
    type At = Address;
    type Error = std::convert::Infallible;

    #[inline(always)]
    fn store(&mut self, at: Address, word: usize) {
        self.write(at, word);
    }

    #[inline(always)]
    fn store_byte(&mut self, at: Address, byte: u8) {
        self.write(at, byte);
    }

    #[inline(always)]
    fn point(&mut self, slot: Address, target: Address) -> Result<(), Self::Error> {
        self.write(slot, target);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_read_and_written_at_any_alignment() {
        let mut object = [0_u8; 12];
        let start = Address::of(object.as_mut_ptr());
        // SAFETY: every address below lies in `object`.
        let mut memory = unsafe { ProgramMemoryMut::new() };
        memory.write(start + 1, Address(0x0807_0605_0403_0201));
        memory.bytes_mut(start + 10, 2).fill(9);
        assert_eq!(memory.read::<u16>(start + 3), 0x0403);
        assert_eq!(memory.bytes(start, 12), [0, 1, 2, 3, 4, 5, 6, 7, 8, 0, 9, 9]);
    }

    #[test]
    fn an_empty_array_may_lie_at_null() {
        // SAFETY: no byte is touched.
        let mut memory = unsafe { ProgramMemoryMut::new() };
        assert!(memory.bytes(Address::NULL, 0).is_empty());
        assert!(memory.bytes_mut(Address::NULL, 0).is_empty());
    }
}
