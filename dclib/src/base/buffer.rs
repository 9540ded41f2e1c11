//! The memory of a snapshot that libdclib owns. Small ones come from `malloc`; large ones are
//! mappings with huge pages, which grow without being copied. One may also be a mapping of a file, or room that a topic has lent.
#![allow(unsafe_code)]

use crate::base::{
    address::Address,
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
    source: Source,
}

#[derive(Clone, Copy)]
enum Source {
    Own,
    File,
    Lent(NonNull<dyn Lender>),
}

/// Owns a buffer's memory.
pub trait Lender {
    /// Gives room for at least `needed` bytes, a multiple of 64, with the first `used` in it. They are
    /// aligned to `align`, and as many bytes precede them.
    fn lend_more(&mut self, used: usize, needed: usize, align: usize) -> Option<(Address, usize)>;
}

/// The address of its bytes.
pub struct Buffer(NonZeroUsize);

impl Allocation {
    fn new(capacity: usize, align: usize) -> Option<Self> {
        let len = Self::len_for(capacity, align)?;
        let start = if len < MAPPED_FROM {
            // SAFETY: the size is not zero.
            Address::of(unsafe { alloc::alloc(Layout::from_size_align(len, align).ok()?) })
        } else {
            let mapping = Mapping::new(len, align.max(Self::page_for(len)))?;
            mapping.prefer_huge_pages();
            mapping.start
        };
        (!start.is_null()).then(|| Self::made(start, len, align))
    }

    fn made(start: Address, len: usize, align: usize) -> Self {
        // SAFETY: the word is ours. It is read to see whether a snapshot starts the range.
        unsafe { start.pointer::<usize>().write(0) };
        snapshot_ranges::add(start, len);
        Self { start, len, align, source: Source::Own }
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

    fn mapping(&self) -> Option<Mapping> {
        (self.len >= MAPPED_FROM || matches!(self.source, Source::File))
            .then_some(Mapping { start: self.start, len: self.len })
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
        let mapping = Mapping::new(len, align).ok_or(io::ErrorKind::OutOfMemory)?;
        let own = Self::owning(Allocation {
            source: Source::File,
            ..Allocation::made(mapping.start, len, align)
        });
        mapping.show_file(align, size, file).map(|()| own)
    }

    /// Such a buffer cannot be written anew, since its capacity runs past the file's end.
    pub fn is_file(&self) -> bool {
        matches!(self.allocation().source, Source::File)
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
            source: Source::Lent(lender),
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

    /// Grows to at least `needed` bytes and keeps the first `used`.
    pub fn grow(&mut self, used: usize, needed: usize) -> Result {
        if let Allocation { source: Source::Lent(lender), align, .. } = *self.allocation() {
            return self.borrow_more(lender, used, needed, align);
        }
        // Near a memory limit, less than a doubling may still fit.
        let choices = [self.capacity() * 2, self.capacity() / 8 * 9, 0];
        let grown =
            choices.into_iter().any(|roomy| self.try_grow(used, needed.max(roomy)).is_some());
        if grown { Ok(()) } else { Err(Error::OUT_OF_MEMORY) }
    }

    fn try_grow(&mut self, used: usize, capacity: usize) -> Option<()> {
        let align = self.allocation().align;
        let Some(mut mapping) = self.allocation().mapping().filter(|_| align == USUAL_ALIGN) else {
            return self.move_to(Allocation::new(capacity, align)?, used);
        };
        let len = Allocation::len_for(capacity, align)?;
        snapshot_ranges::remove(mapping.start, mapping.len);
        let grown = mapping.move_to_aligned(len, Allocation::page_for(len)) || mapping.resize(len);
        // The old value owns nothing now.
        std::mem::forget(std::mem::replace(
            self,
            Self::owning(Allocation::made(mapping.start, mapping.len, align)),
        ));
        grown.then_some(())
    }

    /// Moves the first `used` bytes, if need be, to an address aligned to `align`.
    #[inline(always)]
    pub fn align(&mut self, used: usize, align: usize) -> Result {
        if align <= self.allocation().align { Ok(()) } else { self.realign(used, align) }
    }

    #[cold]
    fn realign(&mut self, used: usize, align: usize) -> Result {
        if let Source::Lent(lender) = self.allocation().source {
            return self.borrow_more(lender, used, used, align);
        }
        Allocation::new(used, align)
            .and_then(|new| self.move_to(new, used))
            .ok_or(Error::OUT_OF_MEMORY)
    }

    fn move_to(&mut self, new: Allocation, used: usize) -> Option<()> {
        let old = std::mem::replace(self, Self::owning(new));
        // SAFETY: the buffers are distinct, and both hold `used` bytes.
        unsafe {
            self.bytes().pointer::<u8>().copy_from_nonoverlapping(old.bytes().pointer(), used)
        };
        Some(())
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let Allocation { start, len, align, source: Source::Own | Source::File } =
            *self.allocation()
        else {
            return;
        };
        snapshot_ranges::remove(start, len);
        match self.allocation().mapping() {
            Some(mapping) => mapping.unmap(),
            // SAFETY: `Allocation::new` allocated it with this layout.
            None => unsafe {
                alloc::dealloc(start.pointer(), Layout::from_size_align_unchecked(len, align));
            },
        }
    }
}
