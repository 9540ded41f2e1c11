//! Finds the ends of strings. A long one is read once, however many pointers lead into it.

use crate::base::{address::Address, program::ProgramMemory};
use std::collections::BTreeMap;

/// A string of fewer characters is not worth remembering.
pub const LONG_TEXT: usize = 256;

/// From a character's size, the phase and the address of a run of characters, to the address of its terminator.
#[derive(Default)]
pub struct Terminators(BTreeMap<(usize, usize, Address), Address>);

impl Terminators {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// The characters of the string at `start`, with its terminator, if that lies within `room` bytes.
    pub fn count(
        &mut self,
        memory: ProgramMemory,
        start: Address,
        size: usize,
        room: usize,
    ) -> Option<usize> {
        let key = |address| (size, start.0 % size, address);
        let before = self.0.range(key(Address::NULL)..=key(start)).next_back();
        let known = before.map(|(_, &end)| end).filter(|&end| start <= end);
        let end = known.or_else(|| {
            let next = self.0.range(key(start)..key(Address(usize::MAX))).next();
            let next = next.map(|(&(.., from), &end)| (from, end));
            // One at a time, since a sanitizer poisons what follows the terminator.
            let end =
                (0..room / size).map(|index| start + index * size).find_map(|at| match next {
                    Some((from, end)) if from == at => Some(end),
                    _ => memory.bytes(at, size).iter().all(|&byte| byte == 0).then_some(at),
                })?;
            if end - start >= LONG_TEXT * size {
                next.filter(|&(_, same)| same == end).map(|(from, _)| self.0.remove(&key(from)));
                self.0.insert(key(start), end);
            }
            Some(end)
        })?;
        Some((end - start) / size + 1).filter(|&count| count <= room / size)
    }
}
