//! Finds the ends of C strings, in linear time for all of them together.

use crate::{Result, refusal::filled};

/// Remembers, for each page that a search has crossed, where it ended. So strings that share
/// their tails are read once.
#[derive(Default)]
pub(super) struct Terminators([Vec<usize>; 4]);

impl Terminators {
    const PAGE: usize = 256;

    /// The first zero of `size` bytes from `start` on. A snapshot ends with a zero word.
    pub fn find(&mut self, bytes: &[u8], start: usize, size: usize) -> Result<usize> {
        let known = &mut self.0[size.trailing_zeros() as usize];
        let (mut at, mut page) = (start, start / Self::PAGE + 1);
        let found = loop {
            let mut characters = bytes[at..bytes.len().min(page * Self::PAGE)].chunks_exact(size);
            if let Some(index) =
                characters.position(|character| character.iter().all(|&byte| byte == 0))
            {
                break at + index * size;
            }
            if known.is_empty() {
                *known = filled(bytes.len() / Self::PAGE + 2, 0)?;
            }
            if known[page] != 0 || page * Self::PAGE >= bytes.len() {
                break if known[page] != 0 { known[page] } else { bytes.len() };
            }
            (at, page) = (page * Self::PAGE, page + 1);
        };
        if let Some(crossed) = known.get_mut(start / Self::PAGE + 1..page) {
            crossed.fill(found);
        }
        Ok(found)
    }
}
