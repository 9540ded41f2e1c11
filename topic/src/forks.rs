//! Keeps a forked child from inheriting a topic. A lock that it shared would hide its parent's death.
#![allow(unsafe_code)]

use std::{
    cell::Cell,
    fs::{File, OpenOptions},
    io,
    mem::ManuallyDrop,
    ops::Deref,
    os::fd::{AsRawFd, RawFd},
    path::Path,
    sync::{
        Mutex, MutexGuard, Once, PoisonError,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
};

static OPEN: Mutex<Vec<RawFd>> = Mutex::new(Vec::new());
static GENERATION: AtomicU32 = AtomicU32::new(0);

thread_local! {
    static FORKING: Cell<Option<MutexGuard<'static, Vec<RawFd>>>> = const { Cell::new(None) };
}

/// No critical section in this crate leaves its data broken.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

extern "C" fn before_fork() {
    let _ = FORKING.try_with(|own| own.set(Some(locked(&OPEN))));
}

extern "C" fn in_parent() {
    let _ = FORKING.try_with(Cell::take);
}

extern "C" fn in_child() {
    GENERATION.fetch_add(1, Relaxed);
    if let Ok(Some(mut open)) = FORKING.try_with(Cell::take) {
        // SAFETY: their owners see the new generation, and neither use nor close them again.
        open.drain(..).for_each(|descriptor| _ = unsafe { libc::close(descriptor) });
    }
}

/// A file that a child closes at once.
pub struct OwnFile {
    file: ManuallyDrop<File>,
    generation: u32,
}

impl OwnFile {
    pub fn open(options: &OpenOptions, path: &Path) -> io::Result<Self> {
        static HANDLERS: Once = Once::new();
        // SAFETY: the handlers live as long as the process.
        HANDLERS.call_once(|| unsafe {
            libc::pthread_atfork(Some(before_fork), Some(in_parent), Some(in_child));
        });
        let mut open = locked(&OPEN);
        let file = ManuallyDrop::new(options.open(path)?);
        open.push(file.as_raw_fd());
        Ok(Self { file, generation: GENERATION.load(Relaxed) })
    }

    #[inline]
    pub fn is_inherited(&self) -> bool {
        self.generation != GENERATION.load(Relaxed)
    }
}

impl Deref for OwnFile {
    type Target = File;

    fn deref(&self) -> &File {
        &self.file
    }
}

impl Drop for OwnFile {
    fn drop(&mut self) {
        if !self.is_inherited() {
            let mut open = locked(&OPEN);
            open.retain(|&other| other != self.file.as_raw_fd());
            // SAFETY: it is not used again.
            unsafe { ManuallyDrop::drop(&mut self.file) };
        }
    }
}
