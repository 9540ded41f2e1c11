//! The exported functions, as declared in `heap.h`, `device.h`, `topic.h` and `detail/abi.h`. They convert arguments and
//! errors, and do no work of their own. Their safety requirements are those of the headers.
#![allow(unsafe_code)]

mod classes;
mod device;
mod heap;
mod io;
mod snapshot;
mod topic;
mod writer;

use crate::base::{
    abi,
    error::{Code, Error, Result},
};
use std::{
    mem::MaybeUninit,
    panic::{AssertUnwindSafe, catch_unwind},
};

/// Runs when the library is loaded, before the program can have a thread inside it.
#[used]
#[unsafe(link_section = ".init_array.00101")]
static START: extern "C" fn() = {
    extern "C" fn start() {
        crate::heap::survive_forks();
        crate::types::tables::survive_forks();
        crate::types::classes::survive_forks();
        crate::base::snapshot_ranges::survive_forks();
        crate::read::relocate::survive_forks();
        crate::base::literals::survive_forks();
        crate::rebuild::restore::roots::survive_forks();
        crate::topic::survive_forks();
    }
    start
};

/// Turns a panic into an error, so that none reaches C.
#[inline(always)]
fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(Error::internal("libdclib panicked")))
}

/// Like `guarded`, and says in `error` how it went.
fn reported<T>(
    error: Option<&mut MaybeUninit<abi::hpvm_error>>,
    work: impl FnOnce() -> Result<T>,
) -> std::result::Result<T, Code> {
    let result = guarded(work);
    match (&result, error) {
        (Err(failure), Some(error)) => drop(error.write(failure.to_abi())),
        // SAFETY: there is room for an error. Success writes five bytes, not the whole message.
        (Ok(_), Some(error)) => unsafe {
            ((*error.as_mut_ptr()).code, (*error.as_mut_ptr()).message[0]) = (abi::HPVM_OK, 0)
        },
        (_, None) => {}
    }
    result.map_err(|failure| failure.code())
}
