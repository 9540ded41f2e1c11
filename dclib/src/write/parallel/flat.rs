//! Elements whose only pointers are those of strings and of vectors of plain data. What a slice of
//! them adds to the buffer can be summed beforehand, so a thread can write it in its place at once.
#![forbid(unsafe_code)]

use super::piece::SLICE;
use crate::{
    base::{abi, address::Address, program::ProgramMemory},
    types::tables::Type,
    write::raw::Task,
};
use hpvm_format::{
    WORD,
    containers::{string, vector},
    schema::{Kind, Library, Record},
};

/// An element with more is not worth a second reading.
const MOST_LEAVES: usize = 64;

#[derive(Clone, Copy)]
enum Shape {
    Vector,
    String(Library),
}

#[derive(Clone, Copy)]
struct Leaf {
    offset: usize,
    shape: Shape,
    element_size: usize,
}

pub struct Flat(Vec<Leaf>);

impl Leaf {
    /// What `writer.h` reserves for it.
    #[inline(always)]
    fn len(self, memory: ProgramMemory, element: Address) -> usize {
        let at = element + self.offset;
        match self.shape {
            Shape::Vector => vector::elements(&memory, at).1,
            Shape::String(library) => string::storage_len(&memory, library, at, self.element_size),
        }
    }
}

impl Flat {
    pub fn of(element: Type) -> Option<Self> {
        let (mut pending, mut leaves) = (vec![(0, element)], Vec::new());
        while let Some((offset, ty)) = pending.pop() {
            let shape = match (ty.kind(), &ty.stored().ok()?.kind) {
                _ if !ty.needs_fixup() => continue,
                (abi::HPVM_DC_VECTOR, _) => Shape::Vector,
                (abi::HPVM_DC_STRING, _) => Shape::String(ty.library()),
                (abi::HPVM_DC_ARRAY, &Kind::Array { count: count @ ..=MOST_LEAVES, .. }) => {
                    let part = ty.element()?;
                    pending.extend((0..count).map(|index| (offset + index * part.size(), part)));
                    continue;
                }
                (abi::HPVM_DC_RECORD | abi::HPVM_DC_MANAGED, Kind::Record(record))
                    // A skipped member is a record of one member, which is equal to it.
                    if has_fixed_members(record) && ty.members().all(|member| member.ty != ty) =>
                {
                    pending.extend(ty.members().map(|member| (offset + member.offset, member.ty)));
                    continue;
                }
                _ => return None,
            };
            let part = ty.element().filter(|part| !part.needs_fixup() && part.align() <= WORD)?;
            leaves.push(Leaf { offset, shape, element_size: part.size() });
            if leaves.len() > MOST_LEAVES {
                return None;
            }
        }
        Some(Self(leaves))
    }

    /// `None` if a leaf is large enough to become a piece of its own.
    pub fn added_by(&self, memory: ProgramMemory, slice: Task) -> Option<usize> {
        let (mut sum, mut longest) = (0usize, 0);
        for &leaf in &self.0 {
            for index in 0..slice.count {
                let len = leaf.len(memory, slice.from + index * slice.ty.size());
                longest = longest.max(len);
                sum = sum.wrapping_add(len.wrapping_add(WORD - 1) & !(WORD - 1));
            }
        }
        (longest <= SLICE).then_some(sum)
    }
}

fn has_fixed_members(record: &Record) -> bool {
    record.rule.is_none()
        && record.members.iter().all(|member| member.when.is_none() && member.count.is_none())
}
