//! A view is a use during which freeing a part of the snapshot is stopped.

use super::{
    live, uses,
    validate::{self, Options},
};
use crate::{
    base::{
        address::Address,
        error::{Result, TryGrow},
        os::lock::{ForkLock, Lock},
        small_views::{Closed, Entered},
        snapshot::{SharedBytes, SharedSnapshot, SmallSnapshot},
        snapshot_ranges,
    },
    order::Sender,
    types::{tables::Root, vtables},
};

/// The buffers that some thread is opening or closing. A stranger's bytes may claim that their own
/// lock is held, so that cannot be waited for.
static OPENING: Lock<Vec<Address>> = Lock::new(Vec::new());
pub static LOCK: &dyn ForkLock = &OPENING;

fn one_thread_at_a_time<T>(start: Address, work: impl FnOnce(&Closed) -> Result<T>) -> Result<T> {
    struct Opening(Address);
    impl Drop for Opening {
        fn drop(&mut self) {
            OPENING.with(|all| all.retain(|&other| other != self.0));
        }
    }
    while !OPENING.with(|all| {
        if all.contains(&start) { Ok(false) } else { all.try_push(start).map(|()| true) }
    })? {
        std::thread::yield_now();
    }
    let _opening = Opening(start);
    work(&Closed::new(start))
}

/// Validates the bytes and begins a view of them. Gives the root's address.
#[inline]
pub fn open(bytes: SharedBytes, root: Root, options: Options) -> Result<Address> {
    open_small(&bytes, root, options).unwrap_or_else(|| open_any(&bytes, root, options))
}

#[inline(never)]
fn checked<'a>(
    bytes: &SharedBytes<'a>,
    root: Root,
    options: Options,
) -> Result<SharedSnapshot<'a>> {
    bytes.checked(|image| {
        options.check_size(&image.header)?;
        validate::validate(
            image,
            root,
            options.trust,
            "copy it with load_bytes and the option `migrate`",
        )
    })
}

/// `None` leaves the work to `open_any`.
#[inline(always)]
fn open_small(bytes: &SharedBytes, root: Root, options: Options) -> Option<Result<Address>> {
    let (entered, small) = (Entered::new(bytes.start())?, bytes.small()?);
    uses::may_begin_small(&small, root).then_some(())?;
    let mut refusal = None;
    let object = entered.add(small.range(), || {
        refusal = checked(bytes, root, options).err();
        refusal.is_none().then(|| uses::begin_small(small, root))?
    });
    refusal.map(Err).or(object.map(Ok))
}

#[inline(never)]
fn open_any(bytes: &SharedBytes, root: Root, options: Options) -> Result<Address> {
    let start = bytes.start();
    one_thread_at_a_time(start, |_| {
        let mut shared = checked(bytes, root, options)?;
        shared.change_uses(|snapshot, uses| {
            snapshot.drop_checksum();
            let base = snapshot.base();
            // Whatever the header claims, no vtable pointer is taken on trust.
            if base == start {
                vtables::fill_in(snapshot)
            } else {
                vtables::relocate(snapshot, start)
            }?;
            let sender = Sender::Validated(options.trust);
            let settled = live::begin(snapshot, root, sender, base == start && uses > 0);
            if settled.is_err() && base != start {
                snapshot.relocate_without_vtables(base)?;
            }
            settled.map(|()| if base == start { uses + 1 } else { 1 })
        })?;
        snapshot_ranges::add(start, shared.size());
        Ok(shared.root())
    })
}

/// Like `open`, for a snapshot that needs no validation.
pub fn begin(shared: &mut SharedSnapshot, root: Root) -> Result<Address> {
    let object = one_thread_at_a_time(shared.start(), |_| uses::begin(shared, root))?;
    snapshot_ranges::add(shared.start(), shared.size());
    Ok(object)
}

pub fn end(shared: &mut SharedSnapshot) -> Result {
    let (start, len) = (shared.start(), shared.size());
    one_thread_at_a_time(start, |closed| {
        if !snapshot_ranges::try_remove(start, len) {
            closed.remove(start, len);
        }
        uses::end(shared)
    })
}

/// `None` leaves the work to `begin`.
#[inline(always)]
pub fn begin_small(small: SmallSnapshot, root: Root) -> Option<Address> {
    let range = small.range();
    Entered::new(range.0)?.add(range, || uses::begin_small(small, root))
}

/// `None` leaves the work to `end`.
#[inline(always)]
pub fn end_small(small: SmallSnapshot) -> Option<()> {
    let range = small.range();
    Entered::new(range.0)?.remove(range, || uses::end_small(small))
}
