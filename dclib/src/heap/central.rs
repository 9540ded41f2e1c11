//! The free slots that all threads share, under one lock for each class.
#![allow(unsafe_code)]

use super::{
    classes,
    label::Label,
    pages,
    span::{SMALL_SPAN, Slot, Span},
};
use crate::base::{
    address::Address,
    os::{lock::Lock, memory::GRANULE},
};

/// Free slots, each holding the address of the next.
#[derive(Clone, Copy)]
pub struct FreeList(Address);

impl FreeList {
    pub const EMPTY: Self = Self(Address::NULL);

    /// # Safety
    /// `slot` is a small slot that nothing else uses.
    #[inline]
    pub unsafe fn push(&mut self, slot: Address) {
        // SAFETY: the caller's promise.
        unsafe { slot.pointer::<Address>().write(self.0) };
        self.0 = slot;
    }

    #[inline]
    pub fn pop(&mut self) -> Option<Address> {
        let slot = Some(self.0).filter(|slot| !slot.is_null())?;
        // SAFETY: `push` wrote the link.
        self.0 = unsafe { slot.read() };
        Some(slot)
    }
}

pub struct Class {
    /// The spans that have a free slot. Its capacity covers all of the class's spans.
    partial: Vec<&'static Span>,
    span_count: usize,
}

pub static CLASSES: [Lock<Class>; classes::COUNT] =
    [const { Lock::new(Class { partial: Vec::new(), span_count: 0 }) }; classes::COUNT];

fn slots_per_span(class: usize) -> usize {
    SMALL_SPAN / classes::slot_size(class)
}

/// Up to `wanted` free slots and their number, which is zero only when memory has run out.
pub fn take(class: usize, wanted: usize) -> (FreeList, usize) {
    CLASSES[class].with(|shared| {
        let mut taken = FreeList::EMPTY;
        let Some(span) = shared.partial.last().copied().or_else(|| shared.add_span(class)) else {
            return (taken, 0);
        };
        let count = wanted.min(slots_per_span(class) - span.slots_out.get());
        let reused = count.min(span.carved.get() - span.slots_out.get());
        let carved = span.carved.get() + count - reused;
        // Backwards, so that consecutive allocations ascend.
        for slot in (span.carved.get()..carved).rev().map(|index| span.slot(index)) {
            slot.set_label(Label::FREE);
            // SAFETY: the slot has never been handed out.
            unsafe { taken.push(slot.start) };
        }
        span.carved.set(carved);
        let mut free = FreeList(Address(span.free_list.get()));
        for slot in std::iter::from_fn(|| free.pop()).take(reused) {
            // SAFETY: it has just left the span's list.
            unsafe { taken.push(slot) };
        }
        span.free_list.set(free.0.0);
        span.slots_out.set(span.slots_out.get() + count);
        if span.slots_out.get() == slots_per_span(class) {
            shared.partial.pop();
        }
        (taken, count)
    })
}

/// Moves up to `count` slots from `list` back to their spans, and closes spans that fall empty.
pub fn give_back(class: usize, list: &mut FreeList, count: usize) {
    let full = slots_per_span(class);
    CLASSES[class].with(|shared| {
        for slot in std::iter::from_fn(|| list.pop()).take(count).filter_map(Slot::containing) {
            let (span, start) = (slot.span, slot.start);
            let mut free = FreeList(Address(span.free_list.get()));
            // SAFETY: it has just left the caller's list.
            unsafe { free.push(start) };
            span.free_list.set(free.0.0);
            let out = span.slots_out.get();
            span.slots_out.set(out - 1);
            if out == full {
                shared.list(span);
            } else if out == 1 {
                shared.remove_span(span);
            }
        }
    });
}

impl Class {
    fn add_span(&mut self, class: usize) -> Option<&'static Span> {
        self.partial.try_reserve(self.span_count + 1).ok()?;
        let span = pages::open(SMALL_SPAN, GRANULE, Some(class))?.span;
        self.span_count += 1;
        self.list(span);
        Some(span)
    }

    fn list(&mut self, span: &'static Span) {
        span.list_index.set(self.partial.len());
        self.partial.push(span);
    }

    fn remove_span(&mut self, span: &'static Span) {
        let index = span.list_index.get();
        self.partial.swap_remove(index);
        if let Some(moved) = self.partial.get(index) {
            moved.list_index.set(index);
        }
        self.span_count -= 1;
        pages::close(span);
    }
}
