//! A pthread mutex. Thread checkers understand it, and it can be held across `fork`.

use std::{cell::UnsafeCell, sync::OnceLock};

#[repr(align(64))]
pub struct Lock<T> {
    mutex: UnsafeCell<libc::pthread_mutex_t>,
    value: UnsafeCell<T>,
}

// SAFETY: the mutex gives one thread at a time the value.
unsafe impl<T: Send> Sync for Lock<T> {}

impl<T: Send> Lock<T> {
    pub const fn new(value: T) -> Self {
        Self {
            mutex: UnsafeCell::new(libc::PTHREAD_MUTEX_INITIALIZER),
            value: UnsafeCell::new(value),
        }
    }

    pub fn with<R>(&'static self, work: impl FnOnce(&mut T) -> R) -> R {
        struct Held<T: Send + 'static>(&'static Lock<T>);
        impl<T: Send> Drop for Held<T> {
            fn drop(&mut self) {
                // SAFETY: `with` locked it on this thread.
                unsafe { self.0.unlock() }
            }
        }
        self.lock();
        let _held = Held(self);
        // SAFETY: the mutex is held.
        work(unsafe { &mut *self.value.get() })
    }
}

/// One lock or several, whatever they guard.
pub trait ForkLock: Sync {
    fn lock(&'static self);

    /// # Safety
    /// This thread called `lock`, perhaps before it forked.
    unsafe fn unlock(&'static self);
}

impl<T: Send> ForkLock for Lock<T> {
    #[inline]
    fn lock(&'static self) {
        // SAFETY: the mutex is initialized and, being static, never moves.
        unsafe { libc::pthread_mutex_lock(self.mutex.get()) };
    }

    #[inline]
    unsafe fn unlock(&'static self) {
        // SAFETY: the caller's promise.
        unsafe { libc::pthread_mutex_unlock(self.mutex.get()) };
    }
}

/// They are locked from the first to the last.
impl<L: ForkLock, const N: usize> ForkLock for [L; N] {
    fn lock(&'static self) {
        self.iter().for_each(L::lock);
    }

    unsafe fn unlock(&'static self) {
        // SAFETY: the caller's promise.
        self.iter().rev().for_each(|own| unsafe { own.unlock() });
    }
}

impl ForkLock for &'static dyn ForkLock {
    fn lock(&'static self) {
        (**self).lock();
    }

    unsafe fn unlock(&'static self) {
        // SAFETY: the caller's promise.
        unsafe { (**self).unlock() }
    }
}

/// Has a thread that forks hold `locks` meanwhile, so that the child does not inherit one from a
/// thread that it lacks. Only the first call counts.
pub fn hold_across_forks(locks: &'static dyn ForkLock) {
    static HELD: OnceLock<&'static dyn ForkLock> = OnceLock::new();
    extern "C" fn before() {
        HELD.get().into_iter().for_each(|locks| locks.lock());
    }
    extern "C" fn after() {
        // SAFETY: `before` ran on this thread just before the fork.
        HELD.get().into_iter().for_each(|locks| unsafe { locks.unlock() });
    }
    if HELD.set(locks).is_ok() {
        // SAFETY: the handlers are plain functions that live as long as the process.
        unsafe { libc::pthread_atfork(Some(before), Some(after), Some(after)) };
    }
}
