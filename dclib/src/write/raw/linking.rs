//! Lets the format's containers read and link their copies in an `Output`.

use super::output::Output;
use crate::base::{
    address::Offset,
    error::{Error, Result},
};
use hpvm_format::containers::{Read, Write};

impl Read for Output {
    type At = Offset;

    #[inline(always)]
    fn word(&self, at: Offset) -> usize {
        self.load(at)
    }

    #[inline(always)]
    fn target(&self, slot: Offset) -> Offset {
        Offset(self.load(slot))
    }
}

impl Write for Output {
    type At = Offset;
    type Error = Error;

    #[inline(always)]
    fn store(&mut self, at: Offset, word: usize) {
        Output::store(self, at, word);
    }

    #[inline(always)]
    fn store_byte(&mut self, at: Offset, byte: u8) {
        self.bytes(at, 1)[0] = byte;
    }

    #[inline(always)]
    fn point(&mut self, slot: Offset, target: Offset) -> Result {
        Output::point(self, slot, target)
    }
}
