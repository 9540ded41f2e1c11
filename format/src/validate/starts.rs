//! Where the objects that pointers ask for start, with a set of offsets for each type.
//!
//! Most pointers lead to one whole object, to a base or to a field, and one bit then settles them. This
//! never refuses a pointer. One that it cannot settle is left to `targets`, which needs every region.

use crate::{
    Result, WORD,
    bits::Words,
    containers::Objects,
    image::Image,
    refusal::{filled, push},
    schema::{Kind, Relation, Role, Schema, TypeId},
};

/// An object is listed as at most so many things, which bounds the time.
const MAX_LISTED: usize = 8;
/// Plain arrays are listed if they have at most so many elements for each pointer that waits.
const ELEMENTS_PER_POINTER: usize = 8;

/// The number of one set.
#[derive(Clone, Copy)]
pub(super) struct SetId(u32);

/// An object that lies at this offset in every object of some type.
#[derive(Clone, Copy)]
struct Inner {
    offset: usize,
    set: SetId,
}

/// What one type has to do with the sets.
#[derive(Clone, Default)]
pub(super) struct Listing {
    /// For a pointer: the set that settles it.
    pub set: Option<SetId>,
    inner: Vec<Inner>,
    /// Itself and its bases, through which a `unique_ptr` may own it.
    bases: Vec<Inner>,
}

/// Gives each type its `Listing`, and the alignment of each set's objects. `order` has each type after
/// those that lie in it.
pub(super) fn listings(schema: &Schema, order: &[TypeId]) -> (Vec<Listing>, Vec<usize>) {
    let (mut all, mut aligns) = (vec![Listing::default(); schema.types.len()], Vec::new());
    let mut sets = vec![[None; 2]; all.len()];
    for id in schema.ids() {
        let (target, is_owner) = match schema[id].kind {
            Kind::Pointer { target: Some(target), role: Role::Plain | Role::Reference }
            | Kind::Shared { target: Some(target), .. } => (target, false),
            Kind::Pointer { target: Some(target), role: Role::Owner } => (target, true),
            _ => continue,
        };
        // A pointer to bytes may lead anywhere in a block.
        if matches!(schema[target].kind, Kind::Byte { .. }) {
            continue;
        }
        let set = sets[target.index()][usize::from(is_owner)].get_or_insert_with(|| {
            let set = SetId(aligns.len() as u32);
            aligns.push(schema[target].align);
            // A base class lacks its virtual bases, which its vtable finds.
            for ty in [Some(target), schema[target].own_part()].into_iter().flatten() {
                let own = &mut all[ty.index()];
                if is_owner { &mut own.bases } else { &mut own.inner }
                    .push(Inner { offset: 0, set });
            }
            set
        });
        all[id.index()].set = Some(*set);
    }
    for &id in order {
        let mut own = std::mem::take(&mut all[id.index()]);
        let is_record = |ty: TypeId| matches!(schema[ty].kind, Kind::Record(_));
        for member in schema[id].members().filter(|_| is_record(id)) {
            if member.when.is_some() || !is_record(member.ty) {
                continue;
            }
            let shifted = |part: &Inner| Inner { offset: member.offset + part.offset, ..*part };
            own.inner.extend(all[member.ty.index()].inner.iter().map(shifted));
            if member.relation != Relation::Field {
                own.bases.extend(all[member.ty.index()].bases.iter().map(shifted));
            }
        }
        for list in [&mut own.inner, &mut own.bases] {
            list.retain(|part| part.offset < schema[id].size);
            list.truncate(MAX_LISTED);
            list.shrink_to_fit();
        }
        all[id.index()] = own;
    }
    (all, aligns)
}

impl Listing {
    /// Whether a pointer may ask for it, or for something in it.
    #[inline(always)]
    pub fn is_wanted(&self) -> bool {
        !self.inner.is_empty()
    }
}

/// A bit for each multiple of an alignment.
struct Set {
    shift: u32,
    bits: Vec<u64>,
}

impl Set {
    /// A misaligned offset has a place far past the end.
    #[inline(always)]
    fn place(&self, at: usize) -> (usize, u64) {
        let index = at.rotate_right(self.shift);
        (index / 64, 1 << (index % 64))
    }

    #[inline(always)]
    fn has(&self, at: usize) -> bool {
        let (index, bit) = self.place(at);
        self.bits.get(index).is_some_and(|word| word & bit != 0)
    }
}

/// Without `prepare` it settles nothing.
#[derive(Default)]
pub(super) struct Starts {
    sets: Vec<Set>,
    objects_end: usize,
    /// How many more words the sets may take.
    room: usize,
    /// Arrays that the walk does not go through, so that listing them may cost more than it saves.
    plain_arrays: Vec<Objects>,
    /// The blocks that a `unique_ptr` may own, and those that one does.
    ownable: Words,
    owned: Words,
}

impl Starts {
    pub fn prepare(&mut self, image: &Image, aligns: &[usize]) -> Result {
        self.sets.try_reserve_exact(aligns.len())?;
        self.sets.extend(aligns.iter().map(|&align| Set {
            // No offset but zero is aligned for a type that needs more than the snapshot has.
            shift: if align <= image.header.alignment as usize { align.ilog2() } else { 48 },
            bits: Vec::new(),
        }));
        self.objects_end = image.objects_end();
        self.room = image.bytes.len() / 2 / size_of::<u64>();
        Ok(())
    }

    #[inline(always)]
    pub fn is_prepared(&self) -> bool {
        !self.sets.is_empty()
    }

    #[inline(always)]
    pub fn has(&self, set: SetId, at: usize) -> bool {
        self.sets.get(set.0 as usize).is_some_and(|set| set.has(at))
    }

    /// Whether each of these pointers is null or leads into the set. They assume `base`.
    #[inline(always)]
    pub fn has_each(&self, set: SetId, pointers: &[[u8; WORD]], base: usize) -> bool {
        self.sets.get(set.0 as usize).is_some_and(|set| {
            let pointers = pointers.iter().map(|&word| usize::from_le_bytes(word));
            pointers.fold(true, |all, own| all & (set.has(own.wrapping_sub(base)) | (own == 0)))
        })
    }

    #[inline(always)]
    fn add(&mut self, parts: &[Inner], at: usize) -> Result {
        for part in parts {
            let Some(set) = self.sets.get_mut(part.set.0 as usize) else { break };
            if set.bits.is_empty() {
                let words = (self.objects_end >> set.shift) / 64 + 1;
                let Some(rest) = self.room.checked_sub(words) else { continue };
                (set.bits, self.room) = (filled(words, 0)?, rest);
            }
            let (index, bit) = set.place(at + part.offset);
            if let Some(word) = set.bits.get_mut(index) {
                *word |= bit;
            }
        }
        Ok(())
    }

    /// Lists the first object of a block, before the walk gets there. If the block is impossible, the
    /// walk fails. `is_ownable` if it has no other object.
    #[inline(always)]
    pub fn add_block(&mut self, listing: &Listing, at: usize, is_ownable: bool) -> Result {
        if is_ownable && !listing.bases.is_empty() {
            if self.ownable.as_slice().is_empty() {
                self.ownable = Words::new(self.objects_end)?;
                self.owned = Words::new(self.objects_end)?;
            }
            self.ownable.insert(at);
            self.add(&listing.bases, at)?;
        }
        self.add(&listing.inner, at)
    }

    /// Lists claimed objects of `size` bytes each.
    #[inline]
    pub fn add_array(&mut self, listing: &Listing, objects: Objects, size: usize) -> Result {
        (0..objects.count).try_for_each(|index| self.add(&listing.inner, objects.at + index * size))
    }

    /// For an array whose elements have nothing to check.
    pub fn add_later(&mut self, objects: Objects) -> Result {
        push(&mut self.plain_arrays, objects)
    }

    /// Those of `add_later`, if they are worth listing for so many pointers.
    pub fn plain_arrays_for(&mut self, pointers: usize) -> Vec<Objects> {
        let mut arrays = std::mem::take(&mut self.plain_arrays);
        let elements: usize = arrays.iter().map(|array| array.count).sum();
        if elements / ELEMENTS_PER_POINTER > pointers {
            arrays.clear();
        }
        arrays
    }

    /// Gives the block around `at` to a `unique_ptr` that belongs to the block at `holder`, if it has
    /// no owner yet. Each block is owned from an earlier one, so there is no ring.
    #[inline]
    pub fn take(&mut self, set: SetId, at: usize, holder: usize) -> bool {
        self.has(set, at)
            && (self.ownable.at_or_before(at))
                .is_some_and(|block| block > holder && self.owned.insert_all_new(block, 1))
    }
}
