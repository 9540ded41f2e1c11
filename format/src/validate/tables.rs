//! Holds the tables that relocation obeys against the slots that the types have.

use super::survey::VtableUse;
use crate::{
    Cause, Refusal, Result, WORD,
    bits::{Ranks, Words, ones},
    header,
    image::{Class, Image, Symbol},
    refusal::{filled, push},
};
use std::collections::BTreeMap;

/// What has been met at a symbol's slot.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Met {
    Nothing,
    Object,
    /// With how many more pointers of each kind its counts allow.
    Control {
        shared: i32,
        weak: i32,
    },
}

pub(super) struct Tables {
    slots: Words,
    unaligned: Vec<usize>,
    /// The words that vtable pointers and unaligned slots touch.
    other_moving: Words,
    symbols: Ranks,
    /// By the symbol's index.
    pub met: Vec<Met>,
    classes: Vec<Class>,
    /// By class and offset.
    pub distances: BTreeMap<(u32, usize), u32>,
}

impl Tables {
    pub fn new(image: &Image) -> Result<Self> {
        let end = image.objects_end();
        let has_others = image.header.symbols + image.header.unaligned_slots > 0;
        let room = || if has_others { Words::new(end) } else { Ok(Words::default()) };
        let (mut symbols, mut other_moving, mut next) = (room()?, room()?, header::SIZE);
        for Symbol { slot, .. } in image.symbols() {
            if slot < next || slot > end - WORD {
                return Err(Refusal::damaged(
                    "its table of vtable pointers is out of order or bounds",
                ));
            }
            symbols.insert(slot);
            next = slot + WORD;
        }
        for slot in image.symbols().map(|symbol| symbol.slot).chain(image.unaligned_slots()) {
            [slot, slot.saturating_add(WORD - 1)]
                .into_iter()
                .for_each(|at| other_moving.insert(at));
        }
        let mut classes = Vec::new();
        image.classes().try_for_each(|class| push(&mut classes, class))?;
        Ok(Self {
            slots: Words::new(end)?,
            unaligned: Vec::new(),
            other_moving,
            symbols: Ranks::new(symbols)?,
            met: filled(image.symbols().len(), Met::Nothing)?,
            classes,
            distances: BTreeMap::new(),
        })
    }

    #[inline(always)]
    pub fn add_slot(&mut self, slot: usize) -> Result {
        if !slot.is_multiple_of(WORD) {
            return push(&mut self.unaligned, slot);
        }
        self.slots.insert(slot);
        Ok(())
    }

    /// Whether relocation may change a byte of the word that `at` lies in. Asked after the walk.
    pub fn moves(&self, at: usize) -> bool {
        self.slots.contains(at) || self.other_moving.contains(at)
    }

    /// The symbol for `slot`, with its index and its class.
    pub fn symbol_at(&self, image: &Image, slot: usize) -> Option<(usize, Symbol, Class)> {
        let index = self.symbols.at_or_before(slot)?;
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
