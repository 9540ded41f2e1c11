//! Whole reads and writes on a descriptor that the user owns.

use std::{
    ffi::{CString, c_int},
    io::{self, IoSlice},
    os::unix::ffi::OsStrExt,
    path::Path,
};

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Descriptor(pub c_int);

fn checked(result: isize) -> io::Result<usize> {
    usize::try_from(result).map_err(|_| io::Error::last_os_error())
}

impl Descriptor {
    /// Repeats `call` after a signal and, if the descriptor does not block, once it is ready.
    fn retry(self, ready: i16, mut call: impl FnMut() -> isize) -> io::Result<usize> {
        loop {
            match checked(call()) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                // On one that does block, this is the user's timeout.
                Err(error) if error.kind() == io::ErrorKind::WouldBlock && !self.blocks() => {
                    // SAFETY: it is given one entry. If it fails, the call is made again.
                    unsafe {
                        libc::poll(
                            &mut libc::pollfd { fd: self.0, events: ready, revents: 0 },
                            1,
                            -1,
                        )
                    };
                }
                result => return result,
            }
        }
    }

    fn blocks(self) -> bool {
        // SAFETY: it only reads the descriptor's flags.
        unsafe { libc::fcntl(self.0, libc::F_GETFL) & libc::O_NONBLOCK == 0 }
    }

    /// Gives less than `bytes` holds only at the end of the input.
    pub fn read_up_to(self, bytes: &mut [u8]) -> io::Result<usize> {
        let mut done = 0;
        while let rest @ [_, ..] = &mut bytes[done..] {
            // SAFETY: it writes within `rest`.
            match self.retry(libc::POLLIN, || unsafe {
                libc::read(self.0, rest.as_mut_ptr().cast(), rest.len())
            })? {
                0 => break,
                len => done += len,
            }
        }
        Ok(done)
    }

    /// A closed peer and a file size limit are errors, not signals.
    pub fn write_all(self, parts: [&[u8]; 2]) -> io::Result<()> {
        let held = HeldSignals::new();
        let mut slices = parts.map(IoSlice::new);
        let mut rest = &mut slices[..];
        while !rest.is_empty() {
            // SAFETY: an `IoSlice` is an `iovec`.
            match self.retry(libc::POLLOUT, || unsafe {
                libc::writev(self.0, rest.as_ptr().cast(), rest.len() as c_int)
            }) {
                Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
                Ok(len) => IoSlice::advance_slices(&mut rest, len),
                Err(error) => {
                    held.discard();
                    return Err(error);
                }
            }
        }
        Ok(())
    }
}

impl io::Read for Descriptor {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.read_up_to(bytes)
    }
}

impl io::Write for Descriptor {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Self::write_all(*self, [bytes, &[]]).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Blocks, in this thread, the signals that a failed write raises.
struct HeldSignals {
    mask: libc::sigset_t,
    /// Those that were waiting already are the program's own.
    pending: libc::sigset_t,
}

impl HeldSignals {
    const ALL: [c_int; 2] = [libc::SIGPIPE, libc::SIGXFSZ];

    fn set_of(signals: impl Iterator<Item = c_int>) -> libc::sigset_t {
        // SAFETY: all zeros is the empty set.
        unsafe {
            let mut set = std::mem::zeroed();
            for signal in signals {
                libc::sigaddset(&mut set, signal);
            }
            set
        }
    }

    fn new() -> Self {
        let all = Self::set_of(Self::ALL.into_iter());
        let mut held = Self { mask: all, pending: all };
        // SAFETY: they only read and write these sets.
        unsafe {
            libc::pthread_sigmask(libc::SIG_BLOCK, &all, &mut held.mask);
            libc::sigpending(&mut held.pending);
        }
        held
    }

    fn discard(&self) {
        // SAFETY: they only read these sets, and do not wait.
        unsafe {
            let own = Self::set_of(
                Self::ALL
                    .into_iter()
                    .filter(|&signal| libc::sigismember(&self.pending, signal) == 0),
            );
            let now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
            while libc::sigtimedwait(&own, std::ptr::null_mut(), &now) > 0
                || io::Error::last_os_error().kind() == io::ErrorKind::Interrupted
            {}
        }
    }
}

impl Drop for HeldSignals {
    fn drop(&mut self) {
        // SAFETY: it is the mask that the thread had.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.mask, std::ptr::null_mut()) };
    }
}

pub fn check_writable(path: &Path) -> io::Result<()> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    // SAFETY: the path is terminated.
    checked(unsafe { libc::faccessat(libc::AT_FDCWD, path.as_ptr(), libc::W_OK, libc::AT_EACCESS) }
        as isize)
    .map(drop)
}
