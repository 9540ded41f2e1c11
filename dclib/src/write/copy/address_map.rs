//! A number for each 16 bytes of the program's memory, which starts as zero.
//!
//! Neighbours in memory are neighbours here, so a graph that lies in order is looked up in order, which
//! no hash table would do. It has room only for the stretches in which something has been set.

use crate::base::{
    address::Address,
    error::{Error, Result},
    os::prefetch,
};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// The bytes that share a number. No two blocks from `malloc` do.
pub const CELL: usize = 16;
/// The cells of a leaf.
const LEAF: usize = 64;
/// The leaves of a table.
const TABLE: usize = 256;
/// Marks a table's entry as the index of a leaf. Any other is the number of all that leaf's cells.
const IS_LEAF: u32 = 1 << 31;

/// Where a cell's number is kept.
#[derive(Clone, Copy, Default)]
pub struct Cell(usize);

#[derive(Default)]
pub struct AddressMap {
    /// The index in `entries` of each table's first.
    tables: FxHashMap<usize, usize>,
    /// One more than the key of the table that was changed last, and its value.
    latest: (usize, usize),
    entries: Vec<u32>,
    cells: Vec<u32>,
}

/// The leaves that `len` bytes touch, each with the range of its cells. No bytes count as one.
#[inline(always)]
fn parts(start: Address, len: usize) -> impl DoubleEndedIterator<Item = (usize, Range<usize>)> {
    let (first, last) = (start.0 / CELL, start.0.saturating_add(len.max(1) - 1) / CELL);
    (first / LEAF..last / LEAF + 1).map(move |leaf| {
        (leaf, first.saturating_sub(leaf * LEAF)..(last + 1 - leaf * LEAF).min(LEAF))
    })
}

#[inline(always)]
fn first_cell(entry: u32) -> Option<usize> {
    entry.checked_sub(IS_LEAF).map(|leaf| leaf as usize * LEAF)
}

impl AddressMap {
    /// Every number is below this.
    pub const LIMIT: u32 = IS_LEAF;

    pub fn clear(&mut self) {
        self.tables.clear();
        self.latest = Default::default();
        self.entries.clear();
        self.cells.clear();
    }

    #[inline(always)]
    fn entry(&self, leaf: usize) -> u32 {
        self.tables.get(&(leaf / TABLE)).map_or(0, |table| self.entries[table + leaf % TABLE])
    }

    #[inline(always)]
    pub fn get(&self, address: Address) -> u32 {
        let entry = self.entry(address.0 / CELL / LEAF);
        first_cell(entry).map_or(entry, |first| self.cells[first + address.0 / CELL % LEAF])
    }

    /// Starts loading what `get` gives.
    #[inline(always)]
    pub fn prefetch(&self, address: Address) {
        if let Some(first) = first_cell(self.entry(address.0 / CELL / LEAF)) {
            self.prefetch_cell(Cell(first + address.0 / CELL % LEAF));
        }
    }

    #[inline(always)]
    fn prefetch_cell(&self, cell: Cell) {
        prefetch(Address::of(self.cells.as_ptr().wrapping_add(cell.0)));
    }

    /// Whether the number of any of these bytes `is_wanted`. It asks from the last one back.
    pub fn any(&self, start: Address, len: usize, mut is_wanted: impl FnMut(u32) -> bool) -> bool {
        parts(start, len).rev().any(|(leaf, cells)| {
            let entry = self.entry(leaf);
            match first_cell(entry) {
                Some(first) => self.cells[first..][cells].iter().rev().any(|&own| is_wanted(own)),
                None => is_wanted(entry),
            }
        })
    }

    /// Also starts loading the number.
    #[inline(always)]
    pub fn cell(&mut self, address: Address) -> Result<Cell> {
        let entry = self.entry_index(address.0 / CELL / LEAF)?;
        let cell = Cell(self.leaf(entry)? + address.0 / CELL % LEAF);
        self.prefetch_cell(cell);
        Ok(cell)
    }

    #[inline(always)]
    pub fn at(&mut self, cell: Cell) -> &mut u32 {
        &mut self.cells[cell.0]
    }

    /// Gives these bytes the `number`, if all of them have none.
    #[inline(always)]
    pub fn claim(&mut self, start: Address, len: usize, number: u32) -> Result<bool> {
        let (first, within) = (start.0 / CELL % LEAF, start.0 % (CELL * LEAF));
        if len.wrapping_sub(1) >= CELL * LEAF - within {
            return self.claim_across_leaves(start, len, number);
        }
        let entry = self.entry_index(start.0 / CELL / LEAF)?;
        let leaf = self.leaf(entry)?;
        let cells = &mut self.cells[leaf + first..leaf + (within + len).div_ceil(CELL)];
        for index in 0..cells.len() {
            if cells[index] != 0 {
                cells[..index].fill(0);
                return Ok(false);
            }
            cells[index] = number;
        }
        Ok(true)
    }

    #[inline(never)]
    fn claim_across_leaves(&mut self, start: Address, len: usize, number: u32) -> Result<bool> {
        if self.any(start, len, |own| own != 0) {
            return Ok(false);
        }
        self.add_bits(start, len, number).map(|()| true)
    }

    /// Sets `bits` in the number of each of these bytes.
    pub fn add_bits(&mut self, start: Address, len: usize, bits: u32) -> Result {
        for (leaf, cells) in parts(start, len) {
            let entry = self.entry_index(leaf)?;
            if cells.len() == LEAF && self.entries[entry] < IS_LEAF {
                self.entries[entry] |= bits;
            } else {
                let first = self.leaf(entry)?;
                self.cells[first..][cells].iter_mut().for_each(|own| *own |= bits);
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn entry_index(&mut self, leaf: usize) -> Result<usize> {
        let key = leaf / TABLE;
        if self.latest.0 != key + 1 {
            let table = self.tables.get(&key).copied().map_or_else(|| self.add_table(key), Ok)?;
            self.latest = (key + 1, table);
        }
        Ok(self.latest.1 + leaf % TABLE)
    }

    #[cold]
    fn add_table(&mut self, key: usize) -> Result<usize> {
        let table = self.entries.len();
        self.entries.try_reserve(TABLE)?;
        self.tables.try_reserve(1)?;
        self.entries.extend_from_slice(&[0; TABLE]);
        self.tables.insert(key, table);
        Ok(table)
    }

    /// The first cell of an entry's leaf.
    #[inline(always)]
    fn leaf(&mut self, entry: usize) -> Result<usize> {
        first_cell(self.entries[entry]).map_or_else(|| self.add_leaf(entry), Ok)
    }

    #[inline(never)]
    fn add_leaf(&mut self, entry: usize) -> Result<usize> {
        let first = self.cells.len();
        let leaf = u32::try_from(first / LEAF).ok().and_then(|leaf| leaf.checked_add(IS_LEAF));
        self.cells.try_reserve(LEAF)?;
        self.cells.extend_from_slice(&[self.entries[entry]; LEAF]);
        self.entries[entry] = leaf.ok_or(Error::OUT_OF_MEMORY)?;
        Ok(first)
    }
}
