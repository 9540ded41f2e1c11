//! Bundles of device code: versions 1 and 2 of LLVM's OffloadBinary.
//!
//! A bundle is one or more binaries, end to end. Each is a header, an entry, a table of keys and
//! values, their text and one image. Numbers are little-endian, and offsets count from the header.
//! In version 2 a binary may have several entries, each with its table and its image, and the table
//! has each value's size.

mod kinds;
mod reader;
mod writer;

pub use kinds::{ImageKind, OffloadKind};
pub use reader::read;
pub use writer::write;

const MAGIC: [u8; 4] = [0x10, 0xff, 0x10, 0xad];
const HEADER_SIZE: usize = 32;
const ENTRY_SIZE: usize = 40;
const ALIGNMENT: usize = 8;

#[derive(Clone, Copy, PartialEq)]
enum Version {
    First = 1,
    Second = 2,
}

impl Version {
    /// Of a row in the table of keys.
    fn pair_size(self) -> usize {
        if self == Self::First { 16 } else { 24 }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Image<'a> {
    pub image_kind: ImageKind,
    pub offload_kind: OffloadKind,
    pub flags: u32,
    /// Keys and their values, in the file's order. Keys are distinct, and hold no zero byte.
    pub strings: Vec<(&'a [u8], &'a [u8])>,
    pub bytes: &'a [u8],
}

impl<'a> Image<'a> {
    pub fn get(&self, key: impl AsRef<[u8]>) -> Option<&'a [u8]> {
        self.strings.iter().find(|(other, _)| *other == key.as_ref()).map(|&(_, value)| value)
    }

    /// Empty if there is none.
    pub fn triple(&self) -> &'a [u8] {
        self.get("triple").unwrap_or_default()
    }

    /// Empty if there is none.
    pub fn arch(&self) -> &'a [u8] {
        self.get("arch").unwrap_or_default()
    }
}

/// Whether the bytes start as a bundle does. Only `read` says whether it is sound.
pub fn is_bundle(bytes: &[u8]) -> bool {
    bytes.starts_with(&MAGIC)
}
