//! What the heap remembers of a block, in 32 bits.
#![forbid(unsafe_code)]

use super::tags::TagId;

/// What a block was allocated as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contents {
    /// By `hpvm_malloc` and its kin.
    Untyped { align: usize },
    /// By `hpvm_new` or `hpvm_new_arr`: every object is alive.
    Objects(TagId),
    /// By `DeepCopyAlloc`: room that holds no element is zero.
    Storage(TagId),
    /// By the Eigen patch.
    Numbers { align: usize },
    /// By `operator new`: an object or a container's storage. By `operator new[]`: an array.
    New { align: usize, is_array: bool },
}

/// From the low bits: 3 of kind, zero when free; 13 of slack; 16 of tag or log2 of alignment.
#[derive(Clone, Copy)]
pub struct Label(pub u32);

impl Label {
    pub const FREE: Self = Self(0);
    pub const SIZE: usize = size_of::<Self>();
    pub const MAX_SLACK: usize = (1 << 13) - 1;

    /// `slack` is how much of the slot the requested size leaves over.
    #[inline]
    pub fn new(contents: Contents, slack: usize) -> Self {
        let (kind, detail) = match contents {
            Contents::Untyped { align } => (1, align.trailing_zeros()),
            Contents::Objects(tag) => (2, tag.0.into()),
            Contents::Storage(tag) => (3, tag.0.into()),
            Contents::Numbers { align } => (4, align.trailing_zeros()),
            Contents::New { align, is_array } => (5 + u32::from(is_array), align.trailing_zeros()),
        };
        Self(kind | (slack as u32) << 3 | detail << 16)
    }

    #[inline]
    pub fn contents(self) -> Option<Contents> {
        let detail = (self.0 >> 16) as u16;
        let align = 1usize.wrapping_shl(detail.into());
        match self.0 & 7 {
            1 => Some(Contents::Untyped { align }),
            2 => Some(Contents::Objects(TagId(detail))),
            3 => Some(Contents::Storage(TagId(detail))),
            4 => Some(Contents::Numbers { align }),
            kind @ (5 | 6) => Some(Contents::New { align, is_array: kind == 6 }),
            _ => None,
        }
    }

    #[inline]
    pub fn slack(self) -> usize {
        (self.0 >> 3) as usize & Self::MAX_SLACK
    }
}
