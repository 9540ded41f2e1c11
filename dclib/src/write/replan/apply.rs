//! Copies all that a plan has placed.

use super::plan::{Cluster, Part, Plan};
use crate::{
    base::{abi, error::Result, literals},
    heap::Block,
    types::tables::Type,
    write::copy::{
        Copier, Origin, Region, copy_region,
        inference::{allocation_of, has_unlisted_gaps},
    },
};
use hpvm_format::image;

/// Starts the buffer anew. Afterwards each raw pointer only has to be looked up.
pub fn copy_by_plan(copier: &mut Copier, plan: &Plan) -> Result {
    copier.restart_for_plan()?;
    plan.clusters.iter().try_for_each(|&cluster| copy_cluster(copier, cluster))?;
    plan.parts.iter().try_for_each(|&part| copy_part(copier, part))
}

/// As bytes, at the same distance from a multiple of its alignment as the original.
fn copy_cluster(copier: &mut Copier, Cluster { extent, align }: Cluster) -> Result {
    // Ranges that overlap only in part make an extent without a type.
    let is_literal = || {
        extent.ty.is_none_or(|ty| ty.is(abi::HPVM_DC_TEXT))
            && literals::room_from(extent.from).is_some()
    };
    let origin = match allocation_of(&extent) {
        image::Origin::Outside if is_literal() => image::Origin::Literal,
        origin => origin,
    };
    let align = align.max(copier.known_align(extent.from));
    let padding = extent.from.0 % align;
    copier.out.add_guard_word()?;
    let room = copier.out.reserve_block(padding + extent.len, align)?;
    let at = room + padding;
    copier.blocks().add(at, extent.len, None, origin, if padding == 0 { align } else { 1 })?;
    copier.out.bytes(room, padding).fill(0);
    copier.copy_unknown_bytes(at, extent.from, extent.len);
    copier.copies().record_part(Region { at, ..extent })
}

fn copy_part(copier: &mut Copier, Part { region, nested }: Part) -> Result {
    // A part inside a container's bytes needs that container copied first.
    if nested {
        copier.run_tasks(0)?;
    }
    let Some(at) = copier.copies().copy_of(region, nested)? else { return Ok(()) };
    let region = Region { at, ..region };
    let is_listed = |ty: &Type| {
        region.origin != Origin::Guess
            || !Block::containing(region.from).is_some_and(|block| has_unlisted_gaps(block, *ty))
    };
    if let Some(ty) = region.ty.filter(is_listed) {
        let clusters = copier.copies().stated()?;
        let cluster = clusters.near(region.from).find(|cluster| region.end() <= cluster.end());
        let within = cluster.map(|cluster| cluster.at);
        copier.blocks().add_placed(at, region.len, ty, within)?;
    }
    match region.objects() {
        Some(objects) if nested => copier.fix_up(objects),
        Some(_) => copy_region(copier, region),
        None => Ok(()),
    }
}
