//! Small process-wide numbers for the types that pointers lead to.
#![forbid(unsafe_code)]

use crate::base::{
    error::{Code, Error, Result},
    os::lock::{ForkLock, Lock},
};
use std::collections::BTreeMap;

/// A small process-wide number, the same for every file's description of one type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TypeNumber(pub u32);

impl TypeNumber {
    pub const BITS: u32 = 20;
}

/// By fingerprint.
static NUMBERS: Lock<BTreeMap<u64, u32>> = Lock::new(BTreeMap::new());
pub static LOCK: &dyn ForkLock = &NUMBERS;

#[cold]
pub(super) fn assign(fingerprint: u64) -> Result<u32> {
    let number = NUMBERS.with(|numbers| {
        let next = numbers.len() as u32 + 1;
        *numbers.entry(fingerprint).or_insert(next)
    });
    if number >> TypeNumber::BITS != 0 {
        return Err(Error::new(Code::BadObject, "more than a million types are being pointed to"));
    }
    Ok(number)
}
