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
    read::validate::suggest_migration,
    types::tables::Root,
};
use hpvm_format::{
    migrate::are_versions,
    schema::{Description, TypeId, check_same, fingerprint, likeness},
};
use hpvm_topic::{Cause, Deadline, Name, Topic, Type, Typing};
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

    /// `Topic::patiently`, for this crate's errors. No mutex may be held around it.
    #[inline]
    pub(super) fn patiently<T>(
        &self,
        deadline: &mut Deadline,
        mut work: impl FnMut() -> Result<T>,
    ) -> Result<T> {
        loop {
            match work() {
                Err(error) if error.code() == Code::TimedOut => {
                    self.topic.wait_for_lock(deadline)?
                }
                done => return done,
            }
        }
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

/// Registers an endpoint, and says how the types differ if the topic has another. `may_differ` is `Some` for
/// a publisher, and says whether its options allow other versions of its type.
pub fn with_type<T>(
    root: Root,
    may_differ: Option<bool>,
    mut register: impl FnMut(Typing) -> hpvm_topic::Result<T>,
) -> Result<T> {
    let mut ty =
        Type { fingerprint: root.fingerprint(), description: &root.ty().root_info()?.description };
    let error = match register(Typing::Exactly(ty)) {
        Err(error) => error,
        Ok(endpoint) => return Ok(endpoint),
    };
    let Cause::WrongType(encoded) = &error.cause else { return Err(error.into()) };
    let (stored, own) = (Description::decode(encoded)?.schema, root.ty().in_schema()?);
    let theirs = (&stored, TypeId::ROOT);
    // Programs from two releases describe one type in more or less detail.
    if likeness(theirs, own).is_some_and(|found| found.lacks_details) {
        ty = Type { fingerprint: fingerprint(&stored, TypeId::ROOT), description: encoded };
    }
    let is_version = are_versions(theirs, own);
    let typing = may_differ.filter(|_| is_version).map(|insists| Typing::Version { ty, insists });
    let error = match register(typing.unwrap_or(Typing::Exactly(ty))) {
        Err(error @ hpvm_topic::Error { cause: Cause::WrongType(_), .. }) => Error::from(error),
        other => return Ok(other?),
    };
    if !is_version {
        let (theirs, ours) = (stored.name(TypeId::ROOT), own.0.name(own.1));
        let why = format!(
            "wrong type: it holds `{theirs}`, not this program's `{ours}`; use that type, or another topic"
        );
        return Err(Error::new(Code::WrongType, why));
    }
    let difference = check_same(theirs, own).err().map(Error::from);
    let error = difference.map_or(error, |own| own.about("its other endpoints' snapshots differ"));
    Err(suggest_migration(
        error,
        match may_differ {
            Some(true) => "set `migrate` in the options of all its subscribers",
            Some(false) => {
                "set `migrate` in this publisher's options and in those of all subscribers"
            }
            None => "set `migrate` in the subscriber's options",
        },
    ))
}

impl From<hpvm_topic::Error> for Error {
    fn from(error: hpvm_topic::Error) -> Self {
        let code = match error.cause {
            Cause::Invalid => Code::InvalidArgument,
            Cause::Full => Code::PoolFull,
            Cause::TooLarge => Code::TooLarge,
            Cause::Misaligned => Code::Misaligned,
            Cause::Busy => Code::TimedOut,
            Cause::Incompatible => Code::Incompatible,
            Cause::WrongType(_) => Code::WrongType,
            Cause::Io => Code::Io,
        };
        Self::new(code, error.message)
    }
}
