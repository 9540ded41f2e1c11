//! The pointers whose targets can only be inferred, by how sure that inference is.

use crate::{
    base::{
        abi,
        error::{Result, TryGrow},
        os::neighbours::block_size,
    },
    heap::Block,
    write::{
        copy::{Copies, Pointer},
        raw::Link,
    },
};

/// The surest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lead {
    /// To objects whose extent can be worked out.
    Measurable,
    UntypedStart,
    UntypedInterior,
    /// Into a container's storage, or outside the tracked heap.
    Elsewhere,
}

impl Lead {
    const ALL: [Self; 4] =
        [Self::Measurable, Self::UntypedStart, Self::UntypedInterior, Self::Elsewhere];

    /// `block` is the one that the target lies in.
    #[inline]
    pub fn of(pointer: &Pointer, block: Option<Block>) -> Self {
        match block.filter(|block| block.contents.is_untyped()) {
            _ if pointer.is_measurable() => Self::Measurable,
            Some(block) if block.start == pointer.target => Self::UntypedStart,
            Some(_) => Self::UntypedInterior,
            None => Self::Elsewhere,
        }
    }
}

#[derive(Default)]
pub struct Waiting {
    /// One batch of those with a count, which are surer than all others.
    counted: Vec<Pointer>,
    by_lead: [Vec<Link>; Lead::ALL.len()],
}

impl Waiting {
    pub fn clear(&mut self) {
        self.counted.clear();
        self.by_lead.iter_mut().for_each(Vec::clear);
    }

    #[inline]
    pub fn push(&mut self, lead: Lead, link: Link) -> Result {
        self.by_lead[lead as usize].try_push(link)
    }

    /// Takes all of `new` as the next batch, if the last one is done, and gives it.
    #[inline]
    pub fn next_batch(&mut self, new: &mut Vec<Pointer>) -> Option<&mut [Pointer]> {
        (self.counted.is_empty() && !new.is_empty()).then(|| {
            std::mem::swap(&mut self.counted, new);
            &mut self.counted[..]
        })
    }

    #[inline]
    pub fn has_counted(&self) -> bool {
        !self.counted.is_empty()
    }

    #[inline]
    pub fn pop_counted(&mut self) -> Option<Pointer> {
        self.counted.pop()
    }

    /// The surest lead that any pointer without a count has.
    #[inline]
    pub fn surest(&self) -> Option<Lead> {
        Lead::ALL.into_iter().find(|&lead| !self.by_lead[lead as usize].is_empty())
    }

    #[inline]
    pub fn pop(&mut self, lead: Lead) -> Option<Link> {
        self.by_lead[lead as usize].pop()
    }
}

/// Widens pointers to one type that overlap or touch to their common range, so that no element is
/// copied twice, and the end of one array is not mistaken for the start of the next.
pub fn join_overlapping(all: &mut [Pointer], copies: &mut Copies) -> Result {
    let owned = copies.owned()?;
    // Two containers are not one array, nor are two blocks that `restore` gives to their owners.
    let are_apart = |first: &Pointer, len: usize, next: &Pointer| {
        let is_block = |own: &Pointer, len| {
            let site = own.link.site;
            site.is(abi::HPVM_DC_SINGLE)
                || (!site.is(abi::HPVM_DC_VIEW) && block_size(own.target) == Some(len))
        };
        owned.near(next.target).any(|own| own.from == next.target || own.end() == next.target)
            || is_block(first, len)
            || is_block(next, next.len())
    };
    let mut order = Vec::new();
    order.try_reserve_exact(all.len())?;
    order.extend(0..all.len());
    order.sort_unstable_by_key(|&index| (all[index].target, all[index].exact.unwrap_or(0)));
    let mut rest = order.as_slice();
    while let [first, others @ ..] = rest {
        let (ty, start, mut len) = (all[*first].pointee, all[*first].target, all[*first].len());
        let is_owning = |index: usize| all[index].link.site.is(abi::HPVM_DC_OWNING);
        let joins = |&&index: &&usize| {
            let distance = all[index].target - start;
            // Each will be freed by itself.
            if distance == len && [*first, index].into_iter().any(is_owning) {
                return false;
            }
            let is_in_step = ty.is_some_and(|ty| {
                distance.is_multiple_of(ty.size()) && !ty.is(abi::HPVM_DC_OPEN_ENDED)
            });
            let touches = || distance == len && !are_apart(&all[*first], len, &all[index]);
            let joins = all[index].pointee == ty && is_in_step && (distance < len || touches());
            len = if joins { len.max(distance.saturating_add(all[index].len())) } else { len };
            joins
        };
        let group;
        (group, rest) = rest.split_at(1 + others.iter().take_while(joins).count());
        group.iter().for_each(|&index| all[index] = all[index].widened(start, len));
    }
    Ok(())
}
