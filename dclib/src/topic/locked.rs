//! Locks a mutex in a way that ThreadSanitizer knows of.
#![forbid(unsafe_code)]

use crate::base::os::races;
use std::{
    ops::{Deref, DerefMut},
    sync::{Mutex, MutexGuard, PoisonError},
};

pub struct Locked<'a, T>(MutexGuard<'a, T>);

#[inline]
pub fn locked<T>(mutex: &Mutex<T>) -> Locked<'_, T> {
    let guard = mutex.lock().unwrap_or_else(PoisonError::into_inner);
    races::synchronize();
    Locked(guard)
}

impl<T> Deref for Locked<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for Locked<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}

impl<T> Drop for Locked<'_, T> {
    #[inline]
    fn drop(&mut self) {
        races::synchronize();
    }
}
