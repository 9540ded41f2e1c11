//! A subscriber's descriptor: a FIFO beside the topic's file, which has a byte in it while a message
//! waits. It is filled and drained under the topic's lock, and filled before the message is
//! published, so a publisher that dies in between leaves a false alarm and not a missed one.
//!
//! A subscriber that cannot get the lock leaves its FIFO as it is, and asks for a byte after every message.

use crate::{
    Error, Name, Result, file,
    forks::{OwnFile, locked},
    layout::{Control, Tables},
    lock::Guard,
    os,
};
use std::{
    fs::File,
    io::{self, Read, Write},
    os::unix::fs::FileTypeExt,
    sync::{
        Mutex,
        atomic::{
            Ordering::{Relaxed, Release, SeqCst},
            fence,
        },
    },
};

/// It is open for reading too, so that writing to it never raises SIGPIPE.
pub struct Notifier {
    id: u64,
    subscriber: usize,
    pub fifo: OwnFile,
}

impl Notifier {
    fn open(name: &Name, id: u64, subscriber: usize) -> io::Result<Self> {
        let fifo = OwnFile::open(&file::options(), &file::fifo_path(name, id))?;
        let is_fifo = fifo.metadata()?.file_type().is_fifo();
        is_fifo.then_some(Self { id, subscriber, fifo }).ok_or(io::ErrorKind::NotFound.into())
    }

    /// For the subscriber itself.
    pub fn create(name: &Name, tables: &Tables, _: &Guard, subscriber: usize) -> Result<Self> {
        let make = || loop {
            let id = tables.control().new_id();
            // This comes first, so that it is removed if this process dies.
            tables.control().subscribers[subscriber].notifier.store(id, Release);
            match os::make_fifo(&file::fifo_path(name, id)) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => continue,
                made => made?,
            }
            let notifier = Self::open(name, id, subscriber)?;
            return file::permit(&notifier.fifo, name.access).map(|()| notifier);
        };
        make().map_err(|error| Error::io("make a FIFO", &error))
    }

    /// Drains it, and has the next publisher fill it. False, and no change, if a message waits.
    pub fn arm(&self, tables: &Tables, _: &Guard) -> bool {
        let is_empty = tables.queue().waiting(self.subscriber) == 0;
        if is_empty {
            while <&File>::read(&mut &*self.fifo, &mut [0; 64]).is_ok_and(|len| len == 64) {}
            tables.control().armed.insert(self.subscriber);
            tables.control().unarmed.remove(self.subscriber);
        }
        is_empty
    }

    /// In place of `arm`. False if a message waits.
    #[cold]
    pub fn arm_without_lock(&self, tables: &Tables) -> bool {
        // The first release's publishers know only this set.
        tables.control().armed.insert(self.subscriber);
        tables.control().unarmed.insert(self.subscriber);
        fence(SeqCst);
        tables.queue().waiting(self.subscriber) == 0
    }

    pub fn notify(&self) {
        // One that is full is readable already.
        let _ = <&File>::write(&mut &*self.fifo, &[0]);
    }
}

/// Those that this process has opened in order to publish.
#[derive(Default)]
pub struct Notifiers(Mutex<Vec<Notifier>>);

impl Notifiers {
    #[cold]
    pub fn notify_armed(&self, name: &Name, control: &Control, _: &Guard) -> Result {
        for subscriber in control.armed.iter() {
            self.notify(name, control, subscriber)?;
            control.armed.remove(subscriber);
        }
        Ok(())
    }

    /// After a message has been published, and a fence.
    #[cold]
    pub fn notify_unarmed(&self, name: &Name, control: &Control) {
        // The message is out. The next one reports a FIFO that cannot be opened.
        control.unarmed.iter().for_each(|subscriber| _ = self.notify(name, control, subscriber));
    }

    fn notify(&self, name: &Name, control: &Control, subscriber: usize) -> Result {
        let mut notifiers = locked(&self.0);
        let id = control.subscribers[subscriber].notifier.load(Relaxed);
        if !notifiers.iter().any(|notifier| notifier.id == id) {
            match Notifier::open(name, id, subscriber) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                notifier => notifiers
                    .push(notifier.map_err(|error| Error::io("open a subscriber's FIFO", &error))?),
            }
        }
        notifiers.iter().filter(|notifier| notifier.id == id).for_each(Notifier::notify);
        Ok(())
    }

    pub fn close_stale(&self, control: &Control) {
        locked(&self.0).retain(|notifier| {
            control.subscribers[notifier.subscriber].notifier.load(Relaxed) == notifier.id
        });
    }
}
