//! Works out how each block will be freed, from the pointers that own it.

use super::{
    super::{allocation::Operators, source::Source},
    fields::Pointer,
    reports::{self, Reports, Topic},
};
use crate::{
    base::error::{Result, TryGrow},
    types::ownership::{Basis, Freeing, Ownership, Part, Release},
};
use hpvm_format::{image::Origin, schema::TypeId};
use rustc_hash::FxHashMap;

const STATE_IT: &str = "state that with HPVM_OWNS, as in HPVM_OWNS(free) or \
                        HPVM_OWNS(pool_free, pool_allocate), or mark it HPVM_BORROWS";

/// How a block will be freed.
#[derive(Clone, Copy)]
pub struct Claim {
    pub release: Release,
    /// What its owner points to.
    pub element: Option<TypeId>,
    is_stated: bool,
}

impl Claim {
    pub(super) fn of(ownership: Ownership, element: Option<TypeId>) -> Option<Self> {
        let Freeing::Known(release) = ownership.freeing() else { return None };
        Some(Self { release, element, is_stated: ownership.basis() == Basis::Stated })
    }
}

/// By block.
pub fn claims(
    source: &Source,
    pointers: &[Pointer],
    operators: Operators,
) -> Result<FxHashMap<usize, Claim>> {
    let (mut claims, mut unsure) = (FxHashMap::<usize, Claim>::default(), Vec::new());
    let (mut reports, root) = (Reports::new(source, Topic::Release), source.root_block());
    for pointer in pointers {
        let is_owner = |own: &Ownership| {
            matches!(own.part(), Some(Part::Owns | Part::Shares | Part::SharesArray))
        };
        let Some(ownership) = pointer.ownership.filter(is_owner) else { continue };
        let Some((index, origin)) = block_of(source, pointer, ownership, &mut reports)? else {
            continue;
        };
        let Some(claim) = Claim::of(ownership, pointer.target).filter(|_| Some(index) != root)
        else {
            if Some(index) != root {
                unsure.try_push((pointer, ownership, index, origin))?;
            }
            continue;
        };
        if matches!(claim.release, Release::Function(None)) {
            let problem = "is freed by functions that the file which calls restore does not know of; \
                           include its class's definition there";
            return Err(reports.error(pointer.site, problem));
        }
        // Code may free a pointer only sometimes, so it does not overrule the tracked heap.
        if !claim.is_stated && !matches!(origin, Origin::New | Origin::NewArray | Origin::Outside) {
            continue;
        }
        claims.try_reserve(1)?;
        let known = claims.entry(index).or_insert(claim);
        if known.is_stated != claim.is_stated {
            *known = if claim.is_stated { claim } else { *known };
        } else if !known.release.is_like(claim.release) {
            let problem = "has the same target as a pointer that frees it in another way; mark \
                           the one that does not own it HPVM_BORROWS";
            if claim.is_stated {
                return Err(reports.error(pointer.site, problem));
            }
            reports.warn(pointer.site, problem);
            // The original's own allocation decides.
            known.release =
                if origin == Origin::NewArray { Release::DeleteArray } else { known.release };
        }
    }
    let (mut is_tracked, mut is_wary) = (None, None);
    for (pointer, ownership, index, origin) in unsure {
        let is_guess = match (origin, ownership.basis()) {
            _ if claims.contains_key(&index) => false,
            (Origin::Outside, Basis::Presumed) => {
                *is_wary.get_or_insert_with(|| reports::is_wary(operators))
            }
            (Origin::Outside, _) => true,
            (Origin::New, Basis::Seen) if ownership.part() == Some(Part::Owns) => {
                !*is_tracked.get_or_insert_with(|| operators.are_tracked())
            }
            _ => false,
        };
        let problem = match ownership.freeing() {
            Freeing::Deleter if pointer.is_shared_ptr => {
                "may have had a deleter, which the restored pointer lacks, so its last owner only \
                 destroys and frees the object; if that is enough mark it HPVM_OWNS(delete), or else \
                 name the functions, as in HPVM_OWNS(pool_free, pool_allocate)"
            }
            Freeing::Deleter if !claims.contains_key(&index) => {
                "has a deleter that may not take memory from `new`, and its code here does not show \
                 how it frees"
            }
            _ if is_guess => {
                "leads to memory that may have come from `new`, `new[]`, `malloc` or a pool, and no \
                 code in the file that calls restore shows how it is freed"
            }
            _ => continue,
        };
        match pointer.is_shared_ptr {
            true => reports.warn(pointer.site, problem),
            false => reports.warn(pointer.site, format_args!("{problem}; {STATE_IT}")),
        }
    }
    Ok(claims)
}

/// The block that an owner has to itself, with its origin. It reports one that could not be freed.
fn block_of(
    source @ Source { image, checker, .. }: &Source,
    pointer: &Pointer,
    ownership: Ownership,
    reports: &mut Reports,
) -> Result<Option<(usize, Origin)>> {
    let (slot, target) = (pointer.site.at, image.target(pointer.site.at));
    let problem = if image.is_relocated(slot) {
        let Some((index, region)) = source.block_of_pointer(slot) else { return Ok(None) };
        let Some(origin) = region.origin_if_free() else { return Ok(None) };
        let is_base = source.count(region) == 1
            && region.element().is_some_and(|ty| checker.is_polymorphic(ty));
        if target == region.start || is_base {
            return Ok(Some((index, origin)));
        }
        // Anything else may be a small buffer in the pointer's own object, or a pool's storage.
        let is_in_array = region.element().is_none_or(|ty| Some(ty) == pointer.target)
            && !(region.start..region.end()).contains(&slot);
        if !is_in_array || !ownership.knows_release() || pointer.is_shared_ptr {
            return Ok(None);
        }
        "leads into the middle of an array, where nothing can be freed; give it an array of its \
         own, or mark it HPVM_BORROWS"
    } else if !pointer.is_shared_ptr
        && (ownership.part() == Some(Part::Shares)
            || !matches!(ownership.freeing(), Freeing::Unknown))
    {
        "is untracked, so the restored object would free the original's; mend that field, or take \
         the snapshot with Untracked::null"
    } else {
        return Ok(None);
    };
    if ownership.basis() == Basis::Stated {
        return Err(reports.error(pointer.site, problem));
    }
    reports.warn(pointer.site, problem);
    Ok(None)
}
