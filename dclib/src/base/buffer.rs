//! The memory of a snapshot that libdclib owns.
//!
//! A small buffer comes from `malloc`. A large one is a mapping with huge pages, which grows without
//! being copied. A buffer may also be a mapping of a file, or room that a topic has lent.
#![allow(unsafe_code)]

use super::{
    address::Address,
    changes::{self, Changes},
    error::{Error, Result},
    os::{
        descriptor::Descriptor,
        memory::{GRANULE, HUGE_PAGE, Mapping},
    },
    snapshot_ranges,
};
use std::{
    alloc::{self, Layout},
    io,
    num::NonZeroUsize,
    ptr::NonNull,
    sync::Arc,
};

const USUAL_ALIGN: usize = 64;
const MAPPED_FROM: usize = 256 << 10;

/// Stored just before the bytes, so that C can hold a buffer by one pointer.
#[derive(Clone, Copy)]
struct Allocation {
    start: Address,
    len: usize,
    /// Of the bytes, which begin this far in.
    align: usize,
    backing: Backing,
    /// See `Buffer::is_strict`.
    is_strict: bool,
    /// Its snapshot is listed in `changes`.
    is_migrated: bool,
}

#[derive(Clone, Copy)]
enum Backing {
    Allocated,
    File,
    Lent(NonNull<dyn Lender>),
}

/// Owns a buffer's memory.
///
/// # Safety
/// The room is as `lend_more` says, and is the buffer's alone until the next call that gives room.
pub unsafe trait Lender {
    /// Gives room for at least `needed` bytes, a multiple of 64, with the first `used` in it. They are
    /// aligned to `align`, and as many bytes precede them.
    fn lend_more(&mut self, used: usize, needed: usize, align: usize) -> Option<(Address, usize)>;
}

/// Owns its bytes, and is just their address.
pub struct Buffer(NonZeroUsize);

impl Allocation {
    fn new(capacity: usize, align: usize) -> Option<Self> {
        let len = Self::len_for(capacity, align)?;
        let start = if len < MAPPED_FROM {
            // SAFETY: the size is not zero.
            let start = unsafe { alloc::alloc(Layout::from_size_align(len, align).ok()?) };
            // SAFETY: it does nothing. For all that the compiler knows it fills the block, whose bytes
            // may then be borrowed without the cost of clearing them.
            unsafe {
                std::arch::asm!("/* {} */", in(reg) start, options(nostack, preserves_flags))
            };
            Address::of(start)
        } else {
            let mapping = Mapping::new(len, align.max(Self::page_for(len)))?;
            mapping.prefer_huge_pages();
            mapping.into_raw()
        };
        (!start.is_null()).then(|| Self::made(start, len, align))
    }

    fn made(start: Address, len: usize, align: usize) -> Self {
        // SAFETY: the word is ours. It is read to see whether a snapshot starts the range.
        unsafe { start.pointer::<usize>().write(0) };
        snapshot_ranges::add(start, len);
        Self {
            start,
            len,
            align,
            backing: Backing::Allocated,
            is_strict: false,
            is_migrated: false,
        }
    }

    fn page_for(len: usize) -> usize {
        if len < HUGE_PAGE { GRANULE } else { HUGE_PAGE }
    }

    fn len_for(capacity: usize, align: usize) -> Option<usize> {
        let len = capacity.checked_add(align)?.checked_next_multiple_of(USUAL_ALIGN)?;
        if len < MAPPED_FROM {
            Some(len)
        } else {
            len.checked_next_multiple_of(Self::page_for(len))
        }
    }

    fn is_mapping(&self) -> bool {
        self.len >= MAPPED_FROM || matches!(self.backing, Backing::File)
    }
}

impl Buffer {
    pub fn new(capacity: usize) -> Result<Self> {
        Self::aligned(capacity, USUAL_ALIGN)
    }

    pub fn aligned(capacity: usize, align: usize) -> Result<Self> {
        Allocation::new(capacity, align.max(USUAL_ALIGN))
            .map(Self::owning)
            .ok_or(Error::OUT_OF_MEMORY)
    }

    /// Writing to it leaves the file alone.
    pub fn of_file(file: Descriptor, size: usize, align: usize) -> io::Result<Self> {
        let align = align.max(GRANULE);
        let len = align + size.next_multiple_of(GRANULE);
        let mut mapping = Mapping::new(len, align).ok_or(io::ErrorKind::OutOfMemory)?;
        mapping.show_file(align, size, file)?;
        let allocation = Allocation::made(mapping.into_raw(), len, align);
        Ok(Self::owning(Allocation { backing: Backing::File, ..allocation }))
    }

    /// Such a buffer cannot be written anew, since its capacity runs past the file's end.
    pub fn is_file(&self) -> bool {
        matches!(self.allocation().backing, Backing::File)
    }

    /// # Safety
    /// `room` is as `lend_more` gives it for `align`, and `lender` outlives the result.
    pub unsafe fn lent<'a>(
        room: (Address, usize),
        align: usize,
        lender: &mut (dyn Lender + 'a),
    ) -> Self {
        // SAFETY: the caller's promise.
        let lender = unsafe {
            std::mem::transmute::<NonNull<dyn Lender + 'a>, NonNull<dyn Lender>>(lender.into())
        };
        Self::lent_by(lender, room, align)
    }

    fn lent_by(
        lender: NonNull<dyn Lender>,
        (bytes, capacity): (Address, usize),
        align: usize,
    ) -> Self {
        let start = Address(bytes.0 - align);
        Self::owning(Allocation {
            start,
            len: align + capacity,
            align,
            backing: Backing::Lent(lender),
            is_strict: false,
            is_migrated: false,
        })
    }

    fn borrow_more(
        &mut self,
        mut lender: NonNull<dyn Lender>,
        used: usize,
        needed: usize,
        align: usize,
    ) -> Result {
        // SAFETY: it outlives the buffer.
        let room = unsafe { lender.as_mut() }
            .lend_more(used, needed, align)
            .ok_or(Error::OUT_OF_MEMORY)?;
        // The old value's memory may be gone.
        std::mem::forget(std::mem::replace(self, Self::lent_by(lender, room, align)));
        Ok(())
    }

    fn owning(allocation: Allocation) -> Self {
        let bytes = allocation.start + allocation.align;
        // SAFETY: at least 64 bytes of the allocation precede the bytes.
        unsafe {
            bytes.pointer::<Allocation>().sub(1).write(allocation);
            Self::from_raw(bytes)
        }
    }

    #[inline]
    fn allocation(&self) -> &Allocation {
        // SAFETY: `owning` has written it.
        unsafe { &*self.bytes().pointer::<Allocation>().sub(1) }
    }

    #[inline]
    pub fn set_strict(&mut self, is_strict: bool) {
        // SAFETY: `owning` has written it.
        unsafe { (*self.bytes().pointer::<Allocation>().sub(1)).is_strict = is_strict };
    }

    /// Its snapshot has been migrated so, until it is dropped or written anew.
    pub fn list_changes(&mut self, all: Arc<Changes>) {
        changes::list(self.bytes(), all);
        // SAFETY: `owning` has written it.
        unsafe { (*self.bytes().pointer::<Allocation>().sub(1)).is_migrated = true };
    }

    #[inline]
    pub fn forget_changes(&mut self) {
        if self.allocation().is_migrated {
            changes::forget(self.bytes());
            // SAFETY: `owning` has written it.
            unsafe { (*self.bytes().pointer::<Allocation>().sub(1)).is_migrated = false };
        }
    }

    /// Zeroes all but the first `used` bytes, of a buffer that has never had others written. A mapping's
    /// pages are zero already.
    pub fn clear_spare(&mut self, used: usize) {
        if !self.allocation().is_mapping() {
            self.as_bytes_mut()[used..].fill(0);
        }
    }

    /// Whether the snapshot at `bytes` is a buffer whose writer wants errors in place of warnings. Its
    /// bytes do not say, since they depend on the graph alone.
    ///
    /// # Safety
    /// A snapshot lies there.
    pub unsafe fn is_strict(bytes: Address) -> bool {
        // SAFETY: the caller's promise.
        unsafe { Self::is_at(bytes) && (*bytes.pointer::<Allocation>().sub(1)).is_strict }
    }

    /// Whether the snapshot at `bytes` is a buffer that this process has allocated or mapped.
    ///
    /// # Safety
    /// A snapshot lies there.
    #[inline]
    pub unsafe fn is_at(bytes: Address) -> bool {
        const _: () = assert!(size_of::<Allocation>() + size_of::<usize>() <= USUAL_ALIGN);
        let own = bytes.pointer::<Allocation>().wrapping_sub(1);
        let range = snapshot_ranges::around(Address::of(own));
        // SAFETY: the bytes before it lie in a range, and are an `Allocation` if they describe that.
        range.filter(|&(start, len)| bytes - start < len).is_some_and(|(start, len)| unsafe {
            ((&raw const (*own).start).read(), (&raw const (*own).len).read()) == (start, len)
        })
    }

    pub fn into_raw(self) -> Address {
        std::mem::ManuallyDrop::new(self).bytes()
    }

    /// # Safety
    /// `bytes` came from `into_raw`, and nothing else owns it.
    pub unsafe fn from_raw(bytes: Address) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { NonZeroUsize::new_unchecked(bytes.0) })
    }

    pub fn bytes(&self) -> Address {
        Address(self.0.get())
    }

    /// A multiple of 64.
    pub fn capacity(&self) -> usize {
        self.allocation().len - self.allocation().align
    }

    /// All of its capacity. What has not been written has arbitrary values.
    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        // SAFETY: it owns them.
        unsafe { std::slice::from_raw_parts(self.bytes().pointer(), self.capacity()) }
    }

    #[inline]
    pub fn as_bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: it owns them.
        unsafe { std::slice::from_raw_parts_mut(self.bytes().pointer(), self.capacity()) }
    }

    /// Grows to at least `needed` bytes and keeps the first `used`.
    pub fn grow(&mut self, used: usize, needed: usize) -> Result {
        let needed = needed.max(self.capacity());
        if let Allocation { backing: Backing::Lent(lender), align, .. } = *self.allocation() {
            return self.borrow_more(lender, used, needed, align);
        }
        // Near a memory limit, less than a doubling may still fit.
        let choices = [self.capacity() * 2, self.capacity() / 8 * 9, 0];
        let grown =
            choices.into_iter().any(|roomy| self.try_grow(used, needed.max(roomy)).is_some());
        if grown { Ok(()) } else { Err(Error::OUT_OF_MEMORY) }
    }

    fn try_grow(&mut self, used: usize, capacity: usize) -> Option<()> {
        let old = *self.allocation();
        if !old.is_mapping() || old.align != USUAL_ALIGN {
            return Allocation::new(capacity, old.align).map(|new| self.move_to(new, used));
        }
        let len = Allocation::len_for(capacity, old.align)?;
        snapshot_ranges::remove(old.start, old.len);
        // SAFETY: the buffer owns it, and is replaced below without being dropped.
        let mut mapping = unsafe { Mapping::from_raw(old.start, old.len) };
        let grown = mapping.move_to_aligned(len, Allocation::page_for(len)) || mapping.resize(len);
        let len = mapping.len();
        let new = Self::owning(Allocation::made(mapping.into_raw(), len, old.align));
        std::mem::forget(std::mem::replace(self, new));
        grown.then_some(())
    }

    /// Moves the first `used` bytes, if need be, to an address aligned to `align`.
    #[inline(always)]
    pub fn align(&mut self, used: usize, align: usize) -> Result {
        if align <= self.allocation().align { Ok(()) } else { self.realign(used, align) }
    }

    #[cold]
    fn realign(&mut self, used: usize, align: usize) -> Result {
        if let Backing::Lent(lender) = self.allocation().backing {
            return self.borrow_more(lender, used, used, align);
        }
        Allocation::new(used, align).map(|new| self.move_to(new, used)).ok_or(Error::OUT_OF_MEMORY)
    }

    fn move_to(&mut self, new: Allocation, used: usize) {
        let old = std::mem::replace(self, Self::owning(new));
        self.as_bytes_mut()[..used].copy_from_slice(&old.as_bytes()[..used]);
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.forget_changes();
        let Allocation { start, len, align, backing: Backing::Allocated | Backing::File, .. } =
            *self.allocation()
        else {
            return;
        };
        snapshot_ranges::remove(start, len);
        // SAFETY: the buffer owns it, and it was made this way.
        unsafe {
            if self.allocation().is_mapping() {
                drop(Mapping::from_raw(start, len));
            } else {
                alloc::dealloc(start.pointer(), Layout::from_size_align_unchecked(len, align));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn growing_and_aligning_keep_the_used_bytes() {
        let mut buffer = Buffer::new(100).unwrap();
        buffer.as_bytes_mut()[..100].fill(7);
        for needed in [0, 5000, MAPPED_FROM, 2 * HUGE_PAGE, 1] {
            let before = buffer.capacity();
            buffer.grow(100, needed).unwrap();
            assert!(buffer.capacity() >= needed.max(before));
            assert_eq!(buffer.as_bytes()[..100], [7; 100]);
        }
        buffer.align(100, 4096).unwrap();
        assert!(buffer.bytes().0.is_multiple_of(4096));
        assert_eq!(buffer.as_bytes()[..100], [7; 100]);
    }

    #[test]
    fn a_buffer_that_cannot_grow_stays_as_it_is() {
        for capacity in [64, MAPPED_FROM] {
            let mut buffer = Buffer::new(capacity).unwrap();
            buffer.as_bytes_mut()[0] = 7;
            assert!(buffer.grow(1, 1 << 60).is_err());
            assert_eq!(buffer.as_bytes()[0], 7);
            assert!(snapshot_ranges::around(buffer.bytes()).is_some());
        }
    }

    #[test]
    #[should_panic(expected = "out of range")]
    fn no_more_can_be_kept_than_there_is() {
        Buffer::new(64).unwrap().grow(1000, 2000).unwrap();
    }
}
