//! The exported functions, as declared in `heap.h` and `detail/abi.h`. They convert arguments and
//! errors, and do no work of their own. Their safety requirements are those of the headers.
#![allow(unsafe_code)]

mod heap;
mod snapshot;
mod writer;

use crate::error::{Error, Result};
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Turns a panic into an error, so that none reaches C.
#[inline(always)]
fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(Error::internal("libdclib panicked")))
}
