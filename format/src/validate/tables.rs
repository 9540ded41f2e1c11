//! Holds the tables that relocation obeys against the slots that the types have.

use super::{
    survey::VtableUse,
    targets::Pending,
    walk::{Owner, Walk, Whole},
};
use crate::{
    Cause, Refusal, Result, WORD,
    bits::{Ranks, Words, ones},
    header,
    image::{Class, Image, Symbol, UsedType},
    refusal::{filled, push},
    schema::Library,
};
use std::collections::BTreeMap;

/// A control block is a vtable pointer, two counts, and room for a deleter.
const CONTROL_SIZE: usize = 4 * WORD;

/// What has been met at a symbol's slot.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Met {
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
    met: Vec<Met>,
    classes: Vec<Class>,
    /// By class and offset.
    distances: BTreeMap<(u32, usize), u32>,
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
}

impl Walk<'_> {
    fn symbol_at(&self, slot: usize) -> Option<(usize, Symbol, Class)> {
        let index = self.tables.symbols.at_or_before(slot)?;
        let symbol = self.image.symbol(index).filter(|symbol| symbol.slot == slot)?;
        Some((index, symbol, *self.tables.classes.get(symbol.class as usize)?))
    }

    pub fn vtable_pointer(&mut self, slot: usize, whole: Whole) -> Result {
        let used = &self.checker.description().used;
        let is_own = |(_, _, class): &(usize, Symbol, Class)| {
            used.get((class.ty.0 as usize).wrapping_sub(1)) == Some(&whole.ty)
        };
        let (index, Symbol { class, distance, .. }, _) = (self.symbol_at(slot).filter(is_own))
            .ok_or_else(|| self.fault(slot, "has the vtable id of another class, or none"))?;
        self.tables.met[index] = Met::Object;
        if *self.tables.distances.entry((class, slot - whole.at)).or_insert(distance) != distance {
            return Err(self.fault(slot, "has another vtable than the rest of its class"));
        }
        Ok(())
    }

    pub fn shared_pointer(&mut self, own: Owner, is_weak: bool, library: Library) -> Result {
        self.note(own.at, own.ty)?;
        let control = self.pointer(own.at + WORD)?;
        let is_alive = control != 0 && self.count_pointer(own.at, control, is_weak, library)?;
        if is_alive || !is_weak {
            self.raw_pointer(Pending { slot: own.at, ty: own.ty, count: 1, partner: 0 })
        } else if self.image.word(own.at) == 0 {
            Ok(())
        } else {
            Err(self.fault(own.at, "has expired, and is not null"))
        }
    }

    /// Gives whether the control block has an owner.
    fn count_pointer(
        &mut self,
        at: usize,
        control: usize,
        is_weak: bool,
        library: Library,
    ) -> Result<bool> {
        let id = if library == Library::Gnu { Class::GNU_CONTROL } else { Class::LLVM_CONTROL };
        let is_control = |(_, symbol, class): &(usize, Symbol, Class)| {
            symbol.distance == 0 && *class == Class { id, ty: UsedType::BYTES }
        };
        let found = self.symbol_at(control).filter(is_control);
        let (index, ..) =
            found.ok_or_else(|| self.fault(at, "does not lead to a control block"))?;
        let [owners, watchers] = match library {
            Library::Gnu => [8, 12].map(|offset| self.image.integer(control + offset, 4, true)),
            Library::Llvm => {
                [8, 16].map(|offset| (self.image.word(control + offset) as i64).wrapping_add(1))
            }
        };
        let (shared, weak) = match self.tables.met[index] {
            Met::Control { shared, weak } => (shared, weak),
            _ => {
                self.claim(at, control, CONTROL_SIZE, WORD)?;
                let room =
                    |count: i64| if (0..1 << 30).contains(&count) { count as i32 } else { -1 };
                // The owners together count as one weak pointer.
                (room(owners), room(watchers) - i32::from(owners > 0))
            }
        };
        let (shared, weak) = (shared - i32::from(!is_weak), weak - i32::from(is_weak));
        if shared < 0 || weak < 0 {
            return Err(self.fault(at, "has a control block whose counts are wrong"));
        }
        self.tables.met[index] = Met::Control { shared, weak };
        Ok(owners > 0)
    }

    pub fn unlisted_pointer(&self) -> Option<usize> {
        let unlisted = self
            .image
            .bitmap()
            .zip(self.tables.slots.as_slice())
            .map(|(stored, found)| found & !stored);
        ones(unlisted).map(|word| word * WORD).find(|&slot| self.image.word(slot) != 0)
    }

    pub fn check_tables(&mut self) -> Result {
        let tables = &mut self.tables;
        let mut words = self.image.bitmap().zip(tables.slots.as_slice()).enumerate();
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
        tables.unaligned.sort_unstable();
        if !self.image.unaligned_slots().eq(tables.unaligned.iter().copied()) {
            return Err(Refusal::damaged(
                "its list of unaligned pointers disagrees with its types",
            ));
        }
        if tables.met.contains(&Met::Nothing) {
            return Err(Refusal::damaged("it lists a vtable pointer where its types have none"));
        }
        let uses = tables.distances.iter().map(|(&(class, offset), &distance)| VtableUse {
            class,
            offset,
            distance,
        });
        self.survey.vtables = uses.collect();
        Ok(())
    }
}
