//! Holds the tables that relocation obeys against the slots that the types have.

use super::survey::VtableUse;
use crate::{
    Cause, Refusal, Result, WORD,
    bits::{Ranks, Words, ones},
    containers::shared::{self, Counts},
    header,
    image::{Class, Image, Symbol, UsedType},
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
    pub is_claimed: bool,
    pub library: Library,
}

impl Met {
    /// What a symbol is before the walk. Control blocks are read here since this goes through them in
    /// order, which their pointers do not.
    #[inline(always)]
    fn new(image: &Image, Symbol { slot, distance, .. }: Symbol, class: Option<&Class>) -> Self {
        let is_its = |&library: &Library| {
            class == Some(&Class { id: shared::class_id(library), ty: UsedType::BYTES })
        };
        let library = [Library::Gnu, Library::Llvm].into_iter().find(is_its);
        let Some(library) = library.filter(|_| distance == 0 && slot.is_multiple_of(WORD)) else {
            return Self::Nothing;
        };
        let Counts { owners, watchers } = Counts::read(image, library, slot);
        let room = |count: i64| if (0..1 << 30).contains(&count) { count as i32 } else { -1 };
        // The owners together count as one weak pointer.
        let (shared, weak) = (room(owners), room(watchers) - i32::from(owners > 0));
        Self::Control(Control { shared, weak, is_alive: owners > 0, is_claimed: false, library })
    }

    fn is_missing(&self) -> bool {
        matches!(self, Self::Nothing | Self::Control(Control { is_claimed: false, .. }))
    }
}

#[derive(Default)]
pub(super) struct Tables<'a> {
    slots: Words<&'a mut [u64]>,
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

impl<'a> Tables<'a> {
    /// `read_symbols` completes it.
    #[inline(always)]
    pub fn new(slots: Words<&'a mut [u64]>) -> Self {
        Self { slots, ..Self::default() }
    }

    #[inline(never)]
    pub fn read_symbols(&mut self, image: &Image) -> Result {
        let end = image.objects_end();
        let (mut symbols, mut next) = (Words::new(end)?, header::SIZE);
        image.classes().try_for_each(|class| push(&mut self.classes, class))?;
        self.met.try_reserve_exact(image.symbols().len())?;
        for symbol @ Symbol { slot, class, .. } in image.symbols() {
            if slot < next || slot > end - WORD {
                return Err(Refusal::damaged(
                    "its table of vtable pointers is out of order or bounds",
                ));
            }
            symbols.insert(slot);
            self.met.push(Met::new(image, symbol, self.classes.get(class as usize)));
            next = slot + WORD;
        }
        self.symbols = Ranks::new(symbols)?;
        self.first_distances = filled(image.classes().len(), None)?;
        Ok(())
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

    /// Brings what is known of these control blocks into the cache. Counting a pointer writes to it,
    /// and some processors start no later read until they know where.
    #[inline(always)]
    pub fn fetch_controls(&self, controls: impl Iterator<Item = usize>) {
        let is_control = |&index: &usize| matches!(self.met[index], Met::Control(_));
        std::hint::black_box(
            controls.filter_map(|at| self.symbols.of(at)).filter(is_control).count(),
        );
    }

    /// The control block at `at`, if that library has one there.
    #[inline(always)]
    pub fn control_at(&mut self, at: usize, library: Library) -> Option<&mut Control> {
        match &mut self.met[self.symbols.of(at).filter(|_| at.is_multiple_of(WORD))?] {
            Met::Control(own) if own.library == library => Some(own),
            _ => None,
        }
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
        if self.met.iter().any(Met::is_missing) {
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
