//! The values of fields and elements that the snapshot does not have.

use super::{
    planner::{Made, Outcome, Planner},
    records::{conditions, label, too_many_fields},
};
use crate::{
    Result,
    containers::shared,
    image::Image,
    migrate::{
        conversion::{Action, Conversion, Dependent, FromPrototype, Problem, Prototype, Step},
        fields::{Declaration, Field, Fields},
        meaning::Meaning,
        names::template,
        target::Initial,
    },
    schema::{Description, Kind, Role, TypeId, printable},
    validate::Checker,
};
use std::{cell::Cell, rc::Rc};

const AFTER_LOADING: &str = "give it a default member initializer that is a constant, such as `{}`, and set it after loading";

fn without_value(field: &Field, why: &str) -> Problem {
    Problem::new(format!("needs a value for `{}`, but {why}", printable(field.name())))
}

fn constant(to: usize, bytes: &[u8]) -> Step {
    Step::at(to, Action::Constant(bytes.into()))
}

/// Where a field's default value comes from.
enum Origin {
    /// No code gives it one.
    Nothing,
    Unseen,
    Copied(FromPrototype),
}

impl<'a> Planner<'a> {
    /// What the program's own code gives a `record`, or one field of it. That has the type `ty`.
    fn prototype(&self, record: TypeId, field: Option<&str>, ty: TypeId) -> Option<Made> {
        let key = (record, field.map(str::to_owned));
        if self.is_nested || self.common.prototypes.borrow().contains_key(&key) {
            return self.common.prototypes.borrow().get(&key).cloned().flatten();
        }
        let plan = |bytes: Vec<u8>| -> Result<_> {
            let checker = Checker::new(Description::decode(Image::new(&bytes)?.schema())?)?;
            let (conversions, _) =
                Planner::new(self.common, &checker, true).finish(ty, &Default::default());
            let plan = conversions.of(checker);
            plan.refusal(self.new, plan.entries[0]).map_or(Ok(()), Err)?;
            Ok(Rc::new(Prototype { bytes, plan }))
        };
        let found = match self.common.program.initial(record, field) {
            Initial::Nothing => None,
            Initial::Unavailable(why) => Some(Err(why)),
            Initial::Unseen => Some(Ok(None)),
            Initial::Snapshot(bytes) => Some(plan(bytes).map(Some).map_err(|why| why.to_string())),
        };
        self.common.prototypes.borrow_mut().insert(key, found.clone());
        found
    }

    /// The steps of a constructed `class` that copy this field.
    fn field_of(
        &self,
        prototype: Rc<Prototype>,
        class: TypeId,
        (fields, field): (&Fields, &Field),
    ) -> Option<FromPrototype> {
        let all = Fields::of(self.new, class)?;
        let is_it = |other: &&Field| {
            fields.label(field) == all.label(other)
                && all.owner(other).name == fields.owner(field).name
        };
        let offset = all.fields.iter().find(is_it)?.offset;
        let first_bit = if let Declaration::Bits(bits) = field.declaration {
            Some(bits.first_bit as u32 % 8)
        } else {
            None
        };
        let root = &prototype.plan[prototype.plan.entries[0]];
        let is_its = |step: &&Step| {
            step.to == offset
                && match &step.action {
                    Action::Number(number) => Some(number.new.first_bit) == first_bit,
                    Action::Part(id) => {
                        prototype.plan[*id].new == field.member().map(|member| member.ty)
                    }
                    Action::Dependent(own) => {
                        prototype.plan[own.member].new == field.member().map(|member| member.ty)
                    }
                    _ => false,
                }
        };
        let steps = root.steps.iter().filter(is_its).cloned().collect();
        Some(FromPrototype { prototype, steps, offset })
    }

    /// Its initializer, or else the outermost constructor that can be run. An `Err` says why there is neither.
    fn origin(
        &self,
        fields: &Fields<'a>,
        field: &Field<'a>,
    ) -> std::result::Result<Origin, String> {
        let copied = |own: Option<FromPrototype>| own.map_or(Origin::Unseen, Origin::Copied);
        let owner = fields.parts[field.part].ty;
        let ty = field.member().map_or(owner, |member| member.ty);
        let mut excuse = match self.prototype(owner, Some(field.name()), ty) {
            Some(Ok(prototype)) => return Ok(copied(prototype.map(FromPrototype::whole))),
            found => found.and_then(Result::err),
        };
        let inwards =
            Vec::from_iter(std::iter::successors(Some(field.part), |&at| fields.parts[at].outer));
        for class in inwards.into_iter().rev().map(|at| fields.parts[at].ty) {
            match self.prototype(class, None, class) {
                Some(Ok(made)) => {
                    return Ok(copied(
                        made.and_then(|own| self.field_of(own, class, (fields, field))),
                    ));
                }
                found => excuse = found.and_then(Result::err).or(excuse),
            }
        }
        excuse.map_or(Ok(Origin::Nothing), Err)
    }

    /// Adds the steps for the fields that the snapshot lacks. It has the `kept` ones.
    pub fn initial_values(
        &mut self,
        own: &mut Conversion,
        fields: &Fields<'a>,
        (gained, kept): (&[&Field<'a>], &[&Field<'a>]),
    ) -> Outcome {
        // Those from one constructor are copied together, so that they share what they have shared.
        let mut groups = Vec::<(FromPrototype, usize, &Field)>::new();
        let is_conditional = |field: &Field| field.member().is_some_and(|own| own.when.is_some());
        for &field in gained.iter().filter(|field| !is_conditional(field)) {
            let owner = fields.parts[field.part].ty;
            let is_read =
                |other: &&&Field| self.common.program.reads(owner, field.name(), other.name());
            if let Some(other) = kept.iter().find(is_read) {
                let why = format!(
                    "its initializer reads `{}`, which each object has its own value of",
                    printable(other.name())
                );
                return Err(without_value(field, &format!("{why}; {AFTER_LOADING}")));
            }
            match (
                self.origin(fields, field).map_err(|why| without_value(field, &why))?,
                field.member(),
            ) {
                (Origin::Copied(copy), _) if copy.constant().is_some() => {
                    own.steps.push(copy.into_step(field.offset))
                }
                (Origin::Copied(copy), _) => {
                    let is_alike = |(other, to, _): &&mut (FromPrototype, usize, _)| {
                        Rc::ptr_eq(&other.prototype, &copy.prototype)
                            && to + copy.offset == field.offset + other.offset
                    };
                    match groups.iter_mut().find(is_alike) {
                        Some((other, ..)) => other.steps.extend(copy.steps),
                        None => groups.push((copy, field.offset, field)),
                    }
                }
                (Origin::Nothing, Some(member)) => {
                    let part = self.part(own, &label(field), None, member.ty);
                    own.steps.push(Step::at(field.offset, Action::Part(part)));
                }
                _ => {}
            }
        }
        for (copy, to, field) in groups {
            if let Some(at) = copy.shared_with_other_fields().filter(|_| !kept.is_empty()) {
                let field =
                    gained.iter().find(|own| own.offset + copy.offset == to + at).unwrap_or(&field);
                let why = "its default value shares an object with a field that the snapshot has";
                return Err(without_value(field, &format!("{why}; {AFTER_LOADING}")));
            }
            own.steps.push(copy.into_step(to));
        }
        // Which of a union's members is active depends on the values above.
        for (field, member) in gained
            .iter()
            .filter(|field| is_conditional(field))
            .filter_map(|own| Some((own, own.member()?)))
        {
            let (part, new) = (self.part(own, &label(field), None, member.ty), conditions(member));
            let dependent =
                Dependent { old: None, new, member: part, is_checked: Cell::new(false) };
            own.steps.push(Step::at(field.offset, Action::Dependent(Rc::new(dependent))));
        }
        Ok(())
    }

    /// For an array of plain values that has had `count` elements: the step that gives the others what the
    /// field starts with.
    pub fn initial_tail(
        &self,
        fields: &Fields<'a>,
        field: &Field<'a>,
        count: usize,
    ) -> Option<Step> {
        let Meaning::Array { element, count: room } = Meaning::of(self.new, field.member()?.ty)
        else {
            return None;
        };
        let Origin::Copied(copy) = (count < room).then(|| self.origin(fields, field))?.ok()? else {
            return None;
        };
        let start = count * self.new[element].size;
        Some(constant(field.offset + start, copy.constant()?.get(start..)?))
    }

    pub fn default_value(&mut self, own: &mut Conversion, new: TypeId) -> Outcome {
        let (ty, meaning) = (&self.new[new], Meaning::of(self.new, new));
        let constructed = self.prototype(new, None, new).transpose();
        let constructed =
            constructed.map_err(|why| Problem::new(format!("needs a default value, but {why}")))?;
        if let Some(prototype) = constructed {
            own.steps.extend(prototype.map(|made| FromPrototype::whole(made).into_step(0)));
            return Ok(());
        }
        let needs_value = || {
            Problem::new(format!(
                "is not in the snapshot, and a `{}` cannot be empty; give the field a default member initializer",
                self.new.name(new)
            ))
        };
        match (meaning, &ty.kind) {
            (Meaning::Atomic(inner), _) => {
                let part = self.part(own, "", None, inner);
                own.steps.push(Step::at(0, Action::Part(part)));
            }
            (Meaning::Array { element, count }, _) => {
                let element = self.part(own, "[]", None, element);
                own.steps.push(Step::at(0, Action::Array { element, count, room: count }));
            }
            (Meaning::Text(holder), _) => self.text(own, None, (new, holder))?,
            (Meaning::Collection(holder), _) => self.empty_collection(own, &holder),
            (Meaning::Pointer(holder), _) => {
                own.steps.push(match self.new[holder.ty].kind {
                    Kind::Pointer { role: Role::Reference, .. } => return Err(needs_value()),
                    Kind::Pointer { role: Role::Relative { null }, .. } => {
                        constant(holder.offset, &[null])
                    }
                    _ => Step::at(holder.offset, Action::Null),
                });
                self.other_members(own, None, &holder);
            }
            (Meaning::Sum(sum), _) => {
                self.with_alternative(own, None, sum, usize::from(template(ty) == "std::expected"))?
            }
            (Meaning::Record, _) => {
                let fields = Fields::of(self.new, new).ok_or_else(too_many_fields)?;
                self.initial_values(own, &fields, (&Vec::from_iter(&fields.fields), &[]))?;
                self.vtables(own, new, &fields)?;
            }
            (_, &Kind::Shared { is_weak, .. }) => {
                let slots =
                    (!is_weak).then_some(shared::OBJECT).into_iter().chain([shared::CONTROL]);
                own.steps.extend(slots.map(|at| Step::at(at, Action::Null)));
            }
            (_, Kind::Storage { .. }) => own.steps.push(Step::at(0, Action::Null)),
            (_, &Kind::Inside { distance }) => {
                own.steps.push(Step::at(0, Action::Inside(distance)))
            }
            (_, Kind::Rebuilt { is_optional: false, .. }) => return Err(needs_value()),
            // A null pointer to a data member.
            (_, Kind::Opaque) if ty.name.ends_with("::*") => {
                own.steps.push(constant(0, &vec![0xff; ty.size]))
            }
            _ => {}
        }
        Ok(())
    }
}
