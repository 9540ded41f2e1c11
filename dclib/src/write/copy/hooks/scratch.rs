//! An object outside the buffer, which a hook may change as it likes.

use crate::{
    base::{
        abi,
        address::Address,
        error::{Error, Result, TryGrow},
        program::ProgramMemory,
    },
    types::tables::Type,
};
use hpvm_format::{
    WORD,
    containers::{self, Write},
};
use std::ops::Range;

pub struct Scratch {
    room: Vec<u8>,
    /// The object's aligned place in the room.
    object: Range<usize>,
    address: Address,
}

impl Scratch {
    /// All zeros, but that its containers are empty ones and it has the vtables of `original`.
    pub fn blank(memory: ProgramMemory, ty: Type, original: Address) -> Result<Self> {
        let mut room = Vec::new();
        room.try_grow_to(ty.size() + ty.align(), 0u8)?;
        let start = Address::of(room.as_mut_ptr());
        let address = Address(start.0.next_multiple_of(ty.align()));
        let mut own = Self { room, object: address - start..address - start + ty.size(), address };
        own.make_empty(memory, ty, 0, original).map(|()| own)
    }

    pub fn address(&self) -> Address {
        self.address
    }

    pub fn bytes(&self) -> &[u8] {
        &self.room[self.object.clone()]
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.room[self.object.clone()]
    }

    pub fn pointer(&self, offset: usize) -> Address {
        Address(bytemuck::pod_read_unaligned(&self.bytes()[offset..][..WORD]))
    }

    pub fn set_pointer(&mut self, offset: usize, value: Address) {
        self.bytes_mut()[offset..][..WORD].copy_from_slice(&value.0.to_ne_bytes());
    }

    /// For the `ty` at `offset`. Recurses on how types nest, not on data.
    fn make_empty(
        &mut self,
        memory: ProgramMemory,
        ty: Type,
        offset: usize,
        original: Address,
    ) -> Result {
        if !ty.needs_fixup() {
            return Ok(());
        }
        if let Some(shape) = ty.shape() {
            return containers::description(shape, ty.library())
                .make_empty(self, self.address + offset);
        }
        match (ty.kind(), ty.element()) {
            (abi::HPVM_DC_VTABLE_POINTER, _) => {
                self.set_pointer(offset, memory.read(original + offset))
            }
            (abi::HPVM_DC_INSIDE, _) => {
                let target = (self.address + offset).0.wrapping_add(ty.count());
                self.set_pointer(offset, Address(target))
            }
            // Whatever else libc++ has is empty when it is zero.
            _ if ty.is(abi::HPVM_DC_LIBCXX) => {}
            (abi::HPVM_DC_ARRAY, Some(element)) => {
                for index in 0..ty.count() {
                    self.make_empty(memory, element, offset + index * element.size(), original)?;
                }
            }
            _ => {
                // Of members that share their room, a zero discriminant selects the first.
                let mut previous = None;
                for member in ty.members() {
                    let is_alternative = previous.replace(member.offset) == Some(member.offset);
                    if ty.kind() != abi::HPVM_DC_MANAGED || !is_alternative {
                        self.make_empty(memory, member.ty, offset + member.offset, original)?;
                    }
                }
            }
        }
        Ok(())
    }
}

impl Write for Scratch {
    type At = Address;
    type Error = Error;

    fn store(&mut self, at: Address, word: usize) {
        self.set_pointer(at - self.address, Address(word));
    }

    fn store_byte(&mut self, at: Address, byte: u8) {
        let offset = at - self.address;
        self.bytes_mut()[offset] = byte;
    }

    fn point(&mut self, slot: Address, target: Address) -> Result {
        self.set_pointer(slot - self.address, target);
        Ok(())
    }
}
