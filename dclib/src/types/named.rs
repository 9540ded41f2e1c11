//! The functions and globals that a pointer may lead to by name, as each file has registered them.
#![allow(unsafe_code)]

use crate::base::{
    abi,
    address::Address,
    error::{Code, Error, Result},
    os::{
        lock::{ForkLock, Lock},
        modules::{self, ModuleBytes},
    },
    snapshot::damaged_vtable,
};
use hpvm_format::{
    WORD,
    image::Class,
    schema::{Named, printable},
    validate::Checker,
};
use rustc_hash::FxHashMap;
use std::{
    ffi::{CStr, c_char},
    sync::Arc,
};

const TYPE_INDEX: &str = "std::type_index";

/// One function or global.
pub struct Target {
    pub name: String,
    pub named: Named,
    pub address: Address,
    /// Nothing that a snapshot says of it tells it from another.
    is_ambiguous: bool,
}

/// Why a pointer has no name.
#[derive(Clone, Copy)]
pub enum Nameless {
    Unknown,
    Ambiguous,
}

#[derive(Default)]
struct Index {
    /// By the name of the pointers' type, in the order of their addresses.
    by_pointer: FxHashMap<String, Vec<Arc<Target>>>,
    by_name: FxHashMap<String, Vec<Arc<Target>>>,
}

struct Table(&'static [abi::hpvm_dc_named]);

// SAFETY: the table is constant.
unsafe impl Send for Table {}

/// The index is made when it is first needed, since most programs never ask.
static REGISTRY: Lock<(Vec<Table>, Option<Index>)> = Lock::new((Vec::new(), None));
pub static LOCK: &dyn ForkLock = &REGISTRY;

/// # Safety
/// `table` is a generated one of `count` entries, and stays loaded until it is unregistered.
pub unsafe fn register(table: *const abi::hpvm_dc_named, count: usize) {
    // SAFETY: the caller's promise.
    let table = Table(unsafe { std::slice::from_raw_parts(table, count) });
    REGISTRY.with(|(tables, index)| {
        tables.push(table);
        *index = None;
    });
}

pub fn unregister(table: Address) {
    REGISTRY.with(|(tables, index)| {
        tables.retain(|own| Address::of(own.0.as_ptr()) != table);
        *index = None;
    });
}

impl Target {
    /// `None` if the program does not have it.
    fn of(entry: &abi::hpvm_dc_named) -> Option<Self> {
        // SAFETY: the table's strings are literals.
        let text = |text: *const c_char| unsafe { CStr::from_ptr(text) }.to_string_lossy().into();
        let start = Some(Address::of(entry.address)).filter(|start| !start.is_null())?;
        let [address, adjustment] = match entry.count {
            // SAFETY: without a count, a pointer to a member function lies there.
            0 => Some(unsafe { start.read() }).filter(|&words| words != [0; 2])?,
            _ => [start.0 + entry.offset as usize, 0],
        };
        let named = Named {
            pointer: text(entry.pointer),
            instance: text(entry.instance),
            place: text(entry.place),
            is_pinned: false,
            count: entry.count.max(1) as usize,
            step: entry.step as usize,
            adjustment,
        };
        Some(Self { name: text(entry.name), named, address: Address(address), is_ambiguous: false })
    }

    fn identity(&self) -> (&str, &str, &str) {
        (&self.name, &self.named.pointer, &self.named.instance)
    }
}

/// A `type_info` is in the program only if some code needs it, so all that are loaded are eligible. Each
/// starts with the vtable pointer of one of the `samples`, and then points to its name.
fn type_infos(samples: &[Target]) -> Vec<Target> {
    let Some(sample) = samples.first() else { return Vec::new() };
    let vtables: Vec<_> =
        samples.iter().filter_map(|own| ModuleBytes::from(own.address).word(0)).collect();
    let target = |address: Address| {
        let name = modules::text_at(Address(ModuleBytes::from(address).word(WORD)?))?;
        let name = name.to_string_lossy();
        let is_internal = name.starts_with('*') || name.contains("_GLOBAL__N");
        let place = if is_internal { "internal" } else { "" }.into();
        let named = Named { place, ..sample.named.clone() };
        Some(Target {
            name: name.trim_start_matches('*').into(),
            named,
            address,
            is_ambiguous: false,
        })
    };
    modules::places_of(&vtables).into_iter().filter_map(target).collect()
}

impl Index {
    fn new(tables: &[Table]) -> Self {
        let entries = tables.iter().flat_map(|own| own.0).filter_map(Target::of);
        let (samples, mut all): (Vec<_>, Vec<_>) = entries.partition(|own| own.name.is_empty());
        all.extend(type_infos(&samples));
        all.sort_by(|a, b| {
            (a.identity(), &a.named.place, a.address).cmp(&(
                b.identity(),
                &b.named.place,
                b.address,
            ))
        });
        all.dedup_by(|a, b| (a.identity(), a.address) == (b.identity(), b.address));
        for alike in all.chunk_by_mut(|a, b| a.identity() == b.identity()) {
            // Each library may have its own `type_info` for a type, and they compare equal.
            if alike[0].named.pointer == TYPE_INDEX && alike[0].named.place.is_empty() {
                continue;
            }
            let is_pinned = alike.len() > 1;
            for twins in alike.chunk_by_mut(|a, b| a.named.place == b.named.place) {
                let is_ambiguous = twins.len() > 1;
                for own in twins {
                    (own.named.is_pinned, own.is_ambiguous) = (is_pinned, is_ambiguous);
                }
            }
        }
        let mut index = Self::default();
        for own in all.into_iter().map(Arc::new) {
            index.by_name.entry(own.name.clone()).or_default().push(own.clone());
            index.by_pointer.entry(own.named.pointer.clone()).or_default().push(own);
        }
        index.by_pointer.values_mut().for_each(|all| all.sort_by_key(|own| own.address));
        index
    }
}

fn with_index<T>(work: impl FnOnce(&Index) -> T) -> T {
    REGISTRY.with(|(tables, index)| work(index.get_or_insert_with(|| Index::new(tables))))
}

/// What a pointer of this type and value leads to, and how far into it.
pub fn find(
    pointer: &str,
    [address, adjustment]: [usize; 2],
) -> std::result::Result<(Arc<Target>, u32), Nameless> {
    let found = with_index(|index| {
        let all = index.by_pointer.get(pointer)?;
        let before = &all[..all.partition_point(|own| own.address.0 <= address)];
        let fits = |own: &&Arc<Target>| {
            own.named.adjustment == adjustment && own.named.has_place(address - own.address.0)
        };
        // One address may have several names, and arrays of structs interleave their fields.
        before.iter().rev().find(fits).cloned()
    });
    let target = found.ok_or(Nameless::Unknown)?;
    let distance = u32::try_from(address - target.address.0).map_err(|_| Nameless::Unknown)?;
    if target.is_ambiguous { Err(Nameless::Ambiguous) } else { Ok((target, distance)) }
}

/// Where this process has what a class of the snapshot names.
pub fn address_of(checker: &Checker, class: Class) -> Result<Address> {
    let (name, wanted) = checker.named(class).ok_or_else(damaged_vtable)?;
    let alike: Vec<_> = with_index(|index| {
        let all = index.by_name.get(name).into_iter().flatten();
        all.filter(|own| own.identity() == (name, &wanted.pointer, &wanted.instance))
            .cloned()
            .collect()
    });
    let is_only_choice = alike.len() == 1 && !wanted.is_pinned;
    let own = alike.iter().find(|own| is_only_choice || own.named.place == wanted.place);
    let problem = match own {
        Some(own) if own.is_ambiguous => "has several; rename all but one",
        Some(own)
            if (own.named.step, own.named.adjustment) != (wanted.step, wanted.adjustment)
                || own.named.count < wanted.count =>
        {
            "has one that is shorter, or laid out in another way; build both programs from the same \
             definition"
        }
        Some(own) => return Ok(own.address),
        None if alike.is_empty() && wanted.pointer == TYPE_INDEX => {
            "has no type of that mangled name; use typeid of that type in its code"
        }
        None if alike.is_empty() => {
            "has none; take its address in a file that includes the library's header and sees the \
             pointer's field, and run hetero-dc on that file"
        }
        None => {
            "cannot tell which it is, since one of the two programs has several; rename all but one"
        }
    };
    Err(Error::new(
        Code::UnknownClass,
        format!(
            "the snapshot has a `{}` that leads to `{}`, and this program {problem}",
            printable(&wanted.pointer),
            printable(name)
        ),
    ))
}
