//! What a copy and new pointers leave undone in restored containers.
#![forbid(unsafe_code)]

use super::plan::Plan;
use crate::{
    base::{
        address::Address,
        error::{Code, Error, Result, TryGrow},
        program::ProgramMemoryMut,
    },
    types::trees,
};
use hpvm_format::{
    Refusal,
    containers::{
        hash::{HashNodes, Table},
        tree::Tree,
    },
    schema::{Container, Kind, Record, Rule, Shape, TypeId},
};

struct Fitter<'a> {
    plan: &'a Plan,
    memory: ProgramMemoryMut,
}

/// `memory` is that of the copies, which have all of their pointers written.
#[inline]
pub fn fit(plan: &Plan, noted: &[(Address, TypeId)], memory: ProgramMemoryMut) -> Result {
    let mut fitter = Fitter { plan, memory };
    // A container that is part of a key was found after the one that has the key.
    noted.iter().rev().try_for_each(|&(object, ty)| fitter.fit(object, ty))
}

impl Fitter<'_> {
    fn fit(&mut self, object: Address, ty: TypeId) -> Result {
        match self.plan.schema()[ty].kind {
            Kind::Container(own @ Container { shape: Shape::Tree { .. }, .. }) => {
                self.sort_tree(ty, own, object)
            }
            Kind::Container(own) => self.check_buckets(ty, own, object),
            Kind::Record(Record { rule: Some(Rule::NoResource), .. }) => {
                let revival = self.plan.own_types.of(ty)?.revival;
                revival.construct(&mut self.memory, object).ok_or_else(|| {
                    Error::new(
                        Code::Unsupported,
                        "cannot restore a polymorphic allocator: the file that calls restore does not \
                         see the class that holds it; include the class's definition there",
                    )
                })
            }
            // A table that was left out is all zeros.
            Kind::Record(Record { rule: Some(Rule::LoadFactor(offset)), .. })
                if self.memory.read::<u32>(object + offset) == 0 =>
            {
                self.memory.write(object + offset, 1f32);
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// The copies lie in another order than the snapshot's objects did.
    fn sort_tree(&mut self, id: TypeId, container: Container, header: Address) -> Result {
        let Some(ty) =
            self.plan.own_types.of(id)?.ty.filter(|&ty| trees::is_ordered_by_address(ty))
        else {
            return Ok(());
        };
        let (tree, memory) = (Tree::of(container.library), &*self.memory);
        let mut nodes = Vec::new();
        for _ in 0..tree.count(memory, header) {
            let next = nodes
                .last()
                .map_or_else(|| tree.first(memory, header), |&node| tree.successor(memory, node));
            nodes.try_push(next)?;
        }
        trees::sort(&mut self.memory, ty, header, |rank| nodes[rank])
    }

    /// The validator has no hash function. Erasing relies on each node being in its own bucket.
    fn check_buckets(&mut self, id: TypeId, container: Container, header: Address) -> Result {
        let (own, memory) = (self.plan.own_types.of(id)?, *self.memory);
        let Some((ty, hash)) = own.ty.zip(own.revival.hash(memory)) else { return Ok(()) };
        let nodes = HashNodes::of(container, &self.plan.schema()[container.element]);
        let agrees = nodes.zip(Table::read(&memory, container.library, header)).is_some_and(
            |(nodes, table)| {
                table.agrees_with(&memory, |node| {
                    hash(ty.container(header), node + nodes.layout.element_offset)
                })
            },
        );
        if agrees { Ok(()) } else { Err(misplaced()) }
    }
}

fn misplaced() -> Error {
    Refusal::damaged(
        "a hash table has a key in another bucket than this program's hash function gives",
    )
    .into()
}
