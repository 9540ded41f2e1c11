//! What has been done to each snapshot that was migrated. Its bytes have no room for that.
#![allow(unsafe_code)]

use super::{
    abi,
    address::Address,
    os::lock::{ForkLock, Lock},
};
use hpvm_format::migrate::Change;
use std::{collections::BTreeMap, ffi::CString, sync::Arc};

/// As C reads them.
pub struct Changes {
    entries: Vec<abi::hpvm_change>,
    _texts: Vec<CString>,
}

// SAFETY: the entries point into the texts, and neither changes.
unsafe impl Send for Changes {}
// SAFETY: likewise.
unsafe impl Sync for Changes {}

/// By the snapshot's start.
static LISTED: Lock<BTreeMap<Address, Arc<Changes>>> = Lock::new(BTreeMap::new());
pub static LOCK: &dyn ForkLock = &LISTED;

impl Changes {
    pub fn of(all: &[Change]) -> Self {
        // Names are printable, so they have no zero.
        let texts = all.iter().flat_map(|own| [&own.subject, &own.text]);
        let texts =
            Vec::from_iter(texts.map(|text| CString::new(text.as_str()).unwrap_or_default()));
        let entries =
            all.iter().zip(texts.as_chunks().0).map(|(own, [subject, text])| abi::hpvm_change {
                kind: own.kind as u32,
                subject: subject.as_ptr(),
                text: text.as_ptr(),
            });
        Self { entries: entries.collect(), _texts: texts }
    }
}

pub fn list(snapshot: Address, changes: Arc<Changes>) {
    LISTED.with(|all| all.insert(snapshot, changes));
}

pub fn forget(snapshot: Address) {
    LISTED.with(|all| all.remove(&snapshot));
}

/// They stay where they are until the snapshot is forgotten.
pub fn of(snapshot: Address) -> (Address, usize) {
    let place = |own: &Arc<Changes>| (Address::of(own.entries.as_ptr()), own.entries.len());
    LISTED.with(|all| all.get(&snapshot).map(place)).unwrap_or_default()
}
