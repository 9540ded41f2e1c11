//! Places in the process and places in a buffer, kept apart by type.
#![allow(unsafe_code)]

use bytemuck::{Pod, Zeroable};
use hpvm_format::containers::Position;
use std::ops::{Add, Sub};

/// A place in this process's memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub struct Address(pub usize);

/// A place in a buffer. The header lies at zero, so zero also serves as null.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub struct Offset(pub usize);

impl Address {
    pub fn of<T>(pointer: *const T) -> Self {
        Self(pointer as usize)
    }

    pub fn pointer<T>(self) -> *mut T {
        self.0 as *mut T
    }

    /// # Safety
    /// A `T` lies here, at any alignment.
    pub unsafe fn read<T: Copy>(self) -> T {
        // SAFETY: the caller's promise.
        unsafe { self.pointer::<T>().read_unaligned() }
    }

    /// # Safety
    /// There is writable room for a `T` here, at any alignment.
    pub unsafe fn write<T: Copy>(self, value: T) {
        // SAFETY: the caller's promise.
        unsafe { self.pointer::<T>().write_unaligned(value) }
    }

    /// # Safety
    /// `len` bytes from here are readable and stay unchanged for `'a`.
    pub unsafe fn bytes<'a>(self, len: usize) -> &'a [u8] {
        if len == 0 {
            return &[];
        }
        // SAFETY: the caller's promise.
        unsafe { std::slice::from_raw_parts(self.pointer(), len) }
    }

    /// # Safety
    /// `len` bytes from here are writable, and nothing else uses them for `'a`.
    pub unsafe fn bytes_mut<'a>(self, len: usize) -> &'a mut [u8] {
        if len == 0 {
            return &mut [];
        }
        // SAFETY: the caller's promise.
        unsafe { std::slice::from_raw_parts_mut(self.pointer(), len) }
    }
}

macro_rules! place {
    ($name:ident) => {
        impl $name {
            pub const NULL: Self = Self(0);

            pub fn is_null(self) -> bool {
                self.0 == 0
            }
        }

        impl Position for $name {
            const NULL: Self = Self(0);

            #[inline(always)]
            fn since(self, start: Self) -> usize {
                self - start
            }
        }

        impl Add<usize> for $name {
            type Output = Self;

            fn add(self, bytes: usize) -> Self {
                Self(self.0.wrapping_add(bytes))
            }
        }

        /// The distance in bytes. It wraps, so a place before `start` is far past any length.
        impl Sub for $name {
            type Output = usize;

            fn sub(self, start: Self) -> usize {
                self.0.wrapping_sub(start.0)
            }
        }
    };
}

place!(Address);
place!(Offset);
