//! The exported functions, as declared in `heap.h` and `detail/abi.h`. They convert arguments and
//! errors, and do no work of their own. Their safety requirements are those of the headers.
#![allow(unsafe_code)]

mod classes;
mod heap;
mod snapshot;
mod writer;

use crate::error::{Error, Result};
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Runs when the library is loaded, before the program can have a thread inside it.
#[used]
#[unsafe(link_section = ".init_array.00101")]
static START: extern "C" fn() = {
    extern "C" fn start() {
        crate::heap::survive_forks();
        crate::schema::survive_forks();
        crate::classes::survive_forks();
    }
    start
};

/// Turns a panic into an error, so that none reaches C.
#[inline(always)]
fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(Error::internal("libdclib panicked")))
}
