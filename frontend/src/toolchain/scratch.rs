//! A temporary folder for the files that pass between tools.

use std::{
    cell::Cell,
    fs, io,
    path::{Path, PathBuf},
};
use tempfile::TempDir;

/// The folder could not be made, written or read.
pub struct ScratchError(pub io::Error);

impl From<io::Error> for ScratchError {
    fn from(cause: io::Error) -> Self {
        Self(cause)
    }
}

type Result<T> = std::result::Result<T, ScratchError>;

/// It is removed with all that it holds when it is dropped.
pub struct Scratch {
    root: TempDir,
    folders: Cell<usize>,
}

impl Scratch {
    pub fn new() -> Result<Self> {
        Ok(Self { root: TempDir::with_prefix("hetero-dc.")?, folders: Cell::new(0) })
    }

    pub fn root(&self) -> &Path {
        self.root.path()
    }

    /// `name` is relative to the root, or is a path that this has given. Missing folders are made.
    pub fn write(&self, name: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.root().join(name);
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(&path, bytes)?;
        Ok(path)
    }

    pub fn read(&self, name: impl AsRef<Path>) -> Result<Vec<u8>> {
        Ok(fs::read(self.root().join(name))?)
    }

    /// The contents of each file in a folder, in no order.
    pub fn read_all(&self, folder: &Path) -> Result<Vec<Vec<u8>>> {
        fs::read_dir(folder)?.map(|file| self.read(file?.path())).collect()
    }

    /// An empty one.
    pub fn new_folder(&self) -> Result<PathBuf> {
        let number = self.folders.replace(self.folders.get() + 1);
        let folder = self.root().join(number.to_string());
        fs::create_dir(&folder)?;
        Ok(folder)
    }

    /// Writes into a new folder, so that the file can keep the last part of `name`, which linkers
    /// print and match.
    pub fn write_apart(&self, name: impl AsRef<Path>, bytes: &[u8]) -> Result<PathBuf> {
        let name = name.as_ref().file_name().unwrap_or("input".as_ref());
        self.write(self.new_folder()?.join(name), bytes)
    }
}
