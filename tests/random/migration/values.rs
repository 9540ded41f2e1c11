//! A random graph of the old types, and the C++ statements that build it.

use super::types::{LONG, Pointer, Type, Version};
use fastrand::Rng;
use std::fmt::Write;

/// Past so many values, containers are empty and owners are null.
const ENOUGH: usize = 60;

/// An index into `Graph::values`. In the program, that value is `o7` and becomes `n7`.
pub type Id = usize;

#[derive(Clone)]
pub enum Value {
    Number(i64),
    Text(String),
    Enumerator(usize),
    /// A struct's fields, a container's elements, or an optional's value.
    Parts(Vec<Id>),
    Entries(Vec<(Value, Id)>),
    Alternative(Id),
    Pointer(Option<Id>),
}

pub struct Graph<'a> {
    pub old: &'a Version,
    pub new: &'a Version,
    pub values: Vec<(Type, Value)>,
    pub statements: String,
    /// For each shared object that is complete, its first owner.
    shared: Vec<(Id, Id)>,
    /// A value that the new type cannot hold may yet be chosen.
    may_fail: bool,
    rng: &'a mut Rng,
}

pub fn literal(value: &Value) -> String {
    match value {
        Value::Number(number) => format!("{number}L"),
        Value::Text(text) => format!("\"{text}\""),
        _ => unreachable!("only numbers and texts are keys"),
    }
}

/// `new` without the `optional` that an edit has put around it.
pub fn unwrapped<'a>(old: &Type, new: &'a Type) -> &'a Type {
    match new {
        Type::Optional(inner) if !matches!(old, Type::Optional(_)) => inner,
        _ => new,
    }
}

impl<'a> Graph<'a> {
    pub fn random(
        rng: &'a mut Rng,
        [old, new]: [&'a Version; 2],
        root: usize,
        may_fail: bool,
    ) -> Self {
        let (values, statements, shared) = Default::default();
        let mut own = Self { old, new, values, statements, shared, may_fail, rng };
        own.add(&Type::Struct(root), &Type::Struct(root), "*root");
        for id in 0..own.values.len() {
            if let Type::Pointer(Pointer::Weak, to) = own.values[id].0
                && let Some((object, owner)) = own.shared_of(&Type::Struct(to))
            {
                own.say(format!("o{id} = o{owner}"));
                own.values[id].1 = Value::Pointer(Some(object));
            }
        }
        own
    }

    fn say(&mut self, statement: String) {
        writeln!(self.statements, "  {statement};").unwrap();
    }

    fn scalar(&mut self, old: &Type, new: &Type) -> Value {
        let (Type::Number(old), Type::Number(new)) = (old, new) else {
            return Value::Text((0..self.rng.u32(..40)).map(|_| self.rng.alphanumeric()).collect());
        };
        if let Some(unfit) = new.just_outside().filter(|&own| self.may_fail && own <= old.high) {
            self.may_fail = false;
            return Value::Number(unfit);
        }
        let (low, high) = (old.low.max(new.low), old.high.min(new.high));
        Value::Number([low, high, self.rng.i64(low..=high)][self.rng.usize(..3)])
    }

    fn count(&mut self, most: usize) -> usize {
        if self.values.len() > ENOUGH { 0 } else { self.rng.usize(..=most + 1).min(most) }
    }

    /// `new` only guides the choice of values.
    fn add(&mut self, old: &Type, new: &Type, place: &str) -> Id {
        let id = self.values.len();
        self.values.push((old.clone(), Value::Pointer(None)));
        self.say(format!("auto&& o{id} = {place}"));
        let element = |index| format!("*std::next(o{id}.begin(), {index})");
        self.values[id].1 = match (old, unwrapped(old, new)) {
            (Type::Number(_) | Type::Text, new) => {
                let value = self.scalar(old, new);
                self.say(format!("set(o{id}, {})", literal(&value)));
                value
            }
            (Type::Enum(which), _) => self.enumerator(id, *which),
            (Type::Struct(which), _) => {
                let (old, new) = (&self.old.structs[*which], &self.new.structs[*which]);
                let parts = old.fields.iter().map(|field| {
                    let now = new.fields.iter().find(|own| own.origin == field.origin);
                    self.add(&field.ty, &now.unwrap_or(field).ty, &format!("o{id}.{}", field.name))
                });
                Value::Parts(parts.collect())
            }
            (Type::Sequence(_, old), Type::Sequence(_, new)) => {
                let count = self.count(3);
                self.say(format!("resize(o{id}, {count})"));
                Value::Parts((0..count).map(|index| self.add(old, new, &element(index))).collect())
            }
            (Type::Array(count, old), Type::Array(_, new)) => {
                Value::Parts((0..*count).map(|index| self.add(old, new, &element(index))).collect())
            }
            (Type::Optional(old), Type::Optional(new)) => {
                let place = format!("engage(o{id})");
                Value::Parts((0..self.count(1)).map(|_| self.add(old, new, &place)).collect())
            }
            (Type::Map(_, old_key, old), Type::Map(_, new_key, new)) => {
                let mut entries: Vec<(Value, Id)> = Vec::new();
                for _ in 0..self.count(3) {
                    let key = self.scalar(old_key, new_key);
                    if entries.iter().all(|(other, _)| literal(other) != literal(&key)) {
                        let place = format!("o{id}[key(o{id}, {})]", literal(&key));
                        entries.push((key, self.add(old, new, &place)));
                    }
                }
                Value::Entries(entries)
            }
            (Type::Variant(all), _) => {
                let index = self.rng.usize(..all.len());
                let place = format!("o{id}.emplace<{index}>()");
                Value::Alternative(self.add(&all[index], &all[index], &place))
            }
            (Type::Pointer(kind @ (Pointer::Unique | Pointer::Shared), to), _) => {
                Value::Pointer(self.owned(id, *kind, &Type::Struct(*to)))
            }
            (Type::Pointer(..) | Type::Interior, _) => Value::Pointer(None),
            _ => unreachable!("no edit does that"),
        };
        id
    }

    fn enumerator(&mut self, id: Id, which: usize) -> Value {
        let all = &self.old.enums[which];
        let mut index = self.rng.usize(..all.len());
        let is_lost = self.new.enums[which].iter().all(|own| own.origin != Some(index));
        if is_lost && !std::mem::take(&mut self.may_fail) {
            index = 0;
        }
        self.say(format!("o{id} = v1::E{which}::{}", all[index].name));
        Value::Enumerator(index)
    }

    fn owned(&mut self, id: Id, kind: Pointer, ty: &Type) -> Option<Id> {
        let earlier = self.shared_of(ty).filter(|_| kind == Pointer::Shared && self.rng.bool());
        if let Some((object, owner)) = earlier {
            self.say(format!("o{id} = o{owner}"));
            return Some(object);
        }
        let object = (self.count(1) > 0).then(|| self.add(ty, ty, &format!("create(o{id})")))?;
        self.shared.extend((kind == Pointer::Shared).then_some((object, id)));
        Some(object)
    }

    fn shared_of(&mut self, ty: &Type) -> Option<(Id, Id)> {
        let all = self.shared.iter().copied().filter(|&(object, _)| self.values[object].0 == *ty);
        self.rng.choice(Vec::from_iter(all))
    }

    /// Aims the raw pointers. `kept` has the new type of each value that is not dropped.
    pub fn aim(&mut self, kept: &[Option<Type>]) {
        for id in 0..self.values.len() {
            let ty = match self.values[id].0 {
                Type::Interior => Type::Number(LONG),
                Type::Pointer(Pointer::Raw, to) => Type::Struct(to),
                _ => continue,
            };
            let suits = |&other: &Id| {
                self.values[other].0 == ty
                    && kept[other].as_ref().map_or(self.may_fail, |now| *now == ty)
            };
            if let Some(target) = self.rng.choice(Vec::from_iter((0..kept.len()).filter(suits))) {
                self.may_fail &= kept[target].is_some();
                self.say(format!("o{id} = &o{target}"));
                self.values[id].1 = Value::Pointer(Some(target));
            }
        }
    }
}
