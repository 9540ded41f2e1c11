//! The layout of a buffer: the header, the objects, the bitmap of pointer slots, the offsets of the
//! pointers that packing has left unaligned, and the tables of `symbols`.

use crate::{
    abi,
    error::{Code, Error, Result},
    schema::Root,
    units::Address,
};

pub type Header = abi::hpvm_dc_header;

pub const HEADER_SIZE: usize = size_of::<Header>();
/// The line ending shows a transfer in text mode.
pub const MAGIC: [u8; 8] = *b"\x89HPVMDC\n";
/// Zero: the format is not yet fixed for storage.
pub const VERSION: u16 = 0;
/// Eight-byte little-endian pointers.
pub const ABI: u16 = 8;
pub const WORD: usize = 8;
pub const BYTES_PER_BITMAP_WORD: usize = 64 * WORD;
/// The most that a buffer may hold: 16 TiB.
pub const MAX_SIZE: usize = 1 << 44;

pub fn bitmap_words(objects_end: usize) -> usize {
    objects_end.div_ceil(BYTES_PER_BITMAP_WORD)
}

pub fn root_name(header: &Header) -> String {
    let bytes: Vec<u8> =
        header.root_name.iter().map(|&c| c as u8).take_while(|&c| c != 0).collect();
    let more = if bytes.len() == header.root_name.len() { "..." } else { "" };
    String::from_utf8_lossy(&bytes).escape_debug().collect::<String>() + more
}

/// Checks that `header`, found at `address`, starts a snapshot that this build can relocate there.
pub fn check(header: &Header, address: Address) -> Result {
    if header.magic != MAGIC {
        return Err(Error::new(
            Code::NotASnapshot,
            "these bytes are not a snapshot; pass the address of its first byte, after all \
             total_size() bytes have arrived",
        ));
    }
    if (header.version, header.abi) != (VERSION, ABI) {
        return Err(Error::new(
            Code::Incompatible,
            format!(
                "the snapshot has format {} and ABI {}, but this libdclib reads format {VERSION} \
                 and ABI {ABI}; build both programs with one release, for one kind of machine",
                header.version, header.abi
            ),
        ));
    }
    if !is_consistent(header) {
        return Err(Error::new(
            Code::NotASnapshot,
            "the header is damaged, so these bytes are not a snapshot; send it again",
        ));
    }
    check_alignment(address, header.alignment as usize)
}

fn is_consistent(header: &Header) -> bool {
    let symbol_words = u128::from(header.symbols) * crate::symbols::ENTRY_WORDS as u128;
    let table_words = bitmap_words(header.bitmap as usize) as u128
        + u128::from(header.unaligned_slots)
        + symbol_words;
    let (end, size) = (u128::from(header.bitmap) + table_words * 8, u128::from(header.size));
    // The classes take up whatever follows.
    (if header.symbols == 0 { end == size } else { end < size && size.is_multiple_of(8) })
        && header.bitmap.is_multiple_of(8)
        && (HEADER_SIZE as u64..=header.bitmap).contains(&header.root)
        && header.alignment.is_power_of_two()
        && header.alignment >= 8
        && header.flags == 0
}

fn check_alignment(address: Address, align: usize) -> Result {
    if address.0 & (align - 1) == 0 {
        return Ok(());
    }
    Err(Error::new(
        Code::Misaligned,
        format!(
            "the buffer at {:#x} is misaligned: this snapshot needs an address aligned to {align} \
             bytes; receive it into memory from aligned_alloc({align}, size)",
            address.0
        ),
    ))
}

/// Checks that a snapshot which has passed `check` holds `root`'s type.
pub fn check_root(header: &Header, address: Address, root: Root) -> Result {
    if header.fingerprint != root.fingerprint() {
        let (stored, wanted) = (root_name(header), root.ty().name());
        let message = if stored == wanted {
            format!(
                "wrong type: the snapshot's `{stored}`, or a type that it reaches, differs from \
                 this program's; build both programs from the same definitions and layout flags"
            )
        } else {
            format!(
                "wrong type: the snapshot holds `{stored}`, not this program's `{wanted}`; name \
                 the type that was snapshotted"
            )
        };
        return Err(Error::new(Code::WrongType, message));
    }
    check_alignment(address, root.align())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sound() -> Header {
        let (size, root, bitmap) = (144, 128, 136);
        Header { magic: MAGIC, abi: ABI, alignment: 16, size, root, bitmap, ..Header::default() }
    }

    fn verdict(damage: impl FnOnce(&mut Header), address: usize) -> Option<Code> {
        let mut header = sound();
        damage(&mut header);
        check(&header, Address(address)).err().map(|error| error.code())
    }

    #[test]
    fn each_fault_of_a_header_has_its_code() {
        assert_eq!(verdict(|_| (), 32), None);
        assert_eq!(verdict(|_| (), 40), Some(Code::Misaligned));
        assert_eq!(verdict(|h| h.magic[7] = b'\r', 32), Some(Code::NotASnapshot));
        assert_eq!(verdict(|h| h.version += 1, 32), Some(Code::Incompatible));
        assert_eq!(verdict(|h| h.abi = 4, 32), Some(Code::Incompatible));
        assert_eq!(verdict(|h| h.size += 8, 32), Some(Code::NotASnapshot));
        assert_eq!(verdict(|h| h.root = 0, 32), Some(Code::NotASnapshot));
        assert_eq!(verdict(|h| h.alignment = 0, 32), Some(Code::NotASnapshot));
        assert_eq!(verdict(|h| h.unaligned_slots = u64::MAX, 32), Some(Code::NotASnapshot));
    }
}
