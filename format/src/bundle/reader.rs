//! Checks a bundle's structure. The format has no checksum, so an image's own bytes go unchecked.

use super::{ENTRY_SIZE, HEADER_SIZE, Image, ImageKind, MAGIC, OffloadKind, Version, is_bundle};
use crate::{Cause, Refusal, Result, refusal::push};
use std::{collections::HashSet, ffi::CStr, fmt::Display, ops::Range};

/// LLVM stores equal strings, and equal ends of strings, once. Without a limit on that, a small
/// file could stand for its size squared, here and for whoever prints or extracts it.
const MAX_USES_PER_BYTE: usize = 32;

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
        binary.add_images(&mut images)?;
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
    version: Version,
    /// That of the image that is being read.
    index: usize,
    /// Where the furthest part so far ends.
    end: usize,
    allowance: usize,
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
        let version = match u32::from_le_bytes(field(header, 4)) {
            1 => Version::First,
            2 => Version::Second,
            other => {
                let message = format!(
                    "image {index} of the bundle has format version {other}, and only 1 and 2 are \
                     known; pack it with hetero-dc, or with LLVM 23 or older"
                );
                return Err(Refusal::new(Cause::Incompatible, message));
            }
        };
        let size = word(header, 8);
        if size < (HEADER_SIZE + ENTRY_SIZE) as u64 {
            return Err(damaged(format_args!("image {index} claims only {size} bytes")));
        }
        let bytes = usize::try_from(size).ok().and_then(|size| rest.get(..size));
        let bytes = bytes.ok_or_else(|| truncated(size))?;
        let allowance = bytes.len().saturating_mul(MAX_USES_PER_BYTE);
        Ok(Self { bytes, version, index, end: HEADER_SIZE, allowance })
    }

    fn add_images(mut self, images: &mut Vec<Image<'a>>) -> Result<()> {
        let size = match (self.version, word(self.bytes, 24)) {
            (Version::First, size) if size == ENTRY_SIZE as u64 => size,
            (Version::Second, count @ 1..) => count.saturating_mul(ENTRY_SIZE as u64),
            _ => return Err(self.damaged("entry", "has the wrong size")),
        };
        let entries = self.part("entry", word(self.bytes, 16), size, &[])?;
        for entry in self.bytes[entries.clone()].chunks_exact(ENTRY_SIZE) {
            self.index = images.len();
            let image = self.image(entry, &entries)?;
            push(images, image)?;
        }
        // Otherwise a wrong size could cut an image short, or swallow the next one, unnoticed.
        if self.bytes[self.end..].iter().any(|&byte| byte != 0) {
            return Err(self.damaged("code", "is followed by bytes that belong to nothing"));
        }
        Ok(())
    }

    fn image(&mut self, entry: &[u8], entries: &Range<usize>) -> Result<Image<'a>> {
        let (bytes, pair_size) = (self.bytes, self.version.pair_size());
        let table_size = word(entry, 16).saturating_mul(pair_size as u64);
        let table = self.part("table of keys", word(entry, 8), table_size, &[entries])?;
        let image = self.part("code", word(entry, 24), word(entry, 32), &[entries, &table])?;

        let (mut strings, mut keys) = (Vec::new(), HashSet::new());
        strings.try_reserve_exact(table.len() / pair_size)?;
        keys.try_reserve(table.len() / pair_size)?;
        let others = [entries, &table, &image];
        for pair in bytes[table.clone()].chunks_exact(pair_size) {
            let key = self.text(word(pair, 0), &others)?;
            if !keys.insert(key) {
                return Err(self.damaged("table of keys", "has one key twice"));
            }
            let value = match self.version {
                Version::First => self.text(word(pair, 8), &others)?,
                Version::Second => {
                    &bytes[self.part("text", word(pair, 8), word(pair, 16), &others)?]
                }
            };
            strings.push((key, value));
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
        self.allowance = self.allowance.checked_sub(part.len()).ok_or_else(|| {
            self.damaged(name, format_args!("is over {MAX_USES_PER_BYTE} times as long as it"))
        })?;
        self.end = self.end.max(part.end);
        Ok(part)
    }

    fn text(&mut self, offset: u64, others: &[&Range<usize>]) -> Result<&'a [u8]> {
        let rest = usize::try_from(offset).ok().and_then(|offset| self.bytes.get(offset..));
        let text = rest.and_then(|rest| CStr::from_bytes_until_nul(rest).ok());
        let text = text.ok_or_else(|| self.damaged("text", "lies outside it"))?.to_bytes();
        self.part("text", offset, text.len() as u64 + 1, others)?;
        Ok(text)
    }

    fn damaged(&self, part: &str, fault: impl Display) -> Refusal {
        damaged(format_args!("the {part} of image {} {fault}", self.index))
    }
}
