//! Points each copied pointer at its target's copy.
#![forbid(unsafe_code)]

use super::{
    controls::Controls,
    copies::Copies,
    surveyed::{Surveyed, lost},
};
use crate::{
    base::{address::Address, error::Result},
    types::vtables,
};

pub fn write(
    Surveyed { image, survey, .. }: Surveyed,
    copies: &mut Copies,
    controls: &Controls,
) -> Result {
    for slot in image.slots() {
        let target = match image.target(slot) {
            0 => Address::NULL,
            at => match survey.region_of_pointer(slot, at) {
                Some(region) => copies.address_in(region, at),
                None => controls.address(at).ok_or_else(lost)?,
            },
        };
        *copies.bytes_at(slot).ok_or_else(lost)? = target.0.to_ne_bytes();
    }
    let groups = vtables::groups(image)?;
    for symbol in image.symbols() {
        // The other symbols are the snapshot's control blocks.
        if let Some(slot) = copies.bytes_at(symbol.slot) {
            *slot = (groups[symbol.class as usize] + symbol.distance as usize).0.to_ne_bytes();
        }
    }
    Ok(())
}
