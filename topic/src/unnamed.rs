//! Files that get their name only once they are ready, so that none is seen or left half made.

use crate::os;
use std::{
    fs::{File, OpenOptions},
    io,
    os::{fd::AsRawFd, unix::fs::OpenOptionsExt},
    path::{Path, PathBuf},
};

/// To open the folder with. Some file systems refuse that.
pub fn options() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.write(true).custom_flags(libc::O_TMPFILE);
    options
}

fn link_to(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

/// Whether `give_name` can work, which needs `/proc`.
pub fn can_be_named(file: &File) -> bool {
    link_to(file).exists()
}

/// Fails if the name is taken.
pub fn give_name(file: &File, name: &Path) -> io::Result<()> {
    os::link_through(&link_to(file), name)
}
