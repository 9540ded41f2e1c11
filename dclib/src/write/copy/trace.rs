//! Where each part of a snapshot came from, in a few bytes for each.

use crate::base::{
    address::{Address, Offset},
    error::Result,
};

/// A range of a graph's memory, and where its copy lies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Part {
    pub from: Address,
    pub at: Offset,
    pub len: usize,
    /// It is neither a container's nor on the tracked heap.
    pub may_be_constant: bool,
}

/// Each part is three numbers of seven bits to a byte: its distances from the ends of the part before
/// it, in the graph and in the snapshot, and its length.
#[derive(Default)]
pub struct Trace {
    bytes: Vec<u8>,
    last: Part,
}

const MOST_BYTES_OF_A_PART: usize = 30;

/// The sign goes to the lowest bit, so that a short step back is a small number too.
fn distance(from: usize, to: usize) -> usize {
    let signed = to.wrapping_sub(from) as isize;
    ((signed << 1) ^ (signed >> 63)) as usize
}

fn moved(from: usize, distance: usize) -> usize {
    from.wrapping_add((distance >> 1) ^ (distance & 1).wrapping_neg())
}

impl Trace {
    /// Leaves out a part that has no bytes.
    pub fn add(&mut self, part: Part) -> Result {
        if part.at.is_null() || part.len == 0 {
            return Ok(());
        }
        self.bytes.try_reserve(MOST_BYTES_OF_A_PART)?;
        let last = std::mem::replace(&mut self.last, part);
        for mut number in [
            distance(last.from.0 + last.len, part.from.0),
            distance(last.at.0 + last.len, part.at.0),
            part.len << 1 | usize::from(part.may_be_constant),
        ] {
            while number >= 0x80 {
                self.bytes.push(number as u8 | 0x80);
                number >>= 7;
            }
            self.bytes.push(number as u8);
        }
        Ok(())
    }

    /// In the order in which they were added.
    pub fn parts(&self) -> impl Iterator<Item = Part> {
        let (mut bytes, mut last) = (self.bytes.iter(), Part::default());
        let mut number = move || {
            let (mut number, mut shift) = (0, 0);
            loop {
                let byte = *bytes.next()?;
                number |= usize::from(byte & 0x7f) << shift;
                if byte < 0x80 {
                    return Some(number);
                }
                shift += 7;
            }
        };
        std::iter::from_fn(move || {
            let from = Address(moved(last.from.0 + last.len, number()?));
            let (at, len) = (Offset(moved(last.at.0 + last.len, number()?)), number()?);
            last = Part { from, at, len: len >> 1, may_be_constant: len & 1 != 0 };
            Some(last)
        })
    }

    #[cfg(test)]
    pub fn memory(&self) -> usize {
        self.bytes.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_come_back_whatever_their_distances() {
        let parts = [(1 << 47, 128, 1), (8, 1 << 43, 1 << 40), (8, 136, 64), (72, 200, 63)];
        let parts = parts.map(|(from, at, len)| Part {
            from: Address(from),
            at: Offset(at),
            len,
            may_be_constant: len == 64,
        });
        let mut trace = Trace::default();
        for part in parts {
            trace.add(part).unwrap();
            trace.add(Part { len: 0, ..part }).unwrap();
        }
        assert_eq!(Vec::from_iter(trace.parts()), parts);
    }
}
