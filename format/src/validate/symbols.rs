//! The table of vtable pointers, and what the walk has met at each of them.

use super::survey::VtableUse;
use crate::{
    Cause, Refusal, Result, WORD,
    bits::{Ranks, Words},
    containers::shared::{self, Counts},
    header,
    image::{Class, Image, Symbol, UsedType},
    refusal::{filled, push},
    schema::ControlLibrary,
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
    pub library: ControlLibrary,
}

impl Met {
    /// What a symbol is before the walk. Control blocks are read here since this goes through them in
    /// order, which their pointers do not.
    #[inline(always)]
    fn new(image: &Image, Symbol { slot, distance, .. }: Symbol, class: Option<&Class>) -> Self {
        let is_its = |&library: &ControlLibrary| {
            class == Some(&Class::new(shared::class_id(library), UsedType::BYTES))
        };
        let library = ControlLibrary::ALL.into_iter().find(is_its);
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

pub(super) struct Symbols {
    ranks: Ranks,
    /// By the symbol's index.
    pub met: Vec<Met>,
    classes: Vec<Class>,
    /// For each class, the distance of the vtable pointer that its objects start with.
    first_distances: Vec<Option<u32>>,
    /// By class and offset.
    distances: BTreeMap<(u32, usize), u32>,
}

impl Symbols {
    #[inline(never)]
    pub fn read(image: &Image) -> Result<Box<Self>> {
        let end = image.objects_end();
        let (mut slots, mut next) = (Words::new(end)?, header::SIZE);
        let (mut classes, mut met) = (Vec::new(), Vec::new());
        image.classes().try_for_each(|class| push(&mut classes, class))?;
        met.try_reserve_exact(image.symbols().len())?;
        for symbol @ Symbol { slot, class, .. } in image.symbols() {
            if slot < next || slot > end - WORD {
                return Err(Refusal::damaged(
                    "its table of vtable pointers is out of order or bounds",
                ));
            }
            slots.insert(slot);
            met.push(Met::new(image, symbol, classes.get(class as usize)));
            next = slot + WORD;
        }
        let (ranks, first_distances) = (Ranks::new(slots)?, filled(classes.len(), None)?);
        Ok(Box::new(Self { ranks, met, classes, first_distances, distances: BTreeMap::new() }))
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
            controls.filter_map(|at| self.ranks.of(at)).filter(is_control).count(),
        );
    }

    /// The control block at `at`, if that library has one there.
    #[inline(always)]
    pub fn control_at(&mut self, at: usize, library: ControlLibrary) -> Option<&mut Control> {
        match &mut self.met[self.ranks.of(at).filter(|_| at.is_multiple_of(WORD))?] {
            Met::Control(own) if own.library == library => Some(own),
            _ => None,
        }
    }

    /// The symbol for `slot`, with its index and its class.
    #[inline(always)]
    pub fn symbol_at(&self, image: &Image, slot: usize) -> Option<(usize, Symbol, Class)> {
        let index = self.ranks.of(slot)?;
        let symbol = image.symbol(index).filter(|symbol| symbol.slot == slot)?;
        Some((index, symbol, *self.classes.get(symbol.class as usize)?))
    }

    /// After the walk. Gives the vtable pointers that the snapshot uses.
    pub fn check(&self) -> Result<Vec<VtableUse>> {
        match self.met.iter().find(|met| met.is_missing()) {
            Some(Met::Nothing) => {
                return Err(Refusal::damaged(
                    "it lists a vtable pointer where its types have none",
                ));
            }
            Some(_) => {
                return Err(Refusal::new(
                    Cause::Damaged,
                    "the snapshot is damaged: it has a control block that no shared_ptr leads to; get a \
                     fresh copy of it or, if a view has dropped an object's last owner, take a new \
                     snapshot of that view",
                ));
            }
            None => {}
        }
        let uses = self.distances.iter();
        Ok(uses
            .map(|(&(class, offset), &distance)| VtableUse { class, offset, distance })
            .collect())
    }
}
