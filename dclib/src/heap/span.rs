//! Spans, and the map that takes any address to its span in two loads.
//!
//! A span is a mapping cut into equal slots. A large block is a span of one slot. Descriptors are
//! recycled but never freed, so looking up a stray address is safe at any time.
#![allow(unsafe_code)]

use super::label::Label;
use crate::base::{
    address::Address,
    os::memory::{GRANULE, Mapping},
};
use std::{
    ops::Deref,
    ptr,
    sync::atomic::{
        AtomicPtr, AtomicU32, AtomicUsize,
        Ordering::{Acquire, Relaxed, Release},
    },
};

/// The length of a span of small slots.
pub const SMALL_SPAN: usize = 256 << 10;
const LEAF_ENTRIES: usize = 1 << 16;
const RECIPROCAL_BITS: u32 = 40;
const LARGE: usize = usize::MAX;

/// An atomic that needs no ordering of its own: a lock, or the page map, publishes it.
#[derive(Default)]
pub struct Word(AtomicUsize);

impl Word {
    #[inline]
    pub fn get(&self) -> usize {
        self.0.load(Relaxed)
    }

    #[inline]
    pub fn set(&self, value: usize) {
        self.0.store(value, Relaxed);
    }
}

#[derive(Default)]
#[repr(C, align(64))]
pub struct Span {
    start: Word,
    slot_size: Word,
    /// Turns an offset into a slot's index with a multiplication. Zero for a large block.
    reciprocal: Word,
    /// How many slots have ever been handed out; the rest have no label yet.
    pub(super) carved: Word,
    class: Word,
    len: Word,
    /// What was asked for, in a large block. A small one has its label in its slot's last bytes.
    large_size: Word,
    large_label: AtomicU32,

    // These belong to whoever holds the class's lock, and have a cache line of their own.
    pub(super) free_list: Word,
    pub(super) slots_out: Word,
    pub(super) list_index: Word,
}

type Leaf = [AtomicPtr<Span>; LEAF_ENTRIES];

/// Covers 48 bits of address. Only the pages in use become resident.
static PAGE_MAP: [AtomicPtr<Leaf>; 1 << 16] = [const { AtomicPtr::new(ptr::null_mut()) }; 1 << 16];

#[inline]
fn map_entry(address: Address) -> Option<&'static AtomicPtr<Span>> {
    let granule = address.0 / GRANULE;
    let leaf = PAGE_MAP.get(granule / LEAF_ENTRIES)?.load(Acquire);
    // SAFETY: a leaf is never unmapped.
    Some(&unsafe { leaf.as_ref() }?[granule % LEAF_ENTRIES])
}

/// Makes room in the page map for `mapping`. Only one thread at a time calls it.
pub fn cover(mapping: &Mapping) -> Option<()> {
    let leaf_of = |address: Address| address.0 / GRANULE / LEAF_ENTRIES;
    for leaf in
        PAGE_MAP.get(leaf_of(mapping.start())..=leaf_of(mapping.start() + (mapping.len() - 1)))?
    {
        if leaf.load(Relaxed).is_null() {
            let entries = Mapping::new(size_of::<Leaf>(), GRANULE)?;
            entries.show_to_leak_checker(true);
            leaf.store(entries.into_raw().pointer(), Release);
        }
    }
    Some(())
}

impl Span {
    /// Takes over a covered mapping, for slots of a class or, without one, for a large block.
    pub(super) fn open(&'static self, mapping: Mapping, class: Option<usize>) {
        let slot_size = class.map_or(mapping.len(), super::classes::slot_size);
        self.len.set(mapping.len());
        self.start.set(mapping.into_raw().0);
        self.slot_size.set(slot_size);
        self.reciprocal.set(class.map_or(0, |_| (1 << RECIPROCAL_BITS) / slot_size + 1));
        self.class.set(class.unwrap_or(LARGE));
        self.carved.set(usize::from(class.is_none()));
        self.large_label.store(Label::FREE.0, Relaxed);
        self.free_list.set(0);
        self.slots_out.set(0);
        self.publish(ptr::from_ref(self).cast_mut());
    }

    pub(super) fn close(&self) -> Mapping {
        self.publish(ptr::null_mut());
        // SAFETY: `open` took it over. A second call finds a length of zero.
        unsafe { Mapping::from_raw(self.start(), self.len.0.swap(0, Relaxed)) }
    }

    fn publish(&self, value: *mut Self) {
        let granules = (0..self.len.get()).step_by(GRANULE);
        for entry in granules.filter_map(|offset| map_entry(self.start() + offset)) {
            entry.store(value, Release);
        }
    }

    #[inline]
    pub fn start(&self) -> Address {
        Address(self.start.get())
    }

    #[inline]
    pub fn class(&self) -> Option<usize> {
        Some(self.class.get()).filter(|&class| class != LARGE)
    }

    /// `index` is below the number of its slots.
    #[inline]
    pub(super) fn slot(&'static self, index: usize) -> Slot {
        let size = self.slot_size.get();
        Slot(SlotPlace { span: self, index, start: self.start() + index * size, size })
    }
}

/// Room for one block, whether or not one is there. Only the heap can make or change one.
#[derive(Clone, Copy)]
pub struct Slot(SlotPlace);

#[derive(Clone, Copy)]
pub struct SlotPlace {
    pub span: &'static Span,
    pub index: usize,
    pub start: Address,
    pub size: usize,
}

impl Deref for Slot {
    type Target = SlotPlace;

    #[inline(always)]
    fn deref(&self) -> &SlotPlace {
        &self.0
    }
}

impl Slot {
    #[inline]
    pub fn containing(address: Address) -> Option<Self> {
        // SAFETY: descriptors are never freed.
        let span: &'static Span = unsafe { map_entry(address)?.load(Acquire).as_ref() }?;
        let index = (address - span.start()).wrapping_mul(span.reciprocal.get()) >> RECIPROCAL_BITS;
        (index < span.carved.get()).then(|| span.slot(index))
    }

    /// The one that lies `count` slots further on, if that has ever been handed out.
    #[inline]
    pub fn later(&self, count: usize) -> Option<Self> {
        let index =
            self.index.checked_add(count).filter(|&index| index < self.span.carved.get())?;
        Some(self.span.slot(index))
    }

    #[inline]
    fn label_cell(&self) -> &AtomicU32 {
        match self.span.class() {
            // SAFETY: the slot is carved, so its last four bytes are a label.
            Some(_) => unsafe { small_label(self.start, self.size) },
            None => &self.span.large_label,
        }
    }

    #[inline]
    pub fn label(&self) -> Label {
        Label(self.label_cell().load(Relaxed))
    }

    #[inline]
    pub(super) fn set_label(&self, label: Label) {
        self.label_cell().store(label.0, Relaxed);
    }

    #[inline]
    pub fn requested_size(&self, label: Label) -> usize {
        match self.span.class() {
            Some(_) => self.size.saturating_sub(label.slack()),
            None => self.span.large_size.get(),
        }
    }

    pub(super) fn set_large_size(&self, size: usize) {
        self.span.large_size.set(size);
    }
}

/// The label also keeps the end of one block from being the start of the next.
///
/// # Safety
/// `start` and `size` are those of a small slot in an open span.
#[inline]
pub unsafe fn small_label<'a>(start: Address, size: usize) -> &'a AtomicU32 {
    // SAFETY: the caller's promise; slot sizes are multiples of 16.
    unsafe { AtomicU32::from_ptr((start + (size - Label::SIZE)).pointer()) }
}
