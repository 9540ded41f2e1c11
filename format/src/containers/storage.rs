//! A pointer that owns as many elements as the record around it says, as Eigen's matrices have.

use super::{
    builder::{Builder, Built},
    validator::{BAD_SIZES, Objects, Owner, Part, Validator},
};
use crate::{Result, schema::TypeId};

/// What the widest vector instructions need of an array of numbers.
pub const MAX_ALIGN: usize = 64;

/// For `len` bytes, at least one. It suits any vector instructions that the array has room for, so
/// that a snapshot does not depend on compiler flags.
#[inline]
pub fn alignment(len: usize) -> usize {
    (1 << len.ilog2()).clamp(16, MAX_ALIGN)
}

#[inline]
pub(crate) fn check<'a>(
    validator: &mut impl Validator<'a>,
    own: Owner,
    element: TypeId,
    count: usize,
) -> Result {
    let len = count.saturating_mul(validator.schema()[element].size);
    match (validator.pointer(own.at)?, len) {
        (0, 0) => Ok(()),
        (_, 0) => Err(validator.fault(own.at, BAD_SIZES)),
        (at, _) if !at.is_multiple_of(alignment(len)) => {
            Err(validator.fault(own.at, "has storage that is misaligned for vector instructions"))
        }
        (at, _) => validator.own_array(own, Objects { ty: element, at, count }),
    }
}

/// Its elements take `len` bytes.
pub fn rebuild<'a, B: Builder<'a>>(
    builder: &mut B,
    (from, to): Built<B>,
    len: usize,
) -> std::result::Result<(), B::Error> {
    let first @ 1.. = builder.image().target(from) else { return Ok(()) };
    let copy = builder.copy(Part::Elements, (first, len), 0..len)?;
    builder.point(to, copy)
}
