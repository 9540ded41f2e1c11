//! Decodes strings.

use super::number::unsigned;

/// UTF-8, UTF-16 or UTF-32 by the size of its units, and not always valid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Text<'a> {
    bytes: &'a [u8],
    unit: usize,
}

impl<'a> Text<'a> {
    /// `unit` is the size of a character's type. A part of a unit at the end is left out.
    pub fn new(bytes: &'a [u8], unit: usize) -> Self {
        let unit = unit.max(1);
        Self { bytes: &bytes[..bytes.len() - bytes.len() % unit], unit }
    }

    /// What comes before the first zero, or all of it.
    pub fn terminated(bytes: &'a [u8], unit: usize) -> Self {
        let all = Self::new(bytes, unit);
        let units = bytes.chunks_exact(all.unit);
        let len = units.take_while(|own| own.iter().any(|&byte| byte != 0)).count();
        Self { bytes: &bytes[..len * all.unit], ..all }
    }

    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    pub fn units(&self) -> usize {
        self.bytes.len() / self.unit
    }

    /// Its first `limit` units, or fewer if that would split a character.
    pub fn truncated(self, limit: usize) -> Self {
        if self.units() <= limit {
            return self;
        }
        let is_inside_character = |&index: &usize| match self.unit {
            1 => self.bytes[index] & 0xc0 == 0x80,
            2 => self.bytes[2 * index + 1] & 0xfc == 0xdc,
            _ => false,
        };
        let cut = (0..=limit).rev().take(4).find(|index| !is_inside_character(index));
        Self { bytes: &self.bytes[..cut.unwrap_or(limit) * self.unit], ..self }
    }

    /// A unit that is no part of a character is an error.
    pub fn characters(&self) -> Box<dyn Iterator<Item = Result<char, u128>> + 'a> {
        let units = self.bytes.chunks_exact(self.unit).map(unsigned);
        match self.unit {
            1 => Box::new(self.bytes.utf8_chunks().flat_map(|chunk| {
                let invalid = chunk.invalid().iter().map(|&byte| Err(byte.into()));
                chunk.valid().chars().map(Ok).chain(invalid)
            })),
            2 => Box::new(
                char::decode_utf16(units.map(|unit| unit as u16))
                    .map(|c| c.map_err(|error| error.unpaired_surrogate().into())),
            ),
            _ => Box::new(
                units.map(|unit| u32::try_from(unit).ok().and_then(char::from_u32).ok_or(unit)),
            ),
        }
    }
}
