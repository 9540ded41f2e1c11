//! Hints to the processor's caches, and a copy that goes past them.

use crate::base::address::Address;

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
///
/// # Safety
/// `to` has room for the bytes, apart from them.
pub unsafe fn stream(to: Address, bytes: &[u8]) {
    // SAFETY: the caller's promise.
    let copy = |at: usize, part: &[u8]| unsafe {
        (to + at).pointer::<u8>().copy_from_nonoverlapping(part.as_ptr(), part.len());
    };
    #[cfg(target_arch = "x86_64")]
    if bytes.len() >= 16 * LINE {
        let (head, rest) = bytes.split_at(to.0.wrapping_neg() % LINE);
        let (lines, tail) = rest.as_chunks();
        copy(0, head);
        copy(bytes.len() - tail.len(), tail);
        // SAFETY: the caller's promise, and the head ends where a line starts.
        return unsafe { stream_lines(to + head.len(), lines) };
    }
    copy(0, bytes);
}

#[cfg(target_arch = "x86_64")]
const LINE: usize = 64;

/// # Safety
/// As for `stream`, and `to` starts a line.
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
                // SAFETY: there is room.
                unsafe { stream(Address::of(room.as_mut_ptr()) + start, &bytes[..len]) };
                assert!(room == [&[0; 64][..start], &bytes[..len], &[0; 64]].concat(), "{len}");
            }
        }
    }
}
