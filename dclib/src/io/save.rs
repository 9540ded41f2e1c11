//! Replaces a file so that, whatever happens, it holds either its old bytes or all of the new.

use super::{
    failure::failure,
    parcel::{Packing, Parcel},
};
use crate::{
    base::{
        error::{Code, Error, Result},
        os::descriptor::{self, Descriptor},
    },
    types::readable,
};
use hpvm_format::image::Image;
use hpvm_topic::unnamed;
use std::{
    fs::{self, File, Metadata},
    io,
    os::{
        fd::AsRawFd,
        unix::fs::{MetadataExt, PermissionsExt, fchown},
    },
    path::{Path, PathBuf},
    process,
    sync::atomic::{AtomicU64, Ordering},
};

const MAX_LINKS: usize = 40;

pub fn save(image: &Image, path: &Path, is_strict: bool, packing: Packing) -> Result {
    let failed = |error| failure(format_args!("save {path:?}"), &error);
    // A good file is not given up for one that could never be read.
    readable::check(image, is_strict)?;
    let parcel = Parcel::of(image)?;
    let (target, old) = follow_links(path).map_err(failed)?;
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return Err(Error::new(
            Code::Io,
            format!(
                "cannot save {path:?}: it is not a regular file; name a file, or use send for a pipe or a device"
            ),
        ));
    }
    replace(&target, old.as_ref(), &parcel, packing).map_err(failed)
}

/// The file that `path` stands for, and its metadata if it exists.
fn follow_links(path: &Path) -> io::Result<(PathBuf, Option<Metadata>)> {
    let mut path = path.to_path_buf();
    for _ in 0..MAX_LINKS {
        match fs::symlink_metadata(&path) {
            Ok(own) if own.is_symlink() => path = folder_of(&path).join(fs::read_link(&path)?),
            Ok(own) => return Ok((path, Some(own))),
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok((path, None)),
            Err(error) => return Err(error),
        }
    }
    Err(io::Error::from_raw_os_error(libc::ELOOP))
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// `make` fails if the name is taken. The `tempfile` crate's random names would leave a block that
/// valgrind reports in the user's program.
fn with_free_name<T>(
    folder: &Path,
    make: impl Fn(&Path) -> io::Result<T>,
) -> io::Result<(PathBuf, T)> {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    loop {
        let name = folder.join(format!(
            ".hpvm-save-{}-{}",
            process::id(),
            NEXT.fetch_add(1, Ordering::Relaxed)
        ));
        match make(&name) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            made => return made.map(|made| (name, made)),
        }
    }
}

fn replace(
    path: &Path,
    old: Option<&Metadata>,
    parcel: &Parcel,
    packing: Packing,
) -> io::Result<()> {
    if old.is_some() {
        // A rename would pass over a file's being read-only.
        descriptor::check_writable(path)?;
    }
    let fill = |file: &File| {
        if let Some(old) = old {
            // Only root may give a file away.
            let _ = fchown(file, Some(old.uid()), Some(old.gid()))
                .or_else(|_| fchown(file, None, Some(old.gid())));
            file.set_permissions(fs::Permissions::from_mode(old.mode()))?;
        }
        parcel.write_to(Descriptor(file.as_raw_fd()), packing)?;
        file.sync_all()
    };
    let folder = folder_of(path);
    // A file that has no name until it is whole leaves nothing behind if the process is killed.
    let (temporary, filled) =
        match unnamed::options().open(folder).ok().filter(unnamed::can_be_named) {
            Some(file) => {
                fill(&file)?;
                (with_free_name(folder, |name| unnamed::give_name(&file, name))?.0, Ok(()))
            }
            None => with_free_name(folder, |name| File::create_new(name))
                .map(|(name, file)| (name, fill(&file)))?,
        };
    filled
        .and_then(|()| fs::rename(&temporary, path))
        .inspect_err(|_| drop(fs::remove_file(&temporary)))?;
    match File::open(folder).and_then(|folder| folder.sync_all()) {
        // Some folders cannot be read, and some file systems cannot sync one.
        Err(error) if matches!(error.raw_os_error(), Some(libc::EACCES | libc::EINVAL)) => Ok(()),
        synced => synced,
    }
}
