//! A place that allocates or releases, and how it reads once converted.

use super::{files::Place, flow::Cell};
use std::ops::Range;

/// Memory from `malloc` never reaches a `delete`, so the two families are judged apart.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Family {
    C,
    Cxx,
}

pub struct Site {
    pub place: Place,
    pub name: String,
    pub family: Family,
    /// Where the memory that it allocates starts out.
    pub allocates: Option<Cell>,
    /// Where the memory that it releases ends up.
    pub releases: Option<Cell>,
    pub edits: Vec<Edit>,
    /// Why it cannot be converted, whatever becomes of the other sites.
    pub obstacle: Option<Obstacle>,
}

#[derive(Clone)]
pub struct Obstacle {
    pub reason: String,
    pub remedy: &'static str,
}

impl Obstacle {
    pub fn new(reason: impl Into<String>, remedy: &'static str) -> Self {
        Self { reason: reason.into(), remedy }
    }
}

pub struct Edit {
    pub range: Range<usize>,
    pub text: Vec<u8>,
}

impl Edit {
    pub fn replace(range: Range<usize>, text: impl Into<Vec<u8>>) -> Self {
        Self { range, text: text.into() }
    }

    pub fn insert(at: usize, text: impl Into<Vec<u8>>) -> Self {
        Self::replace(at..at, text)
    }
}
