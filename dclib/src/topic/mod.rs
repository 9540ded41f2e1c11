//! Snapshots as messages. The crate `hpvm-topic` passes tokens between processes; this gives them
//! types, allocators and memory domains.
//!
//! 1. `free_list`, `pool`: the allocators
//! 2. `prototype`, `outbox`: a publisher's messages in shared memory
//! 3. `store`, `copies`: messages in one process's own memory or on its devices, and who shares them
//! 4. `publisher`, `subscriber`

mod copies;
mod free_list;
mod outbox;
pub mod pool;
mod prototype;
pub mod publisher;
pub mod store;
pub mod subscriber;

use crate::{
    base::{
        address::Address,
        error::{Code, Error, Result},
        os::{
            lock::{Lock, survive_forks},
            races,
        },
        snapshot_ranges,
    },
    device::{Api, Queue, transfer::Accepted},
    types::tables::Root,
};
use hpvm_format::{
    header,
    schema::{Description, TypeId, check_same},
};
use hpvm_topic::{Cause, Name, Topic, Type};
use std::{
    ops::{Deref, DerefMut, Range},
    sync::{Arc, Mutex, MutexGuard, PoisonError, Weak},
};

/// Where an endpoint wants its messages.
#[derive(Clone)]
pub enum Domain {
    Host,
    Device(Arc<dyn Queue>, Accepted),
}

/// Equal for the domains that can share a message: a device's context.
#[derive(Clone, Copy, PartialEq, Eq)]
struct DomainId(Address);

/// What all of a process's endpoints on one topic have in common.
pub struct Shared {
    pub topic: Arc<Topic>,
    copies: copies::Copies,
}

static OPEN: Lock<Vec<(Name, Weak<Shared>)>> = Lock::new(Vec::new());

survive_forks!(OPEN);

/// A lock that ThreadSanitizer knows of.
struct Locked<'a, T>(MutexGuard<'a, T>);

#[inline]
fn locked<T>(mutex: &Mutex<T>) -> Locked<'_, T> {
    let guard = mutex.lock().unwrap_or_else(PoisonError::into_inner);
    races::meet();
    Locked(guard)
}

impl<T> Deref for Locked<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for Locked<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}

impl<T> Drop for Locked<'_, T> {
    #[inline]
    fn drop(&mut self) {
        races::meet();
    }
}

/// The cache lines of a message's root and of what follows it, which are worth fetching ahead.
#[inline]
fn first_lines(message: Address) -> impl Iterator<Item = Address> {
    (0..4).map(move |line| message + (header::SIZE + 64 * line))
}

fn watch_segment(addresses: Range<usize>, is_mapped: bool) {
    let note = if is_mapped { snapshot_ranges::add } else { snapshot_ranges::remove };
    note(Address(addresses.start), addresses.len());
}

impl DomainId {
    const HOST: Self = Self(Address::NULL);
}

impl Domain {
    fn id(&self) -> DomainId {
        match self {
            Self::Host => DomainId::HOST,
            Self::Device(queue, _) => DomainId(queue.context()),
        }
    }

    fn kind(&self) -> hpvm_topic::Domain {
        match self {
            Self::Host => hpvm_topic::Domain::Host,
            Self::Device(queue, _) if queue.api() == Api::Cuda => hpvm_topic::Domain::Cuda,
            Self::Device(..) => hpvm_topic::Domain::OpenCl,
        }
    }
}

impl Shared {
    /// No lock is held while joining, which may wait for another process.
    fn open(name: &Name) -> Result<Arc<Self>> {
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
fn with_type<T>(root: Root, register: impl FnOnce(Type) -> hpvm_topic::Result<T>) -> Result<T> {
    let description = &root.ty().described()?.bytes;
    register(Type { fingerprint: root.fingerprint(), description }).or_else(|error| {
        if let Cause::WrongType(stored) = &error.cause {
            let (stored, own) = (Description::decode(stored)?.schema, root.ty().in_schema()?);
            let (theirs, ours) = (stored.name(TypeId::ROOT), own.0.name(own.1));
            if theirs != ours {
                let why = format!("wrong type: it holds `{theirs}`, not this program's `{ours}`; use that type, or another topic");
                return Err(Error::new(Code::WrongType, why));
            }
            check_same((&stored, TypeId::ROOT), own).map_err(|refusal| {
                Error::from(refusal).about("its other endpoints' snapshots differ")
            })?;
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
