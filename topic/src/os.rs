//! The calls to the system that the standard library lacks.
#![allow(unsafe_code)]

use std::{
    ffi::{CString, c_int},
    fs::File,
    io,
    mem::zeroed,
    ops::Range,
    os::{
        fd::AsRawFd,
        unix::{ffi::OsStrExt, fs::FileExt},
    },
    path::Path,
    sync::atomic::AtomicU32,
    time::{Duration, Instant},
};

fn retried(mut call: impl FnMut() -> c_int) -> io::Result<()> {
    while call() == -1 {
        let error = io::Error::last_os_error();
        if error.kind() != io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
    Ok(())
}

pub fn user() -> u32 {
    // SAFETY: it has no conditions.
    unsafe { libc::geteuid() }
}

pub fn group() -> u32 {
    // SAFETY: it has no conditions.
    unsafe { libc::getegid() }
}

fn c_path(path: &Path) -> io::Result<CString> {
    Ok(CString::new(path.as_os_str().as_bytes())?)
}

pub fn make_fifo(path: &Path) -> io::Result<()> {
    let path = c_path(path)?;
    // SAFETY: the path is terminated.
    retried(|| unsafe { libc::mkfifo(path.as_ptr(), 0o600) })
}

/// A hard link to what `symlink` leads to. `fs::hard_link` would link the symbolic link itself.
pub fn link_through(symlink: &Path, name: &Path) -> io::Result<()> {
    let (from, to, here) = (c_path(symlink)?, c_path(name)?, libc::AT_FDCWD);
    // SAFETY: the paths are terminated.
    retried(|| unsafe {
        libc::linkat(here, from.as_ptr(), here, to.as_ptr(), libc::AT_SYMLINK_FOLLOW)
    })
}

/// Going past the process's limit on a file's size would raise SIGXFSZ, which ends the process.
fn check_size_limit(end: usize) -> io::Result<()> {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: it gets room for its answer.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    if end as u64 <= limit.rlim_cur {
        Ok(())
    } else {
        Err(io::Error::from_raw_os_error(libc::EFBIG))
    }
}

pub fn write_at(file: &File, bytes: &[u8], offset: usize) -> io::Result<()> {
    check_size_limit(offset + bytes.len())?;
    file.write_all_at(bytes, offset as u64)
}

/// Takes the pages now, since touching one that a full file system cannot give is a SIGBUS.
pub fn reserve(file: &File, bytes: Range<usize>) -> io::Result<()> {
    /// A signal undoes a whole call, so one that takes long might never end.
    const STEP: usize = 2 << 20;
    // SAFETY: it gets room for its answer, for which zeros are valid.
    let system = unsafe {
        let mut system: libc::statvfs = zeroed();
        libc::fstatvfs(file.as_raw_fd(), &mut system);
        system
    };
    // Trying would fill the file system for a moment, and so fail other programs.
    if system.f_blocks != 0 && bytes.len() as u64 > system.f_bavail.saturating_mul(system.f_frsize)
    {
        return Err(io::Error::from_raw_os_error(libc::ENOSPC));
    }
    let end = bytes.end;
    // Another process, with a higher limit, may have made the file this long already.
    if end as u64 > file.metadata()?.len() {
        check_size_limit(end)?;
    }
    bytes.step_by(STEP).try_for_each(|start| allocate(file, 0, start..end.min(start + STEP)))
}

/// Gives the pages back, also those that some process has mapped.
pub fn punch(file: &File, bytes: Range<usize>) -> io::Result<()> {
    allocate(file, libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE, bytes)
}

fn allocate(file: &File, mode: c_int, bytes: Range<usize>) -> io::Result<()> {
    // SAFETY: it takes no pointer.
    retried(|| unsafe {
        libc::fallocate(file.as_raw_fd(), mode, bytes.start as _, bytes.len() as _)
    })
}

/// Advisory locks on a file's bytes. They belong to one opening of it, and the kernel releases them
/// when its process dies.
#[derive(Clone, Copy)]
pub enum RangeLock {
    Exclusive = libc::F_WRLCK as isize,
    Shared = libc::F_RDLCK as isize,
    Unlocked = libc::F_UNLCK as isize,
}

fn lock_call(
    file: &File,
    command: c_int,
    kind: RangeLock,
    bytes: Range<usize>,
) -> io::Result<c_int> {
    // SAFETY: zeros are valid, and the call reads and writes only this struct.
    unsafe {
        let mut lock: libc::flock = zeroed();
        (lock.l_type, lock.l_start, lock.l_len) = (kind as _, bytes.start as _, bytes.len() as _);
        retried(|| libc::fcntl(file.as_raw_fd(), command, &mut lock)).map(|()| lock.l_type.into())
    }
}

/// Waits for any lock that is in the way.
pub fn lock_range(file: &File, kind: RangeLock, bytes: Range<usize>) -> io::Result<()> {
    lock_call(file, libc::F_OFD_SETLKW, kind, bytes).map(drop)
}

/// Whether another opening has a lock on any of them. In doubt it has.
pub fn is_range_locked(file: &File, bytes: Range<usize>) -> bool {
    lock_call(file, libc::F_OFD_GETLK, RangeLock::Exclusive, bytes).ok()
        != Some(RangeLock::Unlocked as c_int)
}

/// A shared mapping, which a forked child does not get.
pub struct Map {
    pub start: usize,
    pub len: usize,
    watcher: Option<Watcher>,
}

/// Is told of a segment's addresses when it is mapped, with `true`, and before it is unmapped.
pub type Watcher = fn(Range<usize>, bool);

fn protection(is_writable: bool) -> c_int {
    libc::PROT_READ | if is_writable { libc::PROT_WRITE } else { 0 }
}

impl Map {
    /// It lies at `wanted` if that is free, and otherwise anywhere.
    pub fn new(
        file: &File,
        bytes: Range<usize>,
        is_writable: bool,
        wanted: usize,
    ) -> io::Result<Self> {
        Self::with_access(file, bytes, protection(is_writable), wanted)
    }

    /// Of a file's start. After `mlockall` the kernel would fill the holes of one that began readable.
    pub fn sparse(file: &File, len: usize, is_writable: bool) -> io::Result<Self> {
        let own = Self::with_access(file, 0..len, libc::PROT_NONE, 0)?;
        own.allow(is_writable).map(|()| own)
    }

    fn with_access(
        file: &File,
        bytes: Range<usize>,
        access: c_int,
        wanted: usize,
    ) -> io::Result<Self> {
        let len = bytes.len();
        // SAFETY: without MAP_FIXED a new mapping disturbs nothing.
        unsafe {
            let start = libc::mmap(
                wanted as _,
                len,
                access,
                libc::MAP_SHARED,
                file.as_raw_fd(),
                bytes.start as _,
            );
            if start == libc::MAP_FAILED {
                return Err(io::Error::last_os_error());
            }
            libc::madvise(start, len, libc::MADV_DONTFORK);
            Ok(Self { start: start as usize, len, watcher: None })
        }
    }

    pub fn watched(mut self, watcher: Watcher) -> Self {
        watcher(self.start..self.start + self.len, true);
        self.watcher = Some(watcher);
        self
    }

    pub fn allow(&self, is_writable: bool) -> io::Result<()> {
        // SAFETY: `self` owns these pages.
        retried(|| unsafe { libc::mprotect(self.start as _, self.len, protection(is_writable)) })
    }

    /// Takes the page faults now, where the kernel can.
    pub fn populate(&self) {
        // SAFETY: advice changes no contents.
        unsafe { libc::madvise(self.start as _, self.len, libc::MADV_POPULATE_WRITE) };
    }
}

impl Drop for Map {
    fn drop(&mut self) {
        self.watcher.inspect(|watcher| watcher(self.start..self.start + self.len, false));
        // SAFETY: `self` owns these pages.
        unsafe { libc::munmap(self.start as _, self.len) };
    }
}

/// Sleeps while `word` is `seen`, but may return sooner.
pub fn wait(word: &AtomicU32, seen: u32, limit: Duration) {
    let limit =
        libc::timespec { tv_sec: limit.as_secs() as _, tv_nsec: limit.subsec_nanos().into() };
    // SAFETY: it only reads the word and the limit.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), libc::FUTEX_WAIT, seen, &limit) };
}

pub fn wake_all(word: &AtomicU32) {
    // SAFETY: the word's address is only a key.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), libc::FUTEX_WAKE, i32::MAX) };
}

/// Milliseconds from a clock that is quick to read, and right to within a few.
#[inline]
pub fn coarse_now() -> u64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it gets room for its answer.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC_COARSE, &mut now) };
    now.tv_sec as u64 * 1000 + now.tv_nsec as u64 / 1_000_000
}

/// Nanoseconds since 1970.
#[inline]
pub fn now() -> u64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it gets room for its answer.
    unsafe { libc::clock_gettime(libc::CLOCK_REALTIME, &mut now) };
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}

/// How long a call may wait. The time runs from its first wait, so one that needs none reads no clock.
pub struct Deadline {
    limit: Duration,
    start: Option<Instant>,
}

impl Deadline {
    pub fn after(limit: Duration) -> Self {
        Self { limit, start: None }
    }

    pub fn never() -> Self {
        Self::after(Duration::MAX)
    }

    /// `None` once it has passed.
    #[inline]
    pub(crate) fn left(&mut self) -> Option<Duration> {
        if self.limit.is_zero() {
            return None;
        }
        self.limit.checked_sub(self.start.get_or_insert_with(Instant::now).elapsed())
    }
}
