//! The first use of a snapshot relocates it for where it lies, and the end of the last undoes that.

use super::live;
use crate::{
    base::{
        abi,
        address::Address,
        error::{Code, Error, Result},
        snapshot::{SharedSnapshot, SmallSnapshot},
    },
    order::Sender,
    types::{new_pointers, stored, tables::Root, vtables},
};
use hpvm_format::header;

/// Gives the root's address.
#[inline(always)]
pub fn begin(shared: &mut SharedSnapshot, root: Root) -> Result<Address> {
    let start = shared.start();
    if shared.fingerprint() != root.fingerprint() {
        stored::check_other_fingerprint(&shared.image(), root)?;
    }
    header::check_alignment(start.0, root.align())?;
    if shared.is_pinned() && vtables::are_own(&shared.image())? {
        return Ok(shared.root());
    }
    shared.change_uses(|snapshot, uses| {
        if let Some(refusal) = snapshot.kernel_refusal() {
            return Err(refusal.into());
        }
        // Another process may have left its own vtables here, at the same address.
        let is_ready = snapshot.base() == start && vtables::are_own(&snapshot.image())?;
        if !is_ready {
            vtables::relocate(snapshot, start)?;
        }
        // A buffer that was copied while in use brings a count that is not its own.
        let uses = if is_ready { uses } else { 0 };
        live::begin(snapshot, root, Sender::Unknown, uses > 0).map(|()| uses + 1)
    })?;
    Ok(shared.root())
}

#[inline(always)]
pub fn end(shared: &mut SharedSnapshot) -> Result {
    if shared.is_pinned() {
        return Ok(());
    }
    shared.change_uses(|snapshot, uses| {
        if uses == 0 || snapshot.base() != snapshot.start() {
            return Err(Error::new(
                Code::InvalidArgument,
                "the snapshot is not in use; call this once for each use_on_device",
            ));
        }
        live::end(snapshot);
        if uses == 1 {
            new_pointers::check_in_place(snapshot)?;
            snapshot.relocate_without_vtables(Address::NULL)?;
        }
        Ok(uses - 1)
    })
}

/// Whether its type lets `begin_small` do the work.
#[inline(always)]
pub fn may_begin_small(small: &SmallSnapshot, root: Root) -> bool {
    small.fingerprint() == root.fingerprint() && !root.ty().is(abi::HPVM_DC_KEYED)
}

/// `None` leaves the work to `begin`.
#[inline(always)]
pub fn begin_small(small: SmallSnapshot, root: Root) -> Option<Address> {
    may_begin_small(&small, root).then(|| small.begin_use(root.align()))?
}

/// `None` leaves the work to `end`.
#[inline(always)]
pub fn end_small(small: SmallSnapshot) -> Option<()> {
    new_pointers::are_impossible_in(small.fingerprint()).then(|| small.end_use())?
}
