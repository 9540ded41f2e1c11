//! A number for each 16 bytes of the program's memory, which starts as zero.
//!
//! Neighbours in memory are neighbours here, so a graph that lies in order is looked up in order, which
//! no hash table would do. It has room only for the stretches in which something has been set.

use super::directory::{Directory, PAGE};
use crate::base::{
    address::Address,
    error::{Error, Result},
    os::prefetch,
};
use std::ops::Range;

/// The bytes that share a number. No two blocks from `malloc` do.
pub const CELL: usize = 16;
/// The cells of a leaf.
const LEAF: usize = PAGE / CELL;
/// Marks a page's entry as the index of a leaf. Any other is the number of all that leaf's cells.
const IS_LEAF: u32 = 1 << 31;

/// Where a cell's number is kept.
#[derive(Clone, Copy, Default)]
pub struct Cell(usize);

#[derive(Default)]
pub struct AddressMap {
    pages: Directory,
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

    #[inline]
    pub fn clear(&mut self) {
        self.pages.clear();
        self.cells.clear();
    }

    #[inline(always)]
    pub fn get(&self, address: Address) -> u32 {
        let entry = self.pages.get(address.0 / PAGE);
        match first_cell(entry) {
            Some(first) => self.cells[first + address.0 / CELL % LEAF],
            None => entry,
        }
    }

    /// Starts loading what `get` gives.
    #[inline(always)]
    pub fn prefetch(&self, address: Address) {
        if let Some(first) = first_cell(self.pages.get(address.0 / PAGE)) {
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
            let entry = self.pages.get(leaf);
            match first_cell(entry) {
                Some(first) => self.cells[first..][cells].iter().rev().any(|&own| is_wanted(own)),
                None => is_wanted(entry),
            }
        })
    }

    /// Also starts loading the number.
    #[inline(always)]
    pub fn cell(&mut self, address: Address) -> Result<Cell> {
        let cell = Cell(self.leaf(address.0 / PAGE)? + address.0 / CELL % LEAF);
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
        let (first, within) = (start.0 / CELL % LEAF, start.0 % PAGE);
        if len.wrapping_sub(1) >= PAGE - within {
            return self.claim_across_leaves(start, len, number);
        }
        let leaf = self.leaf(start.0 / PAGE)?;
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
            let entry = self.pages.entry(leaf)?;
            if cells.len() == LEAF && *entry < IS_LEAF {
                *entry |= bits;
            } else {
                let first = self.leaf(leaf)?;
                self.cells[first..][cells].iter_mut().for_each(|own| *own |= bits);
            }
        }
        Ok(())
    }

    /// The first cell of a page's leaf.
    #[inline(always)]
    fn leaf(&mut self, page: usize) -> Result<usize> {
        let entry = self.pages.entry(page)?;
        match first_cell(*entry) {
            Some(first) => Ok(first),
            None => add_leaf(&mut self.cells, entry),
        }
    }
}

#[inline(never)]
fn add_leaf(cells: &mut Vec<u32>, entry: &mut u32) -> Result<usize> {
    let first = cells.len();
    let leaf = u32::try_from(first / LEAF).ok().and_then(|leaf| leaf.checked_add(IS_LEAF));
    cells.try_reserve(LEAF)?;
    cells.extend_from_slice(&[*entry; LEAF]);
    *entry = leaf.ok_or(Error::OUT_OF_MEMORY)?;
    Ok(first)
}
