//! Moves the elements of flat sets and maps. The pointers to an element, and those in it, follow it.

use crate::base::{
    address::Address,
    error::{Result, TryGrow},
    program::ProgramMemoryMut,
};
use hpvm_format::{WORD, image::Image, image::Origin};
use std::{ops::Range, rc::Rc};

/// A vector whose elements get new places.
pub struct Moved {
    /// The container's number among those that were found.
    pub owner: usize,
    /// The slot that points to its first element, and goes on pointing there.
    pub first_slot: Address,
    pub first: Address,
    pub element_size: usize,
    /// By present index.
    pub new_indexes: Rc<Vec<usize>>,
}

/// Arrays that are rearranged together, by address.
pub struct Moves {
    arrays: Vec<Moved>,
    /// The start of the snapshot that they lie in.
    snapshot: Option<Address>,
}

/// A pointer, and how many bytes it leads to if that is known.
pub type Reference = (Address, Option<usize>);

impl Moved {
    fn len(&self) -> usize {
        self.new_indexes.len() * self.element_size
    }

    fn new_distance(&self, distance: usize) -> usize {
        self.new_indexes[distance / self.element_size] * self.element_size
            + distance % self.element_size
    }
}

impl Moves {
    pub(super) fn new(mut arrays: Vec<Moved>, snapshot: Option<Address>) -> Self {
        arrays.sort_unstable_by_key(|array| array.first);
        Self { arrays, snapshot }
    }

    fn around(&self, address: Address) -> Option<&Moved> {
        let before = &self.arrays[..self.arrays.partition_point(|array| array.first <= address)];
        before.last().filter(|array| address - array.first < array.len())
    }

    pub(super) fn new_address(&self, address: Address) -> Address {
        self.around(address)
            .map_or(address, |own| own.first + own.new_distance(address - own.first))
    }

    /// Cuts these bytes of the snapshot into parts that stay whole, and gives each with its new offset.
    pub fn parts(&self, bytes: Range<usize>) -> impl Iterator<Item = (Range<usize>, usize)> {
        let start = self.snapshot.unwrap_or_default();
        let step = self.around(start + bytes.start).map_or(bytes.len(), |array| array.element_size);
        let part = move |at| (at..bytes.end.min(at + step), self.new_address(start + at) - start);
        (bytes.start..bytes.end).step_by(step.max(1)).map(part)
    }

    /// The owner of an array whose elements cannot be moved, if there is one.
    pub(super) fn immovable(
        &self,
        memory: &ProgramMemoryMut,
        references: &[Reference],
        image: &Image,
    ) -> Option<usize> {
        let spanned = references.iter().find_map(|&(slot, len)| {
            let target = memory.read(slot);
            let array = self.around(target)?;
            let room = array.element_size - (target - array.first) % array.element_size;
            len.is_none_or(|len| len > room).then_some(array)
        });
        // The bitmap is the only one of a snapshot's tables that is kept up.
        let listed = self.snapshot.and_then(|start| {
            let placed = image.blocks().flatten().filter(|block| block.origin == Origin::Placement);
            let mut offsets = (placed.map(|block| block.at).chain(image.unaligned_slots()))
                .chain(image.symbols().map(|symbol| symbol.slot))
                .chain(image.marks().map(|mark| mark.slot));
            let is_packed = |array: &&Moved| {
                let at = array.first - start;
                !array.element_size.is_multiple_of(WORD)
                    && image.slots_in(at..at + array.len()).next().is_some()
            };
            offsets
                .find_map(|at| self.around(start + at))
                .or_else(|| self.arrays.iter().find(is_packed))
        });
        spanned.or(listed).map(|array| array.owner)
    }

    /// The offsets of the slots in the arrays, if those lie in the snapshot.
    pub(super) fn slots(&self, image: &Image) -> Result<Vec<usize>> {
        let mut slots = Vec::new();
        for (start, array) in self.arrays.iter().filter_map(|own| Some((self.snapshot?, own))) {
            let at = array.first - start;
            image.slots_in(at..at + array.len()).try_for_each(|slot| slots.try_push(slot))?;
        }
        Ok(slots)
    }

    /// `bitmap` is the offset of the snapshot's. After a failure nothing has changed.
    pub(super) fn apply(
        &self,
        memory: &mut ProgramMemoryMut,
        references: &mut [Reference],
        (slots, bitmap): (&[usize], usize),
    ) -> Result {
        let mut old = Vec::new();
        old.try_reserve_exact(self.arrays.iter().map(Moved::len).max().unwrap_or(0))?;
        for (slot, _) in references {
            let target = memory.read(*slot);
            if self.around(target).is_some_and(|array| array.first_slot != *slot) {
                memory.write(*slot, self.new_address(target));
            }
            *slot = self.new_address(*slot);
        }
        for array in &self.arrays {
            old.clear();
            old.extend_from_slice(memory.bytes(array.first, array.len()));
            for (element, &index) in old.chunks(array.element_size).zip(&*array.new_indexes) {
                let to = array.first + index * array.element_size;
                memory.bytes_mut(to, array.element_size).copy_from_slice(element);
            }
        }
        if let Some(start) = self.snapshot {
            let mut flip = |slot: usize| {
                memory.bytes_mut(start + bitmap + slot / WORD / 8, 1)[0] ^= 1 << (slot / WORD % 8);
            };
            for &slot in slots {
                flip(slot);
                flip(self.new_address(start + slot) - start);
            }
        }
        Ok(())
    }
}
