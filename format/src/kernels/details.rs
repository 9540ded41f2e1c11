//! What the loader must know of an image besides its kernels' parameters, and the values that stand
//! for classes and functions on a device.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

/// Starts the name of the entry point that the loader launches. That takes a kernel's parameters,
/// and then the address of the status, three counts of threads, and the launch's number.
pub const LOADER_ENTRY: &str = "hpvm_launch_";

/// The reasons for a failure that the loader explains itself. Those from `FIRST_TEXT` on are texts.
pub const REFUSED: u32 = 1;
pub const MOVED: u32 = 2;
pub const OVERFLOWED: u32 = 3;
pub const PARTED: u32 = 4;
pub const FIRST_TEXT: u32 = 5;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Details {
    /// In the order of the kernels.
    pub kernels: Vec<Needs>,
    /// The causes and the places of failures.
    pub texts: Vec<String>,
    /// Of the classes and functions that a snapshot may lead to.
    pub tokens: Vec<Token>,
    /// Those of OpenCL that the code uses.
    pub extensions: Vec<String>,
    pub stack_size: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Needs {
    /// As the source spells it, with any template arguments.
    pub name: String,
    /// For each thread, and for each group.
    pub private_size: u64,
    pub shared_size: u64,
    /// It can tell how its threads are grouped, so no group may have idle ones.
    pub sees_groups: bool,
    pub has_barriers: bool,
    /// It declares group-shared memory, whose size assumes some size of group.
    pub has_shared_variables: bool,
}

/// What a device has in the place of a vtable's or a function's address. It leaves room for the
/// distance into a vtable, and the top four bits are clear.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Token(pub u64);

impl Token {
    const DISTANCE_BITS: u32 = 20;

    /// Pinning an id changes none of the bits that are used.
    pub fn of_class(id: u64) -> Self {
        Self(id << 24 >> 24 << Self::DISTANCE_BITS)
    }

    /// `place` is the mangled name, with the source file's if the linkage is internal.
    pub fn of_symbol(place: &str) -> Self {
        Self::of_class(xxh3_64(place.as_bytes()))
    }

    /// The host's value for a pointer to a virtual member function holds on a device too.
    pub fn is_vtable_offset(value: usize) -> bool {
        value >> Self::DISTANCE_BITS == 0
    }
}

impl Details {
    pub fn text(&self, number: u32) -> Option<&str> {
        self.texts.get(number.checked_sub(FIRST_TEXT)? as usize).map(String::as_str)
    }

    /// Gives the number of a text, which it adds if that is new.
    pub fn number_of(&mut self, text: &str) -> u32 {
        let index = self.texts.iter().position(|own| own == text).unwrap_or(self.texts.len());
        if index == self.texts.len() {
            self.texts.push(text.into());
        }
        FIRST_TEXT + index as u32
    }
}

impl Needs {
    /// Spaces do not count, and nor does the suffix of a number, as in `tile<256U>`.
    pub fn is_called(&self, name: &str) -> bool {
        fn words(name: &str) -> impl Iterator<Item = &str> {
            let parts = name.split_inclusive(|c: char| !c.is_alphanumeric() && c != '_');
            let parts = parts.flat_map(|part| {
                let word = part.trim_end_matches(|c: char| !c.is_alphanumeric() && c != '_');
                let is_number = word.starts_with(|c: char| c.is_ascii_digit());
                let bare = word.trim_end_matches(|c| is_number && "uUlL".contains(c));
                [bare, part[word.len()..].trim()]
            });
            parts.filter(|part| !part.is_empty())
        }
        words(&self.name).eq(words(name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_template_is_found_however_its_arguments_are_spaced() {
        let needs = Needs { name: "tile<unsigned int *, 256UL>".into(), ..Needs::default() };
        assert!(needs.is_called("tile<unsigned int*,256>"));
        assert!(!needs.is_called("tile<unsignedint*,256>") && !needs.is_called("tile"));
    }
}
