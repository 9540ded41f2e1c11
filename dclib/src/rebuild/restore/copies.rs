//! The memory of the new graph, and where each byte of the snapshot has gone.
#![forbid(unsafe_code)]

use super::{
    allocation::Allocations,
    regions::{Region, RegionKind, Regions},
    source::Source,
};
use crate::base::{
    address::Address,
    error::{Result, TryGrow},
    program::ProgramMemoryMut,
};
use hpvm_format::WORD;
use rustc_hash::FxHashMap;
use std::cell::{Cell, OnceCell};

pub struct Copies<'a> {
    /// Its blocks have their copies' addresses.
    pub source: Source<'a>,
    pub memory: ProgramMemoryMut,
    pub allocations: Box<Allocations>,
    /// By block: the bytes that follow its copy, for a capacity.
    pub spare: FxHashMap<usize, usize>,
    /// The containers' storage, if anything may ask for it.
    storage: Cell<Vec<Region>>,
    /// Takes over `storage` at the first such question.
    indexed: OnceCell<Regions>,
    /// Of the storage so far. Many pointers may lead into one array, and those then need no index.
    pub longest: Region,
}

impl<'a> Copies<'a> {
    #[inline(always)]
    pub fn new(
        source: Source<'a>,
        memory: ProgramMemoryMut,
        allocations: Box<Allocations>,
    ) -> Self {
        let (spare, storage, indexed) = Default::default();
        let longest = Region::new((0, 0), None, RegionKind::Elements);
        Self { source, memory, allocations, spare, storage, indexed, longest }
    }

    #[inline(always)]
    pub fn add_storage(&mut self, region: Region) -> Result {
        if region.len > self.longest.len {
            self.longest = region;
        }
        self.storage.get_mut().try_push(region)
    }

    #[inline]
    fn storage(&self) -> Result<&Regions> {
        if let Some(regions) = self.indexed.get() {
            return Ok(regions);
        }
        let regions = Regions::new(self.storage.take(), self.source.image.objects_end())?;
        let regions = regions.ok_or_else(|| self.source.unsound())?;
        Ok(self.indexed.get_or_init(|| regions))
    }

    /// Starts loading what `holding` reads of the storage.
    #[inline]
    pub fn prefetch(&self, at: usize) {
        self.indexed.get().inspect(|storage| _ = storage.near(at));
    }

    /// The region that `at` lies in. This and the next are asked only once all storage is copied.
    #[inline]
    pub fn holding(&self, at: usize) -> Result<Option<&Region>> {
        match self.source.blocks.holding(at) {
            Some((_, block)) => Ok(Some(block)),
            None => Ok(self.storage()?.holding(at).map(|(_, region)| region)),
        }
    }

    /// The region that `at` lies just past.
    pub fn ending_at(&self, at: usize) -> Result<Option<&Region>> {
        match self.source.blocks.ending_at(at) {
            Some((_, block)) => Ok(Some(block)),
            None => Ok(self.storage()?.ending_at(at).map(|(_, region)| region)),
        }
    }

    /// Of the copy of the byte at `at`.
    #[inline]
    pub fn address(&self, at: usize) -> Result<Address> {
        self.address_of(at, 1)
    }

    #[inline]
    fn address_of(&self, at: usize, len: usize) -> Result<Address> {
        let region = self.holding(at)?.filter(|region| len <= region.end() - at);
        Ok(region.ok_or_else(|| self.source.unsound())?.address(at))
    }

    /// The copy of the word at `at`.
    pub fn word(&self, at: usize) -> Result<usize> {
        Ok(self.memory.read(self.address_of(at, WORD)?))
    }

    #[inline]
    pub fn set_word(&mut self, at: usize, value: usize) -> Result {
        let address = self.address_of(at, WORD)?;
        self.memory.write(address, value);
        Ok(())
    }

    /// Stores the `size` lowest bytes of `value` in the copy of the bytes at `at`.
    pub fn set_integer(&mut self, at: usize, size: usize, value: usize) -> Result {
        let bytes = &value.to_le_bytes()[..size.min(WORD)];
        let address = self.address_of(at, bytes.len())?;
        self.memory.bytes_mut(address, bytes.len()).copy_from_slice(bytes);
        Ok(())
    }

    /// The length of a block's copy.
    pub fn room(&self, block: usize) -> usize {
        let spare = if self.spare.is_empty() { None } else { self.spare.get(&block) };
        self.source.blocks.list()[block].len + spare.unwrap_or(&0)
    }
}
