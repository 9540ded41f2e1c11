//! The buffer being written and the worklists, shared with the inline code of `writer.h`.
#![allow(unsafe_code)]

use crate::{
    abi,
    buffer::Buffer,
    error::{Code, Error, Result, TryGrow},
    format::{self, BYTES_PER_BITMAP_WORD, HEADER_SIZE, Header, MAX_SIZE, WORD},
    schema::Type,
    units::{Address, Offset},
};

/// Live objects of the user's that have their place in the buffer: an `hpvm_dc_task`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Task {
    pub ty: Type,
    pub at: Offset,
    pub from: Address,
    pub count: usize,
}

/// A pointer whose slot still holds the original address: an `hpvm_dc_link`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Link {
    /// The pointer's own type, which stands for its field.
    pub site: Type,
    pub slot: Offset,
}

const _: () = assert!(size_of::<Task>() == size_of::<abi::hpvm_dc_task>());
const _: () = assert!(size_of::<Link>() == size_of::<abi::hpvm_dc_link>());

#[derive(Default)]
#[repr(C)]
pub struct Output {
    /// First, so that generated code and Rust share one pointer.
    cursor: abi::hpvm_dc_writer,
    buffer: Option<Buffer>,
    /// That the finished buffer's address needs.
    pub align: usize,
    /// All zero between snapshots.
    slots: Vec<u64>,
    unaligned: Vec<Offset>,
    unaligned_dropped: Vec<Offset>,
    // Their spare capacity holds the items, and the cursor counts them.
    tasks: Vec<Task>,
    links: Vec<Link>,
}

/// Doubles a worklist whose `count` items lie in `store`'s capacity.
fn grow_list<T, C>(store: &mut Vec<T>, count: u64) -> Result<(*mut C, u64)> {
    // SAFETY: the first `count` items were written, and need no drop.
    unsafe { store.set_len(count as usize) };
    store.try_reserve(store.len().max(256))?;
    Ok((store.as_mut_ptr().cast(), store.capacity() as u64))
}

impl Output {
    pub fn attach(&mut self, buffer: Buffer) {
        self.buffer = Some(buffer);
    }

    pub fn detach(&mut self) -> Option<Buffer> {
        self.clear_slots();
        self.cursor.capacity = 0;
        self.buffer.take()
    }

    /// Starts over with an empty header.
    #[inline]
    pub fn restart(&mut self, aliased: u64, align: usize) -> Result {
        self.clear_slots();
        self.follow_buffer()?;
        self.cursor.used = HEADER_SIZE as u64;
        self.cursor.aliased = aliased;
        (self.cursor.task_count, self.cursor.link_count) = (0, 0);
        self.align = align.max(WORD);
        self.unaligned.clear();
        self.unaligned_dropped.clear();
        *self.header() = Header::default();
        Ok(())
    }

    fn clear_slots(&mut self) {
        let words = format::bitmap_words(self.used());
        if words > 0 {
            self.slots[..words].fill(0);
        }
        self.cursor.used = 0;
    }

    #[inline]
    fn follow_buffer(&mut self) -> Result {
        let buffer = self.buffer.as_ref().ok_or(Error::OUT_OF_MEMORY)?;
        self.cursor.data = buffer.bytes().pointer();
        self.slots.try_grow_to(format::bitmap_words(buffer.capacity()), 0)?;
        self.cursor.slots = self.slots.as_mut_ptr();
        self.cursor.capacity = buffer.capacity() as u64;
        Ok(())
    }

    pub fn header(&mut self) -> &mut Header {
        assert!(self.cursor.capacity >= HEADER_SIZE as u64);
        // SAFETY: the buffer is aligned and holds a header, for which any bytes are valid.
        unsafe { &mut *self.cursor.data.cast() }
    }

    #[inline]
    pub fn used(&self) -> usize {
        self.cursor.used as usize
    }

    /// Where `at` lies until space is next reserved.
    pub fn address(&self, at: Offset) -> Address {
        Address::of(self.cursor.data) + at.0
    }

    #[inline]
    pub fn bytes(&mut self, at: Offset, len: usize) -> &mut [u8] {
        // SAFETY: the buffer holds `used` bytes, which only this writer touches.
        let all = unsafe { std::slice::from_raw_parts_mut(self.cursor.data.cast(), self.used()) };
        &mut all[at.0..][..len]
    }

    #[inline]
    pub fn load(&mut self, at: Offset) -> usize {
        self.bytes(at, WORD).first_chunk().map_or(0, |&word| usize::from_ne_bytes(word))
    }

    #[inline]
    pub fn store(&mut self, at: Offset, value: usize) {
        self.bytes(at, WORD).copy_from_slice(&value.to_ne_bytes());
    }

    #[inline]
    pub fn point(&mut self, slot: Offset, target: Offset) -> Result {
        self.store(slot, target.0);
        self.mark(slot)
    }

    #[inline]
    fn bit(&mut self, slot: Offset) -> (&mut u64, u64) {
        (&mut self.slots[slot.0 / BYTES_PER_BITMAP_WORD], 1 << (slot.0 / WORD % 64))
    }

    #[inline]
    pub fn mark(&mut self, slot: Offset) -> Result {
        if !slot.0.is_multiple_of(WORD) {
            return self.unaligned.try_push(slot);
        }
        let (word, bit) = self.bit(slot);
        *word |= bit;
        Ok(())
    }

    /// For good: a slot is not marked again afterwards.
    pub fn unmark(&mut self, slot: Offset) -> Result {
        if !slot.0.is_multiple_of(WORD) {
            return self.unaligned_dropped.try_push(slot);
        }
        let (word, bit) = self.bit(slot);
        *word &= !bit;
        Ok(())
    }

    pub fn is_marked(&mut self, aligned_slot: Offset) -> bool {
        let (word, bit) = self.bit(aligned_slot);
        *word & bit != 0
    }

    /// Room for `count` objects. The caller writes all of their bytes.
    #[inline]
    pub fn reserve(&mut self, count: usize, size: usize, align: usize) -> Result<Offset> {
        self.align = self.align.max(align);
        self.reserve_at_multiple(count, size, align)
    }

    /// Like `reserve`, but aligns only the offset and asks nothing of the buffer's address.
    #[inline]
    pub fn reserve_at_multiple(
        &mut self,
        count: usize,
        size: usize,
        align: usize,
    ) -> Result<Offset> {
        let (used, len) = (self.used(), count.saturating_mul(size));
        let at = (used + align - 1) & !(align - 1);
        let end = at.saturating_add(len).saturating_add(WORD - 1) & !(WORD - 1);
        if end > self.cursor.capacity as usize {
            self.grow(end)?;
        }
        self.cursor.used = end as u64;
        if at > used {
            self.bytes(Offset(used), at - used).fill(0);
        }
        if len % WORD != 0 {
            self.store(Offset(end - WORD), 0);
        }
        Ok(Offset(at))
    }

    #[cold]
    fn grow(&mut self, needed: usize) -> Result {
        if needed > MAX_SIZE {
            return Err(Error::new(
                Code::BadObject,
                "the snapshot would pass the limit of 16 TiB; an object in the graph is probably \
                 uninitialized or already destroyed",
            ));
        }
        let used = self.used();
        self.buffer.as_mut().ok_or(Error::OUT_OF_MEMORY)?.grow(used, needed)?;
        self.follow_buffer()
    }

    #[inline]
    pub fn aliased(&self) -> u64 {
        self.cursor.aliased
    }

    pub fn set_aliased(&mut self, aliased: u64) {
        self.cursor.aliased = aliased;
    }

    #[inline]
    pub fn is_aliased(&self, ty: Type) -> bool {
        self.aliased() >> (ty.raw().fingerprint % 64) & 1 != 0
    }

    #[inline]
    pub fn task_count(&self) -> usize {
        self.cursor.task_count as usize
    }

    #[inline]
    pub fn push_task(&mut self, task: Task) -> Result {
        let cursor = &mut self.cursor;
        if cursor.task_count == cursor.task_capacity {
            (cursor.tasks, cursor.task_capacity) = grow_list(&mut self.tasks, cursor.task_count)?;
        }
        // SAFETY: there is room for one more.
        unsafe { cursor.tasks.cast::<Task>().add(cursor.task_count as usize).write(task) };
        cursor.task_count += 1;
        Ok(())
    }

    /// The newest task, unless only `floor` are left.
    #[inline]
    pub fn pop_task(&mut self, floor: usize) -> Option<Task> {
        (self.task_count() > floor).then(|| {
            self.cursor.task_count -= 1;
            // SAFETY: it was pushed, here or by generated code.
            unsafe { self.cursor.tasks.cast::<Task>().add(self.task_count()).read() }
        })
    }

    pub fn push_link(&mut self, link: Link) -> Result {
        let cursor = &mut self.cursor;
        if cursor.link_count == cursor.link_capacity {
            (cursor.links, cursor.link_capacity) = grow_list(&mut self.links, cursor.link_count)?;
        }
        // SAFETY: there is room for one more.
        unsafe { cursor.links.cast::<Link>().add(cursor.link_count as usize).write(link) };
        cursor.link_count += 1;
        Ok(())
    }

    #[inline]
    pub fn pop_link(&mut self) -> Option<Link> {
        self.cursor.link_count = self.cursor.link_count.checked_sub(1)?;
        // SAFETY: it was pushed, here or by generated code.
        Some(unsafe {
            self.cursor.links.cast::<Link>().add(self.cursor.link_count as usize).read()
        })
    }

    /// Appends the tables, and fills in the header's account of the layout.
    #[inline]
    pub fn finish(&mut self, symbols: &[u64], classes: &[u64]) -> Result {
        if !self.unaligned.is_empty() {
            self.unaligned.sort_unstable();
            self.unaligned.dedup();
            self.unaligned_dropped.sort_unstable();
            self.unaligned.retain(|slot| self.unaligned_dropped.binary_search(slot).is_err());
        }
        let objects_end = self.used();
        let words = format::bitmap_words(objects_end);
        let mut at =
            self.reserve(words + self.unaligned.len() + symbols.len() + classes.len(), WORD, WORD)?;
        let (size, align, unaligned_slots) = (self.used(), self.align, self.unaligned.len() as u64);
        // SAFETY: an offset is one word.
        let unaligned = unsafe {
            std::slice::from_raw_parts(self.unaligned.as_ptr().cast(), self.unaligned.len())
        };
        for table in [&self.slots[..words], unaligned, symbols, classes]
            .into_iter()
            .filter(|table| !table.is_empty())
        {
            // SAFETY: the room has just been reserved, and is aligned.
            unsafe {
                self.address(at)
                    .pointer::<u64>()
                    .copy_from_nonoverlapping(table.as_ptr(), table.len())
            };
            at = at + size_of_val(table);
        }
        let buffer = self.buffer.as_mut().ok_or(Error::OUT_OF_MEMORY)?;
        buffer.align(size, align)?;
        self.cursor.data = buffer.bytes().pointer();
        let header = self.header();
        (header.size, header.bitmap) = (size as u64, objects_end as u64);
        (header.alignment, header.unaligned_slots) = (align as u32, unaligned_slots);
        header.symbols = (symbols.len() / crate::symbols::ENTRY_WORDS) as u64;
        Ok(())
    }
}
