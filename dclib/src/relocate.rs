//! Makes a buffer's pointers right for where it lies, and takes the address out of them again.
//! Neither step needs to know a type.
#![allow(unsafe_code)]

use crate::{
    error::{Code, Error, Result},
    format::{self, HEADER_SIZE, Header, WORD},
    schema::Root,
    symbols,
    units::{Address, Offset},
};
use std::sync::atomic::{AtomicU32, Ordering};

const BUSY: u32 = 1 << 31;

/// A buffer whose header has passed `format::check`.
pub struct Landed {
    start: Address,
    header: Header,
}

impl Landed {
    /// # Safety
    /// `start` is null or points to a header's worth of bytes; if those are a snapshot's header,
    /// all of the snapshot follows, writable.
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
        read!(magic, version, abi, alignment, size, fingerprint, root, bitmap);
        read!(unaligned_slots, symbols, flags, root_name);
        format::check(&header, start)?;
        Ok(Self { start, header })
    }

    /// Starts a use, and gives the root's address.
    pub fn begin_use(&self, root: Root) -> Result<Address> {
        format::check_root(&self.header, self.start, root)?;
        self.locked(|uses| {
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

    pub fn end_use(&self) -> Result {
        self.locked(|uses| {
            if uses == 0 || self.base() != self.start {
                return Err(Error::new(
                    Code::InvalidArgument,
                    "the snapshot is not in use; call this once for each use_on_device",
                ));
            }
            if uses == 1 {
                self.rebase(Address::NULL)?;
            }
            Ok(uses - 1)
        })
    }

    /// Runs `work` alone on the count of uses.
    fn locked(&self, work: impl FnOnce(u32) -> Result<u32>) -> Result {
        // SAFETY: the header is aligned, and this field is only used atomically.
        let word = unsafe { AtomicU32::from_ptr(&raw mut (*self.start.pointer::<Header>()).uses) };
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

    fn base(&self) -> Address {
        // SAFETY: the header is aligned, and the lock is held.
        Address(unsafe { (*self.start.pointer::<Header>()).base } as usize)
    }

    /// The objects, which start after the header, and then the tables.
    #[allow(clippy::mut_from_ref)]
    fn parts(&self) -> (&mut [u8], Tables<'_>) {
        let end = self.header.bitmap as usize;
        // SAFETY: `check` has shown that these parts lie in the buffer, aligned and apart.
        let (objects, tables) = unsafe {
            (
                std::slice::from_raw_parts_mut(
                    (self.start + HEADER_SIZE).pointer(),
                    end - HEADER_SIZE,
                ),
                std::slice::from_raw_parts(
                    (self.start + end).pointer(),
                    (self.header.size as usize - end) / WORD,
                ),
            )
        };
        let (bitmap, rest) = tables.split_at(format::bitmap_words(end));
        let (unaligned, rest) = rest.split_at(self.header.unaligned_slots as usize);
        let (symbols, classes) = rest.split_at(self.header.symbols as usize * symbols::ENTRY_WORDS);
        (objects, Tables { bitmap, unaligned, symbols, classes })
    }

    fn has_own_vtables(&self) -> Result<bool> {
        let (objects, tables) = self.parts();
        let first = symbols::values(tables.symbols, tables.classes)?.next().transpose()?;
        Ok(first.is_none_or(|(at, value)| {
            slot(objects, at.0).is_some_and(|slot| *slot == value.0.to_ne_bytes())
        }))
    }

    /// Makes the pointers assume that the buffer lies at `new`, and at null clears its vtable
    /// pointers. No other thread may be using it.
    pub fn rebase(&self, new: Address) -> Result {
        let old = self.base();
        let (objects, Tables { bitmap, unaligned, symbols, classes }) = self.parts();
        if !symbols.is_empty() {
            for value in symbols::values(symbols, classes)? {
                let (at, value) = value?;
                *slot(objects, at.0).ok_or_else(symbols::damaged)? =
                    if new.is_null() { new } else { value }.0.to_ne_bytes();
            }
        }
        // SAFETY: the header is aligned, and no other thread is using it.
        unsafe { (*self.start.pointer::<Header>()).base = new.0 as u64 };
        shift(objects, bitmap, unaligned, old, new).map_err(|slot| {
            Error::new(
                Code::EscapedPointer,
                format!(
                    "the pointer at offset {} of this `{}` snapshot has left the buffer: it points \
                     outside it. While a snapshot is in use, do not grow its containers or point \
                     its objects at other memory",
                    slot.0,
                    format::root_name(&self.header)
                ),
            )
        })
    }
}

struct Tables<'a> {
    bitmap: &'a [u64],
    unaligned: &'a [u64],
    symbols: &'a [u64],
    classes: &'a [u64],
}

#[inline]
fn slot(objects: &mut [u8], at: usize) -> Option<&mut [u8; WORD]> {
    objects.get_mut(at.wrapping_sub(HEADER_SIZE)..)?.first_chunk_mut()
}

/// Moves every non-null slot from `old` to `new`. `objects` starts after the header. Fails with the
/// first slot that is out of bounds or points out of bounds.
fn shift(
    objects: &mut [u8],
    bitmap: &[u64],
    unaligned: &[u64],
    old: Address,
    new: Address,
) -> std::result::Result<(), Offset> {
    let (first, len, delta) = (old + HEADER_SIZE, objects.len(), new - old);
    let mut shift_slot = |at: usize| {
        let slot = slot(objects, at).ok_or(Offset(at))?;
        let target = Address(usize::from_ne_bytes(*slot));
        // Null and non-null slots mix unpredictably, so this has no branch on which it is.
        let live = usize::from(!target.is_null()).wrapping_neg();
        if (target - first) & live > len {
            return Err(Offset(at));
        }
        *slot = (target + (delta & live)).0.to_ne_bytes();
        Ok(())
    };
    for (index, &word) in bitmap.iter().enumerate() {
        let mut bits = word;
        while bits != 0 {
            shift_slot(
                index * format::BYTES_PER_BITMAP_WORD + bits.trailing_zeros() as usize * WORD,
            )?;
            bits &= bits - 1;
        }
    }
    unaligned.iter().try_for_each(|&at| shift_slot(at as usize))
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST_SLOT: u64 = 1 << (HEADER_SIZE / WORD);

    fn bytes(words: &[usize]) -> Vec<u8> {
        words.iter().flat_map(|word| word.to_ne_bytes()).collect()
    }

    #[test]
    fn only_marked_non_null_slots_move() {
        let mut objects = bytes(&[136, 0, 136, 160]);
        shift(&mut objects, &[FIRST_SLOT * 0b1011], &[], Address(0), Address(4096)).unwrap();
        assert_eq!(objects, bytes(&[4232, 0, 136, 4256]));
        shift(&mut objects, &[FIRST_SLOT * 0b1011], &[], Address(4096), Address(0)).unwrap();
        assert_eq!(objects, bytes(&[136, 0, 136, 160]));
    }

    #[test]
    fn unaligned_slots_move() {
        let mut objects = bytes(&[130 << 8, 0]);
        shift(&mut objects, &[0], &[129], Address(0), Address(1000)).unwrap();
        assert_eq!(objects, bytes(&[1130 << 8, 0]));
    }

    #[test]
    fn slots_and_targets_outside_the_objects_are_refused() {
        let run = |value, bits| shift(&mut bytes(&[value]), &[bits], &[], Address(0), Address(64));
        assert_eq!(run(137, FIRST_SLOT), Err(Offset(128)));
        assert_eq!(run(8, FIRST_SLOT), Err(Offset(128)));
        assert_eq!(run(0, FIRST_SLOT * 2), Err(Offset(136)));
        assert_eq!(run(0, 1), Err(Offset(0)));
    }
}
