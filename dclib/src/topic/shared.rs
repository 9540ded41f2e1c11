//! The topics that this process has joined.
#![forbid(unsafe_code)]

use super::copies::Copies;
use crate::{
    base::{
        address::Address,
        error::{Code, Error, Result},
        os::lock::{ForkLock, Lock},
        snapshot_ranges,
    },
    types::tables::Root,
};
use hpvm_format::schema::{Description, TypeId, check_same, fingerprint, likeness};
use hpvm_topic::{Cause, Name, Topic, Type};
use std::{
    ops::Range,
    sync::{Arc, Weak},
};

/// What all of a process's endpoints on one topic have in common.
pub struct Shared {
    pub topic: Arc<Topic>,
    pub(super) copies: Copies,
}

static OPEN: Lock<Vec<(Name, Weak<Shared>)>> = Lock::new(Vec::new());
pub static LOCK: &dyn ForkLock = &OPEN;

fn watch_segment(addresses: Range<usize>, is_mapped: bool) {
    let note = if is_mapped { snapshot_ranges::add } else { snapshot_ranges::remove };
    note(Address(addresses.start), addresses.len());
}

impl Shared {
    /// No lock is held while joining, which may wait for another process.
    pub(super) fn open(name: &Name) -> Result<Arc<Self>> {
        let find = |all: &[(Name, Weak<Self>)]| {
            let named = all.iter().filter(|(other, _)| other == name);
            named.filter_map(|(_, own)| own.upgrade()).find(|own| !own.topic.is_inherited())
        };
        if let Some(known) = OPEN.with(|all| find(all)) {
            return Ok(known);
        }
        let new = Arc::new(Self {
            topic: Arc::new(Topic::join(name, watch_segment)?),
            copies: Default::default(),
        });
        Ok(OPEN.with(|all| {
            all.retain(|(_, own)| own.strong_count() > 0);
            find(all).unwrap_or_else(|| {
                all.push((name.clone(), Arc::downgrade(&new)));
                new.clone()
            })
        }))
    }

    #[inline]
    pub fn check_process(&self) -> Result {
        if !self.topic.is_inherited() {
            return Ok(());
        }
        Err(Error::new(
            Code::InvalidArgument,
            "it was opened before a fork, and belongs to the parent; open it again in this process",
        ))
    }
}

pub fn leave_at_exit() {
    let open: Vec<_> = OPEN.with(|all| all.iter().filter_map(|(_, own)| own.upgrade()).collect());
    open.iter().filter(|own| !own.topic.is_inherited()).for_each(|own| own.topic.leave_at_exit());
}

/// Registers an endpoint, and says how the types differ if the topic has another.
pub fn with_type<T>(
    root: Root,
    mut register: impl FnMut(Type) -> hpvm_topic::Result<T>,
) -> Result<T> {
    let description = &root.ty().root_info()?.description;
    register(Type { fingerprint: root.fingerprint(), description }).or_else(|error| {
        if let Cause::WrongType(theirs_encoded) = &error.cause {
            let (stored, own) = (Description::decode(theirs_encoded)?.schema, root.ty().in_schema()?);
            let (theirs, ours) = (stored.name(TypeId::ROOT), own.0.name(own.1));
            if theirs != ours {
                let why = format!("wrong type: it holds `{theirs}`, not this program's `{ours}`; use that type, or another topic");
                return Err(Error::new(Code::WrongType, why));
            }
            check_same((&stored, TypeId::ROOT), own).map_err(|refusal| {
                Error::from(refusal).about("its other endpoints' snapshots differ")
            })?;
            // Programs from two releases describe one type in more or less detail.
            if likeness((&stored, TypeId::ROOT), own).is_some_and(|found| found.lacks_details) {
                let fingerprint = fingerprint(&stored, TypeId::ROOT);
                return Ok(register(Type { fingerprint, description: theirs_encoded })?);
            }
        }
        Err(error.into())
    })
}

impl From<hpvm_topic::Error> for Error {
    fn from(error: hpvm_topic::Error) -> Self {
        let code = match error.cause {
            Cause::Invalid => Code::InvalidArgument,
            Cause::Full => Code::PoolFull,
            Cause::Incompatible => Code::Incompatible,
            Cause::WrongType(_) => Code::WrongType,
            Cause::Io => Code::Io,
        };
        Self::new(code, error.message)
    }
}
