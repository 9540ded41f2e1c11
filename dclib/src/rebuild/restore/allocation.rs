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
#[derive(Clone, Copy)]
pub struct Operators {
    pub single: Option<MemoryFunction>,
    pub array: Option<MemoryFunction>,
}

#[derive(Clone, Copy)]
pub enum Allocator {
    Function(MemoryFunction),
    Malloc,
    Heap(Contents),
    /// Constant text, which is shared and never freed.
    Literal,
}

/// Describes a block, and does not own it.
#[derive(Clone, Copy)]
pub struct Allocation {
    pub start: Address,
    pub len: usize,
    align: u32,
    /// The bytes of `new[]`'s own before the start.
    cookie: u32,
    allocator: Allocator,
}

/// Owns blocks, and frees them unless they are handed over.
#[derive(Default)]
pub struct Allocations(Vec<Allocation>);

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

impl Allocation {
    /// # Safety
    /// It is as `Allocations` has described it and has been handed over, and nothing uses it afterwards.
    pub unsafe fn free(&self) {
        let (block, size) =
            (Address(self.start.0 - self.cookie as usize), self.len + self.cookie as usize);
        // SAFETY: it was allocated this way.
        unsafe {
            match self.allocator {
                Allocator::Function(memory) => memory.free(block, size, self.align as usize),
                Allocator::Malloc => libc::free(block.pointer()),
                Allocator::Heap(_) => drop(heap::free(block)),
                Allocator::Literal => {}
            }
        }
    }

    #[inline]
    fn new(
        allocator: Allocator,
        (bytes, spare): (&[u8], usize),
        align: usize,
        count: Option<usize>,
    ) -> Result<Self> {
        let cookie = if count.is_some() { align.max(WORD) } else { 0 };
        let len = bytes.len().saturating_add(spare);
        let size = cookie.saturating_add(len);
        let block = match allocator {
            Allocator::Function(memory) => memory.allocate(size, align),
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
            Allocator::Literal => {
                return Ok(Self {
                    start: literals::intern(bytes)?,
                    len: bytes.len(),
                    align: 1,
                    cookie: 0,
                    allocator,
                });
            }
        };
        if block.is_null() {
            return Err(Error::OUT_OF_MEMORY);
        }
        let start = block + cookie;
        // SAFETY: the block has room for the cookie, which ends with the count, and for the bytes.
        unsafe {
            count.into_iter().for_each(|count| Address(start.0 - WORD).write(count));
            start.pointer::<u8>().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
            if spare > 0 {
                (start + bytes.len()).pointer::<u8>().write_bytes(0, spare);
            }
        }
        Ok(Self { start, len, align: align as u32, cookie: cookie as u32, allocator })
    }
}

impl Allocations {
    pub fn with_capacity(count: usize) -> Result<Self> {
        let mut own = Self::default();
        own.0.try_reserve_exact(count)?;
        Ok(own)
    }

    /// Adds a copy of `bytes`, and `spare` zeros. Given a `count`, it puts that before them as `new[]` does.
    #[inline]
    pub fn add(
        &mut self,
        allocator: Allocator,
        (bytes, spare): (&[u8], usize),
        align: usize,
        count: Option<usize>,
    ) -> Result {
        self.0.push(Allocation::new(allocator, (bytes, spare), align, count)?);
        Ok(())
    }

    /// Takes an index, for a block that is null.
    pub fn add_nothing(&mut self) {
        let (start, allocator) = (Address::NULL, Allocator::Literal);
        self.0.push(Allocation { start, len: 0, align: 1, cookie: 0, allocator });
    }

    #[inline]
    pub fn get(&self, index: usize) -> &Allocation {
        &self.0[index]
    }

    /// It is empty for a literal, which others share.
    #[inline]
    pub fn bytes_mut(&mut self, index: usize) -> &mut [u8] {
        match self.0[index] {
            Allocation { allocator: Allocator::Literal, .. } => &mut [],
            // SAFETY: `self` owns the block, and has filled it.
            Allocation { start, len, .. } => unsafe { start.bytes_mut(len) },
        }
    }

    /// The program owns the blocks from now on.
    pub fn hand_over(mut self) {
        self.0.clear();
    }
}

impl Drop for Allocations {
    fn drop(&mut self) {
        // SAFETY: the graph has not been handed over, so nothing refers to them.
        self.0.iter().for_each(|allocation| unsafe { allocation.free() });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::heap::Block;

    const HEAP: Allocator = Allocator::Heap(Contents::Untyped { align: DEFAULT_ALIGN });

    #[test]
    fn blocks_are_freed_unless_they_are_handed_over() {
        let one_block = || {
            let mut all = Allocations::default();
            all.add(HEAP, (b"text", 0), 1, None).unwrap();
            (*all.get(0), all)
        };
        let (kept, all) = one_block();
        all.hand_over();
        let (dropped, all) = one_block();
        drop(all);
        assert_eq!(Block::containing(kept.start).map(|block| block.size), Some(4));
        assert_eq!(Block::containing(dropped.start), None);
        // SAFETY: it has been handed over.
        unsafe { kept.free() };
    }

    #[test]
    fn an_array_has_its_count_before_it_and_keeps_its_alignment() {
        let mut all = Allocations::default();
        all.add(Allocator::Malloc, (&[7; 192], 0), 64, Some(3)).unwrap();
        let start = all.get(0).start;
        // SAFETY: the cookie lies there.
        assert_eq!((start.0 % 64, unsafe { Address(start.0 - WORD).read::<usize>() }), (0, 3));
        assert_eq!(all.bytes_mut(0), [7; 192]);
    }

    #[test]
    fn equal_literals_are_one_and_cannot_be_changed() {
        let mut all = Allocations::default();
        (0..2).for_each(|_| all.add(Allocator::Literal, (b"name\0", 0), 1, None).unwrap());
        assert_eq!(all.get(0).start, all.get(1).start);
        assert!(all.bytes_mut(0).is_empty());
    }
}
