//! The snapshots that lie one after another in a file or in memory.

use crate::{
    errors::{about_file, raised},
    opened::Opened,
    snapshot::Snapshot,
    storage::Storage,
};
use hpvm_format::{
    compressed::{self, Fault},
    header::COMPRESSED_MAGIC,
};
use hpvm_messages::{Error, Result, Types};
use pyo3::{prelude::*, pybacked::PyBackedBytes};
use std::{path::PathBuf, sync::Arc};

#[pyclass(module = "hpvm_deepcopy._core")]
pub struct File {
    storage: Arc<Storage>,
    path: Option<PathBuf>,
    /// Of the next one.
    start: usize,
    types: Types,
}

impl File {
    fn new(storage: Storage, path: Option<PathBuf>) -> Self {
        Self { storage: Arc::new(storage), path, start: 0, types: Types::default() }
    }

    fn open_next(&mut self, validates: bool) -> Result<Opened> {
        let Some(mut rest) = self.storage[self.start..].strip_prefix(&COMPRESSED_MAGIC) else {
            let opened = Opened::new(self.storage.clone(), self.start, &mut self.types, validates)?;
            self.start += opened.len;
            return Ok(opened);
        };
        let bytes =
            compressed::unpack(&COMPRESSED_MAGIC, &mut rest).map_err(|fault| match fault {
                Fault::Io(error) => Error::Io(error),
                Fault::Refused(refusal) => Error::Refused(refusal),
            })?;
        self.start = self.storage.len() - rest.len();
        Ok(Opened::new(Arc::new(Storage::Bytes(bytes)), 0, &mut self.types, validates)?)
    }
}

#[pymethods]
impl File {
    #[staticmethod]
    fn of_path(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        let storage =
            py.detach(|| Storage::of_file(&path)).map_err(|error| about_file(&path, error))?;
        Ok(Self::new(storage, Some(path)))
    }

    #[staticmethod]
    fn of_bytes(bytes: PyBackedBytes) -> Self {
        Self::new(Storage::Python(bytes), None)
    }

    /// How many bytes follow the snapshots that it has given.
    #[getter]
    fn left(&self) -> usize {
        self.storage.len() - self.start
    }

    fn next(&mut self, py: Python<'_>, validates: bool) -> PyResult<Snapshot> {
        py.detach(|| self.open_next(validates)).map(Snapshot).map_err(|error| match &self.path {
            Some(path) => about_file(path, error),
            None => raised(error),
        })
    }
}
