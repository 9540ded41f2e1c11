//! The buffer being written, shared with the inline code of `writer.h`.

use super::{
    in_use::SnapshotInUse,
    relocated::Relocated,
    task::{Link, Task},
};
use crate::{
    base::{
        abi,
        address::{Address, Offset},
        buffer::Buffer,
        error::{Code, Error, Result, TryGrow},
    },
    types::tables::{Root, Type},
};
use hpvm_format::{
    WORD,
    header::{self, BYTES_PER_BITMAP_WORD, Header, MAX_SIZE, SIZE as HEADER_SIZE},
};
use std::ops::Range;

/// The mask of `aliased` types with which all storage is recorded.
pub const ALL_STORAGE: u64 = u64::MAX;

/// The parts of a snapshot that follow its slots.
pub struct Tables<'a> {
    pub symbols: &'a [[u64; 2]],
    pub classes: &'a [[u64; 2]],
    pub blocks: &'a [[u64; 2]],
    pub marks: &'a [u64],
    pub description: &'a [u8],
}

#[derive(Default)]
#[repr(C)]
pub struct Output {
    /// First, so that generated code and Rust share one pointer.
    pub(super) cursor: abi::hpvm_dc_writer,
    /// The types of the cursor's mask whose storage only a trace wants, and no raw pointer.
    pub only_traced: u64,
    buffer: Option<Buffer>,
    align: usize,
    /// All zero between snapshots.
    slots: Vec<u64>,
    unaligned: Vec<Offset>,
    unaligned_dropped: Vec<Offset>,
    // Their spare capacity holds the items, and the cursor counts them.
    pub(super) tasks: Vec<Task>,
    pub(super) links: Vec<Link>,
}

impl Output {
    pub fn attach(&mut self, buffer: Buffer) {
        self.buffer = Some(buffer);
    }

    pub fn has_buffer(&self) -> bool {
        self.buffer.is_some()
    }

    /// Makes sure that what has been written is not taken for a snapshot.
    pub fn discard(&mut self) {
        if self.used() > 0 {
            *self.header() = Header::default();
        }
    }

    #[inline(always)]
    pub fn detach(&mut self) -> Option<Buffer> {
        self.clear_slots();
        self.cursor.capacity = 0;
        self.buffer.take()
    }

    /// Starts over with an empty header.
    #[inline(always)]
    pub fn restart(&mut self, aliased: u64, align: usize) -> Result {
        self.clear_slots();
        self.follow_buffer()?;
        self.cursor.used = HEADER_SIZE as u64;
        (self.cursor.aliased, self.cursor.large) = (aliased, u64::MAX);
        (self.cursor.task_count, self.cursor.link_count) = (0, 0);
        self.align = align.max(WORD);
        self.unaligned.clear();
        self.unaligned_dropped.clear();
        *self.header() = Header::default();
        Ok(())
    }

    #[inline(always)]
    fn clear_slots(&mut self) {
        let words = header::bitmap_words(self.used());
        match &mut self.slots[..words] {
            [] => {}
            // A small message is spared a call.
            [only] => *only = 0,
            all => all.fill(0),
        }
        self.cursor.used = 0;
    }

    #[inline(always)]
    fn follow_buffer(&mut self) -> Result {
        let buffer = self.buffer.as_ref().ok_or(Error::OUT_OF_MEMORY)?;
        self.cursor.data = buffer.bytes().pointer();
        self.slots.try_grow_to(header::bitmap_words(buffer.capacity()), 0)?;
        self.cursor.bitmap = self.slots.as_mut_ptr();
        self.cursor.capacity = buffer.capacity() as u64;
        Ok(())
    }

    fn header(&mut self) -> &mut Header {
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

    #[inline(always)]
    pub fn bytes(&mut self, at: Offset, len: usize) -> &mut [u8] {
        // SAFETY: the buffer holds `used` bytes, which only this writer touches.
        let all = unsafe { std::slice::from_raw_parts_mut(self.cursor.data.cast(), self.used()) };
        &mut all[at.0..][..len]
    }

    #[inline(always)]
    pub fn load(&self, at: Offset) -> usize {
        // SAFETY: as in `bytes`.
        let all: &[u8] =
            unsafe { std::slice::from_raw_parts(self.cursor.data.cast(), self.used()) };
        all[at.0..][..WORD].first_chunk().map_or(0, |&word| usize::from_ne_bytes(word))
    }

    /// The unsigned integer at this distance from a link's slot. A hook may have given the link another
    /// place than its field's, so what lies outside the buffer is zero.
    pub fn load_beside(&self, link: Link, distance: isize, size: usize) -> usize {
        let at = link.slot.0.wrapping_add_signed(distance);
        if at <= self.used() - size { self.load_integer(Offset(at), size) } else { 0 }
    }

    /// An unsigned one of at most a word.
    pub fn load_integer(&self, at: Offset, size: usize) -> usize {
        // SAFETY: as in `bytes`.
        let all: &[u8] =
            unsafe { std::slice::from_raw_parts(self.cursor.data.cast(), self.used()) };
        all[at.0..][..size].iter().rev().fold(0, |sum, &byte| sum << 8 | usize::from(byte))
    }

    #[inline(always)]
    pub fn store(&mut self, at: Offset, value: usize) {
        self.bytes(at, WORD).copy_from_slice(&value.to_ne_bytes());
    }

    #[inline(always)]
    pub fn point(&mut self, slot: Offset, target: Offset) -> Result {
        self.store(slot, target.0);
        self.mark(slot)
    }

    /// The address that a link's slot still holds.
    #[inline(always)]
    pub fn target(&self, link: Link) -> Address {
        Address(self.load(link.slot))
    }

    #[inline(always)]
    fn bit(&mut self, slot: Offset) -> (&mut u64, u64) {
        (&mut self.slots[slot.0 / BYTES_PER_BITMAP_WORD], 1 << (slot.0 / WORD % 64))
    }

    #[inline(always)]
    pub fn mark(&mut self, slot: Offset) -> Result {
        if !slot.0.is_multiple_of(WORD) {
            return self.mark_unaligned(slot);
        }
        let (word, bit) = self.bit(slot);
        *word |= bit;
        Ok(())
    }

    #[cold]
    #[inline(never)]
    fn mark_unaligned(&mut self, slot: Offset) -> Result {
        self.unaligned.try_push(slot)
    }

    /// Makes `count` slots from `first` on, all null.
    pub fn point_nowhere(&mut self, first: Offset, count: usize) -> Result {
        self.bytes(first, count * WORD).fill(0);
        if !first.0.is_multiple_of(WORD) {
            return (0..count).try_for_each(|index| self.mark_unaligned(first + index * WORD));
        }
        let (mut index, end) = (first.0 / WORD, first.0 / WORD + count);
        while index < end {
            let in_word = (64 - index % 64).min(end - index);
            self.slots[index / 64] |= u64::MAX >> (64 - in_word) << (index % 64);
            index += in_word;
        }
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

    /// What the finished buffer's address must be a multiple of.
    pub fn align(&self) -> usize {
        self.align
    }

    #[inline(always)]
    pub fn require_align(&mut self, align: usize) {
        self.align = self.align.max(align);
    }

    /// What `reserve` will give next.
    #[inline(always)]
    pub fn next_offset(&self, align: usize) -> Offset {
        Offset((self.used() + align - 1) & !(align - 1))
    }

    /// Room for `count` objects. The caller writes all of their bytes.
    #[inline(always)]
    pub fn reserve(&mut self, count: usize, size: usize, align: usize) -> Result<Offset> {
        self.require_align(align);
        self.reserve_at_multiple(count, size, align)
    }

    /// The same, but null for no objects.
    #[inline]
    pub fn reserve_unless_empty(
        &mut self,
        count: usize,
        size: usize,
        align: usize,
    ) -> Result<Offset> {
        if count == 0 { Ok(Offset::NULL) } else { self.reserve(count, size, align) }
    }

    /// Room for a block, which has a word of its own even if it is empty.
    #[inline(always)]
    pub fn reserve_block(&mut self, len: usize, align: usize) -> Result<Offset> {
        self.reserve(1, len.max(1), align)
    }

    /// Precedes what a program may pass to `free` or `realloc`. glibc takes the word for a size, and
    /// stops at zero where any other value might corrupt its heap.
    pub fn add_guard_word(&mut self) -> Result {
        self.reserve(1, 1, WORD).map(drop)
    }

    /// Like `reserve`, but aligns only the offset and asks nothing of the buffer's address.
    #[inline(always)]
    pub fn reserve_at_multiple(
        &mut self,
        count: usize,
        size: usize,
        align: usize,
    ) -> Result<Offset> {
        let (used, len) = (self.used(), count.saturating_mul(size));
        let Offset(at) = self.next_offset(align);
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
    #[inline(never)]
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
    pub fn records_all_storage(&self) -> bool {
        self.aliased() & !self.only_traced == ALL_STORAGE
    }

    /// The mask of the types whose storage is recorded, because a raw pointer may lead into it.
    #[inline]
    pub fn aliased(&self) -> u64 {
        self.cursor.aliased
    }

    /// From now on an array of more bytes than this is left to the worklist.
    #[inline]
    pub fn set_large(&mut self, bytes: usize) {
        self.cursor.large = bytes as u64;
    }

    #[inline]
    pub fn is_large(&self, task: Task) -> bool {
        task.len() as u64 > self.cursor.large
    }

    pub fn has_room(&self, len: usize) -> bool {
        self.used() + len <= self.cursor.capacity as usize
    }

    pub(super) fn is_within_capacity(&self, at: Offset, len: usize) -> bool {
        at.0.checked_add(len).is_some_and(|end| end <= self.cursor.capacity as usize)
    }

    /// All that has been written, with its marks.
    pub fn words_and_bitmap(&mut self) -> (&mut [u64], &[u64]) {
        // SAFETY: the buffer is aligned and holds `used` bytes, which only this writer touches.
        let words =
            unsafe { std::slice::from_raw_parts_mut(self.cursor.data.cast(), self.used() / WORD) };
        (words, &self.slots[..header::bitmap_words(self.used())])
    }

    pub(super) fn raw_slots(&mut self) -> *mut u64 {
        self.cursor.bitmap
    }

    pub(super) fn own_slots(&self) -> &[u64] {
        &self.slots
    }

    /// Makes this output, which has no buffer, write `slice` into another's `data` and reserve from `room`.
    ///
    /// # Safety
    /// Both are reserved and this thread's alone. The slice points to nothing that has pointers, and
    /// needs no callback: only inline code marks slots rightly here.
    pub(super) unsafe fn borrow(
        &mut self,
        data: Address,
        slice: Task,
        room: Range<usize>,
    ) -> Result {
        // A word of marks may be shared with a neighbour, so they are gathered here first.
        self.slots.clear();
        self.slots.try_grow_to(header::bitmap_words(slice.len()) + 1, 0)?;
        let cursor = &mut self.cursor;
        cursor.bitmap = self.slots.as_mut_ptr().wrapping_sub(slice.at.0 / BYTES_PER_BITMAP_WORD);
        (cursor.data, cursor.large) = (data.pointer(), u64::MAX);
        (cursor.used, cursor.capacity) = (room.start as u64, room.end as u64);
        Ok(())
    }

    pub fn set_aliased(&mut self, aliased: u64) {
        self.cursor.aliased = aliased;
    }

    #[inline]
    pub fn is_aliased(&self, ty: Type) -> bool {
        (self.aliased() & !self.only_traced) >> (ty.fingerprint() % 64) & 1 != 0
    }

    /// Whether a raw pointer or a trace may ask where storage of this type went.
    #[inline(always)]
    pub fn is_noted(&self, ty: Type) -> bool {
        self.aliased() >> (ty.fingerprint() % 64) & 1 != 0
    }

    /// # Safety
    /// `part` is reserved, and `from` has as many bytes.
    #[inline(always)]
    unsafe fn fill_part<T>(&mut self, part: Range<usize>, from: *const T) {
        let to = self.address(Offset(part.start)).pointer::<u8>();
        // SAFETY: the caller's promise. A small message is spared some calls.
        unsafe {
            match part.end - part.start {
                0 => {}
                WORD => to.copy_from_nonoverlapping(from.cast(), WORD),
                len => to.copy_from_nonoverlapping(from.cast(), len),
            }
        }
    }

    /// Appends the tables and writes the header. `untracked` pointers have kept their bits.
    #[inline(always)]
    pub fn finish(
        &mut self,
        root: Root,
        root_at: Offset,
        untracked: u64,
        tables: Tables,
    ) -> Result {
        if !self.unaligned.is_empty() {
            self.sort_unaligned();
        }
        let Tables { symbols, classes, blocks, marks, description } = tables;
        let header = Header {
            magic: header::MAGIC,
            version: header::VERSION,
            pointer_size: size_of::<Address>() as u8,
            byte_order: header::LITTLE_ENDIAN,
            fingerprint: root.fingerprint(),
            root: root_at.0 as u64,
            untracked,
            bitmap: self.cursor.used,
            unaligned_slots: self.unaligned.len() as u64,
            symbols: symbols.len() as u64,
            classes: classes.len() as u64,
            blocks: blocks.len() as u64,
            marks: marks.len() as u64,
            schema_size: description.len() as u64,
            alignment: self.align as u32,
            ..Header::default()
        };
        let parts = header.parts();
        let size = parts.schema.start + header::padded_schema_size(description.len());
        if size > self.cursor.capacity as usize {
            self.grow(size)?;
        }
        // SAFETY: there is room, and each part is as long as its list of plain words or bytes.
        unsafe {
            self.fill_part(size - 2 * WORD..size, &[0u64; 2]);
            self.fill_part(parts.bitmap, self.slots.as_ptr());
            self.fill_part(parts.unaligned_slots, self.unaligned.as_ptr());
            self.fill_part(parts.symbols, symbols.as_ptr());
            self.fill_part(parts.classes, classes.as_ptr());
            self.fill_part(parts.blocks, blocks.as_ptr());
            self.fill_part(parts.marks, marks.as_ptr());
            self.fill_part(parts.schema, description.as_ptr());
        }
        let buffer = self.buffer.as_mut().ok_or(Error::OUT_OF_MEMORY)?;
        buffer.align(size, self.align)?;
        self.cursor.data = buffer.bytes().pointer();
        *self.header() = Header { size: size as u64, ..header };
        Ok(())
    }

    /// After `finish`.
    pub fn finished(&mut self) -> Result<&mut [u8]> {
        let size = self.header().size as usize;
        Ok(&mut self.buffer.as_mut().ok_or(Error::OUT_OF_MEMORY)?.as_bytes_mut()[..size])
    }

    /// After `finish`.
    pub fn relocated(&mut self) -> Result<Relocated<'_>> {
        Relocated::new(self.finished()?)
    }

    /// In place of `finish`: puts a copy of `snapshot` over what has been written.
    pub fn replace_with(&mut self, snapshot: &SnapshotInUse) -> Result {
        let result = snapshot.copy_to(self.buffer.as_mut().ok_or(Error::OUT_OF_MEMORY)?);
        self.follow_buffer().and(result)
    }

    #[cold]
    fn sort_unaligned(&mut self) {
        self.unaligned.sort_unstable();
        self.unaligned.dedup();
        self.unaligned_dropped.sort_unstable();
        self.unaligned.retain(|slot| self.unaligned_dropped.binary_search(slot).is_err());
    }
}
