//! Merges the regions that overlap. It looks at no byte of the graph or of the buffer.

use crate::{
    base::error::{Result, TryGrow},
    types::{layout::Holds, tables::Type},
    write::copy::{
        Origin, Region,
        inference::{align_of_block_at, is_overruled},
    },
};
use std::cmp::Reverse;

/// Overlapping regions, which get one block of the buffer.
#[derive(Clone, Copy)]
pub(super) struct Cluster {
    /// Its `at` is the earliest offset in the first traversal, which does not depend on addresses.
    pub extent: Region,
    pub align: usize,
}

/// Objects in a cluster, or in a container's storage.
#[derive(Clone, Copy)]
pub(super) struct Part {
    pub region: Region,
    /// Its bytes are written by another region, so only its pointers remain.
    pub nested: bool,
}

#[derive(Default)]
pub struct Plan {
    pub(super) clusters: Vec<Cluster>,
    /// The nested ones come last.
    pub(super) parts: Vec<Part>,
}

/// A region that the sweep is inside of.
#[derive(Clone, Copy)]
struct Open {
    region: Region,
    /// `None` for a container's storage, which the container copies.
    part: Option<usize>,
    /// Whether it is, or lies in, a container's storage.
    is_owned: bool,
}

impl Plan {
    pub fn new(mut regions: Vec<Region>) -> Result<Self> {
        // A whole comes before its parts.
        regions.sort_unstable_by(|a, b| {
            let rank = |r: &Region| (r.from, Reverse(r.len), r.origin != Origin::Owned);
            let depth =
                |r: &Region| (Reverse(r.ty.map_or(usize::MAX, Type::height)), r.origin, r.at);
            rank(a).cmp(&rank(b)).then_with(|| depth(a).cmp(&depth(b)))
        });
        let mut plan = Self::default();
        let mut open: Vec<Open> = Vec::new();
        for region in regions {
            while open.last().is_some_and(|outer| {
                outer.region.end() <= region.from
                    && (outer.region.len > 0 || outer.region.from < region.from)
            }) {
                open.pop();
            }
            if let Some(entered) = plan.add(region, open.last().copied())? {
                open.try_push(entered)?;
            }
        }
        plan.clusters.sort_unstable_by_key(|cluster| cluster.extent.at);
        plan.parts.sort_unstable_by_key(|part| (part.nested, part.region.at));
        Ok(plan)
    }

    fn add(&mut self, mut region: Region, outer: Option<Open>) -> Result<Option<Open>> {
        if region.origin == Origin::Owned {
            return Ok(Some(Open { region, part: None, is_owned: true }));
        }
        let Some(outer) =
            outer.filter(|outer| !outer.is_owned || region.end() <= outer.region.end())
        else {
            self.start_cluster(region)?;
            return self.add_part(region, false, false);
        };
        if !outer.is_owned {
            self.extend_cluster(region);
        }
        if region.end() > outer.region.end() {
            // Two ranges of one array: this part keeps the elements that the other lacks.
            let shared = (outer.region.end() - region.from)
                .next_multiple_of(region.ty.map_or(1, Type::size));
            (region.from, region.at) = (region.from + shared, region.at + shared);
            region.len = region.len.saturating_sub(shared);
            return self.add_part(region, false, false);
        }
        let Some(ty) = region.ty else { return Ok(None) };
        let guess =
            outer.region.ty.zip(outer.part).filter(|_| outer.region.origin == Origin::Guess);
        match (outer.region.holds(region.from, ty), guess) {
            (Holds::Bytes, _) if ty.needs_fixup() => {}
            (holds, Some((guess, part))) if is_overruled(guess, holds, ty) => {
                // What the guess took for padding is data. A mere part of `ty` is not looked at again.
                self.parts[part].nested = true;
                if ty.holds(0, guess) == Holds::That {
                    self.parts[part].region.ty = None;
                } else if !ty.needs_fixup() {
                    return Ok(None);
                }
            }
            _ => return Ok(None),
        }
        self.add_part(region, true, outer.is_owned)
    }

    fn add_part(&mut self, region: Region, nested: bool, is_owned: bool) -> Result<Option<Open>> {
        self.parts.try_push(Part { region, nested })?;
        Ok(Some(Open { region, part: Some(self.parts.len() - 1), is_owned }))
    }

    fn start_cluster(&mut self, region: Region) -> Result {
        let align = align_of_block_at(region.from).max(region.ty.map_or(1, Type::align));
        self.clusters
            .try_push(Cluster { extent: Region { origin: Origin::Stated, ..region }, align })
    }

    fn extend_cluster(&mut self, region: Region) {
        let Some(Cluster { extent, align }) = self.clusters.last_mut() else { return };
        extent.at = extent.at.min(region.at);
        *align = (*align).max(region.ty.map_or(1, Type::align));
        if region.end() > extent.end() {
            (extent.len, extent.ty) = (region.end() - extent.from, None);
        }
        extent.is_array |= region.is_array && region.end() == extent.end();
    }
}
