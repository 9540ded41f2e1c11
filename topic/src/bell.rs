//! A subscriber's descriptor: a FIFO beside the topic's file, which has a byte in it while a message
//! waits. It is filled and drained under the topic's lock, and filled before the message is
//! published, so a publisher that dies in between leaves a false alarm and not a missed one.

use crate::{
    Error, Name, Result, Topic, file,
    forks::{OwnFile, locked},
    lock::Guard,
    os,
};
use std::{
    fs::{self, File},
    io::{self, Read, Write},
    os::unix::{ffi::OsStrExt, fs::FileTypeExt},
    path::PathBuf,
    sync::atomic::Ordering::{Relaxed, Release},
};

/// It is open for reading too, so that writing to it never raises SIGPIPE.
pub struct Bell {
    id: u64,
    seat: usize,
    pub fifo: OwnFile,
}

fn path(name: &Name, suffix: impl std::fmt::Display) -> PathBuf {
    let mut path = name.path().to_owned();
    path.as_mut_os_string().push(format!("@{suffix}"));
    path
}

pub fn remove(name: &Name, id: u64) {
    let _ = fs::remove_file(path(name, id));
}

pub fn remove_all(name: &Name) {
    let start = path(name, "");
    let entries = fs::read_dir(name.folder()).into_iter().flatten().flatten();
    for entry in entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_fifo())) {
        if entry.path().as_os_str().as_bytes().starts_with(start.as_os_str().as_bytes()) {
            let _ = fs::remove_file(entry.path());
        }
    }
}

impl Bell {
    fn open(name: &Name, id: u64, seat: usize) -> io::Result<Self> {
        let fifo = OwnFile::open(&file::options(), &path(name, id))?;
        let is_fifo = fifo.metadata()?.file_type().is_fifo();
        is_fifo.then_some(Self { id, seat, fifo }).ok_or(io::ErrorKind::NotFound.into())
    }

    fn ring(&self) {
        // One that is full is readable already.
        let _ = <&File>::write(&mut &*self.fifo, &[0]);
    }
}

impl Topic {
    pub(crate) fn make_bell(&self, guard: &Guard, seat: usize) -> Result<Bell> {
        let make = || loop {
            let id = self.control().new_id();
            // This comes first, so that it is removed if this process dies.
            self.control().subscribers[seat].bell.store(id, Release);
            match os::make_fifo(&path(&self.name, id)) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => continue,
                made => made?,
            }
            let bell = Bell::open(&self.name, id, seat)?;
            return file::permit(&bell.fifo, self.name.access).map(|()| bell);
        };
        let bell = make().map_err(|error| Error::io("make a FIFO", &error))?;
        if self.queue().waiting(seat) > 0 {
            bell.ring();
        }
        self.arm(guard, &bell);
        Ok(bell)
    }

    /// False, and no change, if a message waits.
    pub(crate) fn arm(&self, _: &Guard, bell: &Bell) -> bool {
        let is_empty = self.queue().waiting(bell.seat) == 0;
        if is_empty {
            while <&File>::read(&mut &*bell.fifo, &mut [0; 64]).is_ok_and(|len| len == 64) {}
            self.control().armed.insert(bell.seat);
        }
        is_empty
    }

    #[cold]
    pub(crate) fn ring_bells(&self, _: &Guard) -> Result {
        let (control, mut bells) = (self.control(), locked(&self.bells));
        for seat in control.armed.iter() {
            let id = control.subscribers[seat].bell.load(Relaxed);
            if !bells.iter().any(|bell| bell.id == id) {
                match Bell::open(&self.name, id, seat) {
                    Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                    bell => bells
                        .push(bell.map_err(|error| Error::io("open a subscriber's FIFO", &error))?),
                }
            }
            bells.iter().filter(|bell| bell.id == id).for_each(Bell::ring);
            control.armed.remove(seat);
        }
        Ok(())
    }

    pub(crate) fn close_stale_bells(&self) {
        let subscribers = &self.control().subscribers;
        locked(&self.bells).retain(|bell| subscribers[bell.seat].bell.load(Relaxed) == bell.id);
    }
}
