//! Files that get their name only once they are ready, so that none is seen or left half made.
#![allow(unsafe_code)]

use std::{
    ffi::CString,
    fs::{File, OpenOptions},
    io,
    os::{
        fd::AsRawFd,
        unix::{ffi::OsStrExt, fs::OpenOptionsExt},
    },
    path::Path,
};

/// To open the folder with. Some file systems refuse that.
pub fn options() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.write(true).custom_flags(libc::O_TMPFILE);
    options
}

fn link_to(file: &File) -> String {
    format!("/proc/self/fd/{}", file.as_raw_fd())
}

/// Whether `give_name` can work, which needs `/proc`.
pub fn can_be_named(file: &File) -> bool {
    Path::new(&link_to(file)).exists()
}

/// Fails if the name is taken.
pub fn give_name(file: &File, name: &Path) -> io::Result<()> {
    let (from, to) = (CString::new(link_to(file))?, CString::new(name.as_os_str().as_bytes())?);
    let here = libc::AT_FDCWD;
    // SAFETY: the paths are terminated.
    match unsafe { libc::linkat(here, from.as_ptr(), here, to.as_ptr(), libc::AT_SYMLINK_FOLLOW) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
