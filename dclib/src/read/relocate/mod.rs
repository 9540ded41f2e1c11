//! Makes a buffer's pointers right for where it lies, and takes the address out of them again.
//! Neither step needs to know a type.
#![allow(unsafe_code)]

mod pinned;
mod small;

pub use small::Small;

use crate::{
    base::{
        abi,
        address::{Address, Offset},
        error::{Code, Error, Result, TryGrow},
        os::lock::{Lock, survive_forks},
        relocation::Shift,
        snapshot_ranges, threads,
    },
    read::validate::{self, Known, Options},
    types::{tables::Root, vtables},
};
use hpvm_format::{
    Refusal, WORD,
    header::{self, BYTES_PER_BITMAP_WORD, Header, SIZE as HEADER_SIZE},
    image::{Image, Symbol},
    schema::{Description, TypeId},
};
use std::{
    mem::offset_of,
    ops::Range,
    sync::{
        Mutex,
        atomic::{AtomicU32, AtomicU64, AtomicUsize, Ordering},
    },
};

const BUSY: u32 = 1 << 31;
const HEADER_WORDS: usize = HEADER_SIZE / WORD;

/// Fingerprints of roots in which no use can make a pointer appear, each at its own remainder.
static SETTLED: [AtomicU64; 64] = [const { AtomicU64::new(0) }; 64];

#[inline]
fn settled_at(fingerprint: u64) -> &'static AtomicU64 {
    &SETTLED[fingerprint as usize % SETTLED.len()]
}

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

/// The buffers that some thread is opening or closing. A stranger's bytes may claim that their own
/// lock is held, so that cannot be waited for.
static OPENING: Lock<Vec<Address>> = Lock::new(Vec::new());

survive_forks!(OPENING);

fn alone<T>(start: Address, work: impl FnOnce() -> Result<T>) -> Result<T> {
    struct Entered(Address);
    impl Drop for Entered {
        fn drop(&mut self) {
            OPENING.with(|all| all.retain(|&other| other != self.0));
        }
    }
    while !OPENING.with(|all| {
        if all.contains(&start) { Ok(false) } else { all.try_push(start).map(|()| true) }
    })? {
        std::thread::yield_now();
    }
    let _entered = Entered(start);
    work()
}

/// Validates the snapshot at `start` and begins a view of it. Gives the root's address.
///
/// # Safety
/// `start` is null or has `size` writable bytes, which nothing changes meanwhile.
pub unsafe fn open(start: Address, size: usize, root: Root, options: Options) -> Result<Address> {
    alone(start, || {
        // SAFETY: the caller's promise.
        let image = Image::new(unsafe { start.bytes(if start.is_null() { 0 } else { size }) })?;
        options.check_size(&image.header)?;
        validate::validate(&image, root, options.trust)?;
        if image.header.uses >= BUSY - 1 {
            return Err(Refusal::damaged("it was copied while it was being relocated").into());
        }
        let landed = Landed { start, header: image.header };
        landed.locked(|uses| {
            // Whatever the header claims, no vtable pointer is taken on trust.
            let is_in_use = landed.base() == start;
            landed.drop_checksum();
            if is_in_use { landed.set_vtables(true) } else { landed.rebase(start) }?;
            Ok(if is_in_use { uses + 1 } else { 1 })
        })?;
        snapshot_ranges::add(start, landed.header.size as usize);
        Ok(start + landed.header.root as usize)
    })
}

/// A buffer whose header has passed its check.
pub struct Landed {
    start: Address,
    header: Header,
}

impl Landed {
    /// # Safety
    /// `start` is null or points to a header's worth of bytes; if those are a snapshot's header,
    /// all of the snapshot follows, writable.
    #[inline(always)]
    pub unsafe fn at(start: Address) -> Result<Self> {
        if start.is_null() {
            return Err(Error::new(
                Code::NotASnapshot,
                "the buffer is null, so it is not a snapshot",
            ));
        }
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
        Ok(Self { start, header })
    }

    /// It must be gone before the objects are changed.
    fn image(&self) -> Image<'_> {
        // SAFETY: all of the snapshot follows its header.
        let bytes = unsafe { self.start.bytes(self.header.size as usize) };
        Image { header: self.header, bytes, parts: self.header.parts() }
    }

    /// Like `begin_use`, and `end_view` ends it. Meanwhile, freeing a part of it is stopped.
    pub fn begin_view(&self, root: Root) -> Result<Address> {
        let object = alone(self.start, || self.begin_use(root))?;
        snapshot_ranges::add(self.start, self.header.size as usize);
        Ok(object)
    }

    pub fn end_view(&self) -> Result {
        snapshot_ranges::remove(self.start, self.header.size as usize);
        alone(self.start, || self.end_use())
    }

    /// Takes any other process's address and count of uses out of a buffer that nothing is using.
    pub fn put_at_rest(&self) -> Result {
        if !self.base().is_null() {
            self.rebase(Address::NULL)?;
        }
        self.drop_checksum();
        // SAFETY: the header is aligned, and nothing is using it.
        unsafe { (*self.start.pointer::<Header>()).uses = 0 };
        Ok(())
    }

    /// Starts a use, and gives the root's address.
    #[inline(always)]
    pub fn begin_use(&self, root: Root) -> Result<Address> {
        if self.header.fingerprint != root.fingerprint() {
            return Err(validate::wrong_type(&self.image(), root));
        }
        header::check_alignment(self.start.0, root.align())?;
        if self.is_pinned() && self.has_own_vtables()? {
            return Ok(self.start + self.header.root as usize);
        }
        self.locked(|uses| {
            // SAFETY: the header is aligned, and the lock is held.
            let flags = unsafe { (*self.start.pointer::<Header>()).flags };
            if let Some(refusal) = (Header { flags, ..self.header }).kernel_refusal() {
                return Err(refusal.into());
            }
            // Another process may have left its own vtables here, at the same address.
            if self.base() == self.start && self.has_own_vtables()? {
                return Ok(uses + 1);
            }
            // A buffer that was copied while in use brings a count that is not its own.
            self.rebase(self.start)?;
            Ok(1)
        })?;
        Ok(self.start + self.header.root as usize)
    }

    #[inline(always)]
    pub fn end_use(&self) -> Result {
        if self.is_pinned() {
            return Ok(());
        }
        self.locked(|uses| {
            if uses == 0 || self.base() != self.start {
                return Err(Error::new(
                    Code::InvalidArgument,
                    "the snapshot is not in use; call this once for each use_on_device",
                ));
            }
            if uses == 1 {
                self.check_no_new_pointer()?;
                self.rebase(Address::NULL)?;
            }
            Ok(uses - 1)
        })
    }

    /// The bitmap has only the pointers that were live when the snapshot was taken.
    #[inline]
    pub fn check_no_new_pointer(&self) -> Result {
        let Header { fingerprint, blocks, classes, .. } = self.header;
        // With no other block or class, the root's fingerprint covers all the types.
        let settled = Some(settled_at(fingerprint)).filter(|_| (blocks, classes) == (1, 0));
        if settled.is_some_and(|own| own.load(Ordering::Relaxed) == fingerprint) {
            return Ok(());
        }
        self.look_for_new_pointer(settled)
    }

    #[inline(never)]
    fn look_for_new_pointer(&self, settled: Option<&AtomicU64>) -> Result {
        let image =
            Image { header: Header { base: self.base().0 as u64, ..self.header }, ..self.image() };
        let checker = &Known::of(&image)?.checker;
        if let Some(own) = settled.filter(|_| !checker.has_changing_slots) {
            own.store(self.header.fingerprint, Ordering::Relaxed);
        }
        let Some(slot) = checker.unlisted_pointer(&image) else { return Ok(()) };
        Err(Error::new(
            Code::EscapedPointer,
            format!(
                "the snapshot has gained a pointer at offset {slot}, which it cannot relocate. While a snapshot is in \
                 use, do not grow or swap its strings, or make objects that have pointers, as filling an optional \
                 does; hpvm::restore gives a graph that can"
            ),
        ))
    }

    /// Runs `work` alone on the count of uses.
    #[inline(always)]
    fn locked(&self, work: impl FnOnce(u32) -> Result<u32>) -> Result {
        let word = self.uses();
        let uses = loop {
            let seen = word.fetch_or(BUSY, Ordering::Acquire);
            if seen & BUSY == 0 {
                break seen;
            }
            std::thread::yield_now();
        };
        let result = work(uses);
        word.store(*result.as_ref().unwrap_or(&uses), Ordering::Release);
        result.map(drop)
    }

    #[inline(always)]
    fn uses(&self) -> &AtomicU32 {
        // SAFETY: the header is aligned, and this field is only used atomically.
        unsafe { AtomicU32::from_ptr(&raw mut (*self.start.pointer::<Header>()).uses) }
    }

    fn base(&self) -> Address {
        // SAFETY: the header is aligned, and the lock is held.
        Address(unsafe { (*self.start.pointer::<Header>()).base } as usize)
    }

    /// The values may change from now on.
    fn drop_checksum(&self) {
        let header = self.start.pointer::<Header>();
        // SAFETY: the header is aligned, and no other thread is using these fields.
        unsafe { ((*header).flags, (*header).checksum) = (0, 0) };
    }

    /// The objects, which start after the header.
    #[allow(clippy::mut_from_ref)]
    fn objects(&self) -> &mut [u8] {
        // SAFETY: the header's check has shown that they lie in the buffer.
        unsafe {
            std::slice::from_raw_parts_mut(
                (self.start + HEADER_SIZE).pointer(),
                self.header.bitmap as usize - HEADER_SIZE,
            )
        }
    }

    fn table<T>(&self, part: Range<usize>) -> &[T] {
        // SAFETY: it lies in the buffer, aligned and apart from the objects, and holds words.
        unsafe {
            std::slice::from_raw_parts(
                (self.start + part.start).pointer(),
                part.len() / size_of::<T>(),
            )
        }
    }

    fn has_own_vtables(&self) -> Result<bool> {
        let image = self.image();
        let Some(first) = image.symbol(0) else { return Ok(true) };
        let group = vtables::groups(&image)?.get(first.class as usize).copied();
        Ok(group.is_some_and(|group| {
            image.word(first.slot.min(image.objects_end())) == group.0 + first.distance as usize
        }))
    }

    /// Gives each vtable pointer this process's value, or null.
    fn set_vtables(&self, is_used: bool) -> Result {
        if self.header.symbols == 0 {
            return Ok(());
        }
        let groups = if is_used { vtables::groups(&self.image())? } else { Vec::new() };
        let objects = self.objects();
        for symbol in
            self.table(self.header.parts().symbols).iter().copied().map(Symbol::from_words)
        {
            let group =
                groups.get(symbol.class as usize).map(|&group| group + symbol.distance as usize);
            let value = if is_used { group.ok_or_else(vtables::damaged)? } else { Address::NULL }
                .0
                .to_ne_bytes();
            let slot = slot(objects, symbol.slot).ok_or_else(vtables::damaged)?;
            // Another thread may be reading one that is right already.
            if *slot != value {
                *slot = value;
            }
        }
        Ok(())
    }

    /// Makes the pointers assume that the buffer lies at `new`, and at null clears its vtable
    /// pointers. No other thread may be using it.
    #[inline(always)]
    pub fn rebase(&self, new: Address) -> Result {
        if self.header.symbols > 0 {
            self.set_vtables(!new.is_null())?;
        }
        self.move_pointers(new)
    }

    /// Like `rebase`, for a device's address, where this process's vtables mean nothing.
    pub fn rebase_for_device(&self, new: Address) -> Result {
        self.set_vtables(false)?;
        self.move_pointers(new)
    }

    #[inline(always)]
    fn move_pointers(&self, new: Address) -> Result {
        let (old, parts) = (self.base(), self.header.parts());
        self.drop_checksum();
        // SAFETY: the header is aligned, and no other thread is using it.
        unsafe { (*self.start.pointer::<Header>()).base = new.0 as u64 };
        let (bitmap, unaligned) = (self.table(parts.bitmap), self.table(parts.unaligned_slots));
        shift(bytemuck::cast_slice_mut(self.objects()), bitmap, unaligned, old, new)
            .map_err(|slot| self.escaped(slot))
    }

    #[cold]
    fn escaped(&self, slot: Offset) -> Error {
        let name =
            Description::decode(self.image().schema()).map(|own| own.schema.name(TypeId::ROOT));
        Error::new(
            Code::EscapedPointer,
            format!(
                "the pointer at offset {} of this `{}` snapshot has left the buffer: it points \
                 outside it. While a snapshot is in use, do not grow its containers or point its \
                 objects at other memory; hpvm::restore gives a graph that can",
                slot.0,
                name.unwrap_or_default()
            ),
        )
    }
}

#[inline]
fn slot(objects: &mut [u8], at: usize) -> Option<&mut [u8; WORD]> {
    objects.get_mut(at.wrapping_sub(HEADER_SIZE)..)?.first_chunk_mut()
}

/// Moves every non-null slot from `old` to `new`. `objects` starts after the header. Fails with the
/// first slot that is out of bounds or points out of bounds.
#[inline(always)]
fn shift(
    objects: &mut [u64],
    bitmap: &[u64],
    unaligned: &[u64],
    old: Address,
    new: Address,
) -> std::result::Result<(), Offset> {
    let (first, len) = ((old + HEADER_SIZE).0 as u64, size_of_val(objects) as u64);
    let shift = Shift { first, len, delta: (new - old) as u64 };
    let Some((&marks, bitmap)) = bitmap.split_first() else { return Ok(()) };
    // The bitmap's first word covers the header too.
    let (near, far) = objects.split_at_mut(objects.len().min(64 - HEADER_WORDS));
    let strays =
        (shift.marked(near, marks >> HEADER_WORDS) << HEADER_WORDS) | (marks % (1 << HEADER_WORDS));
    if strays != 0 {
        return Err(Offset(strays.trailing_zeros() as usize * WORD));
    }
    if let Some(index) = (!bitmap.is_empty()).then(|| first_stray(shift, far, bitmap)).flatten() {
        return Err(Offset(BYTES_PER_BITMAP_WORD + index * WORD));
    }
    unaligned.iter().try_for_each(|&at| {
        let slot =
            slot(bytemuck::cast_slice_mut(objects), at as usize).ok_or(Offset(at as usize))?;
        let mut pointer = u64::from_ne_bytes(*slot);
        let is_inside = shift.one(&mut pointer);
        *slot = pointer.to_ne_bytes();
        if is_inside { Ok(()) } else { Err(Offset(at as usize)) }
    })
}

/// Shifts them all, on as many threads as they are worth.
#[inline(never)]
fn first_stray(shift: Shift, words: &mut [u64], bitmap: &[u64]) -> Option<usize> {
    const SHARE: usize = 1024;
    let (first, count) = (AtomicUsize::new(usize::MAX), threads::count_for(size_of_val(words) / 2));
    let run = |(number, (words, bitmap)): (usize, (&mut [u64], &[u64]))| {
        shift.all(words, bitmap, |index, _| {
            _ = first.fetch_min(number * SHARE * 64 + index, Ordering::Relaxed)
        });
    };
    if count == 1 {
        run((0, (words, bitmap)));
    } else {
        let shares = Mutex::new(words.chunks_mut(SHARE * 64).zip(bitmap.chunks(SHARE)).enumerate());
        threads::share(count, || std::iter::from_fn(|| shares.lock().ok()?.next()).for_each(run));
    }
    Some(first.into_inner()).filter(|&index| index != usize::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST_SLOT: u64 = 1 << (HEADER_SIZE / WORD);

    #[test]
    fn only_marked_non_null_slots_move() {
        let mut objects = [136, 0, 136, 160];
        shift(&mut objects, &[FIRST_SLOT * 0b1011], &[], Address(0), Address(4096)).unwrap();
        assert_eq!(objects, [4232, 0, 136, 4256]);
        shift(&mut objects, &[FIRST_SLOT * 0b1011], &[], Address(4096), Address(0)).unwrap();
        assert_eq!(objects, [136, 0, 136, 160]);
    }

    #[test]
    fn unaligned_slots_move() {
        let mut objects = [130 << 8, 0];
        shift(&mut objects, &[0], &[129], Address(0), Address(1000)).unwrap();
        assert_eq!(objects, [1130 << 8, 0]);
    }

    #[test]
    fn slots_and_targets_outside_the_objects_are_refused() {
        let run = |value, bits| shift(&mut [value], &[bits], &[], Address(0), Address(64));
        assert_eq!(run(137, FIRST_SLOT), Err(Offset(128)));
        assert_eq!(run(8, FIRST_SLOT), Err(Offset(128)));
        assert_eq!(run(0, FIRST_SLOT * 2), Err(Offset(136)));
        assert_eq!(run(0, 1), Err(Offset(0)));
    }
}
