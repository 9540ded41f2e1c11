//! A subscriber that Ctrl-C can interrupt, and that a forked child leaves alone.

use crate::{
    errors::{TopicError, about, raised},
    opened::Opened,
    snapshot::Snapshot,
    storage::Storage,
};
use hpvm_messages::{Result, Tap, Types, at_rest};
use hpvm_topic::{Access, Deadline, Name, Topic};
use pyo3::prelude::*;
use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError, Weak},
    time::{Duration, Instant},
};

/// How long it sleeps without looking for a signal.
const PAUSE: Duration = Duration::from_millis(25);

static JOINED: Mutex<Vec<Weak<Topic>>> = Mutex::new(Vec::new());

#[pyclass(frozen, module = "hpvm_deepcopy._core")]
pub struct Subscriber {
    /// `None` once it is closed.
    tap: Mutex<Option<Arc<Tap>>>,
    types: Mutex<Types>,
    /// What its errors start with.
    subject: String,
    copies: bool,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// For the end of the process, which need not free its subscribers and messages.
#[pyfunction]
pub fn leave_topics() {
    let joined = std::mem::take(&mut *locked(&JOINED));
    joined
        .iter()
        .filter_map(Weak::upgrade)
        .filter(|own| !own.is_inherited())
        .for_each(|own| own.leave_at_exit());
}

impl Subscriber {
    fn tap(&self) -> PyResult<Arc<Tap>> {
        let why = match &*locked(&self.tap) {
            Some(tap) if !tap.reader().topic().is_inherited() => return Ok(tap.clone()),
            Some(_) => {
                "it was opened before a fork, and belongs to the parent; open it again in this process"
            }
            None => "the subscriber is closed; open another",
        };
        Err(TopicError::new_err(format!("{}{why}", self.subject)))
    }

    fn take_within(&self, tap: &Tap, limit: Duration) -> Result<Option<(Snapshot, u64, u64)>> {
        let Some(taken) = tap.take(&mut Deadline::after(limit))? else { return Ok(None) };
        let pinned = taken.held.pinned();
        let storage = if self.copies {
            Storage::Words(at_rest(&taken.image()?)?)
        } else {
            Storage::Message(taken)
        };
        let opened = Opened::new(Arc::new(storage), 0, &mut locked(&self.types), false)?;
        Ok(Some((Snapshot(opened), pinned.sequence, pinned.stamp.time)))
    }

    fn unsubscribe(&self) {
        let tap = locked(&self.tap).take();
        match tap {
            Some(tap) if tap.reader().topic().is_inherited() => std::mem::forget(tap),
            Some(tap) => tap.close(),
            None => {}
        }
    }
}

impl Drop for Subscriber {
    fn drop(&mut self) {
        self.unsubscribe();
    }
}

#[pymethods]
impl Subscriber {
    #[new]
    fn new(
        py: Python<'_>,
        name: &str,
        depth: u64,
        holds_back: bool,
        with_group: bool,
        copies: bool,
    ) -> PyResult<Self> {
        let name =
            Name::new(name.as_bytes(), if with_group { Access::Group } else { Access::User })
                .map_err(raised)?;
        let subject = format!("topic \"{name}\": ");
        let open = || Tap::open(&Arc::new(Topic::join(&name, |_, _| ())?), Some(depth), holds_back);
        let tap = py.detach(open).map_err(|error| about(&subject, error))?;
        let mut joined = locked(&JOINED);
        joined.retain(|own| own.strong_count() > 0);
        joined.push(Arc::downgrade(tap.reader().topic()));
        Ok(Self { tap: Some(Arc::new(tap)).into(), types: Mutex::default(), subject, copies })
    }

    /// With its number and its time. `None` if none has come within so many seconds.
    fn take(&self, py: Python<'_>, seconds: f64) -> PyResult<Option<(Snapshot, u64, u64)>> {
        let (timeout, began) = (
            Duration::try_from_secs_f64(seconds.max(0.0)).unwrap_or(Duration::MAX),
            Instant::now(),
        );
        loop {
            let (tap, left) = (self.tap()?, timeout.saturating_sub(began.elapsed()));
            let taken = py.detach(move || self.take_within(&tap, left.min(PAUSE)));
            if let taken @ Some(_) = taken.map_err(|error| about(&self.subject, error))? {
                return Ok(taken);
            }
            py.check_signals()?;
            if left <= PAUSE {
                return Ok(None);
            }
        }
    }

    fn waiting(&self) -> PyResult<u64> {
        Ok(self.tap()?.reader().waiting())
    }

    fn dropped(&self) -> PyResult<u64> {
        Ok(self.tap()?.reader().dropped())
    }

    fn descriptor(&self, py: Python<'_>) -> PyResult<i32> {
        let tap = self.tap()?;
        py.detach(|| tap.reader().descriptor()).map_err(|error| about(&self.subject, error))
    }

    fn close(&self, py: Python<'_>) {
        py.detach(|| self.unsubscribe());
    }
}
