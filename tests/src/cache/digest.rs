//! Digests of bytes and of files.

use std::{
    collections::BTreeMap,
    fs::{self, Metadata},
    os::unix::fs::MetadataExt,
    path::Path,
    sync::Mutex,
    time::{Duration, SystemTime},
};
use xxhash_rust::xxh3::Xxh3;

pub type Digest = u128;

pub fn digest(parts: &[&[u8]]) -> Digest {
    let mut hasher = Xxh3::new();
    for part in parts {
        hasher.update(&part.len().to_le_bytes());
        hasher.update(part);
    }
    hasher.digest128()
}

/// Unlike the time of modification, no program can set this one back.
pub fn change_time(metadata: &Metadata) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::new(metadata.ctime() as u64, metadata.ctime_nsec() as u32)
}

/// Differs once the file has been changed or replaced.
pub fn of_identity(metadata: &Metadata) -> Digest {
    let numbers =
        [metadata.ino() as i64, metadata.ctime(), metadata.ctime_nsec(), metadata.len() as i64];
    digest(&[b"identity", numbers.map(i64::to_le_bytes).as_flattened()])
}

pub fn of_content(path: &Path, metadata: &Metadata) -> Digest {
    static KNOWN: Mutex<BTreeMap<Digest, Digest>> = Mutex::new(BTreeMap::new());
    let identity = of_identity(metadata);
    if let Some(&known) = KNOWN.lock().unwrap().get(&identity) {
        return known;
    }
    // A young file may change again within the same tick of the clock, and so keep its identity.
    let is_settled = change_time(metadata).elapsed().is_ok_and(|age| age.as_secs() >= 2);
    let Ok(bytes) = fs::read(path) else { return identity };
    let content = digest(&[b"content", &(metadata.mode() & 0o111).to_le_bytes(), &bytes]);
    if is_settled {
        KNOWN.lock().unwrap().insert(identity, content);
    }
    content
}
