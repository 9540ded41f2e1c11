//! libstdc++'s `filesystem::path`: a string, and a list of components that have one each.

use crate::{
    base::error::Result,
    write::{copy::Copier, raw::Task},
};
use hpvm_format::{WORD, containers::path};

pub fn copy(copier: &mut Copier, Task { ty, at, from, .. }: Task) -> Result {
    let (memory, string) = (copier.memory(), ty.required_element()?);
    copier.run(Task::one(string, at, from))?;
    let Some((list, count)) = path::components(&memory, from) else {
        path::copy_tag(&memory, from, &mut copier.out, at);
        return Ok(());
    };
    let copy = copier.out.reserve(1, path::list_len(count), WORD)?;
    for offset in (0..count).map(path::component_offset) {
        copier.run(Task::one(string, copy + offset, list + offset))?;
    }
    path::link(&memory, (list, count), &mut copier.out, (at, copy))
}
