//! Finds the pointers into a rebuilt container's own memory.
//!
//! A snapshot copies the container's stored form, and neither its elements nor what they own. So any such
//! memory that has been copied was reached by a pointer, which now leads to a separate copy.
#![forbid(unsafe_code)]

use super::{
    copy::{Copier, Origin},
    raw::{ALL_STORAGE, Task},
};
use crate::{
    base::{
        abi,
        address::Address,
        buffer::Buffer,
        error::{Result, TryGrow},
    },
    types::{forms::Form, tables::Type},
};
use std::ops::Range;

const SEPARATE: &str = "is rebuilt by each reader, so a pointer into its elements, or into what they own, \
                        leads to a separate copy; keep a key or an index in place of the pointer, or hold \
                        the elements by shared_ptr";

#[inline]
pub fn check(copier: &mut Copier) -> Result {
    if copier.state.forms.containers.is_empty() { Ok(()) } else { check_each(copier) }
}

#[inline(never)]
fn check_each(copier: &mut Copier) -> Result {
    let mut targets = Vec::new();
    for region in copier.copies().regions()?.filter(|own| own.origin != Origin::Owned) {
        targets.try_push(region.from..region.end())?;
    }
    targets.sort_unstable_by_key(|target| target.start);
    for index in 1..targets.len() {
        targets[index].end = targets[index].end.max(targets[index - 1].end);
    }
    // Only the root and smart pointers' objects may have been copied, which no container owns.
    let is_raw = |ty: Type| ty.kind() == abi::HPVM_DC_POINTER && !ty.is(abi::HPVM_DC_SINGLE);
    let looks_inside = targets.len() > 1 && copier.root().types().any(is_raw);
    let is_target = |own: &Range<Address>| {
        let before = &targets[..targets.partition_point(|target| target.start < own.end)];
        before.last().is_some_and(|target| own.start < target.end)
    };
    let mut walker = Box::new(Copier::new(copier.graph));
    while let Some((form, ty, object)) = copier.state.forms.containers.pop() {
        let is_outside = |own: &&Range<Address>| own.start - object >= ty.size();
        if memory_of(&mut walker, (form, object), looks_inside)?
            .iter()
            .filter(is_outside)
            .any(is_target)
        {
            copier.suspect(ty, || SEPARATE.into())?;
        }
    }
    Ok(())
}

/// The type of a container's elements, if its stored form is a vector of the same.
fn element_of(form: Form) -> Option<Type> {
    let mut ty = form.ty().element()?;
    while ty.shape().is_none() {
        ty = ty.members().next()?.ty;
    }
    ty.element().filter(|_| form.has_stored_elements())
}

/// The elements of the container, and perhaps all the storage that they own. `walker` learns of that by
/// copying them.
fn memory_of(
    walker: &mut Copier,
    container: (Form, Address),
    looks_inside: bool,
) -> Result<Vec<Range<Address>>> {
    let (mut found, mut pending) = (Vec::new(), vec![container]);
    while let Some((form, object)) = pending.pop() {
        let (ty, first, mut listed) = (element_of(form), found.len(), Ok(()));
        form.each_element(walker.memory(), object, |element| {
            if listed.is_ok() {
                listed = found.try_push(element..element + ty.map_or(1, Type::size));
            }
        });
        listed?;
        let Some(ty) = ty.filter(|ty| looks_inside && ty.needs_fixup() && found.len() > first)
        else {
            continue;
        };
        if !walker.out.has_buffer() {
            walker.out.attach(Buffer::new(1024)?);
        }
        walker.state.forms.passed_over = Some(Vec::new());
        walker.restart(ALL_STORAGE)?;
        for element in &found[first..] {
            let at = walker.out.reserve_block(ty.size(), ty.align())?;
            walker.run(Task::one(ty, at, element.start))?;
            walker.run_tasks(0)?;
        }
        for region in walker.copies().regions()?.filter(|own| own.origin == Origin::Owned) {
            found.try_push(region.from..region.end())?;
        }
        let inner = walker.state.forms.passed_over.take().unwrap_or_default();
        inner.into_iter().try_for_each(|own| pending.try_push(own))?;
        walker.state.forms.release();
    }
    Ok(found)
}
