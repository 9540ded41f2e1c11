//! The queue of smart pointers that each keep one object alive: `shared_ptr`s, `weak_ptr`s, and the
//! `unique_ptr`s of polymorphic classes.
//!
//! A `shared_ptr` may be an alias of a part of another's object. So those to larger types go first, which
//! mostly brings a whole before its parts. The order depends on no address.

use super::controls::Sharing;
use crate::{
    base::{abi, address::Offset, error::Result},
    types::tables::Type,
    write::raw::Link,
};
use hpvm_format::{WORD, containers::shared, header::MAX_SIZE, schema::ControlLibrary};
use std::collections::VecDeque;

const RANKS: usize = u16::BITS as usize;
/// In a run's word, after the first slot.
const KIND: usize = MAX_SIZE;
const ONE_MORE: usize = 8 * KIND;

const KINDS: [Option<Sharing>; 7] = [
    None,
    Some(Sharing { library: ControlLibrary::Gnu, is_weak: false }),
    Some(Sharing { library: ControlLibrary::Gnu, is_weak: true }),
    Some(Sharing { library: ControlLibrary::Llvm, is_weak: false }),
    Some(Sharing { library: ControlLibrary::Llvm, is_weak: true }),
    Some(Sharing { library: ControlLibrary::Boost, is_weak: false }),
    Some(Sharing { library: ControlLibrary::Boost, is_weak: true }),
];

/// The slots of a pointer, and of its control block if it has one, still hold the original addresses.
#[derive(Clone, Copy)]
pub struct Owner {
    pub link: Link,
    pub sharing: Option<Sharing>,
}

/// Owners that lie side by side, as in an array: the first one's slot, their kind, and how many follow it.
#[derive(Clone, Copy)]
struct Run(Type, usize);

#[derive(Default)]
pub struct Owners {
    by_rank: [VecDeque<Run>; RANKS],
    /// A bit for each rank that has any.
    filled: u16,
}

#[inline(always)]
fn stride(sharing: Option<Sharing>) -> usize {
    if sharing.is_some() { shared::SIZE } else { WORD }
}

impl Owners {
    #[inline]
    pub(super) fn clear(&mut self) {
        if std::mem::take(&mut self.filled) != 0 {
            self.by_rank.iter_mut().for_each(VecDeque::clear);
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.filled == 0
    }

    #[inline(always)]
    pub fn push(&mut self, Owner { link, sharing }: Owner, pointee: Type) -> Result {
        let size = if pointee.is(abi::HPVM_DC_DYNAMIC) { usize::MAX } else { pointee.size() };
        let rank = ((size | 1).ilog2() as usize).min(RANKS - 1);
        let kind = sharing.map_or(0, |own| 1 + 2 * own.library as usize + usize::from(own.is_weak));
        let (queue, word) = (&mut self.by_rank[rank], link.slot.0 + kind * KIND);
        if let Some(Run(site, last)) = queue.back_mut()
            && *last % ONE_MORE + (*last / ONE_MORE + 1) * stride(sharing) == word
            && site.entry() == link.site.entry()
            && let Some(longer) = last.checked_add(ONE_MORE)
        {
            *last = longer;
            return Ok(());
        }
        if queue.len() == queue.capacity() {
            queue.try_reserve(1)?;
        }
        queue.push_back(Run(link.site, word));
        self.filled |= 1 << rank;
        Ok(())
    }

    /// The first slots of the next `limit` runs.
    #[inline(always)]
    pub fn upcoming(&self, limit: usize) -> impl Iterator<Item = Offset> {
        let queue = &self.by_rank[(self.filled | 1).ilog2() as usize];
        queue.iter().take(limit).map(|run| Offset(run.1 % KIND))
    }

    /// Hands `visit` at most `limit` owners of the highest rank, from the oldest on.
    #[inline(always)]
    pub fn take(&mut self, mut limit: usize, mut visit: impl FnMut(Owner)) {
        let Some(rank) = self.filled.checked_ilog2() else { return };
        let queue = &mut self.by_rank[rank as usize];
        while limit > 0
            && let Some(Run(site, word)) = queue.front_mut()
        {
            let (first, sharing) = (Offset(*word % KIND), KINDS[*word % ONE_MORE / KIND]);
            let (count, stride) = (limit.min(*word / ONE_MORE + 1), stride(sharing));
            for slot in (0..count).map(|index| first + index * stride) {
                visit(Owner { link: Link { site: *site, slot }, sharing });
            }
            limit -= count;
            if count <= *word / ONE_MORE {
                *word = *word - count * ONE_MORE + count * stride;
            } else {
                queue.pop_front();
            }
        }
        if queue.is_empty() {
            self.filled &= !(1 << rank);
        }
    }
}
