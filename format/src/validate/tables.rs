//! Holds the tables that relocation obeys against the slots that the types have.

use super::survey::VtableUse;
use crate::{
    Cause, Refusal, Result, WORD,
    bits::{Ranks, Words, ones},
    header,
    image::{Class, Image, Symbol},
    refusal::{filled, push},
    schema::Library,
};
use std::collections::BTreeMap;

/// What has been met at a symbol's slot.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Met {
    Nothing,
    Object,
    Control(Control),
}

/// A control block, with how many more pointers of each kind its counts allow.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Control {
    pub shared: i32,
    pub weak: i32,
    pub is_alive: bool,
    pub library: Library,
}

#[derive(Default)]
pub(super) struct Tables {
    slots: Words,
    unaligned: Vec<usize>,
    /// The words that vtable pointers and unaligned slots touch.
    other_moving: Words,
    symbols: Ranks,
    /// By the symbol's index.
    pub met: Vec<Met>,
    classes: Vec<Class>,
    /// For each class, the distance of the vtable pointer that its objects start with.
    first_distances: Vec<Option<u32>>,
    /// By class and offset.
    distances: BTreeMap<(u32, usize), u32>,
}

impl Tables {
    #[inline]
    pub fn prepare(&mut self, image: &Image) -> Result {
        if image.header.symbols > 0 {
            self.read_symbols(image)?;
        }
        self.slots = Words::new(image.objects_end())?;
        Ok(())
    }

    #[inline(never)]
    fn read_symbols(&mut self, image: &Image) -> Result {
        let end = image.objects_end();
        let (mut symbols, mut next) = (Words::new(end)?, header::SIZE);
        for Symbol { slot, .. } in image.symbols() {
            if slot < next || slot > end - WORD {
                return Err(Refusal::damaged(
                    "its table of vtable pointers is out of order or bounds",
                ));
            }
            symbols.insert(slot);
            next = slot + WORD;
        }
        self.symbols = Ranks::new(symbols)?;
        self.met = filled(image.symbols().len(), Met::Nothing)?;
        self.first_distances = filled(image.classes().len(), None)?;
        image.classes().try_for_each(|class| push(&mut self.classes, class))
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

    #[cold]
    fn add_unaligned(&mut self, first: usize, count: usize) -> Result {
        (0..count).try_for_each(|index| push(&mut self.unaligned, first + index * WORD))
    }

    /// Whether each object of the symbol's class has this vtable pointer at `offset`, so far.
    #[inline(always)]
    pub fn is_usual(&mut self, Symbol { class, distance, .. }: Symbol, offset: usize) -> bool {
        if offset == 0 && self.first_distances[class as usize] == Some(distance) {
            return true;
        }
        let usual = *self.distances.entry((class, offset)).or_insert(distance);
        if offset == 0 {
            self.first_distances[class as usize] = Some(usual);
        }
        usual == distance
    }

    /// The index of the symbol in the word at `at`, if that is aligned.
    #[inline(always)]
    pub fn index_at(&self, at: usize) -> Option<usize> {
        self.symbols.of(at).filter(|_| at.is_multiple_of(WORD))
    }

    /// Whether relocation may change a byte of the word that `at` lies in. Asked after the walk.
    pub fn moves(&self, at: usize) -> bool {
        self.slots.contains(at) || self.other_moving.contains(at)
    }

    /// The symbol for `slot`, with its index and its class.
    #[inline(always)]
    pub fn symbol_at(&self, image: &Image, slot: usize) -> Option<(usize, Symbol, Class)> {
        let index = self.symbols.of(slot)?;
        let symbol = image.symbol(index).filter(|symbol| symbol.slot == slot)?;
        Some((index, symbol, *self.classes.get(symbol.class as usize)?))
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
            return Err(Refusal::new(
                Cause::Damaged,
                format!(
                    "the snapshot is damaged: its bitmap of pointers disagrees with its types at offset {at}; \
                     get a fresh copy of it or, if objects were made or destroyed in a view, use restore for that"
                ),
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
        if self.met.contains(&Met::Nothing) {
            return Err(Refusal::damaged("it lists a vtable pointer where its types have none"));
        }
        let uses = self.distances.iter().map(|(&(class, offset), &distance)| VtableUse {
            class,
            offset,
            distance,
        });
        Ok(uses.collect())
    }
}
