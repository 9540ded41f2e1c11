//! Makes the nodes of lists, trees and hash tables, and links them.

use super::{
    output::Room,
    state::{Run, Unlinked},
};
use crate::{
    Refusal, Result, WORD,
    containers::{
        self, NodeLayout, forward_list,
        hash::{self, HashNodes, Table},
        list,
        tree::Tree,
    },
    migrate::conversion::{Collection, Keeper},
    refusal::{filled, push},
    schema::{Container, Hashes, Shape, Type},
};
use std::collections::HashMap;

/// The room for a collection's new elements.
#[derive(Clone, Copy)]
pub struct Place {
    pub first: usize,
    pub stride: usize,
    /// How far before an element its node starts.
    pub lead: usize,
}

pub fn unsound() -> Refusal {
    Refusal::damaged("a container reaches out of bounds")
}

/// How far before an element its node starts.
pub fn lead(container: Container, element: &Type) -> usize {
    node_layout(container, element).map_or(0, |layout| layout.element_offset)
}

fn node_layout(container: Container, element: &Type) -> Option<NodeLayout> {
    let extent = (element.size, element.align);
    Some(match container.shape {
        Shape::List => list::node_layout(extent),
        Shape::ForwardList => forward_list::node_layout(extent),
        Shape::Tree { .. } => Tree::of(container.library).node_layout(extent),
        _ => HashNodes::of(container, element)?.layout,
    })
}

impl<'a, R: Room> Run<'a, R> {
    /// Links a list, a tree or a hash table, whose nodes lie side by side in the stored order.
    pub fn nodes(
        &mut self,
        own: &'a Collection,
        count: usize,
        (container, header, load_factor): (Container, usize, Option<usize>),
        (from, stored_first): (usize, usize),
    ) -> Result<Place> {
        let library = container.library;
        let layout =
            node_layout(container, &self.reader.schema[container.element]).ok_or_else(unsound)?;
        let align =
            self.storage_align((own.align.max(layout.align), own.keeps_alignment), stored_first);
        let stride = layout.size.next_multiple_of(align);
        let first = if count == 0 {
            0
        } else {
            self.out.reserve_at_multiple(count.saturating_mul(stride), align)?
        };
        let node = |index: usize, otherwise| {
            if index < count { first + index * stride } else { otherwise }
        };
        match container.shape {
            Shape::List => {
                for index in 0..count {
                    let neighbours = (node(index.wrapping_sub(1), header), node(index + 1, header));
                    list::link_node(self.out, library, node(index, 0), neighbours)?;
                }
                list::link(
                    self.out,
                    library,
                    header,
                    (node(0, header), node(count.wrapping_sub(1), header)),
                    count,
                )?;
            }
            Shape::ForwardList => {
                (0..=count).try_for_each(|index| {
                    forward_list::link(
                        self.out,
                        node(index.wrapping_sub(1), header),
                        node(index, 0),
                    )
                })?;
            }
            Shape::Tree { .. } => {
                Tree::of(library).link(self.out, header, count, |rank| node(rank, 0))?;
                own.keys.iter().filter(|_| count > 1).for_each(|keys| self.note_unordered(keys));
            }
            _ => {
                let nodes = HashNodes::of(container, &self.reader.schema[container.element])
                    .ok_or_else(unsound)?;
                self.table(
                    own,
                    (from, count),
                    Unlinked { header, library, nodes, first, stride },
                    load_factor,
                )?;
            }
        }
        Ok(Place { first: first + layout.element_offset, stride, lead: layout.element_offset })
    }

    /// The stored table, its kind of nodes, and its greatest load factor.
    fn stored_table(
        &self,
        own: &Collection,
        from: usize,
    ) -> Option<(Table<usize>, HashNodes, f32)> {
        let Keeper::Container { header, container, load_factor } = own.old else { return None };
        let nodes = HashNodes::of(container, &self.plan.checker.schema()[container.element])?;
        let table = Table::read(self.image, container.library, from + header)?;
        let outside =
            load_factor.map(|at| f32::from_bits(self.image.integer(from + at, 4, false) as u32));
        Some((table, nodes, outside.unwrap_or(table.load_factor())))
    }

    fn table(
        &mut self,
        own: &'a Collection,
        (from, count): (usize, usize),
        new: Unlinked,
        load_factor: Option<usize>,
    ) -> Result {
        let stored = self.stored_table(own, from);
        // One that was left out has none.
        let factor =
            stored.map(|(.., factor)| factor).filter(|&factor| factor > 0.0).unwrap_or(1.0);
        load_factor
            .into_iter()
            .for_each(|at| containers::Fill::store_bytes(self.out, at, &factor.to_le_bytes()));
        let table = Table::new(new.library, count, stored.map(|(table, ..)| table), factor);
        let buckets = match table.buckets_without_storage(new.header) {
            Some(inside) => inside,
            None => self.out.reserve(table.bucket_count.saturating_mul(WORD), WORD)?,
        };
        table.link(self.out, new.header, buckets)?;
        let keys = own.keys.as_ref().filter(|keys| count > 0 && keys.reordering.get().is_some());
        if keys.is_some() && matches!(new.nodes.hashes, Hashes::Key { .. }) {
            return push(&mut self.agenda.tables, new);
        }
        let mut order = std::mem::take(&mut self.order);
        order.clear();
        order.try_reserve(count)?;
        // Until the reader's function has given the hashes, all nodes are in one bucket.
        order.extend((0..count).map(|index| (new.first + index * new.stride, 0)));
        match (keys, stored) {
            (Some(keys), _) => self.note_unordered(keys),
            (None, Some((table, nodes, _))) => self.keep_hashes(&table, nodes, &mut order)?,
            (None, None) => {}
        }
        self.link_table(&new, &order)?;
        self.order = order;
        Ok(())
    }

    /// A node without a hash gets its bucket's number for one.
    fn keep_hashes(
        &self,
        table: &Table<usize>,
        nodes: HashNodes,
        order: &mut [(usize, usize)],
    ) -> Result {
        let mut buckets = HashMap::new();
        if nodes.hashes == Hashes::Unknown {
            buckets.try_reserve(order.len().min(table.bucket_count))?;
            buckets.extend(
                (0..table.bucket_count)
                    .filter_map(|index| Some((table.bucket(self.image, index)?, index))),
            );
        }
        let (mut link, mut hash) = (table.head, 0);
        for (_, kept) in order {
            let node = hash::next(self.image, link).ok_or_else(unsound)?;
            hash = nodes
                .hash(self.image, node)
                .or_else(|| buckets.get(&link).copied())
                .unwrap_or(hash);
            (link, *kept) = (node, hash);
        }
        Ok(())
    }

    fn link_table(&mut self, own: &Unlinked, order: &[(usize, usize)]) -> Result {
        let table = Table::read(self.out, own.library, own.header).ok_or_else(unsound)?;
        table.relink(self.out, &own.nodes, order)
    }

    /// Comes when all keys have been converted. The sort is by counting, so equal keys stay together.
    pub fn link_tables(&mut self) -> Result {
        for own in std::mem::take(&mut self.agenda.tables) {
            let table = Table::read(self.out, own.library, own.header).ok_or_else(unsound)?;
            let out = &*self.out;
            let nodes = (0..table.count).map(|index| own.first + index * own.stride);
            let hashed = nodes.map(|node| (node, own.nodes.hash(out, node).unwrap_or(0)));
            let (mut starts, mut order) =
                (filled(table.bucket_count + 1, 0)?, filled(table.count, (0, 0))?);
            hashed.clone().for_each(|(_, hash)| starts[hash % table.bucket_count + 1] += 1);
            (1..starts.len()).for_each(|index| starts[index] += starts[index - 1]);
            for node in hashed {
                let next = &mut starts[node.1 % table.bucket_count];
                (order[*next], *next) = (node, *next + 1);
            }
            self.link_table(&own, &order)?;
        }
        Ok(())
    }
}
