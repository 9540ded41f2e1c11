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

fn constant(to: usize, bytes: &[u8]) -> Step {
    Step::at(to, Action::Constant(bytes.into()))
}

/// `steps` are some of the root's, for what lies at `offset` in that.
fn from_prototype(
    prototype: Rc<Prototype>,
    steps: Vec<Step>,
    (offset, to): (usize, usize),
) -> Step {
    let is_verbatim = |step: &Step| match step.action {
        Action::Part(id) => prototype.plan[id]
            .is_verbatim
            .then(|| prototype.plan[id].program.first().map_or(0, |copy| copy.len)),
        Action::Copy => Some(step.len),
        _ => None,
    };
    let bytes = match (&steps[..], Image::new(&prototype.bytes)) {
        ([only], Ok(image)) if only.to == offset => is_verbatim(only)
            .and_then(|len| image.bytes.get(image.header.root as usize + only.from..)?.get(..len)),
        _ => None,
    };
    let plain = bytes.map(|bytes| constant(to, bytes));
    plain.unwrap_or_else(|| {
        Step::at(to, Action::Initial(Rc::new(FromPrototype { prototype, steps, offset })))
    })
}

fn whole(prototype: Rc<Prototype>, to: usize) -> Step {
    let steps = prototype.plan[prototype.plan.entries[0]].program.clone();
    from_prototype(prototype, steps, (0, to))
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

    /// The part of a constructed `class` that is this field.
    fn field_of(
        &self,
        prototype: Rc<Prototype>,
        class: TypeId,
        (fields, field): (&Fields, &Field),
    ) -> Option<Step> {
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
        Some(from_prototype(prototype, steps, (offset, field.offset)))
    }

    /// Adds the step for a field that the snapshot lacks.
    pub fn initial_value(
        &mut self,
        own: &mut Conversion,
        fields: &Fields<'a>,
        field: &Field<'a>,
    ) -> Outcome {
        let unavailable = |why: String| {
            Problem::new(format!("needs a value for `{}`, but {why}", printable(field.name())))
        };
        let member = field.member();
        // Which of a union's members is active depends on the snapshot's own values.
        if let Some(member) = member.filter(|member| member.when.is_some()) {
            let (part, new) = (self.part(own, &label(field), None, member.ty), conditions(member));
            let dependent =
                Dependent { old: None, new, member: part, is_checked: Cell::new(false) };
            own.steps.push(Step::at(field.offset, Action::Dependent(Rc::new(dependent))));
            return Ok(());
        }
        let owner = fields.parts[field.part].ty;
        let mut excuse = match self.prototype(
            owner,
            Some(field.name()),
            member.map_or(owner, |member| member.ty),
        ) {
            Some(Ok(prototype)) => {
                own.steps.extend(prototype.map(|made| whole(made, field.offset)));
                return Ok(());
            }
            found => found.and_then(Result::err),
        };
        let inwards =
            Vec::from_iter(std::iter::successors(Some(field.part), |&at| fields.parts[at].outer));
        for class in inwards.into_iter().rev().map(|at| fields.parts[at].ty) {
            match self.prototype(class, None, class) {
                Some(Ok(prototype)) => {
                    own.steps.extend(
                        prototype.and_then(|made| self.field_of(made, class, (fields, field))),
                    );
                    return Ok(());
                }
                found => excuse = found.and_then(Result::err).or(excuse),
            }
        }
        excuse.map_or(Ok(()), |why| Err(unavailable(why)))?;
        if let Some(member) = member {
            let part = self.part(own, &label(field), None, member.ty);
            own.steps.push(Step::at(field.offset, Action::Part(part)));
        }
        Ok(())
    }

    pub fn default_value(&mut self, own: &mut Conversion, new: TypeId) -> Outcome {
        let (ty, meaning) = (&self.new[new], Meaning::of(self.new, new));
        let constructed = self.prototype(new, None, new).transpose();
        let constructed =
            constructed.map_err(|why| Problem::new(format!("needs a default value, but {why}")))?;
        if let Some(prototype) = constructed {
            own.steps.extend(prototype.map(|made| whole(made, 0)));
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
                let mut all = fields.fields.clone();
                all.sort_by_key(|field| field.member().is_some_and(|member| member.when.is_some()));
                all.iter().try_for_each(|field| self.initial_value(own, &fields, field))?;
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
