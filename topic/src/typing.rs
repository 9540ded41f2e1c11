//! Which types a topic's endpoints may have together. A subscriber that does not migrate only ever gets its
//! own, so publishers may differ only while there is no such subscriber.

use crate::{
    layout::{self, Control, EndpointEntry, NOBODY},
    os,
};
use std::{fs::File, io, sync::atomic::Ordering::Relaxed};

/// The `version` of an endpoint that has the type which the topic describes.
const DESCRIBED: u32 = 1;

#[derive(Clone, Copy)]
pub struct Type<'a> {
    pub fingerprint: u64,
    pub description: &'a [u8],
}

/// What an endpoint asks of the others.
#[derive(Clone, Copy)]
pub enum Typing<'a> {
    /// A subscriber that reads each message by its own schema.
    Any,
    /// One that converts each to its own type.
    Migrating,
    /// All must have this type.
    Exactly(Type<'a>),
    /// A publisher whose type is a version of the topic's. It joins others if it `insists`, or if a
    /// subscriber migrates.
    Version { ty: Type<'a>, insists: bool },
}

fn live(entries: &[EndpointEntry]) -> impl Iterator<Item = &EndpointEntry> + Clone {
    entries.iter().filter(|entry| entry.owner.load(Relaxed) != NOBODY)
}

fn typed(control: &Control) -> impl Iterator<Item = &EndpointEntry> + Clone {
    live(&control.publishers)
        .chain(live(&control.subscribers))
        .filter(|own| own.version.load(Relaxed) != 0)
}

pub fn has_type(control: &Control) -> bool {
    typed(control).next().is_some()
}

/// Under the lock. Gives the new endpoint's `version`, or `None` if it may not join.
pub fn agree(control: &Control, file: &File, typing: Typing) -> io::Result<Option<u32>> {
    let (Typing::Exactly(ty) | Typing::Version { ty, .. }) = typing else { return Ok(Some(0)) };
    let is_described = has_type(control) && control.fingerprint.load(Relaxed) == ty.fingerprint;
    let version = if is_described { DESCRIBED } else { ty.fingerprint as u32 | 2 };
    let is_alike = |entry: &EndpointEntry| entry.version.load(Relaxed) == version;
    if !typed(control).all(is_alike) {
        let Typing::Version { insists, .. } = typing else { return Ok(None) };
        let is_expected = insists
            || typed(control).any(is_alike)
            || live(&control.subscribers).any(|own| own.migrates.load(Relaxed) != 0);
        let is_harmless = live(&control.subscribers).all(|own| own.version.load(Relaxed) == 0);
        return Ok((is_expected && is_harmless).then_some(version));
    }
    if !is_described {
        control.description_len.store(0, Relaxed);
        os::write_at(file, ty.description, layout::DESCRIPTION)?;
        control.fingerprint.store(ty.fingerprint, Relaxed);
        control.description_len.store(ty.description.len() as u64, Relaxed);
        typed(control).for_each(|entry| entry.version.store(DESCRIBED, Relaxed));
    }
    Ok(Some(DESCRIBED))
}
