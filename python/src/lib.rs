//! `hpvm_deepcopy._core`. It finds values, and `hpvm_deepcopy/` dresses them as Python's own.
//!
//! The modules follow, lowest first, and each uses only those before it.

#[forbid(unsafe_code)]
mod errors;

/// Where a snapshot's bytes lie.
mod storage;

/// A snapshot with its reader, which any thread may use.
mod opened;

/// Values on their way to Python.
#[forbid(unsafe_code)]
mod found;

/// Plain types, for NumPy.
#[forbid(unsafe_code)]
mod layout;

#[forbid(unsafe_code)]
mod snapshot;

#[forbid(unsafe_code)]
mod file;

#[forbid(unsafe_code)]
mod subscriber;

#[forbid(unsafe_code)]
mod recording;

#[pyo3::pymodule]
mod _core {
    #[pymodule_export]
    use super::{
        errors::{SnapshotError, TopicError},
        file::File,
        found::Elements,
        recording::Recording,
        snapshot::Snapshot,
        subscriber::{Subscriber, leave_topics},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
