//! Holds the changed snapshot's tables of blocks and of vtable pointers against the fresh one's.
//!
//! A pointer says neither how much lies at its target nor its dynamic type, and these tables do.

use super::pairing::{Pairing, Sides};
use crate::{
    Result,
    header::Parts,
    image::{Class, Image, Origin},
    refusal::{filled, push},
    schema::{Closeness, Description, likeness},
};

/// Whether each block and each vtable pointer has a counterpart of the same size and type, and the
/// changed snapshot has no others.
pub fn agree(sides: &Sides, pairing: &Pairing) -> Result<bool> {
    let (fresh, changed) = (sides.fresh.image(), sides.changed.image());
    if (fresh.header.blocks, fresh.header.symbols)
        != (changed.header.blocks, changed.header.symbols)
    {
        return Ok(false);
    }
    if !pairing.has_moved() && tables(fresh) == tables(changed) {
        return Ok(true);
    }
    let translate = |at| if pairing.has_moved() { pairing.translate(at) } else { Some(at) };
    let mut types = Types::new(sides)?;
    let (own, other) = (vtable_pointers(fresh, translate)?, vtable_pointers(changed, Some)?);
    let is_same = |(own, other): (&VtablePointer, &VtablePointer)| {
        (own.slot, own.distance) == (other.slot, other.distance)
            && own
                .class
                .zip(other.class)
                .is_some_and(|(own, other)| types.are_same_class(own, other))
    };
    if own.len() != other.len() || !own.iter().zip(&other).all(is_same) {
        return Ok(false);
    }
    let mut pairs = blocks(fresh, translate)?.into_iter().zip(blocks(changed, Some)?);
    Ok(pairs.all(|(own, other)| {
        own.extent.is_some() && own.extent == other.extent && types.are_same(own.ty, other.ty)
    }))
}

fn tables<'a>(image: &Image<'a>) -> [&'a [u8]; 4] {
    let Parts { symbols, classes, blocks, schema, .. } = image.parts.clone();
    [symbols, classes, blocks, schema].map(|part| &image.bytes[part])
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    /// Whether it is a placed object, its offset and its length. `None` if it is damaged or unpaired.
    extent: Option<(bool, usize, usize)>,
    /// In its table, where a placed object comes before those that fill it.
    index: usize,
    ty: u32,
}

/// In the order of their offsets in the changed snapshot. Sorting what is sorted takes one pass.
fn blocks(image: &Image, translate: impl Fn(usize) -> Option<usize>) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    entries.try_reserve_exact(image.blocks().len())?;
    entries.extend(image.blocks().enumerate().map(|(index, block)| Entry {
        extent: block.and_then(|block| {
            Some((block.origin == Origin::Placement, translate(block.at)?, block.len))
        }),
        index,
        ty: block.map_or(0, |block| block.ty.0),
    }));
    entries.sort_unstable();
    Ok(entries)
}

struct VtablePointer {
    slot: Option<usize>,
    class: Option<Class>,
    /// Into the class's vtables.
    distance: u32,
}

/// Likewise, without those of control blocks, which the pairing has dealt with.
fn vtable_pointers(
    image: &Image,
    translate: impl Fn(usize) -> Option<usize>,
) -> Result<Vec<VtablePointer>> {
    let mut entries = Vec::new();
    for symbol in image.symbols() {
        let class = image.class(symbol.class);
        if class.is_none_or(|class| !class.is_control()) {
            let slot = translate(symbol.slot);
            push(&mut entries, VtablePointer { slot, class, distance: symbol.distance })?;
        }
    }
    entries.sort_unstable_by_key(|entry| entry.slot);
    Ok(entries)
}

/// A snapshot numbers its blocks' types as it meets them, so another order gives other numbers.
struct Types<'a> {
    fresh: &'a Description,
    /// `None` if it is the same.
    changed: Option<Description>,
    /// For each of the fresh snapshot's used types, the number of the last that was found to equal it.
    known: Vec<u32>,
}

impl<'a> Types<'a> {
    fn new(sides: &Sides<'a>) -> Result<Self> {
        let (fresh, other) = (sides.fresh.checker().description(), sides.changed.image().schema());
        if sides.fresh.image().schema() == other {
            return Ok(Self { fresh, changed: None, known: Vec::new() });
        }
        let changed = Some(Description::decode(other)?);
        Ok(Self { fresh, changed, known: filled(fresh.used.len(), 0)? })
    }

    /// A class has two fingerprints if only one snapshot has the model of a member's type.
    fn are_same_class(&mut self, own: Class, other: Class) -> bool {
        if own.is_named() || other.is_named() {
            return self.are_same(own.name.0, other.name.0);
        }
        own.id == other.id || (self.changed.is_some() && self.are_same(own.ty.0, other.ty.0))
    }

    fn are_same(&mut self, own: u32, other: u32) -> bool {
        let Some(changed) = self.changed.as_ref().filter(|_| own != 0 && other != 0) else {
            return own == other;
        };
        let index = own as usize - 1;
        let is_same = self.known[index] == other
            || changed.used.get(other as usize - 1).is_some_and(|&ty| {
                likeness((&changed.schema, ty), (&self.fresh.schema, self.fresh.used[index]))
                    .is_some_and(|found| found.closeness != Closeness::Apart)
            });
        if is_same {
            self.known[index] = other;
        }
        is_same
    }
}
