//! The polymorphic classes of the whole process, as each file's generated code has registered them.
#![forbid(unsafe_code)]

use crate::{
    base::{
        address::Address,
        os::{
            lock::{ForkLock, Lock},
            modules::ModuleBytes,
        },
    },
    types::tables::{Class, Root},
};
use hpvm_format::{
    image::{self, Image},
    schema::{Description, with_own_models},
};
use std::collections::BTreeMap;

/// Stands for a class in a snapshot: its root fingerprint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClassId(pub u64);

impl ClassId {
    /// The control block of a snapshot's `shared_ptr`s.
    pub fn control(is_libcxx: bool) -> Self {
        Self(if is_libcxx { image::Class::LLVM_CONTROL } else { image::Class::GNU_CONTROL })
    }
}

/// Several files may register one class, so the second part of a key is the entry's own address.
struct Registry {
    by_vtables: BTreeMap<(Address, Address), Class>,
    by_id: BTreeMap<(ClassId, Address), Address>,
}

static REGISTRY: Lock<Registry> =
    Lock::new(Registry { by_vtables: BTreeMap::new(), by_id: BTreeMap::new() });
pub static LOCK: &dyn ForkLock = &REGISTRY;

fn id_of(class: Class) -> ClassId {
    ClassId(class.root().fingerprint())
}

pub fn register(class: Class) {
    if !class.vtables().is_null() {
        REGISTRY.with(|registry| {
            registry.by_vtables.insert((class.vtables(), class.entry()), class);
            registry.by_id.insert((id_of(class), class.entry()), class.vtables());
        });
    }
}

pub fn unregister(class: Class) {
    REGISTRY.with(|registry| {
        registry.by_vtables.remove(&(class.vtables(), class.entry()));
        registry.by_id.remove(&(id_of(class), class.entry()));
    });
}

/// `file` is any address that stands for the file that offers it.
pub fn register_control(id: ClassId, vtable: Address, file: Address) {
    REGISTRY.with(|registry| registry.by_id.insert((id, file), vtable));
}

pub fn unregister_control(id: ClassId, file: Address) {
    REGISTRY.with(|registry| registry.by_id.remove(&(id, file)));
}

/// Where this process has the class's vtable group.
pub fn vtables_of(id: ClassId) -> Option<Address> {
    let all = (id, Address::NULL)..=(id, Address(usize::MAX));
    REGISTRY.with(|registry| registry.by_id.range(all).next().map(|(_, &vtables)| vtables))
}

/// The program's class for one of a snapshot's.
pub fn stored_as(image: &Image, class: image::Class) -> Option<Class> {
    with_id(ClassId(class.id)).or_else(|| with_more_models(image, class))
}

/// A class has another fingerprint than it was stored with if a member's type has got a model since.
#[cold]
pub fn with_more_models(image: &Image, class: image::Class) -> Option<Class> {
    let description = Description::decode(image.schema()).ok()?;
    let stored = *description.used.get(class.ty.0.checked_sub(1)? as usize)?;
    all().into_iter().find(|own| {
        let own = own.root().ty().in_schema();
        own.is_ok_and(|own| with_own_models((&description, stored), own).is_some())
    })
}

/// The class whose vtable group `vtables_of` gives.
fn with_id(id: ClassId) -> Option<Class> {
    let all = (id, Address::NULL)..=(id, Address(usize::MAX));
    REGISTRY.with(|registry| {
        let (&(_, entry), &vtables) = registry.by_id.range(all).next()?;
        registry.by_vtables.get(&(vtables, entry)).copied()
    })
}

/// The class whose objects start with the vtable pointer `first`. The description in `near`'s own
/// file is preferred, since it knows the hooks that the file knows.
pub fn starting_with(first: Address, near: Root) -> Option<Class> {
    let class = REGISTRY.with(|registry| {
        let mut below =
            registry.by_vtables.range(..(first, Address::NULL)).rev().map(|(_, &class)| class);
        let nearest = below.next()?;
        let mut same = below.take_while(|class| class.vtables() == nearest.vtables());
        Some(same.find(|class| class.root().shares_file_with(near)).unwrap_or(nearest))
    })?;
    let (distance, least) = (first - class.vtables(), class.address_point());
    let is_match = distance == least
        || (!class.is_exact() && distance > least && has_only_offsets(class.vtables(), first));
    is_match.then_some(class)
}

/// A primary virtual base puts an unknown number of offsets at the start of a vtable. Anything but
/// offsets and the type's own `type_info` before `first` is the body of some other vtable.
pub fn has_only_offsets(start: Address, first: Address) -> bool {
    let (len, bytes) = (first - start, ModuleBytes::from(start));
    let is_offset = |word: usize| (word as isize).unsigned_abs() < 1 << 20;
    len <= bytes.len() && (0..len - 8).step_by(8).all(|at| bytes.word(at).is_some_and(is_offset))
}

pub fn all() -> Vec<Class> {
    REGISTRY.with(|registry| registry.by_vtables.values().copied().collect())
}
