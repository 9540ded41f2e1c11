//! Takes any address to the block that it lies in.
#![forbid(unsafe_code)]

use super::{label::Contents, span::Slot};
use crate::base::address::Address;
use std::fmt;

/// An allocation that has not been freed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block {
    pub start: Address,
    /// As requested.
    pub size: usize,
    pub contents: Contents,
}

impl Block {
    /// The live block that `address` lies in or just past.
    pub fn containing(address: Address) -> Option<Self> {
        Slot::containing(address)?.block().filter(|block| address - block.start <= block.size)
    }
}

impl Contents {
    /// Whether only the pointers to it can say what it holds.
    #[inline]
    pub fn is_untyped(self) -> bool {
        matches!(self, Self::Untyped { .. } | Self::New { .. })
    }
}

/// Equal for slots whose blocks have the same size and contents.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Likeness {
    slot_size: usize,
    label: u32,
}

impl Slot {
    /// A large block has none, since its label does not give its size.
    #[inline(always)]
    pub fn likeness(&self) -> Option<Likeness> {
        self.span.class().map(|_| Likeness { slot_size: self.size, label: self.label().0 })
    }

    #[inline]
    pub fn block(&self) -> Option<Block> {
        let label = self.label();
        let contents = label.contents()?;
        Some(Block { start: self.start, size: self.requested_size(label), contents })
    }
}

/// Why an address cannot be freed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Misuse {
    Foreign,
    AlreadyFree,
    Interior,
}

impl fmt::Display for Misuse {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Foreign => {
                "is not on the tracked heap: either a double free, or a foreign free of memory \
                 from malloc, new or the stack; release memory once, the way it was allocated"
            }
            Self::AlreadyFree => "is already free: a double free; release memory only once",
            Self::Interior => {
                "is inside a block, an invalid free; pass the pointer that the allocation returned"
            }
        })
    }
}

/// The live block that `address` lies in, and its slot.
#[inline(always)]
pub fn block_around(address: Address) -> Result<(Slot, Block), Misuse> {
    let slot = Slot::containing(address).ok_or(Misuse::Foreign)?;
    Ok((slot, slot.block().ok_or(Misuse::AlreadyFree)?))
}

#[inline(always)]
pub(super) fn block_starting_at(start: Address) -> Result<(Slot, Block), Misuse> {
    let (slot, block) = block_around(start)?;
    if slot.start == start { Ok((slot, block)) } else { Err(Misuse::Interior) }
}
