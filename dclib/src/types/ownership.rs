//! What generated code tells `restore` of a record's members.
#![allow(unsafe_code)]

use super::{revival::MemoryFunction, tables::Type};
use crate::base::abi;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Owns,
    Borrows,
    /// It holds one of the references that its target counts.
    Shares,
    UseCount,
    /// Its record is one of its array's owners, once that has been told so.
    SharesArray,
}

/// How hetero-dc knows, from the weakest reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Basis {
    /// Nothing speaks against it.
    Presumed,
    /// By a name, or a destructor whose code is in another file.
    Likely,
    /// By the program's code, or a library's type.
    Seen,
    Stated,
}

/// How a pointer's target is freed.
#[derive(Clone, Copy)]
pub enum Freeing {
    Unknown,
    /// By a smart pointer's deleter, whose code does not show how.
    Deleter,
    Known(Release),
}

#[derive(Clone, Copy)]
pub enum Release {
    Delete,
    DeleteArray,
    OperatorDelete,
    Free,
    HpvmFree,
    HpvmDelete,
    /// It is missing unless its file calls `restore`.
    Function(Option<MemoryFunction>),
}

#[derive(Clone, Copy)]
pub struct Ownership(&'static abi::hpvm_dc_ownership);

fn basis(raw: u8) -> Basis {
    match raw.into() {
        abi::HPVM_DC_STATED => Basis::Stated,
        abi::HPVM_DC_SEEN => Basis::Seen,
        abi::HPVM_DC_LIKELY => Basis::Likely,
        _ => Basis::Presumed,
    }
}

impl Ownership {
    /// One for each member, or none at all.
    pub fn of_members(ty: Type) -> impl Iterator<Item = Self> {
        let rows: &[_] = if ty.is(abi::HPVM_DC_OWNERSHIP) {
            // SAFETY: the flag says that so many rows follow the members.
            unsafe {
                std::slice::from_raw_parts(ty.raw().members.add(ty.count()).cast(), ty.count())
            }
        } else {
            &[]
        };
        rows.iter().map(Self)
    }

    pub fn part(self) -> Option<Part> {
        Some(match self.0.part.into() {
            abi::HPVM_DC_OWNS => Part::Owns,
            abi::HPVM_DC_BORROWS => Part::Borrows,
            abi::HPVM_DC_SHARES => Part::Shares,
            abi::HPVM_DC_USE_COUNT => Part::UseCount,
            abi::HPVM_DC_SHARES_ARRAY => Part::SharesArray,
            _ => return None,
        })
    }

    pub fn basis(self) -> Basis {
        basis(self.0.basis)
    }

    pub fn freeing(self) -> Freeing {
        Freeing::Known(match self.0.freeing.into() {
            abi::HPVM_DC_BY_DELETE => Release::Delete,
            abi::HPVM_DC_BY_DELETE_ARRAY => Release::DeleteArray,
            abi::HPVM_DC_BY_OPERATOR_DELETE => Release::OperatorDelete,
            abi::HPVM_DC_BY_FREE => Release::Free,
            abi::HPVM_DC_BY_HPVM_FREE => Release::HpvmFree,
            abi::HPVM_DC_BY_HPVM_DELETE => Release::HpvmDelete,
            abi::HPVM_DC_BY_FUNCTION => Release::Function(self.0.memory.map(MemoryFunction)),
            abi::HPVM_DC_BY_DELETER => return Freeing::Deleter,
            _ => return Freeing::Unknown,
        })
    }

    pub fn knows_release(self) -> bool {
        matches!(self.freeing(), Freeing::Known(_))
    }

    /// The index of the member that says how much room this one has.
    pub fn capacity(self) -> Option<(usize, Basis)> {
        Some(((self.0.capacity as usize).checked_sub(1)?, basis(self.0.capacity_basis)))
    }
}

impl Release {
    /// Two functions count as one way, since a template's instances may each have their own.
    pub fn is_like(self, other: Self) -> bool {
        std::mem::discriminant(&self) == std::mem::discriminant(&other)
    }
}
