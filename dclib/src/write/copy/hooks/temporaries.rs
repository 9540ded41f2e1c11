//! Copies objects that may not outlive their hook, so that all they own must be copied at once.

use super::call::Call;
use crate::{
    base::{address::Offset, error::Result},
    write::{
        copy::{
            copier::Copier,
            inference::allocation_of,
            regions::{Origin, Region},
        },
        raw::Task,
    },
};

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
    let arrays = std::mem::take(&mut copier.state.temporaries.arrays);
    copier.out.set_aliased(0);
    copier.state.temporaries.depth += 1;
    let result = copy(copier).and_then(|()| copier.run_tasks(floor));
    copier.state.temporaries.depth -= 1;
    copier.state.temporaries.arrays = arrays;
    copier.out.set_aliased(aliased);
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
    copier.state.temporaries.arrays.try_reserve(1)?;
    copier.state.temporaries.arrays.insert(key, array.at);
    copier.out.point(slot, array.at)?;
    copier.fill(array)
}
