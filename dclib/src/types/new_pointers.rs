//! Finds pointers that have appeared in a snapshot during its use. The bitmap has only those that were
//! there when it was taken, so a new one would not be relocated.
#![forbid(unsafe_code)]

use super::stored::StoredSchema;
use crate::base::{
    error::{Code, Error, Result},
    snapshot::SnapshotMut,
};
use hpvm_format::{header::Header, image::Image};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Fingerprints of roots in which no use can make a pointer appear, each at its own remainder.
static IMPOSSIBLE_IN: [AtomicU64; 64] = [const { AtomicU64::new(0) }; 64];

#[inline(always)]
fn entry_for(fingerprint: u64) -> &'static AtomicU64 {
    &IMPOSSIBLE_IN[fingerprint as usize % IMPOSSIBLE_IN.len()]
}

/// With no other block or class, the root's fingerprint covers all the types.
#[inline(always)]
fn has_only_its_root(header: &Header) -> bool {
    (header.blocks, header.classes) == (1, 0)
}

/// Whether an earlier check has found that the types of this root leave no room for one.
#[inline(always)]
pub fn are_impossible_in(fingerprint: u64) -> bool {
    entry_for(fingerprint).load(Relaxed) == fingerprint
}

#[inline(always)]
fn needs_no_search(header: &Header) -> bool {
    has_only_its_root(header) && are_impossible_in(header.fingerprint)
}

#[inline(always)]
pub fn check(image: &Image) -> Result {
    if needs_no_search(&image.header) { Ok(()) } else { search(image) }
}

/// Like `check`, and in the usual case spared the making of an image.
#[inline(always)]
pub fn check_in_place(snapshot: &SnapshotMut) -> Result {
    if needs_no_search(snapshot.fixed_header()) { Ok(()) } else { search(&snapshot.image()) }
}

#[inline(never)]
fn search(image: &Image) -> Result {
    let checker = &StoredSchema::of(image)?.checker;
    if has_only_its_root(&image.header) && !checker.has_changing_slots {
        entry_for(image.header.fingerprint).store(image.header.fingerprint, Relaxed);
    }
    let Some(slot) = checker.unlisted_pointer(image) else { return Ok(()) };
    Err(Error::new(
        Code::EscapedPointer,
        format!(
            "the snapshot has gained a pointer at offset {slot}, which it cannot relocate. While a snapshot is in \
             use, do not grow or swap its strings, or make objects that have pointers, as filling an optional or \
             an empty weak_ptr does; hpvm::restore gives a graph that can"
        ),
    ))
}
