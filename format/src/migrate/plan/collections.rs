//! Strings, sequences, sets and maps.

use super::planner::{BY_HAND, Outcome, Planner};
use crate::{
    containers::storage,
    migrate::{
        conversion::{
            Action, Collection, Conversion, Effect, Id, Keeper, Keys, LinkKind, Step, Text,
        },
        meaning::{Holder, Meaning},
        names::{is_number, template},
    },
    schema::{Allocator, Container, Kind, Library, Schema, Shape, Type, TypeId},
};
use std::{cell::Cell, rc::Rc};

/// What `malloc` gives, and so what any allocator is taken to.
const LEAST_ALIGN: usize = 16;
const MOST_ALIGN: usize = 4096;

/// How it holds its elements, and their type.
fn keeper(schema: &Schema, holder: &Holder) -> Option<(Keeper, TypeId)> {
    let &Holder { offset, size, load_factor, .. } = holder;
    Some(match schema[holder.ty].kind {
        Kind::Container(container) => {
            (Keeper::Container { header: offset, container, load_factor }, container.element)
        }
        Kind::Storage { element, .. } => (Keeper::Storage { pointer: offset, size }, element),
        _ => return None,
    })
}

fn shape(keeper: Keeper) -> Option<Shape> {
    if let Keeper::Container { container, .. } = keeper { Some(container.shape) } else { None }
}

/// The name of its allocator, if that may align storage beyond its elements.
fn own_allocator(header: &Type) -> Option<&str> {
    let (Kind::Container(Container { allocator: Allocator::Other, .. })
    | Kind::Storage { allocator: Allocator::Other, .. }) = header.kind
    else {
        return None;
    };
    header
        .basic_notes()
        .last()
        .map(String::as_str)
        .filter(|name| name.contains('<') && !name.starts_with("std::"))
}

/// The characters of a string or a path, and its library.
fn characters(schema: &Schema, holder: &Holder) -> Option<(TypeId, Library)> {
    let mut own = holder.container(schema)?;
    if own.shape == Shape::Path {
        let Kind::Container(string) = schema[schema[own.element].members().next()?.ty].kind else {
            return None;
        };
        own = Container { library: Library::Gnu, ..string };
    }
    Some((own.element, own.library)).filter(|_| own.shape == Shape::String)
}

impl Planner<'_> {
    /// The alignment that new storage gets, and whether it also keeps what it had.
    fn alignment(&self, old: Option<TypeId>, new: TypeId, has_nodes: bool) -> (usize, bool) {
        let Some(name) = own_allocator(&self.new[new]) else { return (1, false) };
        let named = name
            .split(|letter: char| !letter.is_alphanumeric())
            .filter_map(|word| word.parse::<usize>().ok());
        let named =
            named.filter(|&own| own.is_power_of_two() && own <= MOST_ALIGN).max().unwrap_or(1);
        let had = old.and_then(|old| own_allocator(&self.old[old]));
        let is_same = had.is_some_and(|had| self.names.are_same(had, name));
        let assumed = if has_nodes || is_same { LEAST_ALIGN } else { storage::MAX_ALIGN };
        (if is_same { assumed } else { assumed.max(named) }, had.is_some())
    }

    pub fn text(
        &mut self,
        own: &mut Conversion,
        old: Option<(TypeId, Holder)>,
        (new, ours): (TypeId, Holder),
    ) -> Outcome {
        let mismatch = |this: &Self| {
            this.mismatch(old.as_ref().map_or(TypeId::ROOT, |old| old.0), new, BY_HAND)
        };
        let (character, library) = characters(self.new, &ours).ok_or_else(|| mismatch(self))?;
        let (theirs, unit) = (old.as_ref().map(|old| &old.1), self.new[character].size);
        let is_apt = |&(had, _): &(TypeId, Library)| {
            let is_float = |ty: &Type| ty.kind == Kind::Float;
            self.old[had].size == unit && is_float(&self.old[had]) == is_float(&self.new[character])
        };
        let had = theirs
            .map(|theirs| characters(self.old, theirs).filter(is_apt).ok_or_else(|| mismatch(self)))
            .transpose()?;
        let is_path = |ty: &Type| template(ty) == "std::filesystem::path";
        if old.as_ref().is_some_and(|old| is_path(&self.old[old.0]) != is_path(&self.new[new])) {
            own.effect.add(Effect::LOSES);
        }
        let steps = vec![Step::new((0, 0), unit, Action::Copy)];
        let units = self.blank(had.map(|(had, _)| had), character);
        let units = Conversion {
            program: steps.clone(),
            steps,
            is_verbatim: true,
            keeps_places: true,
            ..units
        };
        let (align, keeps_alignment) = self.alignment(theirs.map(|own| own.ty), ours.ty, false);
        let text = Text {
            old: had.map(|(_, library)| library),
            new: library,
            is_path: ours.container(self.new).is_some_and(|own| own.shape == Shape::Path),
            character: self.add(units),
            unit,
            align,
            keeps_alignment,
        };
        let (from, len) = theirs.map_or((0, 0), |own| (own.offset, self.old[own.ty].size));
        own.steps.push(Step::new((from, ours.offset), len, Action::Text(text)));
        self.other_members(own, theirs, &ours);
        Ok(())
    }

    pub fn collection(
        &mut self,
        own: &mut Conversion,
        (old, theirs): (TypeId, Meaning),
        (new, ours): (TypeId, Holder),
    ) -> Outcome {
        let (holder, had) = match &theirs {
            Meaning::Collection(holder) => (Some(holder), keeper(self.old, holder)),
            &Meaning::Array { element, count } => (None, Some((Keeper::Array { count }, element))),
            _ => (None, None),
        };
        let names = [template(&self.old[old]), template(&self.new[new])];
        let is_apt = |&((had, from), (has, to)): &((Keeper, TypeId), (Keeper, TypeId))| {
            let shapes = [shape(had), shape(has)];
            let are_bits = self.old[from].kind == Kind::Bool && self.new[to].kind == Kind::Bool;
            match shapes.map(|own| own.and_then(Shape::key_size).is_some()) {
                [true, true] => {
                    names[0].ends_with("map") == names[1].ends_with("map")
                        && (names[1].contains("multi") || !names[0].contains("multi"))
                }
                // A ring needs a capacity.
                [false, false] if shapes[1] == Some(Shape::Ring) => shapes[0] == shapes[1],
                [false, false] => are_bits || !shapes.contains(&Some(Shape::BitVector)),
                _ => false,
            }
        };
        let both = had.zip(keeper(self.new, &ours)).filter(is_apt);
        let ((had, from), (has, to)) = both.ok_or_else(|| self.mismatch(old, new, BY_HAND))?;
        let element = self.later(own, ("[]", LinkKind::Holds), from, to);
        let mut keys = None;
        if let (
            Some(holder),
            Keeper::Container { container: a, .. },
            Keeper::Container { container: b, .. },
        ) = (holder, had, has)
            && b.shape.key_size().is_some()
        {
            let first = |schema: &Schema, pair: TypeId| {
                schema[pair].members().next().map_or(pair, |key| key.ty)
            };
            let is_map = names[1].ends_with("map");
            let key = if is_map {
                self.id_of(Some(first(self.old, from)), first(self.new, to))
            } else {
                element
            };
            keys = Some(self.keys(new, key, [(&self.old[holder.ty], a), (&self.new[ours.ty], b)]));
        }
        if shape(had).as_ref().map(std::mem::discriminant)
            != shape(has).as_ref().map(std::mem::discriminant)
        {
            own.effect.add(Effect::ALTERS);
        }
        let has_nodes = shape(has).and_then(Shape::nodes).is_some();
        let (align, keeps_alignment) = self.alignment(holder.map(|own| own.ty), ours.ty, has_nodes);
        let collection = Collection { old: had, new: has, element, align, keeps_alignment, keys };
        own.steps.push(Step::new((0, 0), own.old_size, Action::Collection(Rc::new(collection))));
        self.other_members(own, holder, &ours);
        Ok(())
    }

    pub fn empty_collection(&mut self, own: &mut Conversion, ours: &Holder) {
        if let Some((new, element)) = keeper(self.new, ours) {
            // Only its size is needed.
            let element = self.add(self.blank(None, element));
            let (align, _) = self.alignment(None, ours.ty, false);
            let empty = Collection {
                old: Keeper::Nothing,
                new,
                element,
                align,
                keeps_alignment: false,
                keys: None,
            };
            own.steps.push(Step::at(0, Action::Collection(Rc::new(empty))));
        }
        self.other_members(own, None, ours);
    }

    /// One whose record counts its elements.
    pub fn storage(&mut self, own: &mut Conversion, old: TypeId, new: TypeId) -> Outcome {
        let both = self.old[old].links().pop().zip(self.new[new].links().pop());
        let (&from, &to) = both.ok_or_else(|| self.mismatch(old, new, BY_HAND))?;
        let (element, keeper) = (
            self.later(own, ("[]", LinkKind::Holds), from, to),
            Keeper::Storage { pointer: 0, size: None },
        );
        let (align, keeps_alignment) = self.alignment(Some(old), new, false);
        let collection =
            Collection { old: keeper, new: keeper, element, align, keeps_alignment, keys: None };
        own.steps.push(Step::new((0, 0), own.old_size, Action::Collection(Rc::new(collection))));
        Ok(())
    }

    fn keys(&self, container: TypeId, key: Id, [old, new]: [(&Type, Container); 2]) -> Keys {
        let [had, has] =
            [old.0, new.0].map(|header| header.basic_notes().next().map_or("", String::as_str));
        let is_by = |function: &str| had.starts_with(function) && has.starts_with(function);
        let is_built_in = self.get(key).new.is_some_and(|key| is_number(&self.new[key].name));
        let are_trees =
            matches!((old.1.shape, new.1.shape), (Shape::Tree { .. }, Shape::Tree { .. }));
        let has_same_hashes = matches!(
            (old.1.shape, new.1.shape),
            (Shape::Hash { hashes: a, .. }, Shape::Hash { hashes: b, .. }) if a == b && old.1.library == new.1.library
        );
        Keys {
            container,
            key,
            has_same_function: (are_trees || has_same_hashes) && self.names.are_same(had, has),
            // An enum or a duration may have an operator of its own.
            is_numeric: are_trees && is_built_in && (is_by("std::less<") || is_by("std::greater<")),
            is_flat: false,
            reordering: Cell::default(),
        }
    }

    /// Marks a sorted vector or a heap. Its keys are the first elements that it leads to.
    pub fn flat_keys(&mut self, own: &mut Conversion, new: TypeId) {
        let name = template(&self.new[new]);
        let simple = name.rsplit("::").next().unwrap_or_default();
        let is_flat = ["flat_set", "flat_multiset", "flat_map", "flat_multimap", "priority_queue"]
            .contains(&simple);
        if !is_flat || !["std::", "boost::"].iter().any(|library| name.starts_with(library)) {
            return;
        }
        let mut pending =
            Vec::from_iter(own.links.iter().rev().map(|link| (link.label == "[]", link.to)));
        while let Some((is_element, id)) = pending.pop() {
            let inner = self.get(id);
            if !is_element {
                pending.extend(inner.links.iter().rev().map(|link| (link.label == "[]", link.to)));
                continue;
            }
            let first = |schema: &Schema, pair: Option<TypeId>| {
                Some(schema[pair?].members().find(|own| own.name == "first")?.ty)
            };
            let pair = first(self.old, inner.old).zip(first(self.new, inner.new));
            let pair = pair.filter(|_| name.starts_with("boost::") && name.ends_with("map"));
            let key = pair.map_or(id, |(old, new)| self.id_of(Some(old), new));
            let reordering = Cell::default();
            let keys = Keys {
                container: new,
                key,
                has_same_function: true,
                is_numeric: false,
                is_flat: true,
                reordering,
            };
            return own.steps.push(Step::at(0, Action::Keys(Rc::new(keys))));
        }
    }
}
