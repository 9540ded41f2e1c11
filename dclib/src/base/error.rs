//! Errors, and growing a collection without aborting when memory runs out.
#![forbid(unsafe_code)]

use crate::base::abi;
use hpvm_format::{Cause, Refusal};
use std::{borrow::Cow, collections::TryReserveError, ffi::c_char, fmt, io::Write};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Code {
    OutOfMemory = abi::HPVM_ERROR_OUT_OF_MEMORY,
    InvalidArgument = abi::HPVM_ERROR_INVALID_ARGUMENT,
    UntrackedPointer = abi::HPVM_ERROR_UNTRACKED_POINTER,
    BadObject = abi::HPVM_ERROR_BAD_OBJECT,
    Hook = abi::HPVM_ERROR_HOOK,
    InUse = abi::HPVM_ERROR_IN_USE,
    NotASnapshot = abi::HPVM_ERROR_NOT_A_SNAPSHOT,
    Misaligned = abi::HPVM_ERROR_MISALIGNED,
    WrongType = abi::HPVM_ERROR_WRONG_TYPE,
    Incompatible = abi::HPVM_ERROR_INCOMPATIBLE,
    EscapedPointer = abi::HPVM_ERROR_ESCAPED_POINTER,
    Internal = abi::HPVM_ERROR_INTERNAL,
    UnknownClass = abi::HPVM_ERROR_UNKNOWN_CLASS,
    Truncated = abi::HPVM_ERROR_TRUNCATED,
    Damaged = abi::HPVM_ERROR_DAMAGED,
    TooLarge = abi::HPVM_ERROR_TOO_LARGE,
    Io = abi::HPVM_ERROR_IO,
    Closed = abi::HPVM_ERROR_CLOSED,
    ShapeChanged = abi::HPVM_ERROR_SHAPE_CHANGED,
    Unsupported = abi::HPVM_ERROR_UNSUPPORTED,
    VtablePointer = abi::HPVM_ERROR_VTABLE_POINTER,
    NoDevice = abi::HPVM_ERROR_NO_DEVICE,
    NoImage = abi::HPVM_ERROR_NO_IMAGE,
    BuildFailed = abi::HPVM_ERROR_BUILD_FAILED,
    Device = abi::HPVM_ERROR_DEVICE,
    TimedOut = abi::HPVM_ERROR_TIMED_OUT,
    PoolFull = abi::HPVM_ERROR_POOL_FULL,
    NoPrototype = abi::HPVM_ERROR_NO_PROTOTYPE,
    KernelFailed = abi::HPVM_ERROR_KERNEL_FAILED,
}

/// One word, so that results travel in registers. `None` is out of memory, which cannot be boxed.
#[derive(Debug)]
pub struct Error(Option<Box<(Code, Cow<'static, str>)>>);

pub type Result<T = ()> = std::result::Result<T, Error>;

impl Error {
    pub const OUT_OF_MEMORY: Self = Self(None);

    #[cold]
    pub fn new(code: Code, message: impl Into<Cow<'static, str>>) -> Self {
        Self(Some(Box::new((code, message.into()))))
    }

    pub fn internal(what: impl fmt::Display) -> Self {
        Self::new(Code::Internal, format!("internal error: {what}; please report this"))
    }

    /// The same error, with what it is about in front.
    pub fn about(self, subject: impl fmt::Display) -> Self {
        match self.code() {
            Code::OutOfMemory if self.0.is_none() => self,
            code => Self::new(code, format!("{subject}: {}", self.message())),
        }
    }

    pub fn code(&self) -> Code {
        self.0.as_ref().map_or(Code::OutOfMemory, |detail| detail.0)
    }

    pub fn message(&self) -> &str {
        const OUT_OF_MEMORY: &str =
            "out of memory; raise the process's limit, or snapshot a smaller part of the graph";
        self.0.as_ref().map_or(OUT_OF_MEMORY, |detail| &detail.1)
    }

    pub fn to_abi(&self) -> abi::hpvm_error {
        let mut out = abi::hpvm_error { code: self.code() as u32, ..Default::default() };
        let text = truncated(self.message(), out.message.len() - 1);
        for (to, byte) in out.message.iter_mut().zip(text.bytes()) {
            *to = byte as c_char;
        }
        out
    }
}

impl From<TryReserveError> for Error {
    fn from(_: TryReserveError) -> Self {
        Self::OUT_OF_MEMORY
    }
}

impl From<Refusal> for Error {
    #[cold]
    fn from(refusal: Refusal) -> Self {
        let code = match refusal.cause() {
            Cause::NotASnapshot => Code::NotASnapshot,
            Cause::Truncated => Code::Truncated,
            Cause::Damaged => Code::Damaged,
            Cause::Incompatible => Code::Incompatible,
            Cause::Misaligned => Code::Misaligned,
            Cause::UntrackedPointer => Code::UntrackedPointer,
            Cause::WrongType => Code::WrongType,
            Cause::UnknownClass => Code::UnknownClass,
            Cause::TooLarge => Code::TooLarge,
            Cause::ShapeChanged => Code::ShapeChanged,
            Cause::OutOfMemory => return Self::OUT_OF_MEMORY,
        };
        Self::new(code, refusal.to_string())
    }
}

/// The longest start of `text` that fits in `limit` bytes.
pub fn truncated(text: &str, limit: usize) -> &str {
    (0..=limit.min(text.len())).rev().find_map(|end| text.get(..end)).unwrap_or("")
}

/// Prints a line on stderr. A closed stderr is no reason to fail.
pub fn print(line: fmt::Arguments) {
    let _ = writeln!(std::io::stderr().lock(), "dclib: {line}");
}

/// Ends the process, for calls that have no way to return an error.
#[cold]
pub fn abort(call: &str, message: impl fmt::Display) -> ! {
    print(format_args!("error: {call}: {message}"));
    std::process::abort()
}

pub trait TryGrow<T> {
    fn try_push(&mut self, item: T) -> Result;
    /// Lengthens to at least `len`.
    fn try_grow_to(&mut self, len: usize, filler: T) -> Result
    where
        T: Clone;
}

impl<T> TryGrow<T> for Vec<T> {
    #[inline]
    fn try_push(&mut self, item: T) -> Result {
        if self.len() == self.capacity() {
            self.try_reserve(1)?;
        }
        self.push(item);
        Ok(())
    }

    #[inline]
    fn try_grow_to(&mut self, len: usize, filler: T) -> Result
    where
        T: Clone,
    {
        if len > self.len() {
            self.try_reserve(len - self.len())?;
            self.resize(len, filler);
        }
        Ok(())
    }
}
