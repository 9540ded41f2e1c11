//! A snapshot for unit tests.
#![forbid(unsafe_code)]

use crate::base::relocation::HEADER_WORDS;
use hpvm_format::header::{self, Header};

/// Three words of objects: a pointer to the third, a null pointer and the number 5.
pub fn words() -> Vec<u64> {
    let header = Header {
        magic: header::MAGIC,
        version: header::VERSION,
        pointer_size: 8,
        byte_order: header::LITTLE_ENDIAN,
        alignment: 8,
        size: 184,
        root: 128,
        bitmap: 152,
        blocks: 1,
        ..Header::default()
    };
    [bytemuck::cast_slice(&[header]), &[144, 0, 5, 0b11 << HEADER_WORDS, 0, 0, 0][..]].concat()
}
