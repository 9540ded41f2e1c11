//! Checks a bundle's structure. The format has no checksum, so an image's own bytes go unchecked.

use super::{
    ENTRY_SIZE, HEADER_SIZE, Image, ImageKind, MAGIC, OffloadKind, PAIR_SIZE, VERSION, is_bundle,
};
use crate::{Cause, Refusal, Result, refusal::push};
use std::{collections::HashSet, ffi::CStr, fmt::Display, ops::Range};

/// LLVM stores equal strings, and equal ends of strings, once. Without a limit on that, a small
/// file could stand for text of its size squared, here and for whoever prints the strings.
const MAX_TEXT_PER_BYTE: usize = 32;

/// Gives at least one image. `bytes` may have any alignment.
pub fn read(bytes: &[u8]) -> Result<Vec<Image<'_>>> {
    if !is_bundle(bytes) {
        let message = "it is not a bundle; `hetero-dc kernel` and `hetero-dc bundle pack` make one";
        return Err(Refusal::new(Cause::Damaged, message));
    }
    let (mut images, mut rest) = (Vec::new(), bytes);
    while !rest.is_empty() {
        let binary = Binary::first_of(rest, images.len())?;
        rest = &rest[binary.bytes.len()..];
        push(&mut images, binary.image()?)?;
    }
    Ok(images)
}

fn field<const N: usize>(bytes: &[u8], at: usize) -> [u8; N] {
    std::array::from_fn(|index| bytes[at + index])
}

fn word(bytes: &[u8], at: usize) -> u64 {
    u64::from_le_bytes(field(bytes, at))
}

fn damaged(what: impl Display) -> Refusal {
    Refusal::new(Cause::Damaged, format!("the bundle is damaged: {what}; get a fresh copy of it"))
}

struct Binary<'a> {
    bytes: &'a [u8],
    index: usize,
    /// Where the furthest part so far ends.
    end: usize,
    text_allowance: usize,
}

impl<'a> Binary<'a> {
    fn first_of(rest: &'a [u8], index: usize) -> Result<Self> {
        let truncated = |needed: u64| {
            let found = rest.len();
            let message = format!(
                "the bundle is truncated: image {index} has {found} of {needed} bytes; \
                 get a whole copy of it"
            );
            Refusal::new(Cause::Truncated, message)
        };
        if !is_bundle(rest) && !MAGIC.starts_with(rest) {
            return Err(damaged(format_args!("no header is where image {index} should start")));
        }
        let header = rest.get(..HEADER_SIZE).ok_or_else(|| truncated(HEADER_SIZE as u64))?;
        let version = u32::from_le_bytes(field(header, 4));
        if version != VERSION {
            let message = format!(
                "image {index} of the bundle has format version {version}, and only {VERSION} is \
                 known; pack it with hetero-dc, or with LLVM 22 or older"
            );
            return Err(Refusal::new(Cause::Incompatible, message));
        }
        let size = word(header, 8);
        if size < (HEADER_SIZE + ENTRY_SIZE) as u64 {
            return Err(damaged(format_args!("image {index} claims only {size} bytes")));
        }
        let bytes = usize::try_from(size).ok().and_then(|size| rest.get(..size));
        let bytes = bytes.ok_or_else(|| truncated(size))?;
        let text_allowance = bytes.len().saturating_mul(MAX_TEXT_PER_BYTE);
        Ok(Self { bytes, index, end: HEADER_SIZE, text_allowance })
    }

    fn image(mut self) -> Result<Image<'a>> {
        let bytes = self.bytes;
        if word(bytes, 24) != ENTRY_SIZE as u64 {
            return Err(self.damaged("entry", "has the wrong size"));
        }
        let entry_range = self.part("entry", word(bytes, 16), ENTRY_SIZE as u64, &[])?;
        let entry = &bytes[entry_range.clone()];
        let table_size = word(entry, 16).saturating_mul(PAIR_SIZE as u64);
        let table = self.part("table of keys", word(entry, 8), table_size, &[&entry_range])?;
        let image = self.part("code", word(entry, 24), word(entry, 32), &[&entry_range, &table])?;

        let (mut strings, mut keys) = (Vec::new(), HashSet::new());
        strings.try_reserve_exact(table.len() / PAIR_SIZE)?;
        keys.try_reserve(table.len() / PAIR_SIZE)?;
        let others = [&entry_range, &table, &image];
        for pair in bytes[table.clone()].chunks_exact(PAIR_SIZE) {
            let key = self.text(word(pair, 0), &others)?;
            if !keys.insert(key) {
                return Err(self.damaged("table of keys", "has one key twice"));
            }
            strings.push((key, self.text(word(pair, 8), &others)?));
        }
        // Otherwise a wrong size could cut an image short, or swallow the next one, unnoticed.
        if bytes[self.end..].iter().any(|&byte| byte != 0) {
            return Err(self.damaged("code", "is followed by bytes that belong to nothing"));
        }
        Ok(Image {
            image_kind: ImageKind(u16::from_le_bytes(field(entry, 0))),
            offload_kind: OffloadKind(u16::from_le_bytes(field(entry, 2))),
            flags: u32::from_le_bytes(field(entry, 4)),
            strings,
            bytes: &bytes[image],
        })
    }

    fn part(
        &mut self,
        name: &str,
        offset: u64,
        size: u64,
        others: &[&Range<usize>],
    ) -> Result<Range<usize>> {
        let end = offset.checked_add(size).filter(|&end| end <= self.bytes.len() as u64);
        let end = end.ok_or_else(|| self.damaged(name, "lies outside it"))?;
        let part = offset as usize..end as usize;
        let overlaps = |other: &Range<usize>| part.start.max(other.start) < part.end.min(other.end);
        if overlaps(&(0..HEADER_SIZE)) || others.iter().any(|other| overlaps(other)) {
            return Err(self.damaged(name, "overlaps another part"));
        }
        self.end = self.end.max(part.end);
        Ok(part)
    }

    fn text(&mut self, offset: u64, others: &[&Range<usize>]) -> Result<&'a [u8]> {
        let rest = usize::try_from(offset).ok().and_then(|offset| self.bytes.get(offset..));
        let text = rest.and_then(|rest| CStr::from_bytes_until_nul(rest).ok());
        let text = text.ok_or_else(|| self.damaged("text", "lies outside it"))?.to_bytes();
        self.part("text", offset, text.len() as u64 + 1, others)?;
        self.text_allowance = self.text_allowance.checked_sub(text.len()).ok_or_else(|| {
            self.damaged("text", format_args!("is over {MAX_TEXT_PER_BYTE} times as long as it"))
        })?;
        Ok(text)
    }

    fn damaged(&self, part: &str, fault: impl Display) -> Refusal {
        damaged(format_args!("the {part} of image {} {fault}", self.index))
    }
}
