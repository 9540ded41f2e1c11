//! The threads that share the work on a large snapshot. They last for one call.
#![forbid(unsafe_code)]

use std::{
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    thread,
};

const MOST: usize = 64;
/// Each thread needs about this much work to repay its start.
const BYTES_EACH: usize = 1 << 20;

static ALLOWED: AtomicUsize = AtomicUsize::new(1);

/// Zero is one for each processor.
pub fn allow(count: usize) {
    let count =
        if count == 0 { thread::available_parallelism().map_or(1, usize::from) } else { count };
    ALLOWED.store(count.min(MOST), Relaxed);
}

#[inline]
pub fn allowed() -> usize {
    ALLOWED.load(Relaxed)
}

/// How many are worth having for this many bytes.
#[inline]
pub fn count_for(bytes: usize) -> usize {
    (bytes / BYTES_EACH).clamp(1, allowed())
}

/// Calls `work` on this thread and on others, so many in all, or fewer if they cannot be started.
pub fn share(count: usize, work: impl Fn() + Sync) {
    thread::scope(|scope| {
        for _ in 1..count {
            let _ = thread::Builder::new().name("dclib".into()).spawn_scoped(scope, &work);
        }
        work();
    });
}
