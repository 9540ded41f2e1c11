//! Changes a snapshot of any size, whether one thread has it or many share it.
//!
//! Threads that share a snapshot use its header atomically, so no `&mut [u8]` can stand for one.
#![allow(unsafe_code)]

use super::{
    slots::escaped,
    small::{BUSY, SmallSnapshot},
};
use crate::base::{
    abi,
    address::Address,
    error::{Code, Error, Result},
    relocation,
};
use hpvm_format::{
    Refusal,
    header::{self, Header, PINNED, SIZE as HEADER_SIZE},
    image::Image,
    symbols,
};
use std::{
    marker::PhantomData,
    mem::offset_of,
    ops::Range,
    sync::atomic::{AtomicU32, Ordering},
};

macro_rules! same_offsets {
    ($($field:ident),*) => {
        const _: () = assert!(
            size_of::<abi::hpvm_dc_header>() == HEADER_SIZE
                $(&& offset_of!(abi::hpvm_dc_header, $field) == offset_of!(Header, $field))*
        );
    };
}
same_offsets!(
    version,
    alignment,
    size,
    fingerprint,
    base,
    root,
    bitmap,
    untracked,
    uses,
    schema_size,
    checksum
);

/// A snapshot that no other thread is changing. Its header has passed its check, it is aligned, and
/// all of its bytes are there.
pub struct SnapshotMut<'a> {
    start: Address,
    /// The fields that never change. The others are read where they lie.
    header: Header,
    bytes: PhantomData<&'a mut [u8]>,
}

/// A snapshot that other threads may be using too.
pub struct SharedSnapshot<'a>(SnapshotMut<'a>);

/// Bytes of the program's that are said to be a snapshot.
pub struct SharedBytes<'a> {
    start: Address,
    len: usize,
    bytes: PhantomData<&'a mut [u8]>,
}

impl<'a> SnapshotMut<'a> {
    /// `bytes` may run on past the snapshot's end.
    #[inline(always)]
    pub fn new(bytes: &'a mut [u8]) -> Result<Self> {
        let truncated = |len: usize, size| Err(Refusal::truncated(len as u64, size).into());
        let len = bytes.len();
        if len < HEADER_SIZE {
            return truncated(len, HEADER_SIZE as u64);
        }
        // SAFETY: a header's worth is there, and the result is kept only if the rest is too.
        let own = unsafe { Self::at(Address::of(bytes.as_mut_ptr())) }?;
        if own.size() <= len { Ok(own) } else { truncated(len, own.header.size) }
    }

    /// Panics if `to` is too short.
    pub fn copy(image: &Image, to: &'a mut [u8]) -> Result<Self> {
        to[..image.bytes.len()].copy_from_slice(image.bytes);
        Self::new(to)
    }

    /// # Safety
    /// `start` has a header's worth of bytes. Before the result is used, the rest is known to follow.
    #[inline(always)]
    unsafe fn at(start: Address) -> Result<Self> {
        let mut header = Header::default();
        let raw = start.pointer::<Header>();
        // Other threads may be changing `base` and `uses`, so those are read under the lock.
        macro_rules! read {
            ($($field:ident),*) => {
                // SAFETY: the caller's promise.
                unsafe { $(header.$field = (&raw const (*raw).$field).read_unaligned();)* }
            };
        }
        read!(magic, version, pointer_size, byte_order, alignment, size, fingerprint, root, bitmap);
        read!(unaligned_slots, symbols, untracked, blocks, marks, classes, schema_size);
        header.check()?;
        header::check_alignment(start.0, header.alignment as usize)?;
        Ok(Self { start, header, bytes: PhantomData })
    }

    #[inline(always)]
    pub fn start(&self) -> Address {
        self.start
    }

    #[inline(always)]
    pub fn size(&self) -> usize {
        self.header.size as usize
    }

    /// Its `base`, `uses`, `flags` and `checksum` are zero.
    #[inline(always)]
    pub fn fixed_header(&self) -> &Header {
        &self.header
    }

    #[inline(always)]
    pub fn image(&self) -> Image<'_> {
        self.image_with(Header { base: self.base().0 as u64, ..self.header })
    }

    #[inline(always)]
    fn image_with(&self, header: Header) -> Image<'_> {
        // SAFETY: all of the snapshot follows its header.
        Image { header, bytes: unsafe { self.start.bytes(self.size()) }, parts: header.parts() }
    }

    /// The address that its pointers assume.
    #[inline(always)]
    pub fn base(&self) -> Address {
        // SAFETY: the header is aligned, and no other thread is changing this field.
        Address(unsafe { (*self.start.pointer::<Header>()).base } as usize)
    }

    #[inline(always)]
    pub fn kernel_refusal(&self) -> Option<Refusal> {
        // SAFETY: as for `base`.
        let flags = unsafe { (*self.start.pointer::<Header>()).flags };
        Header { flags, ..self.header }.kernel_refusal()
    }

    #[inline(always)]
    fn uses(&self) -> &AtomicU32 {
        // SAFETY: the header is aligned, and this field is only used atomically.
        unsafe { AtomicU32::from_ptr(&raw mut (*self.start.pointer::<Header>()).uses) }
    }

    /// For a copy, whose count of uses is its original's.
    pub fn clear_uses(&mut self) {
        self.uses().store(0, Ordering::Relaxed);
    }

    /// Marks it as relocated for good, as a topic's message is. It may then be mapped read-only, since
    /// beginning and ending a use of it write nothing.
    #[inline]
    pub fn pin(&mut self) {
        self.uses().store(PINNED, Ordering::Relaxed);
    }

    /// The values may change from now on.
    #[inline(always)]
    pub fn drop_checksum(&mut self) {
        let header = self.start.pointer::<Header>();
        // SAFETY: the header is aligned, and no other thread is using these fields.
        unsafe { ((*header).flags, (*header).checksum) = (0, 0) };
    }

    /// The objects, which start after the header, and two of the tables that follow them.
    #[inline(always)]
    fn objects_and(&mut self, tables: [Range<usize>; 2]) -> (&mut [u64], [&mut [u64]; 2]) {
        let words = |part: Range<usize>| {
            let first = (self.start + part.start).pointer::<u64>();
            std::ptr::slice_from_raw_parts_mut(first, (part.end - part.start) / size_of::<u64>())
        };
        let [first, second] = tables;
        // SAFETY: the header's check has shown that its parts are aligned, apart, and in the snapshot.
        unsafe {
            (
                &mut *words(HEADER_SIZE..self.header.bitmap as usize),
                [&mut *words(first), &mut *words(second)],
            )
        }
    }

    /// Points each vtable pointer into its class's group, or without `groups` makes it null.
    pub fn set_vtables(&mut self, groups: Option<&[Address]>) -> Result {
        let parts = self.header.parts();
        let (objects, [symbols, classes]) = self.objects_and([parts.symbols, parts.classes]);
        let (objects, symbols) = (bytemuck::cast_slice_mut(objects), symbols.as_chunks_mut().0);
        Ok(symbols::set(
            objects,
            symbols,
            classes.as_chunks_mut().0,
            groups.map(bytemuck::cast_slice),
        )?)
    }

    /// Zeroes the objects' bytes in this range.
    pub fn clear(&mut self, range: Range<usize>) {
        let (objects, _) = self.objects_and([0..0, 0..0]);
        let inside = range.start.wrapping_sub(HEADER_SIZE)..range.end.wrapping_sub(HEADER_SIZE);
        bytemuck::cast_slice_mut::<_, u8>(objects).get_mut(inside).unwrap_or_default().fill(0);
    }

    /// Makes the pointers, other than vtable pointers, assume that the snapshot lies at `new`.
    #[inline(always)]
    pub fn move_pointers(&mut self, new: Address) -> Result {
        let (old, parts) = (self.base(), self.header.parts());
        self.drop_checksum();
        // SAFETY: the header is aligned, and no other thread is using this field.
        unsafe { (*self.start.pointer::<Header>()).base = new.0 as u64 };
        let (objects, [bitmap, unaligned]) =
            self.objects_and([parts.bitmap, parts.unaligned_slots]);
        relocation::relocate(objects, bitmap, unaligned, old, new)
            .map_err(|slot| escaped(&self.image(), slot))
    }

    /// For a device or another process, where this one's vtables mean nothing.
    #[inline(always)]
    pub fn relocate_without_vtables(&mut self, new: Address) -> Result {
        if self.header.symbols > 0 {
            self.set_vtables(None)?;
        }
        self.move_pointers(new)
    }

    /// Takes any process's address and count of uses out of it.
    pub fn put_at_rest(&mut self) -> Result {
        if !self.base().is_null() {
            self.relocate_without_vtables(Address::NULL)?;
        }
        self.drop_checksum();
        self.clear_uses();
        Ok(())
    }
}

impl<'a> SharedSnapshot<'a> {
    /// # Safety
    /// `start` is null or has a header's worth of bytes. If those are a snapshot's header, all of the
    /// snapshot follows for `'a`, writable unless it is pinned. Other threads touch its objects only
    /// during a use of their own, and its header only through libdclib.
    #[inline(always)]
    pub unsafe fn at(start: Address) -> Result<Self> {
        if start.is_null() {
            return Err(Error::new(
                Code::NotASnapshot,
                "the buffer is null, so it is not a snapshot",
            ));
        }
        // SAFETY: the caller's promise.
        unsafe { SnapshotMut::at(start) }.map(Self)
    }

    #[inline(always)]
    pub fn start(&self) -> Address {
        self.0.start
    }

    #[inline(always)]
    pub fn size(&self) -> usize {
        self.0.size()
    }

    #[inline(always)]
    pub fn fingerprint(&self) -> u64 {
        self.0.header.fingerprint
    }

    #[inline(always)]
    pub fn root(&self) -> Address {
        self.0.start + self.0.header.root as usize
    }

    /// For its tables. Its header has only the fields that never change.
    #[inline(always)]
    pub fn image(&self) -> Image<'_> {
        self.0.image_with(self.0.header)
    }

    #[inline(always)]
    pub fn is_pinned(&self) -> bool {
        self.0.uses().load(Ordering::Relaxed) == PINNED && self.0.base() == self.0.start
    }

    /// Under the snapshot's lock, gives `work` the count of uses, and stores the count that it returns.
    #[inline(always)]
    pub fn change_uses(
        &mut self,
        work: impl FnOnce(&mut SnapshotMut<'a>, u32) -> Result<u32>,
    ) -> Result {
        let uses = loop {
            let seen = self.0.uses().fetch_or(BUSY, Ordering::Acquire);
            if seen & BUSY == 0 {
                break seen;
            }
            std::thread::yield_now();
        };
        let result = work(&mut self.0, uses);
        self.0.uses().store(*result.as_ref().unwrap_or(&uses), Ordering::Release);
        result.map(drop)
    }
}

impl<'a> SharedBytes<'a> {
    /// # Safety
    /// `start` is null or has `len` writable bytes for `'a`. Other threads treat them as
    /// `SharedSnapshot::at` says, and change nothing while they are checked.
    pub unsafe fn new(start: Address, len: usize) -> Self {
        Self { start, len: if start.is_null() { 0 } else { len }, bytes: PhantomData }
    }

    pub fn start(&self) -> Address {
        self.start
    }

    /// The small snapshot that they start with, if any. Nothing is known of its objects.
    #[inline(always)]
    pub fn small(&self) -> Option<SmallSnapshot> {
        let size = self.start + offset_of!(Header, size);
        // SAFETY: the promise of `new`. All that the header claims is there.
        unsafe {
            (self.len >= HEADER_SIZE && size.read::<usize>() <= self.len)
                .then(|| SmallSnapshot::at(self.start))?
        }
    }

    /// The snapshot that they start with, if its header is sound and `check` passes it.
    #[inline]
    pub fn checked(&self, check: impl FnOnce(&Image) -> Result) -> Result<SharedSnapshot<'a>> {
        // SAFETY: the promise of `new`.
        let image = Image::new(unsafe { self.start.bytes(self.len) })?;
        check(&image)?;
        header::check_alignment(self.start.0, image.header.alignment as usize)?;
        // A stranger's bytes may claim that their lock is held, so that cannot be waited for.
        if image.header.uses >= BUSY - 1 {
            return Err(Refusal::damaged("it was copied while it was being relocated").into());
        }
        let header = Header { base: 0, uses: 0, flags: 0, checksum: 0, ..image.header };
        Ok(SharedSnapshot(SnapshotMut { start: self.start, header, bytes: PhantomData }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::{relocation::HEADER_WORDS, snapshot::example};
    use bytemuck::cast_slice_mut;

    fn refusal(bytes: &mut [u8]) -> Option<Code> {
        SnapshotMut::new(bytes).err().map(|error| error.code())
    }

    #[test]
    fn bytes_that_are_cut_short_or_misaligned_are_refused() {
        let mut words = example::words();
        let bytes: &mut [u8] = cast_slice_mut(&mut words);
        assert_eq!(refusal(bytes), None);
        assert!((0..bytes.len()).all(|len| refusal(&mut bytes[..len]) == Some(Code::Truncated)));
        let mut room = [0_u64; 32];
        let shifted = &mut cast_slice_mut(&mut room)[1..=bytes.len()];
        shifted.copy_from_slice(bytes);
        assert_eq!(refusal(shifted), Some(Code::Misaligned));
    }

    #[test]
    fn putting_it_at_rest_undoes_relocating_and_pinning() {
        let mut words = example::words();
        let mut snapshot = SnapshotMut::new(cast_slice_mut(&mut words)).unwrap();
        snapshot.pin();
        snapshot.relocate_without_vtables(Address(4096)).unwrap();
        assert_eq!((snapshot.base(), snapshot.image().word(HEADER_SIZE)), (Address(4096), 4240));
        snapshot.put_at_rest().unwrap();
        assert_eq!(words, example::words());
    }

    #[test]
    fn a_pointer_that_leaves_the_objects_is_named() {
        let mut words = example::words();
        words[HEADER_WORDS + 1] = 1 << 20;
        let mut snapshot = SnapshotMut::new(cast_slice_mut(&mut words)).unwrap();
        let error = snapshot.move_pointers(Address(4096)).unwrap_err();
        assert!(error.code() == Code::EscapedPointer && error.message().contains("offset 136"));
    }

    #[test]
    fn threads_change_the_count_one_at_a_time_and_a_failure_leaves_it() {
        let mut words = example::words();
        let start = Address::of(words.as_mut_ptr());
        // SAFETY: the words are a snapshot, which is only used this way until the threads have ended.
        let shared = || unsafe { SharedSnapshot::at(start) }.unwrap();
        let count = || (0..500).for_each(|_| shared().change_uses(|_, uses| Ok(uses + 1)).unwrap());
        std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(count))));
        assert!(shared().change_uses(|_, _| Err(Error::OUT_OF_MEMORY)).is_err());
        assert_eq!(Header::read(bytemuck::cast_slice(&words)).unwrap().uses, 2000);
    }

    #[test]
    fn bytes_that_claim_to_be_locked_are_refused() {
        let mut words = example::words();
        bytemuck::from_bytes_mut::<Header>(cast_slice_mut(&mut words[..HEADER_WORDS])).uses = BUSY;
        // SAFETY: they are the words' own bytes.
        let bytes = unsafe { SharedBytes::new(Address::of(words.as_mut_ptr()), 8 * words.len()) };
        assert_eq!(bytes.checked(|_| Ok(())).err().map(|error| error.code()), Some(Code::Damaged));
    }
}
