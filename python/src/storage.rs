//! Bytes that stay where they are for as long as this does.
#![allow(unsafe_code)]

use hpvm_messages::Taken;
use memmap2::Mmap;
use pyo3::pybacked::PyBackedBytes;
use std::{
    fs::File,
    io::{self, Read},
    ops::Deref,
    path::Path,
};

pub enum Storage {
    Mapped(Mmap),
    Python(PyBackedBytes),
    Bytes(Vec<u8>),
    Words(Vec<u64>),
    Message(Taken),
}

impl Storage {
    /// What cannot be mapped, such as a pipe, is read to its end.
    pub fn of_file(path: &Path) -> io::Result<Self> {
        let mut file = File::open(path)?;
        if file.metadata()?.is_file() {
            // SAFETY: the manual says that a file must not change while it is loaded.
            return unsafe { Mmap::map(&file) }.map(Self::Mapped);
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).map(|_| Self::Bytes(bytes))
    }

    /// A forked child has none of a topic's memory.
    pub fn is_lost(&self) -> bool {
        matches!(self, Self::Message(taken) if taken.held.is_inherited())
    }
}

impl Deref for Storage {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Mapped(map) => map,
            Self::Python(bytes) => bytes,
            Self::Bytes(bytes) => bytes,
            Self::Words(words) => bytemuck::cast_slice(words),
            Self::Message(taken) => taken.as_ref(),
        }
    }
}
