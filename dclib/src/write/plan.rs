//! Lays out a graph in which a pass has copied some bytes twice.
//!
//! That happens when a part is met before its whole: the root inside a larger block, an element
//! before its container. The pass has still seen every region, so the plan merges those that
//! overlap, and a second pass copies each byte once.

use super::{
    Pass,
    identity::Identity,
    regions::{Origin, Region},
    resolve::is_overruled,
    targets::{block_align, has_unlisted_gaps},
};
use crate::{
    base::{
        abi,
        address::Offset,
        error::{Result, TryGrow},
        literals,
    },
    heap::Block,
    types::{layout::Holds, tables::Type},
};
use hpvm_format::image;
use std::cmp::Reverse;

/// Overlapping regions, which get one piece of the buffer.
#[derive(Clone, Copy)]
struct Cluster {
    /// Its `at` is the earliest offset in the first pass, which does not depend on addresses.
    extent: Region,
    align: usize,
}

#[derive(Clone, Copy)]
struct View {
    region: Region,
    /// Its bytes are written by another region, so only its pointers remain.
    nested: bool,
}

#[derive(Default)]
pub struct Plan {
    clusters: Vec<Cluster>,
    views: Vec<View>,
}

/// A region that the sweep is inside of.
#[derive(Clone, Copy)]
struct Open {
    region: Region,
    /// `None` for a container's storage, which the container copies.
    view: Option<usize>,
    /// Whether it is, or lies in, a container's storage.
    is_owned: bool,
}

impl Plan {
    pub fn new(identity: &mut Identity) -> Result<Self> {
        let mut regions = all_regions(identity)?;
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
        plan.views.sort_unstable_by_key(|view| (view.nested, view.region.at));
        Ok(plan)
    }

    fn add(&mut self, mut region: Region, outer: Option<Open>) -> Result<Option<Open>> {
        if region.origin == Origin::Owned {
            return Ok(Some(Open { region, view: None, is_owned: true }));
        }
        let Some(outer) =
            outer.filter(|outer| !outer.is_owned || region.end() <= outer.region.end())
        else {
            self.start_cluster(region)?;
            return self.add_view(region, false, false);
        };
        if !outer.is_owned {
            self.extend_cluster(region);
        }
        if region.end() > outer.region.end() {
            // Two stretches of one array: this view keeps the elements that the other lacks.
            let shared = (outer.region.end() - region.from)
                .next_multiple_of(region.ty.map_or(1, Type::size));
            (region.from, region.at) = (region.from + shared, region.at + shared);
            region.len = region.len.saturating_sub(shared);
            return self.add_view(region, false, false);
        }
        let Some(ty) = region.ty else { return Ok(None) };
        let guess =
            outer.region.ty.zip(outer.view).filter(|_| outer.region.origin == Origin::Guess);
        match (outer.region.holds(region.from, ty), guess) {
            (Holds::Bytes, _) if ty.needs_fixup() => {}
            (holds, Some((guess, view))) if is_overruled(guess, holds, ty) => {
                // What the guess took for padding is data. A mere part of `ty` is not looked at again.
                self.views[view].nested = true;
                if ty.holds(0, guess) == Holds::That {
                    self.views[view].region.ty = None;
                } else if !ty.needs_fixup() {
                    return Ok(None);
                }
            }
            _ => return Ok(None),
        }
        self.add_view(region, true, outer.is_owned)
    }

    fn add_view(&mut self, region: Region, nested: bool, is_owned: bool) -> Result<Option<Open>> {
        self.views.try_push(View { region, nested })?;
        Ok(Some(Open { region, view: Some(self.views.len() - 1), is_owned }))
    }

    fn start_cluster(&mut self, region: Region) -> Result {
        let whole_block = Block::containing(region.from).filter(|block| block.start == region.from);
        let align = whole_block.map_or(1, block_align).max(region.ty.map_or(1, Type::align));
        self.clusters
            .try_push(Cluster { extent: Region { origin: Origin::Loose, ..region }, align })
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

/// Every region of the pass, less the guesses that a container has since proved wrong.
pub fn all_regions(identity: &mut Identity) -> Result<Vec<Region>> {
    identity.owned.sorted()?;
    let blocks = (identity.forwarding.whole_blocks())
        .filter_map(|(slot, entry)| Some(identity.whole_region(slot.block()?, entry)));
    let parts = [&identity.owned, &identity.loose, &identity.overlays];
    let is_disproved = |region: &Region| {
        region.origin == Origin::Guess
            && (identity.owned.overlaps(region.from, region.len)
                || identity.owned.near(region.from).any(|empty| empty.from == region.from))
    };
    let mut regions = Vec::new();
    for region in blocks.chain(parts.into_iter().flat_map(|part| part.all().iter().copied())) {
        if !is_disproved(&region) {
            regions.try_push(region)?;
        }
    }
    Ok(regions)
}

impl Pass {
    pub(super) fn copy_by_plan(&mut self, plan: &Plan) -> Result {
        for &Cluster { extent, align } in &plan.clusters {
            let skew = extent.from.0 % align;
            let origin = match extent.allocation() {
                image::Origin::Outside
                    if extent.ty.is_some_and(|ty| ty.is(abi::HPVM_DC_TEXT))
                        && literals::room_from(extent.from).is_some() =>
                {
                    image::Origin::Literal
                }
                origin => origin,
            };
            self.out.add_fence()?;
            let room = self.out.reserve_block(skew + extent.len, align)?;
            self.blocks.add(
                room + skew,
                extent.len,
                None,
                origin,
                if skew == 0 { align } else { 1 },
            )?;
            self.out.bytes(room, skew).fill(0);
            self.copy_unknown_bytes(room + skew, extent.from, extent.len);
            self.identity.loose.add(Region { at: room + skew, ..extent })?;
        }
        for &View { region, nested } in &plan.views {
            // A view inside a container's bytes needs that container copied first.
            if nested {
                self.run_tasks(0)?;
            }
            let Some(region) = self.copy_of(region, nested)?.map(|at| Region { at, ..region })
            else {
                continue;
            };
            let is_listed = |ty: &Type| {
                region.origin != Origin::Guess
                    || !Block::containing(region.from)
                        .is_some_and(|block| has_unlisted_gaps(block, *ty))
            };
            if let Some(ty) = region.ty.filter(is_listed) {
                let loose = self.identity.loose.sorted()?;
                let cluster = loose.near(region.from).find(|cluster| region.end() <= cluster.end());
                self.blocks.add_overlay(
                    region.at,
                    region.len,
                    ty,
                    cluster.map(|cluster| cluster.at),
                )?;
            }
            match region.objects() {
                Some(objects) if nested => self.fix_up(objects)?,
                Some(_) => self.copy_region(region)?,
                None => {}
            }
        }
        Ok(())
    }

    /// Where this pass has put `region`. Only a nested one can lie in a container's storage.
    pub(super) fn copy_of(&mut self, region: Region, nested: bool) -> Result<Option<Offset>> {
        let identity = &mut self.identity;
        let owned = if nested { Some(identity.owned.sorted()?) } else { None };
        let mut near = owned
            .into_iter()
            .chain([identity.loose.sorted()?])
            .flat_map(|index| index.near(region.from));
        let place = near.find(|place| region.end() <= place.end());
        Ok(place.map(|place| place.at + (region.from - place.from)))
    }
}
