//! A raw pointer, with what is known of its target.

use super::regions::{Origin, Region};
use crate::{
    base::{
        abi,
        address::{Address, Offset},
    },
    types::tables::Type,
    write::raw::Link,
};

#[derive(Clone, Copy)]
pub struct Pointer {
    pub link: Link,
    pub target: Address,
    pub pointee: Option<Type>,
    /// How many bytes lie at the target, if that is known.
    pub exact: Option<usize>,
    /// How far past the target the pointer itself points, as one to a second base does.
    pub adjustment: usize,
}

impl Pointer {
    /// With no more than its type says.
    #[inline]
    pub fn raw(link: Link, target: Address) -> Self {
        Self { link, target, pointee: link.site.element(), exact: None, adjustment: 0 }
    }

    /// How many bytes must lie at the target.
    pub fn len(&self) -> usize {
        self.exact.unwrap_or(self.pointee.map_or(1, Type::size))
    }

    /// The same pointer, as one into the `len` bytes at `start`.
    pub fn widened(self, start: Address, len: usize) -> Self {
        let adjustment = self.adjustment + (self.target - start);
        Self { target: start, exact: Some(len), adjustment, ..self }
    }

    /// Whether its type gives a way to work out how much lies at the target.
    #[inline]
    pub fn is_measurable(&self) -> bool {
        let site = self.link.site;
        site.is(abi::HPVM_DC_SINGLE | abi::HPVM_DC_TERMINATED | abi::HPVM_DC_NEW_ARRAY)
            || site
                .element()
                .is_some_and(|ty| ty.is(abi::HPVM_DC_DYNAMIC | abi::HPVM_DC_OPEN_ENDED))
    }

    /// Its target, as copied to `at`.
    pub fn region(&self, at: Offset, origin: Origin) -> Region {
        let (from, len, ty) = (self.target, self.len(), self.pointee);
        let is_array = ty.is_none_or(|ty| len != ty.size() || !self.is_measurable());
        Region { from, len, at, ty, lead: 0, origin, is_array }
    }
}
