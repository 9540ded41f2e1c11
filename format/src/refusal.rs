//! Why bytes are not accepted.

use std::{collections::TryReserveError, fmt};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    NotASnapshot,
    Truncated,
    Damaged,
    /// Another version of the format, or another ABI.
    Incompatible,
    Misaligned,
    UntrackedPointer,
    WrongType,
    UnknownClass,
    ShapeChanged,
    TooLarge,
    OutOfMemory,
}

/// Boxed, so that results travel in registers.
#[derive(Debug)]
pub struct Refusal(Box<(Cause, String)>);

pub type Result<T = (), E = Refusal> = std::result::Result<T, E>;

impl Refusal {
    #[cold]
    pub fn new(cause: Cause, message: impl Into<String>) -> Self {
        Self(Box::new((cause, message.into())))
    }

    /// For a fault that a change in a view may have caused too. `otherwise` goes on from "or,".
    #[cold]
    pub fn damaged_or(what: impl fmt::Display, otherwise: &str) -> Self {
        Self::new(Cause::Damaged, format!("{} or, {otherwise}", Self::damaged(what).0.1))
    }

    #[cold]
    pub fn damaged(what: impl fmt::Display) -> Self {
        Self::new(
            Cause::Damaged,
            format!("the snapshot is damaged: {what}; get a fresh copy of it"),
        )
    }

    #[cold]
    pub fn truncated(found: u64, needed: u64) -> Self {
        Self::new(
            Cause::Truncated,
            format!(
                "the snapshot is truncated: it has {found} of {needed} bytes; get a whole copy of it"
            ),
        )
    }

    pub fn cause(&self) -> Cause {
        self.0.0
    }

    pub fn message(&self) -> &str {
        &self.0.1
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.message())
    }
}

impl From<TryReserveError> for Refusal {
    fn from(_: TryReserveError) -> Self {
        Self::new(Cause::OutOfMemory, "out of memory; raise the process's limit")
    }
}

/// Lists that grow with the input fail with an error, not an abort.
#[inline(always)]
pub fn push<T>(list: &mut Vec<T>, item: T) -> Result {
    list.try_reserve(1)?;
    list.push(item);
    Ok(())
}

pub fn filled<T: Clone>(len: usize, item: T) -> Result<Vec<T>> {
    let mut list = Vec::new();
    list.try_reserve_exact(len)?;
    list.resize(len, item);
    Ok(list)
}
