//! Classes, whose fields are matched by name.

use super::{
    planner::{BY_HAND, Outcome, Planner},
    renames::check_no_rename,
    values::{Numeric, ambiguous},
};
use crate::{
    Cause,
    migrate::{
        changes::{Change, ChangeKind},
        conversion::{Action, Base, Conditions, Conversion, Dependent, Effect, Problem, Step},
        enums::Enumerators,
        fields::{Declaration, Field, Fields},
        meaning::Meaning,
        names::{self, template},
        numbers::Scalar,
        pairing,
    },
    schema::{Kind, Library, Member, Schema, Type, TypeId, printable},
    value::is_library,
};
use std::{cell::Cell, rc::Rc};

/// Their template arguments say nothing that their members do not.
const STRUCTURAL: [&str; 7] = [
    "std::pair",
    "std::tuple",
    "std::queue",
    "std::stack",
    "std::span",
    "Eigen::DenseStorage",
    "Eigen::internal::plain_array",
];

/// Their private fields mean the same in both standard libraries.
const PORTABLE: [&str; 12] = [
    "std::tuple",
    "std::bitset",
    "std::span",
    "std::basic_string_view",
    "std::mutex",
    "std::recursive_mutex",
    "std::chrono::time_point",
    "std::chrono::year",
    "std::chrono::month",
    "std::chrono::day",
    "std::chrono::weekday",
    "std::chrono::year_month_day",
];

/// Both classes' fields, and for each of the reader's the stored one that it is.
struct Match<'a> {
    old: Fields<'a>,
    new: Fields<'a>,
    origins: Vec<Option<usize>>,
    /// The reader's name for the class.
    class: String,
}

pub fn too_many_fields() -> Problem {
    Problem {
        cause: Cause::TooLarge,
        text: "has more than 16,000 fields and bases, which is the limit".into(),
    }
}

pub fn conditions(member: &Member) -> Conditions {
    Conditions { offset: member.offset, when: member.when.clone(), count: member.count.clone() }
}

/// How a path goes on to it.
pub fn label(field: &Field) -> String {
    if field.name().is_empty() { String::new() } else { format!(".{}", printable(field.name())) }
}

/// Whether a tuple has its last element first, as libstdc++'s has. `None` if nothing shows it.
fn is_reversed(schema: &Schema, ty: &Type, library: Option<Library>) -> Option<bool> {
    let members = Vec::from_iter(ty.members().map(|member| schema.name(member.ty)));
    let arguments = names::split(&ty.name).1;
    match (members.iter().eq(&arguments), members.iter().rev().eq(&arguments)) {
        (forth, back) if forth != back => Some(back),
        _ => library.map(|library| library == Library::Gnu),
    }
}

impl<'a> Planner<'a> {
    fn check_class(&mut self, own: &mut Conversion, old: TypeId, new: TypeId) -> Outcome {
        let (theirs, ours) = (&self.old[old], &self.new[new]);
        let clock = |ty: &Type| names::split(&ty.name).1.first().map(|&name| name.to_owned());
        match template(ours) {
            name if name != template(theirs) => self.check_names(own, old, new)?,
            name if STRUCTURAL.contains(&name) => {}
            "std::chrono::time_point" if clock(theirs) == clock(ours) => {}
            _ => self.check_names(own, old, new)?,
        }
        let is_private =
            ours.name.starts_with("std::") && ours.members().any(|member| member.name.is_empty());
        if is_private && self.crosses_libraries() && !PORTABLE.contains(&template(ours)) {
            return Err(Problem::new(format!(
                "is a `{}`, whose state means something else in each standard library; build both programs \
                 with one of them, or give the field another name and say HPVM_DROPPED of the old one",
                self.new.name(new)
            )));
        }
        // These name the types in its bytes that the schema does not describe.
        let differs = |(key, text): (&str, &str)| {
            let is_bit_field = Enumerators::of_bit_field(theirs, &key[1..]).is_some()
                && matches!(&theirs.kind, Kind::Record(record) if record.bit_fields.iter().any(|own| own.name == key[1..]));
            !is_bit_field && ours.detail(key).is_some_and(|own| own != text)
        };
        match theirs
            .details()
            .filter(|(key, _)| key.starts_with('.'))
            .find(|&detail| differs(detail))
        {
            Some((key, _)) => Err(Problem::new(format!(
                "has changed in `{}`, which is stored as its bytes; {BY_HAND}",
                printable(&key[1..])
            ))),
            None => Ok(()),
        }
    }

    fn match_fields(&mut self, old: TypeId, new: TypeId) -> Outcome<Match<'a>> {
        let both = Fields::of(self.old, old).zip(Fields::of(self.new, new));
        let (theirs, ours) = both.ok_or_else(too_many_fields)?;
        let notes =
            theirs.parts.iter().map(|part| 1 + self.old[part.ty].notes.len()).sum::<usize>();
        self.spend(
            (notes + theirs.fields.len()) * (1 + ours.parts.len() + ours.fields.len() / 16),
        )?;
        let sides = (theirs.side(), ours.side());
        let mut origins = pairing::pair(&sides.0, &sides.1).map_err(ambiguous)?;
        let is_whole = origins.len() == theirs.fields.len() && !origins.contains(&None);
        if is_library(&self.new[new]) && !is_whole {
            return Err(self.mismatch(old, new, BY_HAND));
        }
        if template(&self.new[new]) == "std::tuple" {
            let [had, has] = self.libraries;
            let orders = is_reversed(self.old, &self.old[old], had).zip(is_reversed(
                self.new,
                &self.new[new],
                has,
            ));
            if orders.is_some_and(|(had, has)| had != has) {
                origins.reverse();
            }
        }
        check_no_rename(&sides.0, &sides.1, &origins)?;
        Ok(Match { old: theirs, new: ours, origins, class: self.new.name(new) })
    }

    pub fn record(&mut self, own: &mut Conversion, old: TypeId, new: TypeId) -> Outcome {
        self.check_class(own, old, new)?;
        let found = self.match_fields(old, new)?;
        self.check_no_move(&found.old, &found.new, &found.origins)?;
        let (mut gained, mut kept) = (Vec::new(), Vec::new());
        let mut is_kept = vec![false; found.old.fields.len()];
        for (field, origin) in found.new.fields.iter().zip(&found.origins) {
            let &Some(index) = origin else {
                gained.push(field);
                continue;
            };
            is_kept[index] = true;
            let step = self.field(own, &found, &found.old.fields[index], field)?;
            own.steps.push(step);
            kept.push(field);
            let had = found.old.fields[index].member().map(|own| Meaning::of(self.old, own.ty));
            if let Some(Meaning::Array { count, .. }) = had {
                own.steps.extend(self.initial_tail(&found.new, field, count));
            }
        }
        self.initial_values(own, &found.new, (&gained, &kept))?;
        for field in gained {
            let base =
                field.member().filter(|own| own.name.is_empty()).map(|own| self.new.name(own.ty));
            if base.as_ref().is_some_and(|name| name.contains("::enable_shared_from_this<")) {
                let why = "has gained an `enable_shared_from_this`, which would have no owner";
                return Err(Problem::new(format!("{why}; {BY_HAND}")));
            }
            own.effect.add(Effect::ALTERS);
            let subject = format!(
                "{}{}",
                found.class,
                base.map_or(label(field), |name| format!(".({name})"))
            );
            own.changes.push(Change::new(
                ChangeKind::Defaulted,
                subject,
                "is not in the snapshot, and gets its default value",
            ));
        }
        for (field, _) in found.old.fields.iter().zip(is_kept).filter(|(_, is_kept)| !is_kept) {
            own.dropped.push(
                field.offset
                    ..field.offset + field.member().map_or(1, |member| self.old[member.ty].size),
            );
            own.effect.add(Effect::LOSES);
            let subject = format!("{}{}", found.class, label(field));
            own.changes.push(Change::new(
                ChangeKind::Dropped,
                subject,
                "is only in the snapshot, and is dropped",
            ));
        }
        self.vtables(own, new, &found.new)?;
        self.match_bases(own, &found);
        self.flat_keys(own, new);
        self.check_conditions(own, &found);
        Ok(())
    }

    fn numeric(schema: &'a Schema, fields: &Fields<'a>, field: &Field<'a>) -> Option<Numeric<'a>> {
        match field.declaration {
            Declaration::Member(member) => {
                Numeric::of(schema, member.ty).filter(|_| member.when.is_none())
            }
            Declaration::Bits(bits) => {
                let sign = if bits.is_signed { "signed" } else { "unsigned" };
                let enumerators = Enumerators::of_bit_field(fields.owner(field), &bits.name);
                Some(Numeric::new(
                    Scalar::of_bit_field(bits)?,
                    enumerators,
                    format!("{sign} : {}", bits.width),
                ))
            }
        }
    }

    fn field(
        &mut self,
        own: &mut Conversion,
        found: &Match<'a>,
        old: &Field<'a>,
        new: &Field<'a>,
    ) -> Outcome<Step> {
        let (offsets, subject) =
            ((old.offset, new.offset), format!("{}{}", found.class, label(new)));
        let is_users = !is_library(found.new.owner(new));
        if old.name() != new.name() {
            let was = format_args!("is `{}` in the snapshot", printable(old.name()));
            own.changes.push(Change::new(ChangeKind::Renamed, subject.clone(), was));
        }
        let converted = |own: &mut Conversion, theirs: &str, ours: &str| {
            let how = format_args!("is converted from `{theirs}` to `{ours}`");
            own.changes.push(Change::new(ChangeKind::Converted, subject.clone(), how));
        };
        let Some((theirs, ours)) = old.member().zip(new.member()) else {
            let both = Self::numeric(self.old, &found.old, old)
                .zip(Self::numeric(self.new, &found.new, new));
            // The first release has not said whether a bit-field is an enum.
            let is_apt = |(a, b): &(Numeric, Numeric)| {
                a.enumerators.is_some() == b.enumerators.is_some()
                    || (old.member().or(new.member()).is_none() && a.enumerators.is_none())
            };
            let (theirs, ours) = both.filter(is_apt).ok_or_else(|| {
                Problem::new(format!("has `{}` as a bit-field, and as another kind of value on the other side; {BY_HAND}", printable(new.name())))
            })?;
            if theirs.name != ours.name {
                converted(own, &theirs.name, &ours.name);
            }
            let name = Some((found.class.as_str(), new.name()));
            return self.number_step(own, offsets, [theirs, ours], name);
        };
        let (had, has) = (self.old.name(theirs.ty), self.new.name(ours.ty));
        if is_users && !self.names.are_same(&had, &has) && !has.ends_with("(unnamed)") {
            converted(own, &had, &has);
        }
        let member = self.part(own, &label(new), Some(theirs.ty), ours.ty);
        let mut len = self.old[theirs.ty].size;
        if let (&Kind::Elements { element, capacity: 0 }, &Kind::Elements { element: to, .. }) =
            (&self.old[theirs.ty].kind, &self.new[ours.ty].kind)
        {
            own.tail =
                Some([(old.offset, self.old[element].size), (new.offset, self.new[to].size)]);
            len = usize::MAX;
        }
        if [theirs, ours].iter().all(|own| own.when.is_none() && own.count.is_none()) {
            return Ok(Step::new(offsets, len, Action::Part(member)));
        }
        let (old, new) = (Some(conditions(theirs)), conditions(ours));
        let dependent = Dependent { old, new, member, is_checked: Cell::new(true) };
        Ok(Step::new(offsets, len, Action::Dependent(Rc::new(dependent))))
    }

    pub fn vtables(&mut self, own: &mut Conversion, new: TypeId, fields: &Fields) -> Outcome {
        if fields.vtables.is_empty() {
            return Ok(());
        }
        let offsets = Vec::from_iter(fields.vtables.iter().copied());
        let found = self.common.program.class(new, &offsets);
        let (id, distances) = found.map_err(|text| Problem { cause: Cause::UnknownClass, text })?;
        let mut classes = self.common.classes.borrow_mut();
        let class = classes.iter().position(|&(ty, _)| ty == new).unwrap_or_else(|| {
            classes.push((new, id));
            classes.len() - 1
        }) as u32;
        let steps = offsets
            .into_iter()
            .zip(distances)
            .map(|(at, distance)| Step::at(at, Action::Vtable { class, distance }));
        own.steps.splice(..0, steps);
        Ok(())
    }

    /// Also notes what else has changed in a class whose fields have not.
    fn match_bases(&self, own: &mut Conversion, found: &Match) {
        let mut free = Vec::from_iter(found.new.parts.iter().skip(1));
        for old in found.old.parts.iter().skip(1) {
            let is_it = |new: &&crate::migrate::fields::Part| {
                self.names.correspond(&self.old[old.ty], &self.new[new.ty])
            };
            if let Some(new) = free.iter().position(is_it).map(|at| free.remove(at)) {
                own.bases.push(Base { from: old.offset, to: new.offset, old: old.ty, new: new.ty });
            }
        }
        let virtuals = |schema: &Schema, fields: &Fields| {
            Vec::from_iter(
                fields.parts.iter().flat_map(|part| schema[part.ty].basic_notes().cloned()),
            )
        };
        if is_library(
            found.new.parts.first().map_or(&self.new[TypeId::ROOT], |own| &self.new[own.ty]),
        ) {
            return;
        }
        let has_moved = |(field, origin): (&Field, &Option<usize>)| {
            origin.is_some_and(|at| found.old.fields[at].offset != field.offset)
        };
        let what = match () {
            _ if virtuals(self.old, &found.old).len() != virtuals(self.new, &found.new).len() => {
                "has other virtual functions"
            }
            _ if own.changes.iter().any(|own| own.subject != found.class) => return,
            _ if !found.origins.is_sorted() => "has its fields in another order",
            _ if own.bases.len() + 1 < found.old.parts.len().max(found.new.parts.len()) => {
                "has other bases"
            }
            _ if found.new.fields.iter().zip(&found.origins).any(has_moved) => return,
            _ if virtuals(self.old, &found.old) != virtuals(self.new, &found.new) => {
                "has other virtual functions"
            }
            _ => return,
        };
        own.changes.push(Change::new(ChangeKind::Converted, found.class.clone(), what));
    }

    /// Spares the check of counts and conditions, if they are the same and read fields that have not changed.
    fn check_conditions(&self, own: &Conversion, found: &Match) {
        let is_steady = |step: &Step| {
            step.from == step.to
                && match &step.action {
                    Action::Part(id) => self.get(*id).keeps_places,
                    Action::Number(number) => number.is_identity(),
                    Action::Dependent(member) => member.old.as_ref().is_some_and(|old| {
                        (old.offset, &old.when, &old.count)
                            == (member.new.offset, &member.new.when, &member.new.count)
                            && self.get(member.member).keeps_places
                    }),
                    _ => false,
                }
        };
        let is_whole = own.dropped.is_empty() && !found.origins.contains(&None);
        if is_whole && own.steps.iter().filter(|step| step.len > 0).all(is_steady) {
            for step in &own.steps {
                if let Action::Dependent(member) = &step.action {
                    member.is_checked.set(false);
                }
            }
        }
    }
}
