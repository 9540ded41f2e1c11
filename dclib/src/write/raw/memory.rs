//! The ways of reading the program's memory that only the writer needs.

use crate::{
    base::{address::Address, os::modules::has_address_sanitizer, program::ProgramMemory},
    heap::new_arrays,
    types::tables::Type,
};

impl ProgramMemory {
    /// For bytes that may include a container's spare capacity, which AddressSanitizer's `memcpy`
    /// would refuse to read.
    pub fn copy_unknown(self, to: &mut [u8], from: Address) {
        if !has_address_sanitizer() {
            return to.copy_from_slice(self.bytes(from, to.len()));
        }
        for (offset, byte) in to.iter_mut().enumerate() {
            // SAFETY: the token vouches for the bytes.
            *byte = unsafe { (from + offset).pointer::<u8>().read_volatile() };
        }
    }

    /// Copies the plain data of one object, and leaves the other bytes of `to` alone.
    pub fn copy_values(self, ty: Type, to: &mut [u8], from: Address) {
        // SAFETY: the slice has room for the object.
        unsafe { self.copy_values_to(ty, to[..ty.size()].as_mut_ptr(), from) }
    }

    /// # Safety
    /// `to` has room for the object, apart from the original.
    pub(super) unsafe fn copy_values_to(self, ty: Type, to: *mut u8, from: Address) {
        // SAFETY: the caller's promise, and the token vouches for the original.
        unsafe {
            match (ty.raw().snapshot, ty.raw().values) {
                (None, _) => to.copy_from_nonoverlapping(from.pointer(), ty.size()),
                (_, Some(values)) => values(to.cast(), from.pointer()),
                (_, None) => {}
            }
        }
    }

    /// At least the bytes of a block whose owner will pass it to `free`.
    pub fn malloc_len(self, block: Address) -> usize {
        // SAFETY: the token vouches for the block, and so for its deleter.
        unsafe { libc::malloc_usable_size(block.pointer()) }
    }

    /// The bytes of an array from `new[]` that has no cookie.
    pub fn new_array_len(self, array: Address) -> Option<new_arrays::Len> {
        // SAFETY: the token vouches for the array.
        unsafe { new_arrays::len_of_array(array) }
    }
}
