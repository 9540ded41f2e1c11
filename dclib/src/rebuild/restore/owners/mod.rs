//! What the program's own fields mean for a new graph: how each block will be freed, how much room
//! it needs, and how many owners an object has.
//!
//! `fields` finds them in the snapshot, and `releases`, `capacities` and `use_counts` each take one
//! kind. What stays a guess goes to `reports`.
#![forbid(unsafe_code)]

mod capacities;
mod fields;
mod releases;
mod reports;
mod use_counts;

pub use capacities::EmptyArray;
pub use releases::Claim;
pub use reports::LOCK;

use super::{allocation::Operators, copies::Copies, own_types::OwnTypes, surveyed::Surveyed};
use crate::base::error::Result;
use capacities::Capacities;
use hpvm_format::WORD;
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Owners<'a> {
    /// By region.
    claims: FxHashMap<usize, Claim>,
    capacities: Capacities<'a>,
    use_counts: Vec<use_counts::Change>,
    /// The slots that become null.
    strays: Vec<usize>,
}

impl<'a> Owners<'a> {
    pub fn find(
        snapshot: Surveyed<'a>,
        own_types: &mut OwnTypes,
        operators: Operators,
    ) -> Result<Self> {
        let Some(found) = fields::find(snapshot, own_types, operators)? else {
            return Ok(Self::default());
        };
        Ok(Self {
            claims: releases::claims(snapshot, &found.pointers, operators)?,
            use_counts: use_counts::changes(snapshot, &found)?,
            capacities: Capacities::new(snapshot, found.arrays)?,
            strays: found.strays,
        })
    }

    /// How the region will be freed, if a field says so.
    #[inline]
    pub fn claim(&self, region: usize) -> Option<Claim> {
        if self.claims.is_empty() { None } else { self.claims.get(&region).copied() }
    }

    /// The bytes that a capacity asks for after the region.
    #[inline]
    pub fn spare(&self, region: usize) -> usize {
        self.capacities.spare(region)
    }

    /// Their allocations follow those of the regions.
    pub fn empty_arrays(&self) -> &[EmptyArray] {
        &self.capacities.empty
    }

    /// For copies that have their pointers written.
    pub fn fit(&self, snapshot: Surveyed, copies: &mut Copies) -> Result {
        self.strays.iter().try_for_each(|&slot| copies.set_integer(slot, WORD, 0))?;
        self.capacities.fit(snapshot, copies)?;
        self.use_counts.iter().try_for_each(|own| copies.set_integer(own.at, own.size, own.value))
    }
}
