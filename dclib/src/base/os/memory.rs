//! Memory from the kernel.

use super::descriptor::Descriptor;
use crate::base::address::Address;
use std::{ffi::CStr, io, mem::ManuallyDrop, sync::OnceLock};

/// Lengths and alignments here are multiples of this, the largest page size that Linux uses.
pub const GRANULE: usize = 64 << 10;
pub const SMALLEST_PAGE: usize = 4096;
pub const HUGE_PAGE: usize = 2 << 20;

/// Owns private pages, which start as zeros.
#[derive(Debug)]
pub struct Mapping {
    start: Address,
    len: usize,
}

impl Drop for Mapping {
    fn drop(&mut self) {
        if self.len > 0 {
            // SAFETY: `self` owns these pages.
            unsafe { libc::munmap(self.start.pointer(), self.len) };
        }
    }
}

impl Mapping {
    pub fn new(len: usize, align: usize) -> Option<Self> {
        assert!(align.is_power_of_two());
        // The kernel places mappings side by side, so one aligned length follows another aligned.
        let exact = Self::anywhere(len)?;
        if exact.start.0.is_multiple_of(align) {
            return Some(exact);
        }
        drop(exact);
        let wide = Self::anywhere(len.checked_add(align)?)?.into_raw();
        let start = Address((wide.0 + align) & !(align - 1));
        let before = start - wide;
        drop(Self { start: wide, len: before });
        drop(Self { start: start + len, len: align - before });
        Some(Self { start, len })
    }

    /// The pages stay mapped.
    pub fn into_raw(self) -> Address {
        ManuallyDrop::new(self).start
    }

    /// # Safety
    /// They are those of a mapping that `into_raw` has given up, and nothing else owns it.
    pub unsafe fn from_raw(start: Address, len: usize) -> Self {
        Self { start, len }
    }

    pub fn start(&self) -> Address {
        self.start
    }

    pub fn len(&self) -> usize {
        self.len
    }

    fn anywhere(len: usize) -> Option<Self> {
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: a new mapping where the kernel chooses disturbs nothing.
        let start = unsafe { libc::mmap(std::ptr::null_mut(), len, access, flags, -1, 0) };
        (start != libc::MAP_FAILED).then(|| Self { start: Address::of(start), len })
    }

    /// Changes the length without copying. The pages may move, to any page boundary.
    pub fn resize(&mut self, len: usize) -> bool {
        // SAFETY: `self` owns these pages.
        let start =
            unsafe { libc::mremap(self.start.pointer(), self.len, len, libc::MREMAP_MAYMOVE) };
        if start != libc::MAP_FAILED {
            (self.start, self.len) = (Address::of(start), len);
            self.restate_access();
        }
        start != libc::MAP_FAILED
    }

    /// Like `resize` to a greater length, but to a new place with the given alignment.
    pub fn move_to_aligned(&mut self, len: usize, align: usize) -> bool {
        let Some(place) = Self::new(len, align) else { return false };
        let flags = libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED;
        let to = place.start.pointer::<libc::c_void>();
        // SAFETY: both ranges are ours.
        let moved = unsafe { libc::mremap(self.start.pointer(), self.len, len, flags, to) } == to;
        if moved {
            // The old pages have gone with the move.
            (self.start, self.len) = (place.into_raw(), len);
            self.restate_access();
        }
        moved
    }

    /// Changes nothing for the kernel. But valgrind sometimes takes the pages that `mremap` has
    /// added for inaccessible, and reports each write to them.
    fn restate_access(&self) {
        // SAFETY: `self` owns these pages, which have this access already.
        unsafe {
            libc::mprotect(self.start.pointer(), self.len, libc::PROT_READ | libc::PROT_WRITE)
        };
    }

    /// Puts a private copy of a file's first `len` bytes in place of the pages from `offset` on.
    pub fn show_file(&mut self, offset: usize, len: usize, file: Descriptor) -> io::Result<()> {
        assert!(offset <= self.len && len <= self.len - offset);
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_PRIVATE | libc::MAP_FIXED | libc::MAP_NORESERVE;
        // SAFETY: `self` owns these pages.
        let start =
            unsafe { libc::mmap((self.start + offset).pointer(), len, access, flags, file.0, 0) };
        if start == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(()) }
    }

    pub fn prefer_huge_pages(&self) {
        // SAFETY: advice changes no contents.
        unsafe { libc::madvise(self.start.pointer(), self.len, libc::MADV_HUGEPAGE) };
    }

    /// For pages of which few are touched.
    pub fn avoid_huge_pages(&self) {
        // SAFETY: advice changes no contents.
        unsafe { libc::madvise(self.start.pointer(), self.len, libc::MADV_NOHUGEPAGE) };
    }

    /// Tells LeakSanitizer, if it is in the process, whether to look here for live pointers.
    pub fn show_to_leak_checker(&self, shown: bool) {
        type Call = unsafe extern "C" fn(Address, usize);
        static CALLS: OnceLock<[Option<Call>; 2]> = OnceLock::new();
        let find = |name: &CStr| {
            // SAFETY: both symbols have this signature, and a missing one is null.
            unsafe {
                std::mem::transmute::<*mut libc::c_void, Option<Call>>(super::modules::symbol(name))
            }
        };
        let calls = CALLS.get_or_init(|| {
            [find(c"__lsan_unregister_root_region"), find(c"__lsan_register_root_region")]
        });
        if let Some(call) = calls[usize::from(shown)] {
            // SAFETY: it only records the range.
            unsafe { call(self.start, self.len) }
        }
    }
}

/// Whether anything is mapped at `address`, which makes a number look like a pointer.
pub fn is_mapped(address: Address) -> bool {
    // SAFETY: the call only writes the one byte that stands for the page.
    unsafe {
        let page = libc::sysconf(libc::_SC_PAGESIZE) as usize;
        libc::mincore(Address(address.0 & !(page - 1)).pointer(), 1, &mut 0) == 0
    }
}

/// The end of the heap that follows the program's image.
pub fn program_break() -> Address {
    // SAFETY: an increment of zero changes nothing.
    Address::of(unsafe { libc::sbrk(0) })
}

/// Reads memory that may be freed or unmapped, and gives whether it could.
pub fn peek(from: Address, bytes: &mut [u8]) -> bool {
    let own = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: bytes.len() };
    let other = libc::iovec { iov_base: from.pointer(), ..own };
    // SAFETY: it writes only `bytes`, and the kernel checks the other address.
    unsafe { libc::process_vm_readv(libc::getpid(), &own, 1, &other, 1, 0) == bytes.len() as isize }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first_byte(mapping: &Mapping) -> Option<u8> {
        let mut byte = [0xFF];
        peek(mapping.start(), &mut byte).then_some(byte[0])
    }

    #[test]
    fn a_mapping_is_aligned_and_keeps_its_bytes_as_it_grows() {
        let mut mapping = Mapping::new(GRANULE, 4 * HUGE_PAGE).unwrap();
        assert!(mapping.start().0.is_multiple_of(4 * HUGE_PAGE));
        assert_eq!(first_byte(&mapping), Some(0));
        // SAFETY: the mapping has this byte.
        unsafe { mapping.start().write(7_u8) };
        assert!(mapping.move_to_aligned(HUGE_PAGE, HUGE_PAGE) && mapping.resize(2 * HUGE_PAGE));
        assert_eq!((first_byte(&mapping), mapping.len()), (Some(7), 2 * HUGE_PAGE));
        assert!(is_mapped(mapping.start() + (2 * HUGE_PAGE - 1)));
    }

    #[test]
    fn an_impossible_length_fails_and_changes_nothing() {
        assert!(Mapping::new(1 << 60, GRANULE).is_none());
        let mut mapping = Mapping::new(GRANULE, GRANULE).unwrap();
        assert!(!mapping.resize(1 << 60) && !mapping.move_to_aligned(1 << 60, GRANULE));
        assert_eq!((first_byte(&mapping), mapping.len()), (Some(0), GRANULE));
    }
}
