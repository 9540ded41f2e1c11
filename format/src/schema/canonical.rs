//! The one form that equal schemas have: each type once, in breadth-first order from the root.

use super::{Description, Schema, Type, TypeId};
use std::{collections::HashMap, hash::Hash};
use xxhash_rust::xxh3::xxh3_64;

/// Some types of a schema and all that they reach, numbered anew.
pub struct Extract {
    pub description: Description,
    /// The old id of each type.
    pub origins: Vec<TypeId>,
}

/// Numbers the items so that equal ones get equal numbers, and counts the numbers.
fn classify<T: Eq + Hash>(items: impl Iterator<Item = T>) -> (Vec<u32>, usize) {
    let mut numbers = HashMap::new();
    let classes = items.map(|item| {
        let next = numbers.len() as u32;
        *numbers.entry(item).or_insert(next)
    });
    (classes.collect(), numbers.len())
}

impl Schema {
    /// Adds all of `other`, and gives the id that its first type has got.
    pub fn append(&mut self, other: &Self) -> u32 {
        let shift = self.types.len() as u32;
        self.types.extend_from_slice(&other.types);
        let added = self.types[shift as usize..].iter_mut();
        added.flat_map(Type::links_mut).for_each(|link| link.0 += shift);
        shift
    }

    /// Merges the types that nothing tells apart, and gives each old type's new id.
    pub fn minimized(&self) -> (Self, Vec<TypeId>) {
        let links: Vec<_> = self.types.iter().map(Type::links).collect();
        let (mut classes, mut count) = classify(self.types.iter().map(Type::unlinked));
        loop {
            let with_links = links.iter().zip(&classes).map(|(links, &own)| {
                (own, links.iter().map(|link| classes[link.index()]).collect::<Vec<_>>())
            });
            let (finer, finer_count) = classify(with_links);
            if finer_count == count {
                break;
            }
            (classes, count) = (finer, finer_count);
        }
        // Classes are numbered in the order of their first types.
        let mut types = Vec::new();
        for (ty, &class) in self.types.iter().zip(&classes) {
            if class as usize == types.len() {
                let mut ty = ty.clone();
                ty.links_mut().into_iter().for_each(|link| link.0 = classes[link.index()]);
                types.push(ty);
            }
        }
        (Self { types }, classes.into_iter().map(TypeId).collect())
    }

    /// All that one of `starts` reaches comes before the next.
    pub fn extract(&self, starts: &[TypeId]) -> Extract {
        let (mut numbers, mut origins) = (HashMap::new(), Vec::new());
        let mut number = |id: TypeId, origins: &mut Vec<TypeId>| {
            *numbers.entry(id).or_insert_with(|| {
                origins.push(id);
                TypeId(origins.len() as u32 - 1)
            })
        };
        let (mut types, mut used) = (Vec::new(), Vec::new());
        for &start in starts {
            used.push(number(start, &mut origins));
            while let Some(&next) = origins.get(types.len()) {
                let mut ty = self[next].clone();
                ty.links_mut().into_iter().for_each(|link| *link = number(*link, &mut origins));
                types.push(ty);
            }
        }
        Extract { description: Description { schema: Self { types }, used }, origins }
    }
}

/// Covers `root` and all that it reaches, in a minimized schema.
pub fn fingerprint(schema: &Schema, root: TypeId) -> u64 {
    let own = schema.extract(&[root]).description.schema;
    // Types that only their definitions have told apart become one.
    own.without_definitions().map_or_else(
        || xxh3_64(&own.encode()),
        |bare| fingerprint(&bare.minimized().0, TypeId::ROOT),
    )
}

/// What stands for a polymorphic class in a snapshot's tables.
pub fn class_id(schema: &Schema, class: TypeId) -> u64 {
    let own = fingerprint(schema, class);
    let with = |note: String| xxh3_64(&[&own.to_le_bytes(), note.as_bytes()].concat());
    schema[class].definition().map_or(own, |definition| with(definition.note()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::schema::{Kind, Role};

    /// Each type is a pointer with this name, to the type with this number.
    fn pointers(links: &[(&str, u32)]) -> Schema {
        let types = links.iter().map(|&(name, target)| Type {
            name: name.into(),
            size: 8,
            align: 8,
            kind: Kind::Pointer { target: Some(TypeId(target)), role: Role::Plain },
            notes: Vec::new(),
        });
        Schema { types: types.collect() }
    }

    fn of_first(links: &[(&str, u32)]) -> u64 {
        let (schema, ids) = pointers(links).minimized();
        fingerprint(&schema, ids[0])
    }

    #[test]
    fn a_fingerprint_ignores_order_repetition_and_what_is_not_reached() {
        let plain = of_first(&[("a", 1), ("b", 0)]);
        assert_eq!(plain, of_first(&[("a", 3), ("b", 0), ("a", 1), ("b", 2), ("c", 0)]));
        assert_ne!(plain, of_first(&[("a", 1), ("b", 2), ("a", 3), ("b", 3)]));
    }
}
