//! Work for the end of a thread.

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
