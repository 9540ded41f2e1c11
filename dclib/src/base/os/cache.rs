//! Hints to the processor's caches, and a copy that goes past them.

use crate::base::address::Address;

/// How many items a loop prefetches ahead of its work. That keeps the processor and the memory busy
/// together, where prefetching a whole batch first would have each wait for the other.
pub const PREFETCH_LEAD: usize = 16;

/// Starts loading `address`, which need not be valid, into the cache.
#[inline(always)]
pub fn prefetch(address: Address) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and SSE is part of x86-64.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch(address.pointer::<i8>(), _MM_HINT_T0);
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Like `prefetch`, and takes the line out of other processors' caches.
#[inline(always)]
pub fn prefetch_to_write(address: Address) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and a processor that lacks this one ignores it.
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) address.0, options(nostack, readonly, preserves_flags));
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Copies to memory that is not in the cache, and on x86-64 without reading it first.
pub fn stream_to(to: &mut [u8], bytes: &[u8]) {
    #[cfg(target_arch = "x86_64")]
    if bytes.len() >= 16 * LINE {
        assert_eq!(to.len(), bytes.len());
        let (head, rest) = bytes.split_at(to.as_ptr().addr().wrapping_neg() % LINE);
        let (lines, tail) = rest.as_chunks();
        to[..head.len()].copy_from_slice(head);
        to[bytes.len() - tail.len()..].copy_from_slice(tail);
        // SAFETY: the lines have room after the head, which ends where a line starts.
        return unsafe { stream_lines(Address::of(to.as_mut_ptr()) + head.len(), lines) };
    }
    to.copy_from_slice(bytes);
}

#[cfg(target_arch = "x86_64")]
const LINE: usize = 64;

/// # Safety
/// `to` starts a line, and has room for the lines, apart from them.
#[cfg(target_arch = "x86_64")]
unsafe fn stream_lines(to: Address, lines: &[[u8; LINE]]) {
    use std::arch::x86_64::{_mm_loadu_si128, _mm_sfence, _mm_stream_si128};
    const PAGE: usize = 4096 / LINE;
    // The processor prefetches within a page, so reading several in turn keeps more loads going.
    const PAGES: usize = 4;
    let copy = |index: usize| {
        let from = Address::of(lines.as_ptr()) + index * LINE;
        prefetch(from + 4 * LINE);
        for part in [0, 16, 32, 48] {
            // SAFETY: the caller's promise, and each index is that of a line.
            unsafe {
                let value = _mm_loadu_si128((from + part).pointer());
                _mm_stream_si128((to + index * LINE + part).pointer(), value);
            }
        }
    };
    let whole = lines.len() - lines.len() % (PAGES * PAGE);
    for group in (0..whole).step_by(PAGES * PAGE) {
        for pair in (group..group + PAGE).step_by(2) {
            for first in (0..PAGES).map(|page| pair + page * PAGE) {
                copy(first);
                copy(first + 1);
            }
        }
    }
    (whole..lines.len()).for_each(copy);
    // SAFETY: SSE is part of x86-64. Such stores are not otherwise ordered before later ones.
    unsafe { _mm_sfence() };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn streaming_writes_just_its_bytes_at_any_alignment_and_length() {
        let bytes: Vec<_> = (0..40_000).map(|index| (index % 251 + 1) as u8).collect();
        for len in [0, 1, 1023, 1024, 16_383, 16_384, 16_447, 32_768, 40_000] {
            for start in (0..64).step_by(9) {
                let mut room = vec![0; start + len + 64];
                stream_to(&mut room[start..][..len], &bytes[..len]);
                assert!(room == [&[0; 64][..start], &bytes[..len], &[0; 64]].concat(), "{len}");
            }
        }
    }
}
