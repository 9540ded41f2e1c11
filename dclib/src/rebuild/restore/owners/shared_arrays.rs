//! Arrays that several objects own together, each through a count that the snapshot does not hold.

use super::{
    super::{copies::Copies, own_types::OwnTypes, source::Source},
    fields::Pointer,
    releases::Claim,
    reports::{Reports, Topic},
};
use crate::{
    base::error::{Error, Result, TryGrow},
    types::ownership::{Freeing, Part, Release},
};
use hpvm_format::schema::{Role, TypeId};
use rustc_hash::FxHashMap;

/// An object that has an `HPVM_SHARED_ARRAY`.
pub struct Sharer {
    at: usize,
    ty: TypeId,
}

/// Also keeps each array's block from any `shared_ptr` that is an alias of it.
pub fn sharers(
    source: &mut Source,
    pointers: &[Pointer],
    claims: &FxHashMap<usize, Claim>,
) -> Result<Vec<Sharer>> {
    let mut all = Vec::new();
    for &Pointer { site, ownership, .. } in pointers {
        let Some(own) = ownership.filter(|own| own.part() == Some(Part::SharesArray)) else {
            continue;
        };
        let is_its_way = |claim: &Claim| match (claim.release, own.freeing()) {
            (Release::Function(first), Freeing::Known(Release::Function(this))) => first == this,
            _ => false,
        };
        let block = source.block_of_pointer(site.at).filter(|(index, block)| {
            block.start == source.image.target(site.at) && claims.get(index).is_some_and(is_its_way)
        });
        let member = source.schema()[site.record].members().nth(site.member as usize);
        let (Some((index, _)), Some(member)) = (block, member) else {
            let problem = "shares an array that something else owns; give it an array of its own";
            return Err(Reports::new(source, Topic::Release).error(site, problem));
        };
        all.try_push(Sharer { at: site.at - member.offset, ty: site.record })?;
        source.set_owner(index, Role::Owner, site.record);
    }
    Ok(all)
}

/// For copies that have their pointers written.
pub fn join(sharers: &[Sharer], own_types: &OwnTypes, copies: &mut Copies) -> Result {
    sharers.iter().try_for_each(|&Sharer { at, ty }| {
        let object = copies.address(at)?;
        let joined = own_types.of(ty)?.revival.construct(&mut copies.memory, object);
        joined.ok_or_else(|| Error::internal("a shared array has no function to join it"))
    })
}
