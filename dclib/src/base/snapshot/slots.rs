//! Says what is wrong with a snapshot's pointers.
#![forbid(unsafe_code)]

use crate::base::{
    address::{Address, Offset},
    error::{Code, Error, Result},
};
use hpvm_format::{
    header::SIZE as HEADER_SIZE,
    image::Image,
    schema::{Description, TypeId},
    symbols,
};

/// Checks that each of these slots of a snapshot in use is null or points into its objects.
#[inline]
pub fn check_slots(image: &Image, mut slots: impl Iterator<Item = usize>) -> Result {
    let first = Address::of(image.bytes.as_ptr()) + HEADER_SIZE;
    let is_stray = |&slot: &usize| {
        let target = Address(image.word(slot));
        target - first > image.objects_end() - HEADER_SIZE && !target.is_null()
    };
    slots.find(is_stray).map_or(Ok(()), |slot| Err(escaped(image, Offset(slot))))
}

#[cold]
pub fn escaped(image: &Image, slot: Offset) -> Error {
    let name = Description::decode(image.schema()).map(|own| own.schema.name(TypeId::ROOT));
    Error::new(
        Code::EscapedPointer,
        format!(
            "the pointer at offset {} of this `{}` snapshot has left the buffer: it points \
                 outside it. While a snapshot is in use, do not grow its containers or point its \
                 objects at other memory; hpvm::restore gives a graph that can",
            slot.0,
            name.unwrap_or_default()
        ),
    )
}

pub fn damaged_vtable() -> Error {
    symbols::damaged_vtable().into()
}
