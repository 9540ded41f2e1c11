//! The copies of control blocks, by the addresses of their originals.
//!
//! Each becomes one that counts the snapshot's own pointers and frees nothing. An object that only
//! `weak_ptr`s reach stays alive.

use super::{
    address_map::{AddressMap, Cell},
    copier::Copier,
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
    containers::shared::{self, Counts},
    image::UsedType,
    schema::Library,
};

/// What kind of pointer has a control block.
#[derive(Clone, Copy, PartialEq)]
pub struct Sharing {
    pub library: Library,
    pub is_weak: bool,
}

/// The pointers are counted here, so that the block's copy is not visited for each of them.
#[derive(Clone, Copy)]
#[repr(align(32))]
pub struct Control {
    /// The copy's offset, plus one under libc++.
    place: usize,
    /// The `shared_ptr`s and the `weak_ptr`s.
    counts: [u32; 2],
    /// What one of them leads to, as most of the others will, and where that has gone.
    target: Address,
    object: Entry,
}

impl Control {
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
    /// One more than the index of the block that starts there. No two start in one cell.
    map: AddressMap,
    all: Vec<Control>,
    /// The class in the snapshot's table of each library's blocks.
    classes: [Option<u32>; 2],
}

impl Controls {
    #[inline]
    pub(super) fn restart(&mut self) {
        self.map.clear();
        self.all.clear();
        self.classes = [None; 2];
    }

    /// Where a block is looked up. Also starts loading that.
    #[inline(always)]
    pub fn cell(&mut self, original: Address) -> Result<Cell> {
        self.map.cell(original)
    }

    /// Whether the block has a copy. Also starts loading what is known of that.
    #[inline(always)]
    pub fn has(&mut self, cell: Cell) -> bool {
        let index = (*self.map.at(cell) as usize).checked_sub(1);
        index.inspect(|&own| prefetch(Address::of(self.all.as_ptr().wrapping_add(own)))).is_some()
    }

    #[inline(always)]
    pub fn get(&mut self, index: usize) -> &mut Control {
        &mut self.all[index]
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
                let library = if control.place % 2 == 0 { Library::Gnu } else { Library::Llvm };
                let is_alive = Counts::read(out, library, control.at()).owners > 0;
                Counts::of(shared, weak, is_alive).write(out, library, control.at());
            }
        }
    }
}

/// Points `slot` to the copy of the block `original`, whose `cell` this is, and gives the copy's index.
#[inline(always)]
pub fn point_to_control(
    copier: &mut Copier,
    slot: Offset,
    (original, cell): (Address, Cell),
    sharing: Sharing,
) -> Result<usize> {
    let controls = &mut copier.state.controls;
    let Some(index) = (*controls.map.at(cell) as usize).checked_sub(1) else {
        return copy_control(copier, slot, (original, cell), sharing);
    };
    let control = &mut controls.all[index];
    control.counts[usize::from(sharing.is_weak)] += 1;
    copier.out.store(slot, control.at().0);
    Ok(index)
}

#[inline]
fn copy_control(
    copier: &mut Copier,
    slot: Offset,
    (original, cell): (Address, Cell),
    Sharing { library, is_weak }: Sharing,
) -> Result<usize> {
    let (index, is_libcxx) = (copier.state.controls.all.len(), library.choose(0, 1));
    if index + 1 >= AddressMap::LIMIT as usize {
        let problem = "the graph has more than two billion shared objects; snapshot it in parts";
        return Err(Error::new(Code::TooLarge, problem));
    }
    let counts = [u32::from(!is_weak), u32::from(is_weak)];
    let is_alive = shared::is_alive(&copier.memory(), library, original);
    let at = copier.out.reserve(1, shared::CONTROL_SIZE, WORD)?;
    shared::write_control(&mut copier.out, library, at, Counts::of(counts[0], counts[1], is_alive));
    copier.out.store(slot, at.0);

    let state = &mut copier.state;
    let class = match state.controls.classes[is_libcxx] {
        Some(class) => class,
        None => state.classes.index_of(ClassId(shared::class_id(library)), UsedType::BYTES)?,
    };
    state.controls.classes[is_libcxx] = Some(class);
    state.classes.add_symbol(at, class, 0)?;
    let (place, target, object) = (at.0 + is_libcxx, Address::NULL, Entry::default());
    state.controls.all.try_push(Control { place, counts, target, object })?;
    *state.controls.map.at(cell) = index as u32 + 1;
    Ok(index)
}
