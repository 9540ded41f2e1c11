//! Small process-wide numbers for the types that blocks are allocated as.
//!
//! Types are told apart by name and size, since a shared library may have its own copy of a tag. Those
//! of an anonymous namespace are also told apart by their files.
#![forbid(unsafe_code)]

use crate::base::{error, os::lock::Lock};
use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicU16, Ordering::Relaxed},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TagId(pub u16);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tag<'a> {
    pub name: &'a str,
    pub size: usize,
    pub align: usize,
    /// A number, or an array of them.
    pub plain: bool,
}

pub(super) struct Registry {
    /// By the tag, and by the address that stands for its file, or zero.
    ids: BTreeMap<(Tag<'static>, usize), TagId>,
    tags: Vec<Tag<'static>>,
}

pub(super) static REGISTRY: Lock<Registry> =
    Lock::new(Registry { ids: BTreeMap::new(), tags: Vec::new() });

/// For each id, the first that has the same tag.
static FIRST_ALIKE: [AtomicU16; 1 << 16] = [const { AtomicU16::new(0) }; 1 << 16];

impl Tag<'_> {
    /// As g++ and clang print it.
    pub fn is_anonymous(self) -> bool {
        ["{anonymous}", "(anonymous namespace)"].iter().any(|scope| self.name.contains(scope))
    }
}

impl TagId {
    /// Never zero. `address` is the tag's own.
    pub fn of(tag: Tag, address: usize) -> Self {
        let file = if tag.is_anonymous() { address } else { 0 };
        REGISTRY.with(|registry| {
            let ids: &BTreeMap<(Tag, usize), TagId> = &registry.ids;
            if let Some(&id) = ids.get(&(tag, file)) {
                return id;
            }
            let alike =
                ids.range((tag, 0)..=(tag, usize::MAX)).next().map(|(_, id)| id.first_alike());
            let Ok(id) = u16::try_from(registry.tags.len() + 1).map(Self) else {
                error::abort("the tracked heap", "more than 65535 types are allocated on it")
            };
            let kept = Tag { name: String::from(tag.name).leak(), ..tag };
            registry.tags.push(kept);
            registry.ids.insert((kept, file), id);
            FIRST_ALIKE[usize::from(id.0)].store(alike.unwrap_or(id).0, Relaxed);
            id
        })
    }

    /// Equal for the types of one name and size, whichever files they are from.
    #[inline]
    pub fn first_alike(self) -> Self {
        Self(FIRST_ALIKE[usize::from(self.0)].load(Relaxed))
    }

    /// `None` only if the program has overwritten a block's label.
    pub fn tag(self) -> Option<Tag<'static>> {
        REGISTRY.with(|registry| registry.tags.get(usize::from(self.0).checked_sub(1)?).copied())
    }
}
