//! The plain data that `hidden` is still to look at.

use crate::{
    base::{
        abi,
        address::{Address, Offset},
        own_addresses::Likeness,
    },
    types::tables::Type,
};
use hpvm_format::WORD;

#[derive(Clone, Copy)]
pub(super) struct Copied {
    pub site: Type,
    pub at: Offset,
    pub len: usize,
    /// What counts as an address there.
    pub least: Likeness,
}

/// Recurses on how types nest.
fn has_bytes(ty: Type) -> bool {
    let element = ty.element().filter(|_| ty.kind() == abi::HPVM_DC_ARRAY);
    let mut parts =
        ty.members().map(|member| member.ty).filter(|part| part.size() > 1).chain(element);
    ty.size() == 1 || ty.is(abi::HPVM_DC_RAW) || parts.any(has_bytes)
}

impl Copied {
    pub fn is_numbers(self) -> bool {
        !has_bytes(self.site)
    }

    /// Each place where an address may start, and what counts as one there.
    pub fn words(self) -> impl Iterator<Item = (Offset, Likeness)> {
        let step = if self.is_numbers() { WORD } else { 1 };
        let least = move |offset: usize| {
            if offset.is_multiple_of(WORD) { self.least } else { Likeness::Clear }
        };
        (0..(self.len + 1).saturating_sub(WORD))
            .step_by(step)
            .map(move |offset| (self.at + offset, least(offset)))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Distance {
    pub site: Type,
    pub from: Address,
    /// If it counts from the field, and if it counts from the field's record.
    pub targets: [Address; 2],
}

#[derive(Default)]
pub struct Noted {
    pub(super) copied: Vec<Copied>,
    pub(super) distances: Vec<Distance>,
    /// With the field that has led to each. A traversal by plan would not come across them again.
    pub(super) untyped_blocks: Vec<(Type, Address)>,
}

impl Noted {
    #[inline]
    pub(super) fn restart(&mut self, is_planned: bool) {
        self.copied.clear();
        self.distances.clear();
        if !is_planned {
            self.untyped_blocks.clear();
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.copied.len() + self.distances.len() + self.untyped_blocks.len() == 0
    }
}
