//! How a result reaches C.

use crate::base::{
    abi,
    address::Address,
    buffer::Buffer,
    error::{Code, Error, Result},
};
use std::{
    mem::MaybeUninit,
    panic::{AssertUnwindSafe, catch_unwind},
};

/// An `hpvm_error*`.
pub type ErrorOut<'a> = Option<&'a mut MaybeUninit<abi::hpvm_error>>;

/// Turns a panic into an error, so that none reaches C.
#[inline(always)]
pub fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(Error::internal("libdclib panicked")))
}

/// Like `guarded`, and says in `error` how it went.
pub fn reported<T>(
    error: ErrorOut,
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

pub fn code(error: ErrorOut, work: impl FnOnce() -> Result) -> u32 {
    reported(error, work).err().map_or(abi::HPVM_OK, |code| code as u32)
}

pub fn buffer_or_null(error: ErrorOut, work: impl FnOnce() -> Result<Buffer>) -> Address {
    reported(error, work).map_or(Address::NULL, Buffer::into_raw)
}
