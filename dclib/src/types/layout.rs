//! Questions about what lies where in a type.
#![forbid(unsafe_code)]

use super::tables::Type;
use crate::base::abi;
use hpvm_format::{
    containers::{string, vector},
    schema::Kind,
};

/// What a type has at some offset, as far as an object of another type is concerned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Holds {
    SomethingElse,
    /// An array of bytes, in which the program may have built anything.
    Bytes,
    That,
}

impl Type {
    /// Whether a vtable pointer lies in it by value.
    pub fn has_vtable(self) -> bool {
        let element = self.element().filter(|_| self.kind() == abi::HPVM_DC_ARRAY);
        self.kind() == abi::HPVM_DC_VTABLE_POINTER
            || self.members().map(|member| member.ty).chain(element).any(Self::has_vtable)
    }

    /// Whether a `bool` lies in it by value.
    pub fn has_bool(self) -> bool {
        let element = self.element().filter(|_| self.kind() == abi::HPVM_DC_ARRAY);
        self.stored().is_ok_and(|stored| stored.kind == Kind::Bool)
            || self.members().map(|member| member.ty).chain(element).any(Self::has_bool)
    }

    /// Whether it is the standard library's, or a part of such a type.
    pub fn is_library(self) -> bool {
        let name = self.name();
        name.is_empty() || name.starts_with("std::") || name.starts_with("__gnu_cxx::")
    }

    /// Whether it stands for its one member, which has a hook or is skipped.
    pub fn is_wrapper(self) -> bool {
        self.members().next().is_some_and(|inner| inner.ty == self)
    }

    /// The element of its last member, if that is an array of one: the older spelling of a flexible array.
    #[inline]
    pub fn one_element_tail(self) -> Option<Self> {
        let last = self.members().next_back().filter(|_| self.kind() != abi::HPVM_DC_ARRAY)?;
        let is_one = last.ty.kind() == abi::HPVM_DC_ARRAY && last.ty.count() == 1;
        last.ty.element().filter(|_| is_one && last.offset > 0 && !self.is_library())
    }

    /// Recurses on how types nest, not on data.
    pub fn holds(self, offset: usize, wanted: Self) -> Holds {
        if offset == 0 && self == wanted {
            return Holds::That;
        }
        if self.kind() == abi::HPVM_DC_BYTE
            || (self.is(abi::HPVM_DC_RAW) && offset + wanted.size() <= self.size())
        {
            return Holds::Bytes;
        }
        if let (abi::HPVM_DC_ARRAY, Some(element)) = (self.kind(), self.element()) {
            let found = element.holds(offset % element.size().max(1), wanted);
            let fits = offset + wanted.size() <= self.size();
            return if found == Holds::Bytes && !fits { Holds::SomethingElse } else { found };
        }
        self.members()
            .filter(|member| offset.wrapping_sub(member.offset) < member.ty.size())
            .filter(|member| member.ty.kind() != abi::HPVM_DC_BYTE || member.ty == wanted)
            .map(|member| member.ty.holds(offset - member.offset, wanted))
            .max()
            .unwrap_or(Holds::SomethingElse)
    }

    /// The offset of its first word that may point to a string's or a vector's elements.
    pub fn first_owner(self) -> Option<usize> {
        match self.kind() {
            abi::HPVM_DC_STRING => Some(string::text_pointer(self.library())),
            abi::HPVM_DC_VECTOR => Some(vector::FIRST),
            _ => self.members().find_map(|member| Some(member.offset + member.ty.first_owner()?)),
        }
    }

    /// How deeply members nest in it. A type is higher than any that it holds.
    pub fn height(self) -> usize {
        let element = self.element().filter(|_| self.kind() == abi::HPVM_DC_ARRAY);
        let parts = self.members().map(|member| member.ty).chain(element);
        parts.map(|part| part.height() + 1).max().unwrap_or(0)
    }

    /// Whether this type's last bytes are an array of `wanted`.
    pub fn ends_with_array_of(self, wanted: Self) -> bool {
        match (self.kind(), self.element()) {
            (abi::HPVM_DC_ARRAY, Some(element)) => {
                element == wanted
                    || (element.kind() == abi::HPVM_DC_BYTE && wanted.kind() == abi::HPVM_DC_BYTE)
                    || element.ends_with_array_of(wanted)
            }
            _ => self.members().any(|member| {
                member.offset + member.ty.size() == self.size()
                    && member.ty.ends_with_array_of(wanted)
            }),
        }
    }
}
