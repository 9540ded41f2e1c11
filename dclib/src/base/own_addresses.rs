//! Tells a word that is an address of this process from an ordinary number.
#![forbid(unsafe_code)]

use super::{
    address::Address,
    os::{
        memory::{SMALLEST_PAGE, is_mapped, program_break},
        modules::has_address_sanitizer,
    },
};
use std::{ops::Range, sync::LazyLock};

/// Programs put tags in the bits above these.
const ADDRESS_BITS: usize = (1 << 48) - 1;

/// Where a program that is not position-independent has its image and its heap.
const LOW: Range<usize> = 1 << 16..1 << 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    None,
    /// It is a low address, or one under a tag. Some ordinary numbers look like that.
    Faint,
    Clear,
}

struct Bounds {
    /// The kernel maps nothing below this unless it is told to. Counters and times stay under it.
    floor: usize,
    has_low: bool,
}

static BOUNDS: LazyLock<Bounds> = LazyLock::new(|| {
    let on_stack = 0_u8;
    // The sanitizer's shadow takes up the lowest eighth.
    let floor = Address::of(&on_stack).0 / if has_address_sanitizer() { 4 } else { 16 };
    Bounds { floor: floor.max(LOW.end), has_low: LOW.contains(&program_break().0) }
});

/// By its bits alone, which is quick.
#[inline]
pub fn possible_likeness(word: usize) -> Likeness {
    let bare = word & ADDRESS_BITS;
    match bare >= BOUNDS.floor {
        true if bare == word => Likeness::Clear,
        true => Likeness::Faint,
        false if BOUNDS.has_low && LOW.contains(&word) => Likeness::Faint,
        false => Likeness::None,
    }
}

/// Remembers what the kernel has said of some pages.
pub struct OwnAddresses {
    pages: [(usize, bool); 64],
}

impl Default for OwnAddresses {
    fn default() -> Self {
        Self { pages: [(0, false); 64] }
    }
}

impl OwnAddresses {
    /// `Likeness::None` for what is less than `least`.
    pub fn likeness(&mut self, word: usize, least: Likeness) -> Likeness {
        let (possible, page) = (possible_likeness(word), (word & ADDRESS_BITS) / SMALLEST_PAGE);
        if possible < least {
            return Likeness::None;
        }
        let known = &mut self.pages[page % self.pages.len()];
        if known.0 != page {
            *known = (page, is_mapped(Address(page * SMALLEST_PAGE)));
        }
        if known.1 { possible } else { Likeness::None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_told_from_numbers() {
        let (mut own, block) = (OwnAddresses::default(), Box::new([0_u8; 1 << 20]));
        let mut likeness = |word| own.likeness(word, Likeness::Faint);
        let on_stack = 0_u8;
        let address = Address::of(&on_stack).0;
        // Under valgrind, a thread's stack has a low address.
        let [plain, tagged] = match LOW.contains(&address) {
            true => [Likeness::Faint, Likeness::None],
            false => [Likeness::Clear, Likeness::Faint],
        };
        let words = [address, address | 1, address | 0xABCD << 48];
        assert_eq!(words.map(&mut likeness), [plain, plain, tagged]);
        assert_ne!(likeness(Address::of(&*block).0), Likeness::None);
        let numbers = [0, 7, 65_535, 1 << 48, 1_790_000_000_000, 1.5_f64.to_bits() as usize];
        assert_eq!(numbers.map(&mut likeness), [Likeness::None; 6]);
    }
}
