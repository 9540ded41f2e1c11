//! The first 128 bytes of a snapshot, and where they say its other parts are.

use crate::{Cause, Refusal, Result, WORD};
use bytemuck::{Pod, Zeroable};
use std::ops::Range;
use xxhash_rust::xxh3::Xxh3;

pub const SIZE: usize = size_of::<Header>();
/// The line ending shows a transfer in text mode.
pub const MAGIC: [u8; 8] = *b"\x89HPVMDC\n";
/// That of an LZ4 frame.
pub const COMPRESSED_MAGIC: [u8; 4] = [0x04, 0x22, 0x4D, 0x18];
pub const VERSION: u16 = 1;
pub const LITTLE_ENDIAN: u8 = 1;
pub const BIG_ENDIAN: u8 = 2;
pub const HAS_CHECKSUM: u32 = 1;
/// In place of the count of uses: it is relocated for good. A copy at another address is an ordinary snapshot again.
pub const PINNED: u32 = 1 << 30;
/// A kernel cannot report, so it leaves in the flags why it has refused the snapshot.
const KERNEL_WANTS_OTHER_TYPE: u32 = 2;
const KERNEL_FINDS_MISALIGNED: u32 = 4;
const KERNEL_HAS_FAILED: u32 = 8;
const WANTED_SHIFT: u32 = 8;
/// The most that a snapshot may hold: 16 TiB.
pub const MAX_SIZE: usize = 1 << 44;
pub const MAX_SCHEMA_SIZE: usize = 16 << 20;
pub const BYTES_PER_BITMAP_WORD: usize = 64 * WORD;
/// Above every address, and low enough that differences of pointers keep their sign.
const MAX_BASE: u64 = 1 << 62;

/// `hpvm_dc_header` in `buffer.h`, which describes the fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Header {
    pub magic: [u8; 8],
    pub version: u16,
    pub pointer_size: u8,
    pub byte_order: u8,
    pub alignment: u32,
    pub size: u64,
    pub fingerprint: u64,
    pub base: u64,
    pub root: u64,
    pub bitmap: u64,
    pub unaligned_slots: u64,
    pub symbols: u64,
    pub untracked: u64,
    pub uses: u32,
    pub flags: u32,
    pub blocks: u64,
    pub marks: u64,
    pub classes: u64,
    pub schema_size: u64,
    pub checksum: u64,
}

/// The bytes of each part that follows the objects.
#[derive(Clone, Debug)]
pub struct Parts {
    pub bitmap: Range<usize>,
    pub unaligned_slots: Range<usize>,
    pub symbols: Range<usize>,
    pub classes: Range<usize>,
    pub blocks: Range<usize>,
    pub marks: Range<usize>,
    pub schema: Range<usize>,
}

#[inline]
pub fn bitmap_words(objects_end: usize) -> usize {
    objects_end.div_ceil(BYTES_PER_BITMAP_WORD)
}

/// A whole zero word follows the schema, so that a scan for a terminator ends in the snapshot.
#[inline]
pub fn padded_schema_size(size: usize) -> usize {
    size.next_multiple_of(WORD) + WORD
}

fn not_a_snapshot(start: &[u8]) -> Refusal {
    if start.starts_with(b"\x89MCAP") {
        return Refusal::new(
            Cause::NotASnapshot,
            "these bytes are a recording, and not a snapshot; use `hetero-dc topic play`, or \
             hpvm_deepcopy.Recording in Python",
        );
    }
    if start.starts_with(&COMPRESSED_MAGIC) {
        return Refusal::new(
            Cause::NotASnapshot,
            "these bytes are compressed, so they cannot be used in place; read them with load or \
             receive, or unpack them with `lz4 -d`",
        );
    }
    Refusal::new(
        Cause::NotASnapshot,
        "these bytes are not a snapshot; pass what hpvm::save or hpvm::send wrote, or a \
         snapshot's total_size() bytes, from the first on",
    )
}

impl Header {
    /// Reads and checks the header that `bytes` start with.
    #[inline(always)]
    pub fn read(bytes: &[u8]) -> Result<Self> {
        let Some(own) = bytes.get(..SIZE) else {
            let is_start = !bytes.is_empty() && bytes.iter().zip(MAGIC).all(|(&a, b)| a == b);
            return Err(if is_start {
                Refusal::truncated(bytes.len() as u64, SIZE as u64)
            } else {
                not_a_snapshot(bytes)
            });
        };
        let header: Self = bytemuck::pod_read_unaligned(own);
        header.check().map(|()| header)
    }

    pub fn as_bytes(&self) -> &[u8] {
        bytemuck::bytes_of(self)
    }

    /// Checks that it starts a snapshot that this build can read, and that its parts add up.
    #[inline(always)]
    pub fn check(&self) -> Result {
        let kind = (self.magic, self.version, self.pointer_size, self.byte_order);
        if kind == (MAGIC, VERSION, WORD as u8, LITTLE_ENDIAN) && self.is_consistent() {
            return Ok(());
        }
        Err({ *self }.fault())
    }

    #[cold]
    fn fault(&self) -> Refusal {
        let other_abi = |theirs: &str, ours: &str| {
            Refusal::new(
                Cause::Incompatible,
                format!(
                    "the snapshot is for another ABI: its {theirs}, and this program's {ours}; \
                     build both programs for one kind of machine"
                ),
            )
        };
        match *self {
            Self { magic, .. } if magic != MAGIC => not_a_snapshot(&magic),
            Self { byte_order: BIG_ENDIAN, .. } => {
                other_abi("byte order is big-endian", "is little-endian")
            }
            Self { version, .. } if version > VERSION => Refusal::new(
                Cause::Incompatible,
                format!(
                    "the snapshot has a newer format, version {version}, and this release reads \
                     version {VERSION}; upgrade hpvm-deepcopy"
                ),
            ),
            Self { version: 0, .. } => Refusal::new(
                Cause::Incompatible,
                "the snapshot has format version 0, which was never fixed for storage; take it \
                 again with this release",
            ),
            Self { pointer_size: size @ (2 | 4 | 16), .. } => {
                other_abi(&format!("pointer width is {} bits", size * 8), "is 64")
            }
            _ => self
                .kernel_refusal()
                .filter(|_| self.without_kernel_refusal().is_consistent())
                .unwrap_or_else(|| Refusal::damaged("its header contradicts itself")),
        }
    }

    pub fn kernel_refusal(&self) -> Option<Refusal> {
        let (cause, why) = if self.flags & KERNEL_WANTS_OTHER_TYPE != 0 {
            (
                Cause::WrongType,
                "it asks for another root type; give it a snapshot of that type, and build both from the same definitions",
            )
        } else if self.flags & KERNEL_FINDS_MISALIGNED != 0 {
            (
                Cause::Misaligned,
                "its address on the device is misaligned; put it at the start of an allocation",
            )
        } else if self.flags & KERNEL_HAS_FAILED != 0 {
            let message = "a kernel has failed while it had the snapshot, and may have left its work \
                           half done; launch it from its bundle to see where and why";
            return Some(Refusal::new(Cause::Damaged, message));
        } else {
            return None;
        };
        Some(Refusal::new(cause, format!("a kernel has refused the snapshot: {why}")))
    }

    /// Whether a kernel has refused it because it wanted a root with this fingerprint.
    pub fn was_wanted_as(&self, fingerprint: u64) -> bool {
        self.flags & KERNEL_WANTS_OTHER_TYPE != 0
            && self.flags >> WANTED_SHIFT == (fingerprint as u32) << WANTED_SHIFT >> WANTED_SHIFT
    }

    pub fn without_kernel_refusal(&self) -> Self {
        Self { flags: self.flags & HAS_CHECKSUM, ..*self }
    }

    #[inline(always)]
    fn is_consistent(&self) -> bool {
        let counts = self.unaligned_slots | self.symbols | self.classes | self.blocks | self.marks;
        (counts | self.bitmap) < MAX_SIZE as u64
            && self.schema_size <= MAX_SCHEMA_SIZE as u64
            && self.size <= MAX_SIZE as u64
            && self.size as usize
                == self.parts().schema.start + padded_schema_size(self.schema_size as usize)
            && self.bitmap.is_multiple_of(WORD as u64)
            && (SIZE as u64..=self.bitmap).contains(&self.root)
            && self.alignment.is_power_of_two()
            && self.alignment as usize >= WORD
            && self.base < MAX_BASE
            && (self.flags == HAS_CHECKSUM || (self.flags, self.checksum) == (0, 0))
    }

    /// Of a header that has passed `check`.
    #[inline(always)]
    pub fn parts(&self) -> Parts {
        let mut end = self.bitmap as usize;
        let mut next = |len: usize| {
            end += len;
            end - len..end
        };
        Parts {
            bitmap: next(bitmap_words(self.bitmap as usize) * WORD),
            unaligned_slots: next(self.unaligned_slots as usize * WORD),
            symbols: next(self.symbols as usize * 2 * WORD),
            classes: next(self.classes as usize * 2 * WORD),
            blocks: next(self.blocks as usize * 2 * WORD),
            marks: next(self.marks as usize * WORD),
            schema: next(self.schema_size as usize),
        }
    }

    /// The header that a file or a stream has before `body`, the rest of the snapshot.
    pub fn with_checksum(&self, body: &[u8]) -> Self {
        let header = Self { flags: HAS_CHECKSUM, checksum: 0, ..*self };
        let mut hasher = Xxh3::new();
        hasher.update(header.as_bytes());
        hasher.update(body);
        Self { checksum: hasher.digest(), ..header }
    }
}

#[inline]
pub fn check_alignment(address: usize, align: usize) -> Result {
    if address & (align - 1) == 0 {
        return Ok(());
    }
    Err(Refusal::new(
        Cause::Misaligned,
        format!(
            "the buffer at {address:#x} is misaligned: this snapshot needs an address aligned to \
             {align} bytes; receive it into memory from aligned_alloc({align}, size)"
        ),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(damage: impl FnOnce(&mut Header)) -> Option<(Cause, String)> {
        let mut header = Header {
            magic: MAGIC,
            version: VERSION,
            pointer_size: 8,
            byte_order: LITTLE_ENDIAN,
            alignment: 16,
            size: 160,
            root: 128,
            bitmap: 136,
            schema_size: 3,
            ..Header::default()
        };
        damage(&mut header);
        header.check().err().map(|refusal| (refusal.cause(), refusal.to_string()))
    }

    #[test]
    fn each_fault_of_a_header_is_named() {
        type Damage = fn(&mut Header);
        let faults: [(Damage, Cause, &str); 11] = [
            (|h| h.magic[7] = b'\r', Cause::NotASnapshot, "not a snapshot"),
            (|h| h.version += 1, Cause::Incompatible, "newer format, version 2"),
            (|h| h.pointer_size = 4, Cause::Incompatible, "pointer width is 32 bits"),
            (|h| (h.byte_order, h.version) = (2, 256), Cause::Incompatible, "byte order"),
            (|h| h.size += 8, Cause::Damaged, "header"),
            (|h| h.root = 0, Cause::Damaged, "header"),
            (|h| h.alignment = 0, Cause::Damaged, "header"),
            (|h| h.unaligned_slots = u64::MAX, Cause::Damaged, "header"),
            (|h| h.symbols = 1 << 60, Cause::Damaged, "header"),
            (|h| h.checksum = 1, Cause::Damaged, "header"),
            (|h| h.base = u64::MAX, Cause::Damaged, "header"),
        ];
        assert_eq!(verdict(|_| ()), None);
        for (damage, cause, text) in faults {
            let found = verdict(damage).unwrap();
            assert!(found.0 == cause && found.1.contains(text), "{found:?}");
        }
    }

    #[test]
    fn a_short_start_is_truncated_only_if_it_could_be_a_snapshot() {
        let cause = |bytes: &[u8]| Header::read(bytes).unwrap_err().cause();
        assert_eq!(cause(&MAGIC[..3]), Cause::Truncated);
        assert_eq!(cause(b"hello"), Cause::NotASnapshot);
        assert_eq!(cause(b""), Cause::NotASnapshot);
    }
}
