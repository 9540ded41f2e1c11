//! The cache's files. Each appears whole or not at all, and any may be removed at any time, so runs
//! need no lock and may be killed.

use super::digest::{Digest, digest};
use crate::process::succeed;
use std::{
    cmp::Reverse,
    fs::{self, File},
    io::{Read, Write},
    os::unix::process::ExitStatusExt,
    path::{Path, PathBuf},
    process::{Command, ExitStatus, Output, Stdio},
    time::SystemTime,
};
use tempfile::NamedTempFile;

const SHARDS: u64 = 16;

pub struct Store {
    folder: PathBuf,
    limit: u64,
}

impl Store {
    pub fn new(folder: PathBuf, limit: u64) -> Self {
        Self { folder, limit }
    }

    /// Entries are spread over folders that each have their share of the limit, so that keeping to
    /// it never means reading the whole cache.
    fn path(&self, key: Digest) -> PathBuf {
        self.folder.join(format!("{:x}/{key:032x}", key % Digest::from(SHARDS)))
    }

    pub fn get(&self, key: Digest) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        let mut file = File::open(self.path(key)).ok()?;
        file.read_to_end(&mut bytes).ok()?;
        // This marks it as used.
        let _ = file.set_modified(SystemTime::now());
        let (bytes, checksum) = bytes.split_last_chunk()?;
        (digest(&[bytes]).to_le_bytes() == *checksum).then(|| bytes.into())
    }

    pub fn put(&self, key: Digest, bytes: &[u8]) {
        let path = self.path(key);
        let shard = path.parent().expect("a folder");
        fs::create_dir_all(shard).expect("the cache's folder");
        let mut file = NamedTempFile::new_in(shard).expect("a file in the cache");
        file.write_all(&[bytes, &digest(&[bytes]).to_le_bytes()].concat())
            .expect("room for the cache");
        // Another run's pruning may have taken it, which costs only a later miss.
        let _ = file.persist(&path);
        prune(shard, self.limit / SHARDS);
    }

    /// `files` are relative to `folder`.
    pub fn put_result(&self, key: Digest, output: &Output, folder: &Path, files: &[PathBuf]) {
        let mut pack = tar(folder);
        pack.args(["--create", "--no-recursion", "--files-from=/dev/null", "--"]).args(files);
        let status = output.status.into_raw().to_le_bytes();
        let parts = [&status[..], &output.stdout, &output.stderr, &succeed(&mut pack).stdout];
        let sized = parts.map(|part| [&part.len().to_le_bytes(), part].concat());
        self.put(key, &sized.concat());
    }

    pub fn get_result(&self, key: Digest, folder: &Path) -> Option<Output> {
        let entry = self.get(key)?;
        let mut rest = entry.as_slice();
        let mut next = || {
            let size = rest.split_off(..size_of::<usize>())?;
            rest.split_off(..usize::from_le_bytes(size.try_into().ok()?))
        };
        let status = ExitStatus::from_raw(i32::from_le_bytes(next()?.try_into().ok()?));
        let output = Output { status, stdout: next()?.into(), stderr: next()?.into() };
        let mut unpack = tar(folder);
        let mut child =
            unpack.args(["--extract", "--touch"]).stdin(Stdio::piped()).spawn().expect("tar");
        let sent = child.stdin.take().expect("a pipe").write_all(next().unwrap_or_default());
        assert!(child.wait().is_ok_and(|status| status.success()) && sent.is_ok(), "{unpack:?}");
        Some(output)
    }
}

/// A program that this process wrote itself could be "busy", while a child that another thread has
/// forked still holds it open.
fn tar(folder: &Path) -> Command {
    let mut tar = Command::new("tar");
    tar.args(["--zstd", "--file=-"]).current_dir(folder).env("ZSTD_CLEVEL", "1");
    tar
}

/// Keeps the most recently used files that fit. What a killed run left behind ages like the rest.
fn prune(shard: &Path, limit: u64) {
    let entries = fs::read_dir(shard).into_iter().flatten().flatten();
    let mut files: Vec<_> =
        entries.filter_map(|entry| Some((entry.metadata().ok()?, entry.path()))).collect();
    files.sort_by_key(|(metadata, _)| Reverse(metadata.modified().ok()));
    let mut total = 0;
    for (metadata, path) in files {
        total += metadata.len();
        if total > limit {
            let _ = fs::remove_file(path);
        }
    }
}
