//! A pthread mutex. Thread checkers understand it, and it can be held across `fork`.

use std::cell::UnsafeCell;

#[repr(align(64))]
pub struct Lock<T> {
    mutex: UnsafeCell<libc::pthread_mutex_t>,
    value: UnsafeCell<T>,
}

// SAFETY: the mutex gives one thread at a time the value.
unsafe impl<T: Send> Sync for Lock<T> {}

impl<T> Lock<T> {
    pub const fn new(value: T) -> Self {
        Self {
            mutex: UnsafeCell::new(libc::PTHREAD_MUTEX_INITIALIZER),
            value: UnsafeCell::new(value),
        }
    }

    pub fn with<R>(&'static self, work: impl FnOnce(&mut T) -> R) -> R {
        struct Held<T: 'static>(&'static Lock<T>);
        impl<T> Drop for Held<T> {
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

    pub fn lock(&'static self) {
        // SAFETY: the mutex is initialized and, being static, never moves.
        unsafe { libc::pthread_mutex_lock(self.mutex.get()) };
    }

    /// # Safety
    /// This thread called `lock`, perhaps before it forked.
    pub unsafe fn unlock(&'static self) {
        // SAFETY: the caller's promise.
        unsafe { libc::pthread_mutex_unlock(self.mutex.get()) };
    }
}

/// Defines `survive_forks`, which keeps a child process from inheriting the lock from another thread.
macro_rules! survive_forks {
    ($lock:ident) => {
        #[allow(unsafe_code)]
        pub fn survive_forks() {
            extern "C" fn lock() {
                $lock.lock();
            }
            extern "C" fn unlock() {
                // SAFETY: `lock` ran on this thread just before the fork.
                unsafe { $lock.unlock() }
            }
            $crate::base::os::around_fork(lock, unlock);
        }
    };
}
pub(crate) use survive_forks;
