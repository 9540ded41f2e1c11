//! libc++'s `valarray`.

use crate::{
    base::error::Result,
    write::{copy::Copier, raw::Task},
};
use hpvm_format::containers::range;

pub fn copy(copier: &mut Copier, array: Task) -> Result {
    let ty = array.ty.required_element()?;
    let (from, len) = range::elements(&copier.memory(), array.from);
    let count = len / ty.size();
    let at = copier.out.reserve_unless_empty(count, ty.size(), ty.align())?;
    range::link(&mut copier.out, array.at, at, count * ty.size())?;
    copier.copy_elements(Task { ty, at, from, count })
}
