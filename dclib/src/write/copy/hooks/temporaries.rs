//! Copies objects that may not outlive their hook, so that all they own must be copied at once.

use super::call::Call;
use crate::{
    base::{
        address::Offset,
        error::{Result, TryGrow},
    },
    write::{
        copy::{
            copier::Copier,
            inference::allocation_of,
            regions::{Origin, Region},
        },
        raw::{ALL_STORAGE, Task},
    },
};
use std::mem::{replace, swap, take};

/// A copy from outside the original ends before the hook returns, so such copies nest.
const MAX_NESTING: usize = 200;

pub fn is_in_temporary(copier: &Copier) -> bool {
    copier.state.temporaries.depth > 0
}

/// Runs `copy` and all the tasks that it makes. Their addresses are not recorded, since other
/// objects may come to lie there.
pub fn with_temporary(
    copier: &mut Copier,
    call: &Call,
    copy: impl FnOnce(&mut Copier) -> Result,
) -> Result {
    if copier.state.temporaries.depth == MAX_NESTING {
        return Err(call.error(&format!(
            "is nested more than {MAX_NESTING} deep in copies of objects outside \
             *original_obj; pass members of *original_obj itself to buf.copy"
        )));
    }
    let (aliased, floor) = (copier.out.aliased(), copier.out.task_count());
    let arrays = take(&mut copier.state.temporaries.arrays);
    copier.out.set_aliased(0);
    copier.state.temporaries.depth += 1;
    let result = copy(copier).and_then(|()| copier.run_tasks(floor));
    copier.state.temporaries.depth -= 1;
    copier.state.temporaries.arrays = arrays;
    copier.out.set_aliased(aliased);
    result
}

/// The same for a local of the hook that is running. What it owns has a record of its own, in which its
/// pointers are looked up first.
pub fn with_local(
    copier: &mut Copier,
    call: &mut Call,
    copy: impl FnOnce(&mut Copier) -> Result,
) -> Result {
    let (links, tasks) = (copier.out.links().len(), copier.out.task_count());
    let mut record = copier.state.temporaries.spare.pop().unwrap_or_default();
    record.restart(true, false);
    swap(copier.copies(), &mut record);
    let mut counted = take(&mut copier.leftovers().counted);
    let mut empty = take(&mut copier.leftovers().empty);
    let outer = copier.state.temporaries.locals.replace(take(&mut call.locals));
    let only_traced = take(&mut copier.out.only_traced);

    let result = with_temporary(copier, call, |copier| {
        copier.out.set_aliased(ALL_STORAGE);
        copy(copier).and_then(|()| copier.run_tasks(tasks))?;
        copier.state.temporaries.resolve.map_or(Ok(()), |resolve| resolve(copier, links))
    });

    copier.out.only_traced = only_traced;
    call.locals = replace(&mut copier.state.temporaries.locals, outer).unwrap_or_default();
    swap(copier.copies(), &mut record);
    swap(&mut copier.leftovers().counted, &mut counted);
    swap(&mut copier.leftovers().empty, &mut empty);
    counted.into_iter().try_for_each(|pointer| copier.leftovers().counted.try_push(pointer))?;
    empty.into_iter().try_for_each(|link| copier.leftovers().empty.try_push(link))?;
    copier.state.temporaries.spare.push(record);
    result
}

/// Points `slot` to a copy of `array`, which has no room yet. One temporary shares equal arrays.
pub fn copy_temporary_array(copier: &mut Copier, slot: Offset, mut array: Task) -> Result {
    let key = (array.from, array.count, array.ty.fingerprint());
    if let Some(&at) = copier.state.temporaries.arrays.get(&key) {
        return copier.out.point(slot, at);
    }
    let len = array.count.saturating_mul(array.ty.size());
    let origin = allocation_of(&Region::of(Task { count: 0, ..array }, Origin::Stated, true));
    array.at = copier.reserve_listed(len, Some(array.ty), origin, array.ty.align())?;
    copier.note_if_new_array(&Region::of(array, Origin::Stated, true));
    copier.state.temporaries.arrays.try_reserve(1)?;
    copier.state.temporaries.arrays.insert(key, array.at);
    if copier.out.records_all_storage() {
        copier.copies().record_part(Region::of(array, Origin::Stated, true))?;
    }
    copier.out.point(slot, array.at)?;
    copier.fill(array)
}
