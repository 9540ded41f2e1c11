//! The new snapshot while it is written.

use crate::{
    Cause, Refusal, Result, WORD,
    containers::{Fill, Read, Write, shared},
    header::{self, BYTES_PER_BITMAP_WORD, Header},
    image::{Block, Class, Mark, Symbol, UsedType},
    migrate::conversion::Reordering,
    refusal::{filled, push},
    schema::{ControlLibrary, Type, TypeId},
};
use std::collections::{BTreeMap, HashMap};

/// Numbers are written 16 bytes at a time, so this much follows the last object.
const SPARE: usize = 16;

/// Memory that grows. Its bytes are zero until they are written.
pub trait Room {
    fn bytes(&self) -> &[u8];

    fn bytes_mut(&mut self) -> &mut [u8];

    /// To at least `needed` bytes, of which the first `used` are kept. False if there is no memory.
    fn grow(&mut self, used: usize, needed: usize) -> bool;
}

impl Room for Vec<u8> {
    fn bytes(&self) -> &[u8] {
        self
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        self
    }

    fn grow(&mut self, _: usize, needed: usize) -> bool {
        let len = needed.max(self.len() / 2 * 3);
        self.try_reserve_exact(len - self.len()).map(|()| self.resize(len, 0)).is_ok()
    }
}

/// The tables that follow the objects.
#[derive(Default)]
pub struct Tables {
    unaligned: Vec<usize>,
    symbols: Vec<[u64; 2]>,
    pub marks: Vec<Mark>,
    pub blocks: Vec<Block>,
    /// The offsets of those that have become a container's storage after all.
    pub unlisted: Vec<usize>,
    controls: [Option<u32>; 3],
    pub placed: Vec<Block>,
    classes: Vec<Class>,
    /// The index in `classes`, by the id.
    class_indexes: HashMap<u64, u32>,
    /// The root comes first.
    pub used: Vec<TypeId>,
    /// By type.
    used_numbers: Vec<UsedType>,
    /// The functions and globals, with the index of each among the classes.
    pub names: HashMap<Type, u32>,
}

pub struct Output<R> {
    pub room: R,
    /// A multiple of a word.
    pub used: usize,
    /// Objects may end here without a further check.
    free_end: usize,
    limit: usize,
    bitmap: Vec<u64>,
    /// That the snapshot's address needs.
    pub align: usize,
    /// Of what `Fill::storage` gives.
    pub storage_align: usize,
    pub tables: Tables,
    /// The types of the containers that have yet to be put in order.
    pub unordered: BTreeMap<TypeId, Reordering>,
}

impl Tables {
    pub fn used_type(&mut self, ty: TypeId) -> UsedType {
        if self.used_numbers[ty.index()] == UsedType::BYTES {
            self.used.push(ty);
            self.used_numbers[ty.index()] = UsedType(self.used.len() as u32);
        }
        self.used_numbers[ty.index()]
    }

    /// Its place in the table, which it joins if it is new.
    pub fn class(&mut self, class: Class) -> u32 {
        *self.class_indexes.entry(class.id).or_insert_with(|| {
            self.classes.push(class);
            self.classes.len() as u32 - 1
        })
    }

    #[inline]
    pub fn control_class(&mut self, library: ControlLibrary) -> u32 {
        let known = self.controls[library as usize];
        let index = known
            .unwrap_or_else(|| self.class(Class::new(shared::class_id(library), UsedType::BYTES)));
        *self.controls[library as usize].insert(index)
    }

    /// The same for a function or a global. Its used type is filled in at the end.
    pub fn name(&mut self, named: Type) -> u32 {
        *self.names.entry(named).or_insert_with(|| {
            self.classes.push(Class::new(0, UsedType::BYTES));
            self.classes.len() as u32 - 1
        })
    }

    /// In the order in which the description has them, after the types.
    pub fn number_names(&mut self) -> Vec<Type> {
        let all = BTreeMap::from_iter(self.names.drain().map(|(named, class)| (class, named)));
        for (number, &class) in (self.used.len() + 1..).zip(all.keys()) {
            self.classes[class as usize].name = UsedType(number as u32);
        }
        all.into_values().collect()
    }

    #[inline]
    pub fn symbol(&mut self, slot: usize, class: u32, distance: u32) -> Result {
        push(&mut self.symbols, Symbol { slot, class, distance }.words())
    }
}

impl<R: Room> Output<R> {
    /// For a schema of `type_count` types.
    pub fn new(room: R, limit: usize, (root, type_count): (TypeId, usize)) -> Result<Self> {
        let mut tables =
            Tables { used_numbers: filled(type_count, UsedType::BYTES)?, ..Tables::default() };
        tables.used_type(root);
        Ok(Self {
            room,
            used: header::SIZE,
            free_end: 0,
            limit: limit.min(header::MAX_SIZE),
            bitmap: Vec::new(),
            align: WORD,
            storage_align: WORD,
            tables,
            unordered: BTreeMap::new(),
        })
    }

    #[cold]
    fn make_room(&mut self, end: usize) -> Result {
        if end > self.limit {
            return Err(Refusal::new(
                Cause::TooLarge,
                format!(
                    "the migrated snapshot would need more than {} bytes, which is the limit; if that is \
                     expected, raise max_size in the options",
                    self.limit
                ),
            ));
        }
        if end + SPARE > self.room.bytes().len()
            && !self.room.grow(self.used.min(self.room.bytes().len()), end + SPARE)
        {
            return Err(Refusal::new(
                Cause::OutOfMemory,
                "out of memory; raise the process's limit",
            ));
        }
        self.free_end = self.limit.min(self.room.bytes().len() - SPARE);
        let words = self.free_end / BYTES_PER_BITMAP_WORD + 1;
        self.bitmap.try_reserve(words.saturating_sub(self.bitmap.len()))?;
        self.bitmap.resize(words, 0);
        Ok(())
    }

    /// Gives zeros at a multiple of `align`, which it does not ask of the snapshot's address. Even none take a word.
    #[inline(always)]
    pub fn reserve_at_multiple(&mut self, len: usize, align: usize) -> Result<usize> {
        let at = (self.used + align - 1) & !(align - 1);
        let end = at.saturating_add(len.max(1)).saturating_add(WORD - 1) & !(WORD - 1);
        if end > self.free_end {
            self.make_room(end)?;
        }
        self.used = end;
        Ok(at)
    }

    #[inline(always)]
    pub fn reserve(&mut self, len: usize, align: usize) -> Result<usize> {
        self.align = self.align.max(align);
        self.reserve_at_multiple(len, align)
    }

    /// Sets these bits among the 16 bytes at `at`.
    #[inline(always)]
    pub fn set_bits(&mut self, at: usize, bits: u128, size: usize) {
        let bytes = &mut self.room.bytes_mut()[at..];
        match (size, bytes.first_chunk_mut::<16>()) {
            (8, Some(own)) if own[..8] == [0; 8] => {
                own[..8].copy_from_slice(&(bits as u64).to_le_bytes())
            }
            (_, Some(own)) => *own = (u128::from_le_bytes(*own) | bits).to_le_bytes(),
            (_, None) => unreachable!("spare bytes follow the last object"),
        }
    }

    /// Writes the header and the tables, and gives the whole size.
    pub fn finish(&mut self, header: Header, description: &[u8]) -> Result<usize> {
        let Tables {
            mut unaligned,
            mut symbols,
            mut marks,
            mut blocks,
            mut unlisted,
            mut placed,
            classes,
            ..
        } = std::mem::take(&mut self.tables);
        unaligned.sort_unstable();
        unaligned.dedup();
        // They are mostly in order, which this sort gains from.
        symbols.sort();
        marks.sort_unstable();
        placed.sort_by_key(|block| block.at);
        unlisted.sort_unstable();
        blocks.retain(|block| unlisted.binary_search(&block.at).is_err());
        let blocks = blocks.iter().chain(&placed);
        let mut header = Header {
            magic: header::MAGIC,
            version: header::VERSION,
            pointer_size: WORD as u8,
            byte_order: header::LITTLE_ENDIAN,
            alignment: self.align as u32,
            bitmap: self.used as u64,
            unaligned_slots: unaligned.len() as u64,
            symbols: symbols.len() as u64,
            blocks: blocks.clone().count() as u64,
            marks: marks.len() as u64,
            classes: classes.len() as u64,
            schema_size: description.len() as u64,
            ..header
        };
        let parts = header.parts();
        let size = parts.schema.start + header::padded_schema_size(description.len());
        header.size = size as u64;
        self.make_room(size)?;
        let words = (self.bitmap.iter().copied().take(header::bitmap_words(self.used)))
            .chain(unaligned.iter().map(|&slot| slot as u64))
            .chain(symbols.iter().flatten().copied())
            .chain(classes.iter().flat_map(|class| class.words()))
            .chain(blocks.flat_map(|block| block.words()))
            .chain(marks.iter().map(|mark| mark.word()));
        let bytes = self.room.bytes_mut();
        let mut places = bytes[parts.bitmap.start..].as_chunks_mut::<WORD>().0.iter_mut();
        words.for_each(|word| {
            places.next().into_iter().for_each(|place| *place = word.to_le_bytes())
        });
        bytes[parts.schema].copy_from_slice(description);
        bytes[..header::SIZE].copy_from_slice(header.as_bytes());
        Ok(size)
    }
}

impl<R: Room> Read for Output<R> {
    type At = usize;

    #[inline(always)]
    fn word(&self, at: usize) -> usize {
        self.room
            .bytes()
            .get(at..)
            .and_then(<[u8]>::first_chunk)
            .map_or(0, |&word| usize::from_le_bytes(word))
    }

    #[inline(always)]
    fn target(&self, slot: usize) -> usize {
        self.word(slot)
    }
}

impl<R: Room> Write for Output<R> {
    type At = usize;
    type Error = Refusal;

    #[inline(always)]
    fn store(&mut self, at: usize, word: usize) {
        self.room.bytes_mut()[at..at + WORD].copy_from_slice(&word.to_le_bytes());
    }

    #[inline(always)]
    fn store_byte(&mut self, at: usize, byte: u8) {
        self.room.bytes_mut()[at] = byte;
    }

    #[inline(always)]
    fn point(&mut self, slot: usize, target: usize) -> Result {
        self.store(slot, target);
        if !slot.is_multiple_of(WORD) {
            return push(&mut self.tables.unaligned, slot);
        }
        self.bitmap[slot / BYTES_PER_BITMAP_WORD] |= 1 << (slot / WORD % 64);
        Ok(())
    }
}

impl<R: Room> Fill for Output<R> {
    #[inline(always)]
    fn storage(&mut self, len: usize) -> Result<usize> {
        self.reserve_at_multiple(len, self.storage_align)
    }

    /// Most are a few bytes, for which a call would cost more than the copy.
    #[inline(always)]
    fn store_bytes(&mut self, at: usize, bytes: &[u8]) {
        #[inline(always)]
        fn both_ends<const N: usize>(to: &mut [u8], from: &[u8]) {
            let last = from.len() - N;
            to[..N].copy_from_slice(&from[..N]);
            to[last..].copy_from_slice(&from[last..][..N]);
        }
        let to = &mut self.room.bytes_mut()[at..at + bytes.len()];
        match bytes.len() {
            4..8 => both_ends::<4>(to, bytes),
            8..=16 => both_ends::<8>(to, bytes),
            17..=32 => both_ends::<16>(to, bytes),
            _ => to.copy_from_slice(bytes),
        }
    }
}
