//! A snapshot that stays relocated for good, as a topic's message does. It may be mapped read-only, so
//! beginning and ending a use of it write nothing.

use super::Landed;
use crate::base::{
    address::{Address, Offset},
    error::Result,
};
use hpvm_format::{header::SIZE as HEADER_SIZE, image::Image};
use std::sync::atomic::Ordering::Relaxed;

/// In place of the count of uses. A copy at another address is an ordinary snapshot again.
const PINNED: u32 = 1 << 30;

impl Landed {
    /// # Safety
    /// `to` has room for the snapshot, which nothing else refers to.
    pub unsafe fn copy(image: &Image, to: Address) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe {
            to.pointer::<u8>().copy_from_nonoverlapping(image.bytes.as_ptr(), image.bytes.len());
            Self::at(to)
        }
    }

    /// Where it lies, with this process's vtables.
    pub fn pin(&self) -> Result {
        self.uses().store(PINNED, Relaxed);
        self.rebase(self.start)
    }

    /// For another mapping of the same memory, and without vtables.
    pub fn pin_for(&self, address: Address) -> Result {
        self.uses().store(PINNED, Relaxed);
        self.rebase_for_device(address)
    }

    #[inline(always)]
    pub(super) fn is_pinned(&self) -> bool {
        self.uses().load(Relaxed) == PINNED && self.base() == self.start
    }

    /// Whether each of these slots is null or points into the objects.
    #[inline]
    pub fn check_slots(&self, mut slots: impl Iterator<Item = usize>) -> Result {
        let (image, first) = (self.image(), self.start + HEADER_SIZE);
        let is_stray = |&slot: &usize| {
            let target = Address(image.word(slot));
            target - first > image.objects_end() - HEADER_SIZE && !target.is_null()
        };
        slots.find(is_stray).map_or(Ok(()), |slot| Err(self.escaped(Offset(slot))))
    }
}
