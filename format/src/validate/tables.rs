//! Holds the tables that relocation obeys against the slots that the types have.

use super::{survey::VtableUse, symbols::Symbols};
use crate::{
    Refusal, Result, WORD,
    bits::{Words, ones},
    image::Image,
    refusal::push,
};

#[derive(Default)]
pub(super) struct Tables<'a> {
    slots: Words<&'a mut [u64]>,
    unaligned: Vec<usize>,
    /// The words that vtable pointers and unaligned slots touch.
    other_moving: Words,
    /// `None` if there are none, which spares a small message their making.
    pub symbols: Option<Box<Symbols>>,
}

impl<'a> Tables<'a> {
    /// It has no symbols yet.
    #[inline(always)]
    pub fn new(slots: Words<&'a mut [u64]>) -> Self {
        Self { slots, ..Self::default() }
    }

    /// Comes before `moves`.
    pub fn find_other_moving(&mut self, image: &Image) -> Result {
        if image.header.symbols + image.header.unaligned_slots > 0 {
            self.other_moving = Words::new(image.objects_end())?;
        }
        for slot in image.symbols().map(|symbol| symbol.slot).chain(image.unaligned_slots()) {
            self.other_moving.insert(slot);
            self.other_moving.insert(slot.saturating_add(WORD - 1));
        }
        Ok(())
    }

    #[inline(always)]
    pub fn add_slot(&mut self, slot: usize) -> Result {
        self.add_slots::<1>(slot)
    }

    /// They lie side by side.
    #[inline(always)]
    pub fn add_slots<const N: usize>(&mut self, first: usize) -> Result {
        if !first.is_multiple_of(WORD) {
            return self.add_unaligned(first, N);
        }
        self.slots.insert_each::<N>(first);
        Ok(())
    }

    /// The same for any number, which lie among the objects.
    #[inline(always)]
    pub fn add_many(&mut self, first: usize, count: usize) -> Result {
        if count == 0 || !first.is_multiple_of(WORD) {
            return self.add_unaligned(first, count);
        }
        self.slots.insert_all_new(first, count * WORD);
        Ok(())
    }

    #[cold]
    fn add_unaligned(&mut self, first: usize, count: usize) -> Result {
        (0..count).try_for_each(|index| push(&mut self.unaligned, first + index * WORD))
    }

    /// Whether relocation may change a byte of the word that `at` lies in. Asked after the walk.
    pub fn moves(&self, at: usize) -> bool {
        self.slots.contains(at) || self.other_moving.contains(at)
    }

    pub fn unlisted_pointer(&self, image: &Image) -> Option<usize> {
        let unlisted =
            image.bitmap().zip(self.slots.as_slice()).map(|(stored, found)| found & !stored);
        ones(unlisted).map(|word| word * WORD).find(|&slot| image.word(slot) != 0)
    }

    pub fn unlisted_unaligned(&self, image: &Image) -> Option<usize> {
        let is_unlisted = |&slot: &usize| image.word(slot) != 0 && !image.is_relocated(slot);
        self.unaligned.iter().copied().find(is_unlisted)
    }

    /// Gives the vtable pointers that the snapshot uses.
    #[inline]
    pub fn check(&mut self, image: &Image) -> Result<Vec<VtableUse>> {
        let mut words = image.bitmap().zip(self.slots.as_slice()).enumerate();
        if let Some((index, (stored, found))) = words.find(|(_, (stored, found))| stored != *found)
        {
            let at = (index * 64 + (stored ^ found).trailing_zeros() as usize) * WORD;
            return Err(Refusal::damaged_or(
                format_args!("its bitmap of pointers disagrees with its types at offset {at}"),
                "if objects were made or destroyed in a view, use restore for that",
            ));
        }
        if image.header.symbols + image.header.unaligned_slots == 0 && self.unaligned.is_empty() {
            return Ok(Vec::new());
        }
        self.check_lists(image)
    }

    #[inline(never)]
    fn check_lists(&mut self, image: &Image) -> Result<Vec<VtableUse>> {
        self.unaligned.sort_unstable();
        if !image.unaligned_slots().eq(self.unaligned.iter().copied()) {
            return Err(Refusal::damaged(
                "its list of unaligned pointers disagrees with its types",
            ));
        }
        self.symbols.as_deref().map_or(Ok(Vec::new()), Symbols::check)
    }
}
