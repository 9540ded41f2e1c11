//! The launches on one device that nobody has waited for yet.
#![forbid(unsafe_code)]

use super::{
    module::Module,
    queue::{Memory, Queue},
    status::{self, Status},
};
use crate::base::error::{self, Error, Result};
use hpvm_format::kernels::{Manifest, REFUSED};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Starting one more waits for these, so that a long loop does not fill memory.
const MAX_LAUNCHES: usize = 1024;

/// What a launch uses stays alive with it.
pub struct Started {
    pub kernel: String,
    pub manifest: Arc<Manifest>,
    pub snapshots: Vec<Arc<dyn Memory>>,
    pub _arrays: Vec<Arc<dyn Memory>>,
    pub _module: Arc<dyn Module>,
}

#[derive(Default)]
struct Launches {
    /// They share it, and are numbered from one.
    status: Option<Status>,
    all: Vec<Started>,
}

pub struct Pending {
    queue: Arc<dyn Queue>,
    launches: Mutex<Launches>,
    /// A launch that waits has one of its own, so that threads do not see each other's failures.
    spare: Mutex<Vec<Status>>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Launches {
    fn wait(&mut self) -> Result {
        let all = std::mem::take(&mut self.all);
        let Some(status) = self.status.as_ref().filter(|_| !all.is_empty()) else { return Ok(()) };
        let report = status.take()?;
        let mut first = Ok(());
        for (number, launch) in (1..).zip(&all) {
            let about = |error: Error| {
                error.about(format_args!(
                    "kernel {:?}, started as {number} of {}",
                    launch.kernel,
                    all.len()
                ))
            };
            let (own, details) =
                (report.filter(|own| own.launch == number), launch.manifest.details.as_ref());
            // Code that is not from a bundle leaves a refusal in the snapshot alone.
            for snapshot in launch
                .snapshots
                .iter()
                .filter(|_| details.is_none() || own.is_some_and(|own| own.cause == REFUSED))
            {
                let refusal =
                    status::take_refusal(&**snapshot)?.and_then(|header| header.kernel_refusal());
                first = first.and(refusal.map_or(Ok(()), |own| Err(about(own.into()))));
            }
            first = first.and(
                own.zip(details).map_or(Ok(()), |(own, details)| Err(about(own.error(details)))),
            );
        }
        first
    }
}

impl Pending {
    pub fn new(queue: Arc<dyn Queue>) -> Self {
        Self { queue, launches: Mutex::default(), spare: Mutex::default() }
    }

    /// Reports the first that has failed.
    pub fn wait(&self) -> Result {
        locked(&self.launches).wait()
    }

    /// `start` gets the status and the launch's number.
    pub fn add(&self, launch: Started, start: impl FnOnce(&Status, u32) -> Result) -> Result {
        let mut launches = locked(&self.launches);
        if launches.all.len() == MAX_LAUNCHES {
            launches.wait()?;
        }
        let Launches { status, all } = &mut *launches;
        let own = status.take().map_or_else(|| Status::new(&self.queue), Ok)?;
        start(status.insert(own), all.len() as u32 + 1).map(|()| all.push(launch))
    }

    /// Lends a status to a launch that waits, and so leaves it as new unless that fails.
    pub fn with_status<T>(&self, work: impl FnOnce(&Status) -> Result<T>) -> Result<T> {
        let spare = locked(&self.spare).pop();
        let status = spare.map_or_else(|| Status::new(&self.queue), Ok)?;
        work(&status).inspect(|_| locked(&self.spare).push(status))
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        if let Err(error) = self.wait() {
            error::print(format_args!(
                "error: nothing has waited for a launch that failed: {}",
                error.message()
            ));
        }
    }
}
