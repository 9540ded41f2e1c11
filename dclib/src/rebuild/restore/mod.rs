//! Turns a snapshot back into an ordinary graph.
//!
//! The validator's survey lists each piece that the graph would have on a heap. Each is allocated
//! as its owner will free it (`memory`) and copied, and each pointer is moved to its target's piece.
//! Then `shared_ptr`s get real control blocks (`shared`), and containers are fitted to their new
//! addresses (`containers`). No code of the user's types runs, but for allocators and key functions.
#![allow(unsafe_code)]

mod containers;
mod memory;
mod own_types;
pub mod roots;
mod shared;

pub use memory::Operators;

use crate::{
    base::{
        address::Address,
        error::{Code, Error, Result},
    },
    read::validate,
    types::{
        tables::{Root, RootInfo},
        vtables,
    },
};
use hpvm_format::{
    image::Image,
    validate::{Checker, Source, Survey},
};
use memory::Piece;
use own_types::OwnTypes;
use shared::Controls;

struct Restorer<'a> {
    image: &'a Image<'a>,
    checker: &'a Checker,
    survey: &'a Survey,
    described: &'static RootInfo,
    operators: Operators,
    is_new_tracked: Option<bool>,
    own_types: OwnTypes<'a>,
    /// By region. They are freed unless the restore succeeds.
    pieces: Vec<Piece>,
    controls: Controls,
}

/// Gives the new graph's root.
pub fn restore(image: &Image, root: Root, operators: Operators) -> Result<Address> {
    let (known, survey) = validate::survey(image, root)?;
    let checker = &known.checker;
    let mut restorer = Restorer {
        image,
        checker,
        survey: &survey,
        described: root.ty().root_info()?,
        operators,
        is_new_tracked: None,
        own_types: OwnTypes::new(image, checker.schema(), root),
        pieces: Vec::new(),
        controls: Controls::default(),
    };
    restorer.copy_regions()?;
    restorer.make_controls()?;
    restorer.write_pointers()?;
    restorer.fit_containers()?;
    restorer.commit()
}

impl Restorer<'_> {
    /// The index of the region that the root lies in.
    fn root_region(&self) -> Result<usize> {
        let at = self.image.header.root as usize;
        (self.survey.holding(at).or_else(|| self.survey.ending_at(at))).ok_or_else(lost)
    }

    /// The root's region, unless the root is a part of something else, or something owns it.
    fn lone_root(&self) -> Result<Option<usize>> {
        let index = self.root_region()?;
        if self.survey.root_is_whole
            && matches!(self.survey.regions[index].source, Source::Block { owner: None, .. })
        {
            return Ok(Some(index));
        }
        // Where no type leads back to the root, the caller has no other way to free the graph.
        if self.described.may_be_a_part {
            return Ok(None);
        }
        Err(Error::new(
            Code::Unsupported,
            "cannot restore a root that is only a part of another object in the snapshot; take the snapshot of that whole object",
        ))
    }

    /// Where the byte at `at`, in or just past this region, has gone.
    #[inline]
    fn address_in(&self, region: usize, at: usize) -> Address {
        self.pieces[region].start + (at - self.survey.regions[region].start)
    }

    #[inline]
    fn address(&self, at: usize) -> Result<Address> {
        Ok(self.address_in(self.survey.holding(at).ok_or_else(lost)?, at))
    }

    fn copy_regions(&mut self) -> Result {
        self.pieces.try_reserve_exact(self.survey.regions.len())?;
        let root = self.lone_root()?;
        for index in 0..self.survey.regions.len() {
            let piece = self.copy_region(&self.survey.regions[index], Some(index) == root)?;
            self.pieces.push(piece);
        }
        Ok(())
    }

    fn write_pointers(&self) -> Result {
        for slot in self.image.slots() {
            let target = match self.image.target(slot) {
                0 => Address::NULL,
                at => match self.survey.region_of_pointer(slot, at) {
                    Some(region) => self.address_in(region, at),
                    None => self.controls.address(at).ok_or_else(lost)?,
                },
            };
            // SAFETY: the slot lies in its region's piece.
            unsafe { self.address(slot)?.write(target) };
        }
        let groups = vtables::groups(self.image)?;
        for symbol in self.image.symbols() {
            // The other symbols are the snapshot's control blocks.
            if let Ok(slot) = self.address(symbol.slot) {
                // SAFETY: as above.
                unsafe { slot.write(groups[symbol.class as usize] + symbol.distance as usize) };
            }
        }
        Ok(())
    }

    /// Hands everything to the graph. Nothing can fail once it has begun.
    fn commit(mut self) -> Result<Address> {
        let region = self.root_region()?;
        let root = self.address_in(region, self.image.header.root as usize);
        if self.lone_root()?.is_some() {
            roots::remember(self.pieces[region]);
        }
        self.controls.commit();
        self.pieces.clear();
        Ok(root)
    }
}

impl Drop for Restorer<'_> {
    fn drop(&mut self) {
        // SAFETY: the graph has not been handed over, so nothing refers to them.
        self.pieces.iter().for_each(|piece| unsafe { piece.release() });
    }
}

fn lost() -> Error {
    Error::internal("a validated pointer leads to no region")
}
