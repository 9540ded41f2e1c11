//! Small process-wide numbers for the types that blocks are allocated as.
//!
//! Types are told apart by name and size, since a shared library may have its own copy of a tag.
#![forbid(unsafe_code)]

use crate::base::{error, os::lock::Lock};
use std::collections::BTreeMap;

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
    ids: BTreeMap<Tag<'static>, TagId>,
    tags: Vec<Tag<'static>>,
}

pub(super) static REGISTRY: Lock<Registry> =
    Lock::new(Registry { ids: BTreeMap::new(), tags: Vec::new() });

impl TagId {
    /// Never zero.
    pub fn of(tag: Tag) -> Self {
        REGISTRY.with(|registry| {
            let ids: &BTreeMap<Tag, TagId> = &registry.ids;
            if let Some(&id) = ids.get(&tag) {
                return id;
            }
            let Ok(id) = u16::try_from(registry.tags.len() + 1).map(Self) else {
                error::abort("the tracked heap", "more than 65535 types are allocated on it")
            };
            let kept = Tag { name: String::from(tag.name).leak(), ..tag };
            registry.tags.push(kept);
            registry.ids.insert(kept, id);
            id
        })
    }

    /// `None` only if the program has overwritten a block's label.
    pub fn tag(self) -> Option<Tag<'static>> {
        REGISTRY.with(|registry| registry.tags.get(usize::from(self.0).checked_sub(1)?).copied())
    }
}
