//! The polymorphic classes of the whole process, as each file's generated code has registered them.
#![forbid(unsafe_code)]

use crate::{
    base::{
        address::Address,
        error::Result,
        os::{
            lock::{ForkLock, Lock},
            modules::ModuleBytes,
        },
    },
    types::tables::{Class, Root},
};
use hpvm_format::image;
use std::collections::{BTreeMap, BTreeSet};

/// Stands for a class in a snapshot: its fingerprint, with its definition if it may have a twin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClassId(pub u64);

impl ClassId {
    /// The control block of a snapshot's `shared_ptr`s, by the number of its `ControlLibrary`.
    pub fn control(library: usize) -> Option<Self> {
        image::Class::CONTROLS.get(library).copied().map(Self)
    }
}

/// How many schemas' classes are remembered.
const KEPT: usize = 8;

/// Several files may register one class, so the last part of a key is the entry's own address.
struct Registry {
    by_vtables: BTreeMap<(Address, Address), Class>,
    by_id: BTreeMap<(ClassId, Address), Address>,
    by_layout: BTreeMap<(u64, ClassId, Address), Class>,
    /// The layouts that classes of several ids have.
    contested: BTreeSet<u64>,
    /// By a snapshot's schema, and by the entry in its table.
    found: BTreeMap<Vec<u8>, BTreeMap<[u64; 2], Class>>,
    changes: u64,
}

static REGISTRY: Lock<Registry> = Lock::new(Registry {
    by_vtables: BTreeMap::new(),
    by_id: BTreeMap::new(),
    by_layout: BTreeMap::new(),
    contested: BTreeSet::new(),
    found: BTreeMap::new(),
    changes: 0,
});
pub static LOCK: &dyn ForkLock = &REGISTRY;

pub fn id_of(class: Class) -> ClassId {
    ClassId(class.root().fingerprint())
}

/// It covers a class's name and fields, and is the same in every release.
fn layout_of(class: Class) -> u64 {
    class.root().ty().fingerprint()
}

impl Registry {
    /// An entry, and its vtable group.
    fn first_with(&self, id: ClassId) -> Option<(Address, Address)> {
        let mut all = self.by_id.range((id, Address::NULL)..=(id, Address(usize::MAX)));
        all.next().map(|(&(_, entry), &vtables)| (entry, vtables))
    }

    /// In the order of their ids.
    fn alike(&self, class: Class) -> impl DoubleEndedIterator<Item = Class> {
        let first = (layout_of(class), ClassId(0), Address::NULL);
        let last = (layout_of(class), ClassId(u64::MAX), Address(usize::MAX));
        self.by_layout.range(first..=last).map(|(_, &class)| class)
    }

    fn has_rivals(&self, class: Class) -> bool {
        self.contested.contains(&layout_of(class))
    }

    fn note_change(&mut self, class: Class) {
        if self.alike(class).next().map(id_of) == self.alike(class).next_back().map(id_of) {
            self.contested.remove(&layout_of(class));
        } else {
            self.contested.insert(layout_of(class));
        }
        self.found.clear();
        self.changes += 1;
    }
}

pub fn register(class: Class) {
    if !class.vtables().is_null() {
        REGISTRY.with(|registry| {
            registry.by_vtables.insert((class.vtables(), class.entry()), class);
            registry.by_id.insert((id_of(class), class.entry()), class.vtables());
            registry.by_layout.insert((layout_of(class), id_of(class), class.entry()), class);
            registry.note_change(class);
        });
    }
}

pub fn unregister(class: Class) {
    REGISTRY.with(|registry| {
        registry.by_vtables.remove(&(class.vtables(), class.entry()));
        registry.by_id.remove(&(id_of(class), class.entry()));
        registry.by_layout.remove(&(layout_of(class), id_of(class), class.entry()));
        registry.note_change(class);
    });
}

/// `file` is any address that stands for the file that offers it.
pub fn register_control(id: ClassId, vtable: Address, file: Address) {
    REGISTRY.with(|registry| registry.by_id.insert((id, file), vtable));
}

pub fn unregister_control(id: ClassId, file: Address) {
    REGISTRY.with(|registry| registry.by_id.remove(&(id, file)));
}

/// Where this process has the class's vtable group, unless another could be taken for it.
pub fn vtables_of(id: ClassId) -> Option<Address> {
    REGISTRY.with(|registry| {
        let (entry, vtables) = registry.first_with(id)?;
        let has_rivals = |&class| registry.has_rivals(class);
        let is_sure = registry.contested.is_empty()
            || !registry.by_vtables.get(&(vtables, entry)).is_some_and(has_rivals);
        is_sure.then_some(vtables)
    })
}

/// The class with this id, unless another could be taken for it.
pub fn without_rivals(id: ClassId) -> Option<Class> {
    REGISTRY.with(|registry| {
        let (entry, vtables) = registry.first_with(id)?;
        registry.by_vtables.get(&(vtables, entry)).copied().filter(|&own| !registry.has_rivals(own))
    })
}

/// The other classes with its name and its fields.
pub fn rivals(class: Class) -> Vec<Class> {
    REGISTRY.with(|registry| {
        if !registry.has_rivals(class) {
            return Vec::new();
        }
        let is_other =
            |&other: &Class| id_of(other) != id_of(class) && other.vtables() != class.vtables();
        registry.alike(class).filter(is_other).collect()
    })
}

/// What `search` has found for a class of a snapshot with this schema, since the last change of
/// the registry.
pub fn remembered(
    schema: &[u8],
    class: image::Class,
    search: impl FnOnce() -> Result<Class>,
) -> Result<Class> {
    let (known, changes) = REGISTRY.with(|registry| {
        let known = registry.found.get(schema).and_then(|all| all.get(&class.words()));
        (known.copied(), registry.changes)
    });
    if let Some(known) = known {
        return Ok(known);
    }
    let found = search()?;
    REGISTRY.with(|registry| {
        if registry.found.len() == KEPT || registry.found.values().any(|all| all.len() > KEPT * 512)
        {
            registry.found.clear();
        }
        if registry.changes == changes {
            registry.found.entry(schema.into()).or_default().insert(class.words(), found);
        }
    });
    Ok(found)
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

/// How often the list has changed.
pub fn changes() -> u64 {
    REGISTRY.with(|registry| registry.changes)
}

pub fn all() -> Vec<Class> {
    REGISTRY.with(|registry| registry.by_vtables.values().copied().collect())
}
