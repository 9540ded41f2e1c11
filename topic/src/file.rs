//! Opens and removes a topic's files, one process at a time.

use crate::{
    Access, Cause, Error, Name, Result,
    forks::OwnFile,
    layout::{ALIVE, JOIN_LOCK, MAGIC},
    os::{self, RangeLock},
    unnamed,
};
use std::{
    fs::{self, File, OpenOptions, Permissions},
    io::{self, ErrorKind},
    os::unix::{
        ffi::OsStrExt,
        fs::{FileExt, FileTypeExt, MetadataExt, OpenOptionsExt, PermissionsExt},
    },
    path::PathBuf,
};

/// For a file in a folder that anyone may write to.
pub fn options() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).write(true).mode(0o600).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
    options
}

pub fn failure(name: &Name, error: &io::Error) -> Error {
    Error::io(format_args!("use {}", name.path().display()), error)
}

fn foreign(name: &Name, why: &str) -> Error {
    let path = name.path().display();
    Error::new(Cause::Io, format!("{path} {why}; remove it, or choose another name"))
}

/// Gives a new file the topic's permissions, whatever the umask and the folder's group.
pub fn permit(file: &File, access: Access) -> io::Result<()> {
    if access == Access::Group {
        std::os::unix::fs::fchown(file, None, Some(access.id()))?;
    }
    file.set_permissions(Permissions::from_mode(access.mode()))
}

/// Where it can, it names the file last: another user is locked out until it has its permissions.
fn create(name: &Name) -> io::Result<OwnFile> {
    match OwnFile::open(unnamed::options().read(true).mode(0o600), name.folder()) {
        Ok(file) if unnamed::can_be_named(&file) => {
            permit(&file, name.access)?;
            unnamed::give_name(&file, name.path()).map(|()| file)
        }
        _ => {
            let file = OwnFile::open(options().create_new(true), name.path())?;
            permit(&file, name.access).map(|()| file)
        }
    }
}

fn open(name: &Name, creates: bool) -> io::Result<OwnFile> {
    // Some systems refuse O_CREAT on another user's file here.
    match OwnFile::open(&options(), name.path()) {
        Err(error) if creates && error.kind() == ErrorKind::NotFound => create(name),
        opened => opened,
    }
}

/// An opening of the file that holds its join lock.
pub struct LockedFile {
    pub file: OwnFile,
    /// Otherwise all that it holds is stale.
    pub has_members: bool,
}

impl LockedFile {
    /// `None` if there is no such file.
    pub fn open(name: &Name, creates: bool) -> Result<Option<Self>> {
        let failed = |error| failure(name, &error);
        loop {
            let file = match open(name, creates) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => continue,
                Err(error) if error.kind() == ErrorKind::NotFound && !creates => return Ok(None),
                opened => opened.map_err(failed)?,
            };
            let about = file.metadata().map_err(failed)?;
            let owner = if name.access == Access::User { about.uid() } else { about.gid() };
            if !about.is_file()
                || owner != name.access.id()
                || about.mode() & 0o666 & !name.access.mode() != 0
            {
                return Err(foreign(name, "is not a private file of yours"));
            }
            os::lock_range(&file, RangeLock::Exclusive, JOIN_LOCK).map_err(failed)?;
            if is_linked(&file) {
                let own = Self { has_members: os::is_range_locked(&file, ALIVE), file };
                return own.check(name).map(|()| Some(own));
            }
        }
    }

    fn check(&self, name: &Name) -> Result {
        let mut magic = [0; 8];
        self.file.read_at(&mut magic, 0).map_err(|error| failure(name, &error))?;
        // Its maker may have died before it wrote anything.
        if magic[..7] != MAGIC[..7] && (magic != [0; 8] || self.has_members) {
            return Err(foreign(name, "is not a topic"));
        }
        if self.has_members && magic != MAGIC {
            let why = "its processes use another release of libdclib; run them all with the same";
            return Err(Error::new(Cause::Incompatible, why));
        }
        Ok(())
    }
}

pub fn is_linked(file: &File) -> bool {
    file.metadata().is_ok_and(|about| about.nlink() > 0)
}

/// A subscriber's FIFO lies beside the topic's file.
pub fn fifo_path(name: &Name, suffix: impl std::fmt::Display) -> PathBuf {
    let mut path = name.path().to_owned();
    path.as_mut_os_string().push(format!("@{suffix}"));
    path
}

pub fn remove_fifo(name: &Name, id: u64) {
    let _ = fs::remove_file(fifo_path(name, id));
}

pub fn remove_fifos(name: &Name) {
    let start = fifo_path(name, "");
    let entries = fs::read_dir(name.folder()).into_iter().flatten().flatten();
    for entry in entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_fifo())) {
        if entry.path().as_os_str().as_bytes().starts_with(start.as_os_str().as_bytes()) {
            let _ = fs::remove_file(entry.path());
        }
    }
}

/// Under the join lock. The FIFOs go first, so that none is ever left without its topic.
pub fn remove(name: &Name) -> io::Result<()> {
    remove_fifos(name);
    fs::remove_file(name.path())
}
