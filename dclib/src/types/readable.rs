//! Tells a writer of what a reader will refuse, although no harm is meant by it.
#![forbid(unsafe_code)]

use super::stored::StoredSchema;
use crate::base::error::{self, Error, Result};
use hpvm_format::{image::Image, validate::Trust};
use rustc_hash::FxHashSet;
use std::cell::RefCell;

thread_local! {
    /// The fingerprints of the roots that have been sent.
    static SENT: RefCell<FxHashSet<u64>> = RefCell::default();
    /// The warnings that have been given, without their offsets and indexes.
    static TOLD: RefCell<FxHashSet<String>> = RefCell::default();
}

/// Fails if no reader accepts it. If only one that trusts its sender does, that is an error for a
/// snapshot that `is_strict`, and otherwise a warning.
pub fn check(image: &Image, is_strict: bool) -> Result {
    let checker = &StoredSchema::of(image)?.checker;
    let Err(refusal) = checker.validate(image, Trust::None) else { return Ok(()) };
    checker.validate(image, Trust::Sender)?;
    let cause = Error::from(refusal);
    let doubt = Error::new(
        cause.code(),
        format!("a reader will refuse this snapshot: {}", cause.message()),
    );
    if is_strict {
        return Err(doubt);
    }
    let key = doubt.message().replace(|letter: char| letter.is_ascii_digit(), "");
    if TOLD.try_with(|told| told.borrow_mut().insert(key)).unwrap_or(true) {
        error::print(format_args!("warning: {}", doubt.message()));
    }
    Ok(())
}

/// Validation would slow a stream, so of the snapshots that are not strict only each type's first is checked.
pub fn check_before_sending(image: &Image, is_strict: bool) -> Result {
    if is_strict {
        return check(image, true);
    }
    if SENT.try_with(|sent| sent.borrow_mut().insert(image.header.fingerprint)).unwrap_or(true) {
        // Any other fault is for the receiver to name.
        let _ = check(image, false);
    }
    Ok(())
}
