//! What the program's own fields mean for a new graph: how each block will be freed, how much room
//! it needs, and how many owners an object has.
//!
//! `sought` says which fields those are, `fields` finds them in the snapshot, and `releases`, `capacities`, `use_counts` and
//! `shared_arrays` each take one kind. What stays a guess goes to `reports`.
#![forbid(unsafe_code)]

mod capacities;
mod fields;
mod releases;
mod reports;
mod shared_arrays;
mod sought;
mod use_counts;

pub use capacities::EmptyArray;
pub use releases::Claim;
pub use reports::LOCK;
pub use sought::Sought;

use super::{allocation::Operators, copies::Copies, own_types::OwnTypes, source::Source};
use crate::base::error::Result;
use capacities::Capacities;
use rustc_hash::FxHashMap;

pub struct Owners<'a> {
    /// By block.
    claims: FxHashMap<usize, Claim>,
    capacities: Capacities<'a>,
    use_counts: Vec<use_counts::Change>,
    sharers: Vec<shared_arrays::Sharer>,
    /// The slots that become null.
    strays: Vec<usize>,
}

impl<'a> Owners<'a> {
    /// `None` if each block's own entry says all. It also tells `source` which blocks `unique_ptr`s have.
    #[inline]
    pub fn find(
        sought: &'a Sought,
        operators: Operators,
        source: &mut Source<'a>,
    ) -> Result<Option<Self>> {
        sought.concerns(source).then(|| Self::search(sought, operators, source)).transpose()
    }

    fn search(sought: &'a Sought, operators: Operators, source: &mut Source<'a>) -> Result<Self> {
        let found = fields::find(source, sought)?;
        for &(block, role, ty) in &found.owned {
            source.set_owner(block, role, ty);
        }
        let claims = releases::claims(source, &found.pointers, operators)?;
        Ok(Self {
            sharers: shared_arrays::sharers(source, &found.pointers, &claims)?,
            claims,
            use_counts: use_counts::changes(source, sought, &found)?,
            capacities: Capacities::new(source, found.arrays)?,
            strays: found.strays,
        })
    }

    /// How the block will be freed, if a field says so.
    #[inline]
    pub fn claim(&self, block: usize) -> Option<Claim> {
        if self.claims.is_empty() { None } else { self.claims.get(&block).copied() }
    }

    /// The bytes that a capacity asks for after the block.
    #[inline]
    pub fn spare(&self, block: usize) -> usize {
        self.capacities.spare(block)
    }

    pub fn empty_arrays(&mut self) -> &mut [EmptyArray] {
        &mut self.capacities.empty
    }

    /// For copies that have their pointers written.
    pub fn fit(&self, own_types: &OwnTypes, copies: &mut Copies) -> Result {
        shared_arrays::join(&self.sharers, own_types, copies)?;
        self.strays.iter().try_for_each(|&slot| copies.set_word(slot, 0))?;
        self.capacities.fit(copies)?;
        self.use_counts.iter().try_for_each(|own| copies.set_integer(own.at, own.size, own.value))
    }
}
