//! One process's part in a topic, which all of its endpoints share.

use crate::{
    Cause, Count, Deadline, Domain, Error, Name, Result, Token,
    cleanup::Cleanup,
    file::{self, LockedFile},
    forks::{OwnFile, locked},
    layout::{self, Control, EndpointEntry, MAX_MEMBERS, NOBODY, Tables},
    lock::{Guard, MAX_KEY},
    notifier::Notifiers,
    os::{self, Map, RangeLock, Watcher},
    queue::{Queue, Signal},
    typing::{self, Typing},
};
use std::{
    fs::File,
    hash::{BuildHasher, RandomState},
    io,
    ops::Range,
    os::unix::fs::FileExt,
    sync::{
        Arc, Mutex,
        atomic::{
            AtomicBool, AtomicU64,
            Ordering::{Relaxed, Release},
        },
    },
    time::Duration,
};

/// How often a process that uses a topic looks for the dead. A sleeper wakes as often, since one of
/// them may have owed it a signal.
const SWEEP_INTERVAL: Duration = Duration::from_millis(100);

/// How long a call waits for the lock while it may have a mutex of its own process.
const MOMENT: Duration = Duration::from_micros(100);
/// A holder that is only waiting for a processor fails no call, however short that one's timeout.
const GRACE: Duration = Duration::from_millis(50);

/// Where a segment lies in this process. It stays there while any of its messages is held.
#[derive(Clone, Copy, Default)]
pub struct Place {
    pub segment: u64,
    pub start: usize,
    pub len: usize,
}

pub struct Topic {
    pub name: Name,
    pub(crate) tables: Tables,
    /// For mappings. They keep their opening alive, and so would keep its locks.
    pub(crate) file: OwnFile,
    pub(crate) locks: OwnFile,
    /// This process, as an owner.
    pub(crate) owner_id: u32,
    pub(crate) key: u32,
    /// The lock's holder has had its `GRACE`.
    is_stuck: AtomicBool,
    /// The segments that were dropped while the lock could not be had.
    pub(crate) dropped_segments: Mutex<Vec<u64>>,
    pub(crate) watcher: Watcher,
    pub(crate) maps: Mutex<Vec<(u64, Arc<Map>)>>,
    pub(crate) notifiers: Notifiers,
    /// A sweep's working memory: for each record, whether its message waits.
    is_waiting: Mutex<Vec<bool>>,
    next_sweep: AtomicU64,
}

fn start_anew(name: &Name, file: &File) -> io::Result<Tables> {
    file::remove_fifos(name);
    file.set_len(0)?;
    os::reserve(file, layout::FIXED_BYTES)?;
    let tables = Tables::map(file, true)?;
    tables.initialize();
    Ok(tables)
}

/// Under the join lock.
fn new_key(locks: &File, control: &Control) -> io::Result<u32> {
    let keys = std::iter::repeat_with(|| (control.new_id() % u64::from(MAX_KEY)) as u32 + 1);
    let key =
        keys.take(2 * MAX_MEMBERS).find(|&key| !os::is_range_locked(locks, layout::key_alive(key)));
    let key = key.ok_or(io::ErrorKind::Unsupported)?;
    os::lock_range(locks, RangeLock::Exclusive, layout::key_alive(key)).map(|()| key)
}

pub(crate) fn description(file: &File, control: &Control) -> Vec<u8> {
    let mut bytes = vec![0; control.description_len.load(Relaxed) as usize];
    file.read_exact_at(&mut bytes, layout::DESCRIPTION as u64).map_or(Vec::new(), |()| bytes)
}

impl Topic {
    /// Creates it if need be.
    pub fn join(name: &Name, watcher: Watcher) -> Result<Self> {
        let opened = LockedFile::open(name, true)?;
        Self::enter(
            name,
            opened.ok_or_else(|| file::failure(name, &io::ErrorKind::NotFound.into()))?,
            watcher,
        )
    }

    pub(crate) fn enter(
        name: &Name,
        LockedFile { file: locks, has_members }: LockedFile,
        watcher: Watcher,
    ) -> Result<Self> {
        let open = || {
            let file = OwnFile::open(&file::options(), name.path())?;
            let tables =
                if has_members { Tables::map(&file, true) } else { start_anew(name, &file) }?;
            Ok((new_key(&locks, tables.control())?, tables, file))
        };
        let (key, tables, file) = open().map_err(|error| {
            if !has_members {
                let _ = file::remove(name);
            }
            file::failure(name, &error)
        })?;
        let (maps, notifiers, is_waiting, next_sweep) = Default::default();
        let mut own = Self {
            name: name.clone(),
            tables,
            file,
            locks,
            owner_id: NOBODY,
            key,
            is_stuck: false.into(),
            dropped_segments: Mutex::default(),
            watcher,
            maps,
            notifiers,
            is_waiting,
            next_sweep,
        };
        own.owner_id = own.become_member()?;
        own.sweep();
        Ok(own)
    }

    fn become_member(&self) -> Result<u32> {
        let lock_range = |kind, bytes| {
            os::lock_range(&self.locks, kind, bytes)
                .map_err(|error| file::failure(&self.name, &error))
        };
        let (guard, members) = (self.lock(), &self.control().members);
        self.cleanup(&guard).reap_dead_members();
        // One that has just left may still have its lock.
        let is_free = |&index: &usize| {
            members[index].load(Relaxed) == 0
                && !os::is_range_locked(&self.locks, layout::alive(index))
        };
        let index = (0..MAX_MEMBERS)
            .find(is_free)
            .ok_or_else(|| Error::too_many("processes", MAX_MEMBERS))?;
        lock_range(RangeLock::Exclusive, layout::alive(index))?;
        members[index].store(std::process::id(), Relaxed);
        lock_range(RangeLock::Shared, layout::STAYING)?;
        lock_range(RangeLock::Unlocked, layout::JOIN_LOCK)?;
        Ok(index as u32 + 1)
    }

    /// Takes the join lock and gives up this process's claim to the name. Gives whether it was the last.
    fn stop_staying(&self) -> bool {
        os::lock_range(&self.locks, RangeLock::Exclusive, layout::JOIN_LOCK).is_ok()
            && os::lock_range(&self.locks, RangeLock::Unlocked, layout::STAYING).is_ok()
            && !os::is_range_locked(&self.locks, layout::STAYING)
            && file::is_linked(&self.locks)
    }

    /// For a process that exits with endpoints open. Its other threads may go on using them.
    pub fn leave_at_exit(&self) {
        if self.stop_staying() {
            let _ = file::remove(&self.name);
        }
        let _ = os::lock_range(&self.locks, RangeLock::Unlocked, layout::JOIN_LOCK);
    }

    /// A forked child has none of its memory, and must neither use nor drop it.
    #[inline]
    pub fn is_inherited(&self) -> bool {
        self.locks.is_inherited()
    }

    #[inline]
    pub(crate) fn control(&self) -> &Control {
        self.tables.control()
    }

    #[inline]
    pub(crate) fn queue(&self) -> Queue<'_> {
        self.tables.queue()
    }

    /// For opening and closing, which have no timeouts.
    pub(crate) fn lock(&self) -> Guard<'_> {
        self.control().lock.lock(self.key, |key| self.is_alive(key))
    }

    #[inline]
    fn lock_while(&self, time_left: impl FnMut(u32) -> Option<Duration>) -> Option<Guard<'_>> {
        let guard =
            self.control().lock.lock_while(self.key, |key| self.is_alive(key), time_left)?;
        if self.is_stuck.load(Relaxed) {
            self.is_stuck.store(false, Relaxed);
        }
        Some(guard)
    }

    /// After a failure the caller lets go of its own mutexes, calls `wait_for_lock`, and starts again. So
    /// no thread keeps another waiting for a process that has been stopped.
    #[inline]
    pub(crate) fn lock_soon(&self) -> Result<Guard<'_>> {
        let mut moment = Deadline::after(MOMENT);
        self.lock_while(|_| moment.left()).ok_or_else(Error::busy)
    }

    fn lock_by(&self, deadline: &mut Deadline) -> Result<Guard<'_>> {
        let grace = if self.is_stuck.load(Relaxed) { Duration::ZERO } else { GRACE };
        let mut grace = Deadline::after(grace);
        // If this process has it, it has not been stopped.
        let own = |holder| (holder == self.key).then_some(GRACE);
        self.lock_while(|holder| deadline.left().max(grace.left()).or(own(holder))).ok_or_else(
            || {
                self.is_stuck.store(true, Relaxed);
                Error::busy()
            },
        )
    }

    /// Repeats `work` for as long as it fails only for want of the lock.
    pub fn patiently<T>(
        &self,
        deadline: &mut Deadline,
        mut work: impl FnMut() -> Result<T>,
    ) -> Result<T> {
        loop {
            match work() {
                Err(Error { cause: Cause::Busy, .. }) => self.wait_for_lock(deadline)?,
                done => return done,
            }
        }
    }

    /// For a call that has failed as `Cause::Busy`.
    #[cold]
    pub fn wait_for_lock(&self, deadline: &mut Deadline) -> Result {
        self.lock_by(deadline).map(drop)
    }

    /// For upkeep, which must not wait for a process that has been stopped.
    pub(crate) fn try_lock(&self) -> Option<Guard<'_>> {
        self.control().lock.try_lock(self.key, |key| self.is_alive(key))
    }

    pub(crate) fn is_alive(&self, key: u32) -> bool {
        key == self.key || os::is_range_locked(&self.locks, layout::key_alive(key))
    }

    pub(crate) fn reserve(&self, bytes: Range<usize>) -> Result {
        os::reserve(&self.file, bytes.clone()).map_err(|error| {
            Error::io(
                format_args!("reserve {} bytes in {}", bytes.len(), self.name.folder().display()),
                &error,
            )
        })
    }

    /// Takes a free entry of `entries`.
    pub(crate) fn add_endpoint(
        &self,
        guard: &Guard,
        (entries, what): (&[EndpointEntry], &str),
        typing: Typing,
        domain: Domain,
    ) -> Result<usize> {
        self.cleanup(guard).reap_dead_members();
        let index = entries.iter().position(|entry| entry.owner.load(Relaxed) == NOBODY);
        let index = index.ok_or_else(|| Error::too_many(what, MAX_MEMBERS))?;
        let version = typing::agree(self.control(), &self.file, typing);
        let version =
            version.map_err(|error| file::failure(&self.name, &error))?.ok_or_else(|| {
                let theirs = description(&self.file, self.control());
                Error::new(
                    Cause::WrongType(theirs),
                    "its publishers have another version of the type; wait until they have closed",
                )
            })?;
        entries[index].domain.store(domain as u32, Relaxed);
        entries[index].version.store(version, Relaxed);
        entries[index].migrates.store(matches!(typing, Typing::Migrating).into(), Relaxed);
        entries[index].owner.store(self.owner_id, Relaxed);
        Ok(index)
    }

    /// The description of the type that its endpoints have, or had first if they have several versions.
    pub fn current_type(&self) -> Option<Vec<u8>> {
        let guard = self.lock();
        self.cleanup(&guard).reap_dead_members();
        typing::has_type(self.control()).then(|| description(&self.file, self.control()))
    }

    /// Maps a held message's segment, read-only, at the address that its publisher chose if that is free.
    pub fn place_of(&self, token: Token) -> Result<Place> {
        let place = |map: &Map| Place { segment: token.segment, start: map.start, len: map.len };
        let mut maps = locked(&self.maps);
        if let Some((_, map)) = maps.iter().find(|(id, _)| *id == token.segment) {
            return Ok(place(map));
        }
        self.unmap_stale(&mut maps);
        let entry = self.control().segment(token.segment);
        let wanted = entry.address.load(Relaxed) as usize;
        let map = Map::new(&self.file, entry.bytes(), false, wanted);
        let map = map.map_err(|error| Error::io("map a publisher's memory", &error))?;
        let map = Arc::new(if map.start == wanted { map.watched(self.watcher) } else { map });
        maps.push((token.segment, map.clone()));
        Ok(place(&map))
    }

    /// A random number that all its processes share. Its messages' numbers start again with a new one.
    pub fn identity(&self) -> u64 {
        let new = |old| (old == 0).then(|| RandomState::new().hash_one(os::now()) | 1);
        let _ = self.control().identity.fetch_update(Relaxed, Relaxed, new);
        self.control().identity.load(Relaxed)
    }

    fn unmap_stale(&self, maps: &mut Vec<(u64, Arc<Map>)>) {
        maps.retain(|&(id, _)| self.control().segment(id).id.load(Relaxed) == id);
    }

    pub(crate) fn cleanup<'guard>(&self, guard: &'guard Guard) -> Cleanup<'_, 'guard> {
        let Self { name, tables, locks, owner_id, .. } = self;
        Cleanup { name, tables, locks, owner_id: *owner_id, _guard: guard }
    }

    /// Frees what endpoints have left behind, unless a stopped process has the lock.
    pub fn sweep(&self) {
        if let Ok(guard) = self.lock_by(&mut Deadline::after(Duration::ZERO)) {
            self.sweep_with(guard);
        }
    }

    /// The same, or else `Cause::Busy`.
    pub fn sweep_soon(&self) -> Result {
        self.lock_soon().map(|guard| self.sweep_with(guard))
    }

    pub(crate) fn sweep_unless_busy(&self) {
        if let Some(guard) = self.try_lock() {
            self.sweep_with(guard);
        }
    }

    fn sweep_with(&self, guard: Guard) {
        let cleanup = self.cleanup(&guard);
        cleanup.reap_dead_members();
        for id in locked(&self.dropped_segments).drain(..) {
            cleanup.orphan([&self.control().segment(id).owner].into_iter());
        }
        let has_orphans = self.control().has_orphans.load(Relaxed) != 0;
        let unused = if has_orphans {
            cleanup.adopt_unused_orphans(&mut locked(&self.is_waiting))
        } else {
            Vec::new()
        };
        drop(guard);
        // This is slow for a large one, so it is done outside the lock.
        for entry in unused {
            let _ = os::punch(&self.file, entry.bytes());
            entry.id.store(0, Release);
        }
        self.unmap_stale(&mut locked(&self.maps));
        self.notifiers.close_stale(self.control());
    }

    #[inline]
    pub fn sweep_if_due(&self) {
        let now = os::coarse_now();
        if now >= self.next_sweep.load(Relaxed) {
            self.next_sweep.store(now + SWEEP_INTERVAL.as_millis() as u64 - 10, Relaxed);
            self.sweep_unless_busy();
        }
    }

    /// Sleeps until it may be worth looking again. False if the deadline has passed.
    #[inline]
    pub(crate) fn wait(
        &self,
        signal: &Signal,
        deadline: &mut Deadline,
        is_ready: impl FnOnce() -> bool,
    ) -> bool {
        let left = deadline.left();
        if let Some(left) = left {
            signal.wait_unless(is_ready, left.min(SWEEP_INTERVAL));
        }
        self.sweep_if_due();
        left.is_some()
    }

    /// See `Queue::floor`.
    pub fn floor(&self, subscribers: impl Iterator<Item = usize>) -> u64 {
        self.queue().floor(subscribers)
    }

    pub fn count(&self, what: Count) {
        self.control().counts[what as usize].fetch_add(1, Relaxed);
    }
}

impl Drop for Topic {
    fn drop(&mut self) {
        if self.owner_id != NOBODY {
            self.cleanup(&self.lock()).remove_member(self.owner_id);
        }
        // Only its maker can remove a group's file from a sticky folder, but anyone can empty it.
        if self.stop_staying()
            && file::remove(&self.name).is_err()
            && !os::is_range_locked(&self.locks, layout::ALIVE)
        {
            let _ = self.file.set_len(0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Access;

    /// Both members have one thread's id, as two containers' may.
    #[test]
    fn the_lock_stays_with_a_stopped_holder_and_passes_on_from_a_dead_one() {
        let name = format!("hpvm-test/lock-{}", std::process::id());
        let name = Name::new(name.as_bytes(), Access::User).unwrap();
        let [holder, other] = [(); 2].map(|()| Topic::join(&name, |_, _| ()).unwrap());
        std::mem::forget(holder.lock());
        assert!(other.try_lock().is_none() && holder.try_lock().is_none());
        assert!(!other.wait(
            &other.queue().state.arrival,
            &mut Deadline::after(Duration::ZERO),
            || false
        ));
        for timeout in [Duration::ZERO, Duration::from_millis(1)] {
            let error = other.wait_for_lock(&mut Deadline::after(timeout)).unwrap_err();
            assert_eq!(error.cause, Cause::Busy);
        }
        assert!(other.sweep_soon().is_err());
        os::lock_range(&holder.locks, RangeLock::Unlocked, layout::key_alive(holder.key)).unwrap();
        assert!(other.try_lock().is_some());
    }
}
