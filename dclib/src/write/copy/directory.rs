//! A number for each KiB of the address space, which starts as zero. It has a table for each stretch in
//! which one has been asked for.

use crate::base::error::{Result, TryGrow};
use rustc_hash::FxHashMap;

/// The bytes that share an entry.
pub const PAGE: usize = 1024;
/// The entries of a table.
const TABLE: usize = 256;
const RECENT: usize = 2048;

#[derive(Default)]
pub struct Directory {
    /// Of each table: its first page, divided by `TABLE`.
    keys: Vec<usize>,
    by_key: FxHashMap<usize, u32>,
    /// By the low bits of a key, a table that may have it. That spares a heap's neighbouring stretches the
    /// hashing, and `keys` shows what is stale, so it is never cleared.
    recent: Vec<u32>,
    entries: Vec<u32>,
}

impl Directory {
    #[inline]
    pub fn clear(&mut self) {
        if !self.keys.is_empty() {
            self.keys.clear();
            self.by_key.clear();
            self.entries.clear();
        }
    }

    #[inline(always)]
    fn recent_table(&self, key: usize) -> Option<usize> {
        let table = *self.recent.get(key % RECENT)? as usize;
        (*self.keys.get(table)? == key).then_some(table)
    }

    #[inline(always)]
    pub fn get(&self, page: usize) -> u32 {
        match self.recent_table(page / TABLE) {
            Some(table) => self.entries[table * TABLE + page % TABLE],
            None => self.search(page),
        }
    }

    #[inline(never)]
    fn search(&self, page: usize) -> u32 {
        let table = self.by_key.get(&(page / TABLE));
        table.map_or(0, |&table| self.entries[table as usize * TABLE + page % TABLE])
    }

    #[inline(always)]
    pub fn entry(&mut self, page: usize) -> Result<&mut u32> {
        let table = match self.recent_table(page / TABLE) {
            Some(table) => table,
            None => self.find_or_add(page / TABLE)?,
        };
        Ok(&mut self.entries[table * TABLE + page % TABLE])
    }

    #[inline(never)]
    fn find_or_add(&mut self, key: usize) -> Result<usize> {
        self.recent.try_grow_to(RECENT, 0)?;
        self.by_key.try_reserve(1)?;
        let table = *self.by_key.entry(key).or_insert(self.keys.len() as u32);
        if table as usize == self.keys.len() {
            self.keys.try_push(key)?;
            self.entries.try_grow_to(self.keys.len() * TABLE, 0)?;
        }
        self.recent[key % RECENT] = table;
        Ok(table as usize)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn distant_pages_stay_apart_and_are_forgotten() {
        let (mut directory, pages) = (Directory::default(), [5, 5 + RECENT * TABLE, 5 + TABLE]);
        for round in [pages, [pages[2], pages[0], pages[1]]] {
            for (number, page) in (1..).zip(round) {
                assert_eq!(directory.get(page), 0);
                *directory.entry(page).unwrap() = number;
            }
            assert_eq!(round.map(|page| directory.get(page)), [1, 2, 3]);
            assert_eq!(round.map(|page| *directory.entry(page).unwrap()), [1, 2, 3]);
            directory.clear();
        }
    }
}
