//! Opens and closes spans, and keeps a bounded number of freed mappings for reuse.
#![allow(unsafe_code)]

use super::span::{self, Span};
use crate::base::os::{lock::Lock, memory::Mapping};
use std::alloc::{self, Layout};

/// Larger mappings go straight back to the system.
const LARGEST_KEPT: usize = 4 << 20;
const MOST_KEPT: usize = 16 << 20;

pub struct Pages {
    /// Oldest first.
    kept: Vec<Mapping>,
    kept_bytes: usize,
    spare_descriptors: Vec<&'static Span>,
}

pub static PAGES: Lock<Pages> =
    Lock::new(Pages { kept: Vec::new(), kept_bytes: 0, spare_descriptors: Vec::new() });

pub struct Opened {
    pub span: &'static Span,
    pub zeroed: bool,
}

pub fn open(len: usize, align: usize, class: Option<usize>) -> Option<Opened> {
    PAGES.with(|pages| {
        let span = pages.descriptor()?;
        let reused = pages.reuse(len, align);
        let zeroed = reused.is_none();
        let Some(mapping) = reused.or_else(|| pages.map(len, align)) else {
            pages.keep_descriptor(span);
            return None;
        };
        span.open(mapping, class);
        Some(Opened { span, zeroed })
    })
}

#[inline(never)]
pub fn close(span: &'static Span) {
    PAGES.with(|pages| {
        let mapping = span.close();
        pages.keep_descriptor(span);
        if mapping.len() > LARGEST_KEPT || pages.kept.try_reserve(1).is_err() {
            return unmap(mapping);
        }
        pages.kept_bytes += mapping.len();
        pages.kept.push(mapping);
        pages.trim(MOST_KEPT);
    });
}

fn unmap(mapping: Mapping) {
    mapping.show_to_leak_checker(false);
    drop(mapping);
}

impl Pages {
    fn reuse(&mut self, len: usize, align: usize) -> Option<Mapping> {
        let fits = |kept: &Mapping| kept.len() == len && kept.start().0.is_multiple_of(align);
        let index = self.kept.iter().rposition(fits)?;
        self.kept_bytes -= len;
        Some(self.kept.remove(index))
    }

    fn map(&mut self, len: usize, align: usize) -> Option<Mapping> {
        let mapping = Mapping::new(len, align).or_else(|| {
            self.trim(0);
            Mapping::new(len, align)
        })?;
        span::cover(&mapping)?;
        mapping.show_to_leak_checker(true);
        Some(mapping)
    }

    fn trim(&mut self, limit: usize) {
        while self.kept_bytes > limit {
            let oldest = self.kept.remove(0);
            self.kept_bytes -= oldest.len();
            unmap(oldest);
        }
    }

    fn descriptor(&mut self) -> Option<&'static Span> {
        // SAFETY: a `Span` has a size, and all zeros is a valid one.
        let fresh =
            || unsafe { alloc::alloc_zeroed(Layout::new::<Span>()).cast::<Span>().as_ref() };
        self.spare_descriptors.pop().or_else(fresh)
    }

    fn keep_descriptor(&mut self, span: &'static Span) {
        if self.spare_descriptors.try_reserve(1).is_ok() {
            self.spare_descriptors.push(span);
        }
    }
}
