//! A lock between processes, which passes to the next when its holder dies. A robust pthread mutex
//! names its holder by a thread id, which two containers that share memory may both have.

use crate::sync::{self, AtomicU32, SPINS};
use std::{
    sync::atomic::Ordering::{Acquire, Relaxed, Release},
    time::Duration,
};

/// Keys are from one up to this.
pub const MAX_KEY: u32 = u32::MAX >> 1;
const HAS_SLEEPERS: u32 = !MAX_KEY;
/// A holder that dies wakes no one.
const NAP: Duration = Duration::from_millis(5);

/// Zero, or its holder's key. All of a process's threads have the same key.
#[derive(Default)]
#[repr(C, align(64))]
pub struct Lock(AtomicU32);

pub struct Guard<'a>(&'a Lock);

impl Lock {
    #[inline]
    fn replace(&self, seen: u32, own: u32) -> Option<Guard<'_>> {
        self.0.compare_exchange(seen, own, Acquire, Relaxed).ok().map(|_| Guard(self))
    }

    /// It does not sleep. What the lock guards must be sound wherever a holder has stopped.
    pub fn try_lock(&self, key: u32, is_alive: impl Fn(u32) -> bool) -> Option<Guard<'_>> {
        for _ in 0..SPINS {
            if self.0.load(Relaxed) == 0
                && let Some(guard) = self.replace(0, key)
            {
                return Some(guard);
            }
            std::hint::spin_loop();
        }
        let seen = self.0.load(Relaxed);
        (seen == 0 || !is_alive(seen & MAX_KEY))
            .then(|| self.replace(seen, key | seen & HAS_SLEEPERS))?
    }

    pub fn lock(&self, key: u32, is_alive: impl Fn(u32) -> bool) -> Guard<'_> {
        self.lock_while(key, is_alive, |_| Some(NAP)).expect("it never gives up")
    }

    /// `time_left` is given the holder's key, and says how much longer to wait for it, if at all.
    #[inline]
    pub fn lock_while(
        &self,
        key: u32,
        is_alive: impl Fn(u32) -> bool,
        time_left: impl FnMut(u32) -> Option<Duration>,
    ) -> Option<Guard<'_>> {
        self.replace(0, key).or_else(|| self.wait(key, is_alive, time_left))
    }

    #[cold]
    fn wait(
        &self,
        key: u32,
        is_alive: impl Fn(u32) -> bool,
        mut time_left: impl FnMut(u32) -> Option<Duration>,
    ) -> Option<Guard<'_>> {
        loop {
            if let Some(guard) = self.try_lock(key, &is_alive) {
                return Some(guard);
            }
            let mark = |seen| (seen != 0).then_some(seen | HAS_SLEEPERS);
            if let Ok(seen) = self.0.fetch_update(Relaxed, Relaxed, mark) {
                sync::wait(&self.0, seen | HAS_SLEEPERS, time_left(seen & MAX_KEY)?.min(NAP));
            }
        }
    }
}

impl Drop for Guard<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.0.0.swap(0, Release) & HAS_SLEEPERS != 0 {
            sync::wake_all(&self.0.0);
        }
    }
}
