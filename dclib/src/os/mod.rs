//! Every call to the system and the C library.
#![allow(unsafe_code)]

pub mod descriptor;
pub mod lock;
pub mod memory;
pub mod modules;
pub mod races;

use crate::units::Address;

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
    const LINE: usize = 64;
    let head = if cfg!(target_arch = "x86_64") && bytes.len() >= 16 * LINE {
        to.0.wrapping_neg() % LINE
    } else {
        bytes.len()
    };
    let tail = bytes.len() - (bytes.len() - head) % LINE;
    // SAFETY: the caller's promise. The stores between head and tail are aligned, and are fenced.
    unsafe {
        to.pointer::<u8>().copy_from_nonoverlapping(bytes.as_ptr(), head);
        (to + tail)
            .pointer::<u8>()
            .copy_from_nonoverlapping(bytes[tail..].as_ptr(), bytes.len() - tail);
        #[cfg(target_arch = "x86_64")]
        if head < tail {
            use std::arch::x86_64::{_mm_loadu_si128, _mm_sfence, _mm_stream_si128};
            for at in (head..tail).step_by(16) {
                _mm_stream_si128(
                    (to + at).pointer(),
                    _mm_loadu_si128(bytes.as_ptr().add(at).cast()),
                );
            }
            _mm_sfence();
        }
    }
}

/// Runs `before` in a thread that forks, and `after` in both processes afterwards.
pub fn around_fork(before: extern "C" fn(), after: extern "C" fn()) {
    // SAFETY: the handlers are plain functions that live as long as the process.
    unsafe { libc::pthread_atfork(Some(before), Some(after), Some(after)) };
}

/// A callback for a thread's end. Unlike a Rust destructor it runs after C++'s `thread_local`
/// destructors, and adds no check to each use of the thread's data.
pub struct ThreadExit(Option<libc::pthread_key_t>);

impl ThreadExit {
    pub fn new(callback: extern "C" fn(*mut libc::c_void)) -> Self {
        let mut key = 0;
        // SAFETY: `key` is writable and the callback lives as long as the process.
        let made = unsafe { libc::pthread_key_create(&mut key, Some(callback)) } == 0;
        Self(made.then_some(key))
    }

    /// Asks for the callback on this thread; false if the system cannot arrange it.
    pub fn arm(&self) -> bool {
        // SAFETY: the key exists, and its value is only ever compared with null.
        self.0
            .is_some_and(|key| unsafe { libc::pthread_setspecific(key, std::ptr::dangling()) } == 0)
    }
}
