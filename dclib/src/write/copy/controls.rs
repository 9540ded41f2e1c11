//! The copies of control blocks, by the addresses of their originals.
//!
//! Each becomes one that counts the snapshot's own pointers and frees nothing. An object that only
//! `weak_ptr`s reach stays alive.

use super::{
    address_map::{AddressMap, Cell},
    classes::Classes,
    forwarding::{Entry, Status},
};
use crate::{
    base::{
        address::{Address, Offset},
        error::{Code, Error, Result, TryGrow},
        os::prefetch,
    },
    types::{classes::ClassId, numbers::TypeNumber},
    write::raw::Output,
};
use hpvm_format::{
    WORD,
    containers::{
        Read,
        shared::{self, Counts},
    },
    image::UsedType,
    schema::ControlLibrary,
};

/// Marks a block that one `shared_ptr` has, and that is not expected to have another.
const LONE: u32 = AddressMap::LIMIT / 2;

/// What kind of pointer has a control block.
#[derive(Clone, Copy, PartialEq)]
pub struct Sharing {
    pub library: ControlLibrary,
    pub is_weak: bool,
}

/// A block that has several pointers. They are counted here, so that its copy is not visited for each.
#[derive(Clone, Copy)]
#[repr(align(32))]
pub struct Control {
    /// The copy's offset, plus one under libc++, whose counts are unlike the others'.
    place: usize,
    /// The `shared_ptr`s and the `weak_ptr`s.
    counts: [u32; 2],
    /// What one of them leads to, as most of the others will, and where that has gone.
    target: Address,
    object: Entry,
}

impl Control {
    #[inline(always)]
    fn new(at: Offset, library: ControlLibrary, counts: [u32; 2]) -> Self {
        let place = at.0 + usize::from(library == ControlLibrary::Llvm);
        Self { place, counts, target: Address::NULL, object: Entry::default() }
    }

    #[inline(always)]
    fn at(&self) -> Offset {
        Offset(self.place & !1)
    }

    /// The copy of `target`, if `remember` has been told of it.
    #[inline(always)]
    pub fn recall(&self, target: Address, ty: TypeNumber) -> Option<Offset> {
        (self.target == target && self.object.is_of(ty)).then(|| self.object.at())
    }

    /// Any further pointer to a `ty` at `target` that has this block leads to `at`.
    #[inline(always)]
    pub fn remember(&mut self, target: Address, ty: TypeNumber, at: Offset) {
        if at.0.is_multiple_of(WORD) {
            (self.target, self.object) = (target, Entry::whole(Status::Copied, Some(ty), at));
        }
    }
}

#[derive(Default)]
pub struct Controls {
    /// For the block that starts there: one more than its index in `all`, or `LONE` and its copy's offset in
    /// words. No two start in one cell.
    map: AddressMap,
    all: Vec<Control>,
    /// The class in the snapshot's table of each library's blocks.
    classes: [Option<u32>; ControlLibrary::ALL.len()],
}

impl Controls {
    #[inline]
    pub(super) fn restart(&mut self) {
        self.map.clear();
        self.all.clear();
        self.classes = Default::default();
    }

    /// Where a block is looked up. Also starts loading that.
    #[inline(always)]
    pub fn cell(&mut self, original: Address) -> Result<Cell> {
        self.map.cell(original)
    }

    /// Whether the block has a copy. Also starts loading what is known of that.
    #[inline(always)]
    pub fn has(&mut self, cell: Cell) -> bool {
        let number = *self.map.at(cell);
        if (1..LONE).contains(&number) {
            prefetch(Address::of(self.all.as_ptr().wrapping_add(number as usize - 1)));
        }
        number != 0
    }

    #[inline(always)]
    pub fn get(&mut self, index: usize) -> &mut Control {
        &mut self.all[index]
    }

    #[inline]
    fn add(&mut self, cell: Cell, control: Control) -> Result<usize> {
        if self.all.len() + 1 >= LONE as usize {
            let problem = "the graph has more than a billion shared objects; snapshot it in parts";
            return Err(Error::new(Code::TooLarge, problem));
        }
        self.all.try_push(control)?;
        *self.map.at(cell) = self.all.len() as u32;
        Ok(self.all.len() - 1)
    }

    /// The original has been freed.
    pub(super) fn forget(&mut self, original: Address) -> Result {
        self.cell(original).map(|cell| *self.map.at(cell) = 0)
    }

    /// Gives the blocks that have several pointers their counts.
    #[inline]
    pub(super) fn finish(&self, out: &mut Output) {
        for control @ &Control { counts: [shared, weak], .. } in &self.all {
            if u64::from(shared) + u64::from(weak) > 1 {
                let library =
                    if control.place % 2 == 0 { ControlLibrary::Gnu } else { ControlLibrary::Llvm };
                let is_alive = Counts::read(out, library, control.at()).owners > 0;
                Counts::of(shared, weak, is_alive).write(out, library, control.at());
            }
        }
    }

    /// Points `slot` to the copy of the block `original`, whose `cell` this is, and gives the index of its
    /// `Control` if it has one.
    #[inline(always)]
    pub(super) fn point(
        &mut self,
        (out, classes): (&mut Output, &mut Classes),
        memory: &impl Read<At = Address>,
        slot: Offset,
        (original, cell): (Address, Cell),
        sharing: Sharing,
    ) -> Result<Option<usize>> {
        let index = match *self.map.at(cell) {
            0 => {
                let live = Counts::read(memory, sharing.library, original);
                return self.copy((out, classes), slot, (live, cell), sharing);
            }
            number @ ..LONE => number as usize - 1,
            number => {
                let at = Offset((number - LONE) as usize * WORD);
                self.add(cell, Control::new(at, sharing.library, [1, 0]))?
            }
        };
        let control = &mut self.all[index];
        control.counts[usize::from(sharing.is_weak)] += 1;
        out.store(slot, control.at().0);
        Ok(Some(index))
    }

    /// `live` is what the original counts.
    #[inline]
    fn copy(
        &mut self,
        (out, classes): (&mut Output, &mut Classes),
        slot: Offset,
        (live, cell): (Counts, Cell),
        Sharing { library, is_weak }: Sharing,
    ) -> Result<Option<usize>> {
        let counts = [u32::from(!is_weak), u32::from(is_weak)];
        let is_alive = live.owners > 0;
        let at = out.reserve(1, shared::CONTROL_SIZE, WORD)?;
        shared::write_control(out, library, at, Counts::of(counts[0], counts[1], is_alive));
        out.store(slot, at.0);

        let class = match self.classes[library as usize] {
            Some(class) => class,
            None => classes.index_of(ClassId(shared::class_id(library)), UsedType::BYTES)?,
        };
        self.classes[library as usize] = Some(class);
        classes.add_symbol(at, class, 0)?;
        if !is_weak && live == Counts::of(1, 0, true) && at.0 / WORD < LONE as usize {
            *self.map.at(cell) = LONE + (at.0 / WORD) as u32;
            return Ok(None);
        }
        self.add(cell, Control::new(at, library, counts)).map(Some)
    }
}
