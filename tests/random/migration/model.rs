//! Says what must come out of a graph's migration, as C++ checks.

use super::{
    types::{Pointer, Type},
    values::{Graph, Id, Value, literal, unwrapped},
};
use std::fmt::Write;

pub struct Expectation<'a> {
    graph: &'a Graph<'a>,
    /// The new type of each value that is not dropped.
    pub kept: Vec<Option<Type>>,
    owners: Vec<usize>,
    pointers: Vec<(Id, Option<Id>)>,
    pub checks: String,
    /// Part of the message, if it must be refused.
    pub refusal: Option<String>,
}

impl<'a> Expectation<'a> {
    pub fn of(graph: &'a Graph) -> Self {
        let (kept, owners) = (vec![None; graph.values.len()], vec![0; graph.values.len()]);
        let (pointers, checks, refusal) = Default::default();
        let mut own = Self { graph, kept, owners, pointers, checks, refusal };
        own.value(0, &graph.values[0].0, "root");
        for (id, target) in std::mem::take(&mut own.pointers) {
            own.pointer(id, target);
        }
        own
    }

    fn check(&mut self, condition: String) {
        writeln!(self.checks, "  CHECK({condition});").unwrap();
    }

    fn fits(&mut self, value: &Value, ty: &Type) {
        if let (Value::Number(value), Type::Number(ty)) = (value, ty)
            && *value > ty.high
        {
            self.refusal = Some(value.to_string());
        }
    }

    fn value(&mut self, id: Id, new: &Type, place: &str) {
        let graph = self.graph;
        let (old, value) = &graph.values[id];
        let suffix = if unwrapped(old, new) == new { "" } else { ".value()" };
        writeln!(self.checks, "  const auto& n{id} = ({place}){suffix};").unwrap();
        let new = unwrapped(old, new);
        self.kept[id] = Some(new.clone());
        match (value, new) {
            (Value::Number(_) | Value::Text(_), _) => {
                self.fits(value, new);
                self.check(format!("equals(n{id}, {})", literal(value)));
            }
            (Value::Enumerator(index), Type::Enum(which)) => {
                match graph.new.enums[*which].iter().find(|own| own.origin == Some(*index)) {
                    Some(now) => self.check(format!("n{id} == v2::E{which}::{}", now.name)),
                    None => self.refusal = Some(graph.old.enums[*which][*index].name.clone()),
                }
            }
            (Value::Parts(parts), Type::Struct(_)) => self.fields(new, &format!("n{id}"), parts),
            (Value::Parts(parts), Type::Optional(inner)) => {
                self.check(format!("n{id}.has_value() == {}", !parts.is_empty()));
                parts.iter().for_each(|&part| self.value(part, inner, &format!("*n{id}")));
            }
            (Value::Parts(parts), Type::Sequence(_, element) | Type::Array(_, element)) => {
                let count = if let Type::Array(count, _) = new { *count } else { parts.len() };
                self.check(format!("std::distance(n{id}.begin(), n{id}.end()) == {count}"));
                for index in 0..count {
                    let place = format!("*std::next(n{id}.begin(), {index})");
                    match parts.get(index) {
                        Some(&part) => self.value(part, element, &place),
                        None => self.default(element, &format!("({place})"), None),
                    }
                }
            }
            (Value::Entries(entries), Type::Map(_, key_type, mapped)) => {
                self.check(format!("n{id}.size() == {}", entries.len()));
                for (key, part) in entries {
                    self.fits(key, key_type);
                    self.value(*part, mapped, &format!("n{id}.at(key(n{id}, {}))", literal(key)));
                }
            }
            (Value::Alternative(part), Type::Variant(all)) => {
                let index = all.iter().position(|own| *own == graph.values[*part].0).unwrap();
                self.value(*part, &all[index], &format!("std::get<{index}>(n{id})"));
            }
            (Value::Pointer(target), _) => {
                self.pointers.push((id, *target));
                if let (&Some(target), &Type::Pointer(kind, to)) = (target, new) {
                    self.owners[target] += usize::from(matches!(kind, Pointer::Shared));
                    // As in any snapshot, a weak pointer keeps an object whose owners are not there.
                    let lock = if kind == Pointer::Weak { ".lock()" } else { "" };
                    if kind != Pointer::Raw && self.kept[target].is_none() {
                        self.value(target, &Type::Struct(to), &format!("*n{id}{lock}"));
                    }
                }
            }
            _ => unreachable!("no edit does that"),
        }
    }

    /// `parts` is empty for an object that is new.
    fn fields(&mut self, ty: &Type, place: &str, parts: &[Id]) {
        let Type::Struct(which) = ty else { unreachable!("it has fields") };
        let own = &self.graph.new.structs[*which];
        self.check(format!("equals({place}.who(), \"v2::{}\")", own.name));
        for field in &own.fields {
            let place = format!("{place}.{}", field.name);
            match field.origin.and_then(|index| parts.get(index)) {
                Some(&part) => self.value(part, &field.ty, &place),
                None => self.default(&field.ty, &place, field.initial),
            }
        }
    }

    fn default(&mut self, ty: &Type, place: &str, initial: Option<i64>) {
        match ty {
            Type::Number(_) | Type::Enum(_) => {
                self.check(format!("static_cast<long>({place}) == {}", initial.unwrap_or(0)));
            }
            Type::Text | Type::Sequence(..) | Type::Map(..) => {
                self.check(format!("{place}.empty()"))
            }
            Type::Pointer(Pointer::Weak, _) => self.check(format!("{place}.expired()")),
            Type::Pointer(..) | Type::Interior | Type::Optional(_) => {
                self.check(format!("!{place}"))
            }
            Type::Struct(_) => self.fields(ty, place, &[]),
            Type::Array(count, element) => {
                (0..*count)
                    .for_each(|index| self.default(element, &format!("{place}[{index}]"), None));
            }
            Type::Variant(all) => self.default(&all[0], &format!("std::get<0>({place})"), None),
        }
    }

    fn pointer(&mut self, id: Id, target: Option<Id>) {
        let kept = target.filter(|&target| self.kept[target].is_some());
        let address = kept.map_or("nullptr".into(), |target| format!("&n{target}"));
        match self.kept[id] {
            Some(Type::Pointer(Pointer::Weak, _)) => {
                self.check(format!("n{id}.lock().get() == {address}"));
            }
            Some(Type::Pointer(Pointer::Unique, _)) => {
                self.check(format!("n{id}.get() == {address}"))
            }
            Some(Type::Pointer(Pointer::Shared, _)) => {
                self.check(format!("n{id}.get() == {address}"));
                let count = kept.map_or(0, |target| self.owners[target]);
                self.check(format!("is_view || n{id}.use_count() == {count}"));
            }
            _ if kept != target => self.refusal = Some("dropped".into()),
            _ => self.check(format!("n{id} == {address}")),
        }
    }
}
