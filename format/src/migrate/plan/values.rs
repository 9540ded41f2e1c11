//! Chooses the rule for two types, and has those for the types that hold no pointers.

use super::planner::{BY_HAND, Outcome, Planner};
use crate::{
    migrate::{
        changes::{Change, ChangeKind},
        conversion::{Action, Conversion, Effect, LinkKind, Number, NumberRule, Problem, Step},
        enums::{Enumerators, Renumbering},
        meaning::Meaning,
        names::{self, template},
        numbers::{Format, Scalar},
        pairing::Ambiguity,
    },
    schema::{Kind, Member, Schema, Type, TypeId, is_same, printable},
    validate::stored_value,
};
use std::rc::Rc;

/// One side of a conversion of numbers.
pub struct Numeric<'a> {
    pub scalar: Scalar,
    /// `Some` for an enum, and empty if the schema does not list them.
    pub enumerators: Option<Enumerators<'a>>,
    pub name: String,
}

impl<'a> Numeric<'a> {
    pub fn of(schema: &'a Schema, id: TypeId) -> Option<Self> {
        let enumerators = Scalar::is_enum(&schema[id]).then(|| Enumerators::of_enum(&schema[id]));
        Some(Self::new(Scalar::of(&schema[id])?, enumerators, schema.name(id)))
    }

    pub fn new(scalar: Scalar, enumerators: Option<Enumerators<'a>>, name: String) -> Self {
        let is_signed = scalar.format == Format::Integer { is_signed: true };
        let enumerators =
            enumerators.map(|own| if is_signed { own.signed(scalar.width) } else { own });
        Self { scalar, enumerators, name }
    }
}

pub fn ambiguous(Ambiguity { new, old, rival }: Ambiguity) -> Problem {
    let (new, old) = (printable(new), printable(old));
    if let Some(rival) = rival.map(printable) {
        return Problem::new(format!(
            "says that both `{rival}` and `{new}` were `{old}`; keep one HPVM_WAS, and copy the value in your own code"
        ));
    }
    Problem::new(format!(
        "says on one side that `{new}` was `{old}`, but the other side has both; if the earlier `{new}` has \
         gone, say so with HPVM_DROPPED({new}) on the type"
    ))
}

/// The type of each half of a complex number.
fn complex_half(schema: &Schema, id: TypeId) -> Option<Numeric<'static>> {
    let ty = &schema[id];
    let in_library = || ty.name.strip_prefix("std::complex<")?.strip_suffix('>');
    let name = ty.name.strip_prefix("_Complex ").or_else(in_library)?;
    let kind = if ["float", "double"].contains(&name) { Kind::Float } else { Kind::Opaque };
    let notes = ty.members().next().map_or(ty, |inner| &schema[inner.ty]).notes.clone();
    let half = Type { name: name.into(), size: ty.size / 2, align: ty.align, kind, notes };
    Some(Numeric::new(Scalar::of(&half)?, None, name.into()))
}

/// The count of a `chrono::duration`, and its unit as a fraction of a second.
fn duration(ty: &Type) -> Option<(&Member, [i128; 2])> {
    let count = ty.members().next().filter(|_| template(ty) == "std::chrono::duration")?;
    let (_, fraction) = names::split(names::split(&ty.name).1.get(1)?);
    let [Ok(over @ 1..), Ok(under @ 1..)] =
        <[_; 2]>::try_from(fraction).ok()?.map(str::parse::<i64>)
    else {
        return None;
    };
    Some((count, [over.into(), under.into()]))
}

fn common_divisor(a: i128, b: i128) -> i128 {
    std::iter::successors(Some((a, b)), |&(a, b)| (b != 0).then(|| (b, a % b)))
        .last()
        .map_or(1, |own| own.0)
}

impl Planner<'_> {
    pub fn convert(&mut self, own: &mut Conversion, old: TypeId, new: TypeId) -> Outcome {
        let (theirs, ours) = (&self.old[old], &self.new[new]);
        let meanings = (Meaning::of(self.old, old), Meaning::of(self.new, new));
        let mut wraps = |this: &mut Self, inner: (TypeId, TypeId)| {
            let part = this.part(own, "", Some(inner.0), inner.1);
            own.steps.push(Step::new((0, 0), theirs.size, Action::Part(part)));
            Ok(())
        };
        match meanings {
            (Meaning::Atomic(old), Meaning::Atomic(new)) => wraps(self, (old, new)),
            (Meaning::Atomic(old), _) => wraps(self, (old, new)),
            (_, Meaning::Atomic(new)) => wraps(self, (old, new)),
            _ if self.forms.contains(&new) => self.stored_form(own, old, new),
            _ if self.is_from_before_models(old, new) => self.unmodelled(own, old, new),
            (Meaning::Sum(theirs), Meaning::Sum(ours))
                if template(&self.old[old]) == template(&self.new[new]) =>
            {
                self.sum(own, (old, theirs), (new, ours))
            }
            (_, Meaning::Sum(sum)) if template(ours) == "std::optional" => {
                self.wrap_in_optional(own, old, sum)
            }
            (Meaning::Number, Meaning::Number) => self.number(own, old, new),
            (Meaning::Array { element, count }, Meaning::Array { element: to, count: room }) => {
                self.array(own, (element, count), (to, room))
            }
            (Meaning::Text(theirs), Meaning::Text(ours)) => {
                self.text(own, Some((old, theirs)), (new, ours))
            }
            (
                theirs @ (Meaning::Collection(_) | Meaning::Array { .. }),
                Meaning::Collection(ours),
            ) => self.collection(own, (old, theirs), (new, ours)),
            (Meaning::Pointer(theirs), ours) => self.pointer(own, (old, theirs), (new, ours)),
            _ if self.complex(own, old, new)? || self.duration(own, old, new)? => Ok(()),
            (Meaning::Record, Meaning::Record) => self.record(own, old, new),
            _ => self.by_kind(own, old, new),
        }
    }

    fn by_kind(&mut self, own: &mut Conversion, old: TypeId, new: TypeId) -> Outcome {
        let (theirs, ours) = (&self.old[old], &self.new[new]);
        let action = match (&theirs.kind, &ours.kind) {
            (Kind::Shared { .. }, Kind::Shared { .. }) => return self.shared(own, old, new),
            (Kind::Storage { .. }, Kind::Storage { .. }) => return self.storage(own, old, new),
            (Kind::Inside { .. }, &Kind::Inside { distance }) => Action::Inside(distance),
            (
                &Kind::Elements { element, capacity: had },
                &Kind::Elements { element: to, capacity },
            ) if (had == 0) == (capacity == 0) => {
                Action::Elements { element: self.part(own, "[]", Some(element), to), capacity }
            }
            (Kind::Opaque, Kind::Opaque) => return self.opaque(own, old, new),
            (Kind::Union { .. }, Kind::Union { .. }) => return self.union(own, old, new),
            (Kind::CodePointer, Kind::CodePointer)
                if theirs.size == ours.size && self.names.are_same(&theirs.name, &ours.name) =>
            {
                own.effect.add(Effect::ALTERS);
                Action::Code { old, new }
            }
            (&Kind::Rebuilt { form, .. }, &Kind::Rebuilt { form: to, .. }) => {
                self.check_names(own, old, new)?;
                self.forms.insert(to);
                own.effect.add(Effect::ALTERS);
                Action::Rebuilt(self.later(own, ("", LinkKind::Holds), form, to))
            }
            _ => return Err(self.mismatch(old, new, BY_HAND)),
        };
        let is_flexible = matches!(theirs.kind, Kind::Elements { capacity: 0, .. });
        own.steps.push(Step::new(
            (0, 0),
            if is_flexible { usize::MAX } else { theirs.size },
            action,
        ));
        Ok(())
    }

    pub fn check_names(&self, own: &mut Conversion, old: TypeId, new: TypeId) -> Outcome {
        let (theirs, ours) = (&self.old[old], &self.new[new]);
        if !self.names.correspond(theirs, ours) {
            let former = printable(theirs.detail("name").unwrap_or(&theirs.name));
            let remedy =
                format!("if it is the same type under another name, mark it HPVM_WAS({former})");
            let is_library = crate::value::is_library(ours) || ours.name.starts_with("boost::");
            return Err(self.mismatch(old, new, if is_library { BY_HAND } else { &remedy }));
        }
        if names::split(&theirs.name).0 != names::split(&ours.name).0 {
            let was = format_args!("is `{}` in the snapshot", self.old.name(old));
            own.changes.push(Change::new(ChangeKind::Renamed, self.new.name(new), was));
        }
        Ok(())
    }

    /// Whether a release without a model for it has stored it as nothing, or as its bytes.
    fn is_from_before_models(&self, old: TypeId, new: TypeId) -> bool {
        let (theirs, ours) = (&self.old[old], &self.new[new]);
        let has_models = |ty: &Type| {
            matches!(ty.kind, Kind::CodePointer | Kind::Rebuilt { .. })
                || ty.members().any(|member| member.when.is_some() || member.count.is_some())
        };
        (theirs.kind == Kind::Absent && theirs.name == ours.name)
            || (has_models(ours)
                && !has_models(theirs)
                && !self.checker.has_pointers(old)
                && is_same((self.old, old), (self.new, new)))
    }

    fn unmodelled(&mut self, own: &mut Conversion, old: TypeId, new: TypeId) -> Outcome {
        let step = match self.old[old].kind {
            Kind::Absent => Step::at(0, Action::Part(self.part(own, "", None, new))),
            _ => self.copy_of(old),
        };
        own.steps.push(step);
        Ok(())
    }

    pub fn copy_of(&self, old: TypeId) -> Step {
        Step::new((0, 0), self.checker.data_size(old), Action::Copy)
    }

    /// Its first word, which points to the object's room, is written when that is met.
    fn stored_form(&mut self, own: &mut Conversion, old: TypeId, new: TypeId) -> Outcome {
        fn value(schema: &Schema, form: TypeId) -> Option<&Member> {
            stored_value(schema, **schema[schema[form].members().next()?.ty].links().first()?)
        }
        let both = value(self.old, old).zip(value(self.new, new));
        let (theirs, ours) = both.ok_or_else(|| self.mismatch(old, new, BY_HAND))?;
        let part = self.part(own, "", Some(theirs.ty), ours.ty);
        own.steps.push(Step::new(
            (theirs.offset, ours.offset),
            self.old[theirs.ty].size,
            Action::Part(part),
        ));
        // It is more than its bytes, whatever the value is.
        own.steps.push(Step::at(0, Action::Null));
        Ok(())
    }

    fn number(&mut self, own: &mut Conversion, old: TypeId, new: TypeId) -> Outcome {
        let both = Numeric::of(self.old, old).zip(Numeric::of(self.new, new));
        let is_apt =
            |(a, b): &(Numeric, Numeric)| a.enumerators.is_some() == b.enumerators.is_some();
        let (theirs, ours) = both.filter(is_apt).ok_or_else(|| self.mismatch(old, new, BY_HAND))?;
        if ours.enumerators.is_some() {
            self.check_names(own, old, new)?;
        }
        // Its sign is the machine's, and text means the same with either.
        if theirs.name == "char" && ours.name == "char" {
            own.steps.push(self.copy_of(old));
            return Ok(());
        }
        let step = self.number_step(own, (0, 0), [theirs, ours], None)?;
        own.steps.push(step);
        Ok(())
    }

    /// `field` is the name of a bit-field, with its class's.
    pub fn number_step(
        &mut self,
        own: &mut Conversion,
        offsets: (usize, usize),
        [old, new]: [Numeric; 2],
        field: Option<(&str, &str)>,
    ) -> Outcome<Step> {
        let listed = old.enumerators.as_ref().zip(new.enumerators.as_ref());
        let listed = listed.filter(|(old, new)| !old.is_empty() && !new.is_empty());
        self.spend(listed.map_or(0, |(old, _)| old.len()))?;
        let renumbering =
            listed.map(|(old, new)| Renumbering::new(old, new)).transpose().map_err(ambiguous)?;
        let rule = renumbering.flatten().map_or(NumberRule::Exact, NumberRule::Enum);
        let subject = || {
            field.map_or(new.name.clone(), |(class, name)| format!("{class}.{}", printable(name)))
        };
        if let NumberRule::Enum(renumbering) = &rule {
            own.effect.add(if renumbering.merges_values() { Effect::LOSES } else { Effect::NONE });
            own.effect.add(if renumbering.moves_values() {
                Effect::RENUMBERS
            } else {
                Effect::ALTERS
            });
            own.changes.push(Change::new(
                ChangeKind::Converted,
                subject(),
                "has other values, which are matched by name",
            ));
        }
        if (old.scalar.format, old.scalar.width) != (new.scalar.format, new.scalar.width) {
            own.effect.add(Effect::ALTERS);
        }
        let field = field.map(|(_, name)| printable(name));
        let number = Number {
            old: old.scalar,
            new: new.scalar,
            rule,
            field,
            type_names: [old.name, new.name],
        };
        Ok(Step::new(offsets, old.scalar.size(), Action::Number(Rc::new(number))))
    }

    /// Gives whether both are complex numbers.
    fn complex(&mut self, own: &mut Conversion, old: TypeId, new: TypeId) -> Outcome<bool> {
        for half in 0..2 {
            let Some(both) = complex_half(self.old, old).zip(complex_half(self.new, new)) else {
                return Ok(false);
            };
            let offsets = (half * own.old_size / 2, half * own.new_size / 2);
            let step = self.number_step(own, offsets, both.into(), None)?;
            own.steps.push(step);
        }
        Ok(true)
    }

    /// Gives whether both are durations.
    fn duration(&mut self, own: &mut Conversion, old: TypeId, new: TypeId) -> Outcome<bool> {
        let Some(((count, had), (to, unit))) =
            duration(&self.old[old]).zip(duration(&self.new[new]))
        else {
            return Ok(false);
        };
        let both = Scalar::of(&self.old[count.ty]).zip(Scalar::of(&self.new[to.ty]));
        let (theirs, ours) = both.ok_or_else(|| self.mismatch(old, new, BY_HAND))?;
        let (over, under) = (had[0] * unit[1], had[1] * unit[0]);
        let divisor = common_divisor(over, under);
        let rule = if over == under {
            NumberRule::Exact
        } else {
            NumberRule::Scale(over / divisor, under / divisor)
        };
        let type_names = [self.old.name(old), self.new.name(new)];
        let number = Number { old: theirs, new: ours, rule, field: None, type_names };
        own.effect.add(if number.is_identity() { Effect::NONE } else { Effect::ALTERS });
        own.steps.push(Step::new(
            (count.offset, to.offset),
            theirs.size(),
            Action::Number(Rc::new(number)),
        ));
        Ok(true)
    }

    fn array(
        &mut self,
        own: &mut Conversion,
        (old, count): (TypeId, usize),
        (new, room): (TypeId, usize),
    ) -> Outcome {
        // Its length may be the size of a type that one library makes smaller.
        let is_storage = self.libraries[0] != self.libraries[1]
            && !self.libraries.contains(&None)
            && [&self.old[old], &self.new[new]].iter().all(|own| own.size == 1);
        if count > room && is_storage {
            own.steps.push(Step::new((0, 0), count, Action::Shrunk { had: count, room }));
            return Ok(());
        }
        if count > room {
            return Err(Problem::new(format!(
                "has {count} elements in the snapshot and {room} here; {BY_HAND}"
            )));
        }
        let element = self.part(own, "[]", Some(old), new);
        own.steps.push(Step::new(
            (0, 0),
            count * self.old[old].size,
            Action::Array { element, count, room },
        ));
        if count < room {
            let element = self.part(own, "[]", None, new);
            own.steps.push(Step::at(
                count * self.new[new].size,
                Action::Array { element, count: room - count, room: room - count },
            ));
            own.effect.add(Effect::ALTERS);
        }
        Ok(())
    }

    fn opaque(&mut self, own: &mut Conversion, old: TypeId, new: TypeId) -> Outcome {
        let (theirs, ours) = (&self.old[old], &self.new[new]);
        let is_alike = theirs.size == ours.size
            && theirs.basic_notes().eq(ours.basic_notes())
            && self.names.are_same(&theirs.name, &ours.name);
        is_alike.then_some(()).ok_or_else(|| self.mismatch(old, new, BY_HAND))?;
        let scalar =
            Scalar { format: Format::Integer { is_signed: true }, first_bit: 0, width: 64 };
        let members = |ty| {
            Some(Numeric::new(
                scalar,
                Some(Enumerators::of_member_pointer(ty)?),
                printable(&ty.name),
            ))
        };
        let step = match members(theirs).zip(members(ours)).filter(|_| ours.size == scalar.size()) {
            Some(both) => self.number_step(own, (0, 0), both.into(), None)?,
            None => self.copy_of(old),
        };
        own.steps.push(step);
        Ok(())
    }

    /// Nothing says which member is active, so each must be as it was.
    fn union(&mut self, own: &mut Conversion, old: TypeId, new: TypeId) -> Outcome {
        let (theirs, ours) = (&self.old[old], &self.new[new]);
        let remedy = "nothing says which of a union's members is active, so a union can only gain members; \
                      keep the old ones as they were, or use HPVM_WHEN or std::variant from now on";
        self.check_names(own, old, new)?;
        self.spend(theirs.members().count() * ours.members().count())?;
        let mut is_kept = theirs.size <= ours.size
            && theirs.basic_notes().eq(ours.basic_notes())
            && theirs
                .details()
                .all(|(key, text)| key == "name" || ours.detail(key).is_none_or(|own| own == text));
        for member in theirs.members() {
            let is_it = |other: &&Member| {
                other.name == member.name
                    || ours.history().any(|own| {
                        own == crate::schema::History::Member {
                            new: &other.name,
                            old: &member.name,
                        }
                    })
            };
            let part = ours.members().find(is_it).filter(|other| other.offset == member.offset);
            let part = part
                .map(|other| self.part(&mut Conversion::default(), "", Some(member.ty), other.ty));
            is_kept &= part.is_some_and(|part| self.get(part).is_verbatim);
        }
        own.steps.push(self.copy_of(old));
        is_kept.then_some(()).ok_or_else(|| self.mismatch(old, new, remedy))
    }
}
