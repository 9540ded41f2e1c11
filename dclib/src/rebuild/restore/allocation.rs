//! The blocks of a new graph, each from the allocator that will free it.
#![allow(unsafe_code)]

use crate::{
    base::{
        address::Address,
        error::{Error, Result},
        literals,
    },
    heap::{self, Contents, DEFAULT_ALIGN},
    types::revival::MemoryFunction,
};
use hpvm_format::WORD;

/// The caller's `new` and `new[]`. In C it has none.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Operators {
    pub single: Option<MemoryFunction>,
    pub array: Option<MemoryFunction>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Allocator {
    /// The caller's `new`, which needs no size to free.
    New(MemoryFunction),
    Function(MemoryFunction),
    Malloc,
    Heap(Contents),
    /// Constant text, which is shared and never freed.
    Literal,
}

/// How a block is allocated.
#[derive(Clone, Copy, PartialEq)]
pub struct Choice {
    pub allocator: Allocator,
    pub align: u32,
    /// Whether `new[]` keeps the count before it.
    pub has_cookie: bool,
}

/// Describes a block, and does not own it.
#[derive(Clone, Copy)]
pub struct Allocation {
    pub start: Address,
    pub len: usize,
    pub choice: Choice,
}

/// Owns blocks, and frees them unless they are handed over.
#[derive(Default)]
pub struct Allocations {
    /// Most blocks can be freed by their address alone. It is inverted, so that a leak checker does
    /// not take a list that is kept for an owner.
    by_new: (Vec<usize>, Option<MemoryFunction>),
    by_malloc: Vec<usize>,
    by_heap: Vec<usize>,
    others: Vec<Allocation>,
}

impl Operators {
    /// Whether the program is linked with `dclib-new`.
    pub fn are_tracked(self) -> bool {
        self.array.is_some_and(|memory| {
            let probe = memory.allocate(1, 1);
            let is_tracked = heap::Slot::containing(probe).is_some();
            if !probe.is_null() {
                // SAFETY: it has just been allocated.
                unsafe { memory.free(probe, 1, 1) };
            }
            is_tracked
        })
    }
}

impl Choice {
    pub fn new(allocator: Allocator, align: usize, has_cookie: bool) -> Self {
        Self { allocator, align: align as u32, has_cookie }
    }

    /// The caller's `new`, if this is no more than that.
    #[inline(always)]
    pub fn usual(&self) -> Option<MemoryFunction> {
        match self.allocator {
            Allocator::New(memory) if self.align as usize <= USUAL_ALIGN => Some(memory),
            _ => None,
        }
    }

    /// The bytes of `new[]`'s own before the start.
    #[inline(always)]
    fn cookie(&self) -> usize {
        if self.has_cookie { (self.align as usize).max(WORD) } else { 0 }
    }

    /// Null if memory has run out.
    #[inline(always)]
    fn allocate(&self, size: usize) -> Address {
        let align = self.align as usize;
        match self.allocator {
            Allocator::New(memory) | Allocator::Function(memory) => memory.allocate(size, align),
            // SAFETY: they only allocate.
            Allocator::Malloc => Address::of(unsafe {
                if align <= DEFAULT_ALIGN {
                    libc::malloc(size.max(1))
                } else {
                    libc::memalign(align, size.max(1))
                }
            }),
            Allocator::Heap(contents) => {
                heap::allocate(size, align, contents, false).unwrap_or_default()
            }
            Allocator::Literal => Address::NULL,
        }
    }
}

impl Allocation {
    /// # Safety
    /// `Allocations` has made it this way and has handed it over, and nothing uses it afterwards.
    #[inline]
    pub unsafe fn free(&self) {
        let (cookie, align) = (self.choice.cookie(), self.choice.align as usize);
        let block = Address(self.start.0 - cookie);
        // SAFETY: it was allocated this way.
        unsafe {
            match self.choice.allocator {
                Allocator::New(memory) | Allocator::Function(memory) => {
                    memory.free(block, self.len + cookie, align)
                }
                Allocator::Malloc => libc::free(block.pointer()),
                Allocator::Heap(_) => heap::free(block).unwrap_or(()),
                Allocator::Literal => {}
            }
        }
    }
}

/// Every `new` gives this much without being asked.
const USUAL_ALIGN: usize = WORD;

impl Allocations {
    /// `Allocator::New` must be of these operators.
    pub fn new(operators: Operators) -> Self {
        let (by_malloc, by_heap, others) = Default::default();
        Self { by_new: (Vec::new(), operators.single), by_malloc, by_heap, others }
    }

    /// Gives a copy of `bytes` from `memory`, which `Choice::usual` has given.
    #[inline(always)]
    pub fn add_usual(&mut self, memory: MemoryFunction, bytes: &[u8]) -> Result<Address> {
        let list = &mut self.by_new.0;
        if list.len() == list.capacity() {
            list.try_reserve(1)?;
        }
        let start = memory.allocate(bytes.len(), USUAL_ALIGN);
        if start.is_null() {
            return Err(Error::OUT_OF_MEMORY);
        }
        list.push(!start.0);
        // SAFETY: the block has room for them.
        unsafe { start.pointer::<u8>().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        Ok(start)
    }

    /// Gives a copy of `bytes`, with `spare` zeros after them. A cookie gets `count`.
    pub fn add(
        &mut self,
        choice: &Choice,
        (bytes, spare): (&[u8], usize),
        count: usize,
    ) -> Result<Address> {
        let list = match choice.allocator {
            Allocator::Literal => return literals::intern(bytes),
            _ if choice.has_cookie => None,
            Allocator::New(_) if choice.usual().is_some() => Some(&mut self.by_new.0),
            Allocator::Malloc => Some(&mut self.by_malloc),
            Allocator::Heap(_) => Some(&mut self.by_heap),
            Allocator::New(_) | Allocator::Function(_) => None,
        };
        // The room comes first, so that a failure leaks nothing.
        let list = match list {
            Some(list) => list.try_reserve(1).map(|()| Some(list))?,
            None => self.others.try_reserve(1).map(|()| None)?,
        };
        let (cookie, len) = (choice.cookie(), bytes.len().saturating_add(spare));
        let block = choice.allocate(cookie.saturating_add(len));
        if block.is_null() {
            return Err(Error::OUT_OF_MEMORY);
        }
        let start = block + cookie;
        match list {
            Some(list) => list.push(!start.0),
            None => self.others.push(Allocation { start, len, choice: *choice }),
        }
        // SAFETY: the block has room for the cookie, which ends with the count, and for the bytes.
        unsafe {
            if choice.has_cookie {
                Address(start.0 - WORD).write(count);
            }
            start.pointer::<u8>().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
            if spare > 0 {
                (start + bytes.len()).pointer::<u8>().write_bytes(0, spare);
            }
        }
        Ok(start)
    }

    /// The program owns the blocks from now on. Gives how many entries it keeps room for.
    #[inline]
    pub fn hand_over(&mut self) -> usize {
        if self.others.capacity() > 0 {
            self.others = Vec::new();
        }
        let lists = [&mut self.by_new.0, &mut self.by_malloc, &mut self.by_heap];
        lists.into_iter().fold(0, |room, list| {
            list.clear();
            room + list.capacity()
        })
    }
}

impl Drop for Allocations {
    #[inline]
    fn drop(&mut self) {
        let block = |inverted: &usize| Address(!inverted);
        // SAFETY: the graph has not been handed over, so nothing refers to them.
        unsafe {
            if let (list, Some(memory)) = &self.by_new {
                list.iter().for_each(|own| memory.free(block(own), 0, USUAL_ALIGN));
            }
            self.by_malloc.iter().for_each(|own| libc::free(block(own).pointer()));
            self.by_heap.iter().for_each(|own| heap::free(block(own)).unwrap_or(()));
            self.others.iter().for_each(|own| own.free());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::heap::Block;

    #[test]
    fn blocks_are_freed_unless_they_are_handed_over() {
        let heap = Allocator::Heap(Contents::Untyped { align: DEFAULT_ALIGN });
        for has_cookie in [false, true] {
            let choice = Choice::new(heap, 1, has_cookie);
            let one_block = || {
                let mut all = Allocations::default();
                (all.add(&choice, (b"text", 0), 4).unwrap(), all)
            };
            let (kept, mut all) = one_block();
            all.hand_over();
            drop(all);
            let (dropped, all) = one_block();
            drop(all);
            assert_eq!(Block::containing(kept).map(|block| block.size), Some(4 + choice.cookie()));
            assert_eq!(Block::containing(dropped), None);
            // SAFETY: it has been handed over.
            unsafe { Allocation { start: kept, len: 4, choice }.free() };
        }
    }

    #[test]
    fn an_array_has_its_count_before_it_and_keeps_its_alignment() {
        let mut all = Allocations::default();
        let start = all.add(&Choice::new(Allocator::Malloc, 64, true), (&[7; 192], 0), 3).unwrap();
        // SAFETY: the cookie and the bytes lie there.
        let (count, bytes) = unsafe { (Address(start.0 - WORD).read::<usize>(), start.bytes(192)) };
        assert_eq!((start.0 % 64, count, bytes), (0, 3, &[7; 192][..]));
    }

    #[test]
    fn equal_literals_are_one() {
        let (mut all, choice) = (Allocations::default(), Choice::new(Allocator::Literal, 1, false));
        let [first, second] = [(); 2].map(|()| all.add(&choice, (b"name\0", 0), 5).unwrap());
        assert_eq!(first, second);
    }
}
