//! The bytes of the messages in a process's own pools.
#![allow(unsafe_code)]

use crate::base::{address::Address, buffer::Buffer};
use hpvm_format::header;
use hpvm_topic::pool::Chunk;

/// The cache lines of a message's root and of what follows it, which are worth fetching ahead.
#[inline]
pub fn first_lines(message: Address) -> impl Iterator<Item = Address> {
    (0..4).map(move |line| message + (header::SIZE + 64 * line))
}

/// A chunk's bytes are its owner's alone, since only the pool makes chunks.
pub trait PrivateChunk {
    fn start(&self) -> Address;
    fn bytes(&self) -> &[u8];
    fn bytes_mut(&mut self) -> &mut [u8];
}

impl PrivateChunk for Chunk<Buffer> {
    #[inline]
    fn start(&self) -> Address {
        let mapped_len = self.segment().capacity();
        assert!(self.offset() + self.len() <= mapped_len);
        self.segment().bytes() + self.offset()
    }

    fn bytes(&self) -> &[u8] {
        // SAFETY: they are this chunk's own, and it keeps the buffer alive.
        unsafe { self.start().bytes(self.len()) }
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as above.
        unsafe { self.start().bytes_mut(self.len()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use hpvm_topic::pool::{Allocator, Pool};

    #[test]
    fn chunks_have_their_bytes_to_themselves_until_they_are_freed() {
        let mut pool = Pool::new(Allocator::DYNAMIC, Buffer::new).unwrap();
        let mut chunks = [100, 64, 1 << 20].map(|len| pool.allocate(len, 8).unwrap());
        (0..).zip(&mut chunks).for_each(|(fill, chunk)| chunk.bytes_mut().fill(fill));
        for (fill, chunk) in (0..).zip(&mut chunks) {
            assert!(chunk.len() >= 64 && chunk.bytes() == vec![fill; chunk.len()]);
            pool.free(chunk);
            assert!(chunk.bytes_mut().is_empty());
        }
    }

    #[test]
    #[should_panic(expected = "mapped_len")]
    fn a_chunk_has_no_bytes_past_its_segment() {
        let mut pool = Pool::new(Allocator::DYNAMIC, |_| Buffer::new(64)).unwrap();
        pool.allocate(4096, 8).unwrap().bytes();
    }
}
