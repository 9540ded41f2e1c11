//! What a copy and new pointers leave undone in restored containers.
#![allow(unsafe_code)]

use super::{copies::Copies, own_types::OwnTypes, surveyed::Surveyed};
use crate::{
    base::{
        address::Address,
        error::{Code, Error, Result, TryGrow},
    },
    types::trees,
};
use hpvm_format::{
    Refusal, WORD,
    schema::{Container, Hashes, Kind, Record, Rule, Shape, TypeId},
    validate::{NodeLayout, TreeLinks},
};

struct Fitter<'a, 'b> {
    snapshot: Surveyed<'a>,
    own_types: &'b mut OwnTypes<'a>,
    copies: &'b Copies<'a>,
}

/// # Safety
/// The snapshot has been validated, and these are its copies, with all of their pointers written.
pub unsafe fn fit<'a>(
    snapshot: Surveyed<'a>,
    own_types: &mut OwnTypes<'a>,
    copies: &Copies<'a>,
) -> Result {
    Fitter { snapshot, own_types, copies }.fit_all()
}

impl Fitter<'_, '_> {
    fn fit_all(&mut self) -> Result {
        let schema = self.snapshot.checker.schema();
        // A container that is part of a key was found after the one that has the key.
        for &(at, ty) in self.snapshot.survey.notable.iter().rev() {
            match schema[ty].kind {
                Kind::Container(container @ Container { shape: Shape::Tree { .. }, .. }) => {
                    self.sort_tree(ty, container, self.copies.address(at)?)?
                }
                Kind::Container(
                    container @ Container {
                        shape: Shape::Hash { hashes: Hashes::Unknown, .. }, ..
                    },
                ) => {
                    self.check_buckets(ty, container, self.copies.address(at)?)?;
                }
                Kind::Record(Record { rule: Some(Rule::NoResource), .. }) => {
                    let construct = self.own_types.of(ty)?.revival.raw().construct.ok_or_else(|| {
                        Error::new(
                            Code::Unsupported,
                            "cannot restore a polymorphic allocator: the file that calls restore does not \
                             see the class that holds it; include the class's definition there",
                        )
                    })?;
                    // SAFETY: the allocator's room lies there.
                    unsafe { construct(self.copies.address(at)?.pointer()) };
                }
                // A table that was left out is all zeros.
                Kind::Record(Record { rule: Some(Rule::LoadFactor(offset)), .. })
                    if self.snapshot.image.integer(at + offset, 4, false) == 0 =>
                {
                    // SAFETY: the table has a float there.
                    unsafe { self.copies.address(at + offset)?.write(1f32) };
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn element_offset(&self, Container { shape, library, element, .. }: Container) -> usize {
        let element = &self.snapshot.checker.schema()[element];
        NodeLayout::new(shape, library, element.size, element.align).element_offset
    }

    /// The copies lie in another order than the snapshot's objects did.
    fn sort_tree(&mut self, id: TypeId, container: Container, header: Address) -> Result {
        let Some(ty) = self.own_types.of(id)?.ty.filter(|&ty| trees::is_ordered_by_address(ty))
        else {
            return Ok(());
        };
        let (links, mut nodes) = (TreeLinks::of(container.library), Vec::new());
        // SAFETY: the tree has been validated, and its pointers are the new ones.
        unsafe {
            for _ in 0..(header + links.count).read::<usize>() {
                let next = nodes.last().map_or_else(
                    || (header + links.first).read(),
                    |&node| trees::successor(links, node),
                );
                nodes.try_push(next)?;
            }
            trees::sort(ty, header, self.element_offset(container), nodes.len(), |rank| nodes[rank])
        }
    }

    /// The validator has no hash function. Erasing relies on each node being in its own bucket.
    fn check_buckets(&mut self, id: TypeId, container: Container, header: Address) -> Result {
        let own = self.own_types.of(id)?;
        let Some((ty, hash)) = own.ty.zip(own.revival.raw().hash) else { return Ok(()) };
        let lead = self.element_offset(container);
        // SAFETY: the table has been validated, and its pointers are the new ones.
        unsafe {
            let (buckets, count): (Address, usize) = (header.read(), (header + WORD).read());
            let bucket = |index: usize| (buckets + index * WORD).read::<Address>();
            let mut unmatched = (0..count).filter(|&index| !bucket(index).is_null()).count();
            let (mut before, mut current) = (header + 2 * WORD, None);
            while let node @ Address(1..) = before.read() {
                let index =
                    hash(ty.container(header).pointer(), (node + lead).pointer()) as usize % count;
                if current.replace(index) != Some(index) {
                    if bucket(index) != before {
                        return Err(misplaced());
                    }
                    unmatched -= 1;
                }
                before = node;
            }
            if unmatched == 0 { Ok(()) } else { Err(misplaced()) }
        }
    }
}

fn misplaced() -> Error {
    Refusal::damaged(
        "a hash table has a key in another bucket than this program's hash function gives",
    )
    .into()
}
