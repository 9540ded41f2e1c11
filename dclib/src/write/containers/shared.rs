//! The control block of a `shared_ptr` or a `weak_ptr`. The object itself is a raw pointer's target.

use crate::{
    base::{
        abi,
        address::{Address, Offset},
        error::Result,
    },
    write::{
        copy::{Copier, Owner, Sharing, owned},
        raw::{Link, Task},
    },
};
use hpvm_format::containers::shared;

/// The task names the pointer to the block. The pointer to the object has just been met. Both mostly join
/// the queue of owners, from which they are prefetched.
#[inline(always)]
pub fn copy(copier: &mut Copier, Task { ty, at: slot, from, .. }: Task) -> Result {
    let original: Address = copier.memory().read(from);
    copier.out.point(slot, Offset(original.0))?;
    if original.is_null() {
        return Ok(());
    }
    let sharing =
        Sharing { library: ty.control_library(), is_weak: ty.kind() == abi::HPVM_DC_WEAK_COUNT };
    let is_own = |link: &Link| link.slot + shared::CONTROL == slot;
    let Some(link) = copier.out.links().last().copied().filter(is_own) else {
        return copy_now(copier, slot, original, sharing);
    };
    let can_wait = link.site.is(abi::HPVM_DC_SINGLE) && copier.can_queue_owners();
    let pointee = link.site.element().filter(|_| can_wait);
    // These often stand for more, which has to be known before other pointers lead into that.
    if pointee.is_none_or(|ty| ty.is_scalar() || ty.is(abi::HPVM_DC_EXTENDED))
        && owned::is_taken_over(copier, link, sharing.library, original)?
    {
        return copy_now(copier, slot, original, sharing);
    }
    let Some(pointee) = pointee else { return copy_now(copier, slot, original, sharing) };
    copier.out.pop_link();
    copier.leftovers().owners.push(Owner { link, sharing: Some(sharing) }, pointee)
}

#[inline(never)]
fn copy_now(copier: &mut Copier, slot: Offset, original: Address, sharing: Sharing) -> Result {
    copier.note_control(slot, sharing.library, original)?;
    let cell = copier.controls().cell(original)?;
    copier.point_to_control(slot, (original, cell), sharing).map(drop)
}
