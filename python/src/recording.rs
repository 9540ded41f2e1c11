//! One pass through a recording.

use crate::{errors::about_file, opened::Opened, snapshot::Snapshot, storage::Storage};
use hpvm_messages::{
    Types,
    recording::{self, Encoding, Selection},
};
use pyo3::{IntoPyObjectExt, prelude::*, types::PyBytes};
use std::{
    path::PathBuf,
    sync::{Arc, Mutex, PoisonError},
};

/// A topic, an encoding, a number, the time of publishing, and a snapshot or other bytes.
type Entry<'py> = (String, String, u32, u64, Bound<'py, PyAny>);

#[pyclass(module = "hpvm_deepcopy._core")]
pub struct Recording {
    /// It is never contended, and only makes this `Sync`.
    reader: Mutex<recording::Recording>,
    path: PathBuf,
    types: Types,
}

impl Recording {
    fn reader(&mut self) -> &mut recording::Recording {
        self.reader.get_mut().unwrap_or_else(PoisonError::into_inner)
    }
}

#[pymethods]
impl Recording {
    #[new]
    fn new(py: Python<'_>, path: PathBuf, topics: Vec<String>, start: u64) -> PyResult<Self> {
        let reader = py.detach(|| recording::Recording::open(&path, Selection { topics, start }));
        let reader = reader.map_err(|error| about_file(&path, error))?;
        Ok(Self { reader: reader.into(), path, types: Types::default() })
    }

    #[getter]
    fn is_cut_short(&mut self) -> bool {
        self.reader().is_cut_short
    }

    /// Without an index, that takes reading the rest of the file.
    fn topics(&mut self, py: Python<'_>) -> PyResult<Vec<String>> {
        while !self.reader().has_index()
            && py
                .detach(|| self.reader().next_entry())
                .map_err(|error| about_file(&self.path, error))?
                .is_some()
        {
            py.check_signals()?;
        }
        Ok(self.reader().topics().into_iter().map(Into::into).collect())
    }

    fn next<'py>(&mut self, py: Python<'py>, validates: bool) -> PyResult<Option<Entry<'py>>> {
        let entry = py
            .detach(|| self.reader().next_entry())
            .map_err(|error| about_file(&self.path, error))?;
        let Some(recording::Entry { channel, sequence, times, bytes }) = entry else {
            return Ok(None);
        };
        let contents = if channel.has(Encoding::Snapshot) {
            let opened = py.detach(|| {
                Opened::new(Arc::new(Storage::Bytes(bytes)), 0, &mut self.types, validates)
            });
            Snapshot(opened.map_err(|error| about_file(&self.path, error))?)
                .into_bound_py_any(py)?
        } else {
            PyBytes::new(py, &bytes).into_any()
        };
        Ok(Some((
            channel.topic.clone(),
            channel.encoding.clone(),
            sequence,
            times.published,
            contents,
        )))
    }
}
