//! Every call to the system and the C library.
#![allow(unsafe_code)]

mod cache;
pub mod descriptor;
pub mod lock;
pub mod memory;
pub mod modules;
pub mod races;

pub use cache::{prefetch, prefetch_to_write, stream};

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
