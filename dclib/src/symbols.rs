//! The tables that let another process put its own vtable pointers into a snapshot.
//!
//! One entry for each vtable pointer is followed by the classes. Each of those is its id, the
//! length of its name, and the name padded to whole words.

use crate::{
    classes::{self, ClassId},
    error::{Code, Error, Result},
    format::WORD,
    units::{Address, Offset},
};

pub const ENTRY_WORDS: usize = 2;

/// A vtable pointer's value, in a form that every process understands.
#[derive(Clone, Copy)]
pub struct Symbol {
    /// Among the snapshot's classes.
    pub class: u32,
    /// Into the class's vtable group.
    pub distance: u32,
}

impl Symbol {
    pub fn entry(self, slot: Offset) -> [u64; ENTRY_WORDS] {
        [slot.0 as u64, u64::from(self.class) << 32 | u64::from(self.distance)]
    }
}

pub fn class_words(id: ClassId, name: &[u8]) -> impl Iterator<Item = u64> {
    let words = name
        .chunks(WORD)
        .map(|bytes| bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)));
    [id.0, name.len() as u64].into_iter().chain(words)
}

pub fn damaged() -> Error {
    Error::new(Code::NotASnapshot, "the snapshot's table of classes is damaged; send it again")
}

/// This process's vtable group for each class in the table.
fn resolve(mut table: &[u64]) -> Result<Vec<Address>> {
    let mut groups = Vec::new();
    while let [id, len, rest @ ..] = table {
        let name;
        (name, table) =
            rest.split_at_checked((*len as usize).div_ceil(WORD)).ok_or_else(damaged)?;
        groups.push(classes::vtables_of(ClassId(*id)).ok_or_else(|| {
            let name: Vec<u8> =
                name.iter().flat_map(|word| word.to_le_bytes()).take(*len as usize).collect();
            Error::new(
                Code::UnknownClass,
                format!(
                    "the snapshot holds a `{}`, and this program has no such class, or a different \
                     one; link the class's code, and run hetero-dc on a file that includes both \
                     its definition and hpvm_dclib.hpp",
                    String::from_utf8_lossy(&name).escape_debug()
                ),
            )
        })?);
    }
    Ok(groups)
}

/// Each vtable pointer's slot, and its value in this process.
pub fn values(
    entries: &[u64],
    classes: &[u64],
) -> Result<impl Iterator<Item = Result<(Offset, Address)>>> {
    let groups = resolve(classes)?;
    Ok(entries.chunks_exact(ENTRY_WORDS).map(move |entry| {
        let group = groups.get((entry[1] >> 32) as usize).ok_or_else(damaged)?;
        Ok((Offset(entry[0] as usize), *group + entry[1] as u32 as usize))
    }))
}
