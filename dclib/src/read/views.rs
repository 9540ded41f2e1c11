//! A view is a use during which freeing a part of the snapshot is stopped.

use super::{
    uses,
    validate::{self, Options},
};
use crate::{
    base::{
        address::Address,
        error::{Result, TryGrow},
        os::lock::{ForkLock, Lock},
        snapshot::{SharedBytes, SharedSnapshot},
        snapshot_ranges,
    },
    order::{self, Reader, Sender},
    types::{tables::Root, vtables},
};

/// The buffers that some thread is opening or closing. A stranger's bytes may claim that their own
/// lock is held, so that cannot be waited for.
static OPENING: Lock<Vec<Address>> = Lock::new(Vec::new());
pub static LOCK: &dyn ForkLock = &OPENING;

fn one_thread_at_a_time<T>(start: Address, work: impl FnOnce() -> Result<T>) -> Result<T> {
    struct Entered(Address);
    impl Drop for Entered {
        fn drop(&mut self) {
            OPENING.with(|all| all.retain(|&other| other != self.0));
        }
    }
    while !OPENING.with(|all| {
        if all.contains(&start) { Ok(false) } else { all.try_push(start).map(|()| true) }
    })? {
        std::thread::yield_now();
    }
    let _entered = Entered(start);
    work()
}

/// Validates the bytes and begins a view of them. Gives the root's address.
pub fn open(bytes: SharedBytes, root: Root, options: Options) -> Result<Address> {
    let start = bytes.start();
    one_thread_at_a_time(start, || {
        let mut shared = bytes.checked(|image| {
            options.check_size(&image.header)?;
            validate::validate(image, root, options.trust)
        })?;
        shared.change_uses(|snapshot, uses| {
            snapshot.drop_checksum();
            let base = snapshot.base();
            // Whatever the header claims, no vtable pointer is taken on trust.
            if base == start {
                vtables::fill_in(snapshot)
            } else {
                vtables::relocate(snapshot, start)
            }?;
            let settled =
                order::settle(snapshot, Reader::of(root), Sender::Validated(options.trust));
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
    let object = one_thread_at_a_time(shared.start(), || uses::begin(shared, root))?;
    snapshot_ranges::add(shared.start(), shared.size());
    Ok(object)
}

pub fn end(shared: &mut SharedSnapshot) -> Result {
    snapshot_ranges::remove(shared.start(), shared.size());
    one_thread_at_a_time(shared.start(), || uses::end(shared))
}
