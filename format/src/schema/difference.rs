//! Compares a stored type with a program's own, and names the first field that differs.

use super::{
    Description, Kind, Member, Schema, Type, TypeId, declared,
    details::{Closeness, Conflict},
    eigen, elsewhere, printable,
    unmodelled::is_unmodelled,
};
use crate::{Cause, Refusal, Result};
use std::{borrow::Cow, collections::HashSet};

/// Two types that must be the same.
struct Pair {
    stored: TypeId,
    own: TypeId,
    /// The earlier pair that leads here, and by which of its links.
    from: Option<(usize, usize)>,
}

struct Comparison {
    /// In breadth-first order.
    pairs: Vec<Pair>,
    /// The index of one that differs.
    differing: Option<usize>,
    /// The stored types that had no model or are in other terms, each with the program's.
    unmodelled: Vec<(TypeId, TypeId)>,
    likeness: Likeness,
}

/// What is left to tell apart two types that count as the same.
#[derive(Clone, Copy)]
pub struct Likeness {
    /// One of them lacks a detail or a model that the other has, so their fingerprints differ.
    pub lacks_details: bool,
    /// The least of all that they reach.
    pub closeness: Closeness,
}

/// But for the types that they mention.
fn agree(theirs: &Type, ours: &Type) -> bool {
    theirs.unlinked().without_details() == ours.unlinked().without_details()
        && theirs.conflict(ours).is_none()
}

fn compare(stored: (&Schema, TypeId), own: (&Schema, TypeId)) -> Comparison {
    let (mut pairs, mut unmodelled) = (Vec::new(), Vec::new());
    let (mut seen, mut differing) = (HashSet::new(), None);
    let mut likeness = Likeness { lacks_details: false, closeness: Closeness::Same };
    let mut next = vec![Pair { stored: stored.1, own: own.1, from: None }];
    for index in 0.. {
        for mut pair in next.drain(..) {
            let (theirs, ours) = ((stored.0, pair.stored), (own.0, pair.own));
            if is_unmodelled(theirs, ours) || elsewhere::lacks_target(theirs, ours) {
                unmodelled.push((pair.stored, pair.own));
                continue;
            }
            if let Some(form) = declared::form_of(theirs, ours, agree) {
                // Bytes are held to the model. Pointers have been stored as raw ones, and stay so.
                if declared::is_plain(own.0, form) && !declared::has_distance(own.0, pair.own) {
                    unmodelled.push((pair.stored, pair.own));
                }
                (pair.own, likeness.lacks_details) = (form, true);
            }
            // A stored type without details may stand for several of the program's.
            if !seen.insert((pair.stored, pair.own)) {
                continue;
            }
            pairs.push(pair);
        }
        let Some(pair) = pairs.get(index) else { break };
        let [mut theirs, mut ours] = [&stored.0[pair.stored], &own.0[pair.own]].map(Cow::Borrowed);
        if !agree(&theirs, &ours) {
            theirs = Cow::Owned(eigen::in_old_terms(stored.0, pair.stored));
            ours = Cow::Owned(eigen::in_old_terms(own.0, pair.own));
            if !agree(&theirs, &ours) {
                differing = Some(index);
                break;
            }
            unmodelled.push((pair.stored, pair.own));
        }
        likeness.lacks_details |= !theirs.details().eq(ours.details());
        likeness.closeness = likeness.closeness.min(theirs.closeness(&ours));
        let links = theirs.links().into_iter().zip(ours.links()).enumerate();
        next.extend(links.map(|(link, (&stored, &own))| Pair {
            stored,
            own,
            from: Some((index, link)),
        }));
    }
    Comparison { pairs, differing, unmodelled, likeness }
}

/// `own` is in a minimized schema. A stored type that had no model counts as the same, and so does
/// one in the terms of another Eigen.
pub fn is_same(stored: (&Schema, TypeId), own: (&Schema, TypeId)) -> bool {
    likeness(stored, own).is_some()
}

/// `None` unless `is_same`.
pub fn likeness(stored: (&Schema, TypeId), own: (&Schema, TypeId)) -> Option<Likeness> {
    let names = [&stored.0[stored.1], &own.0[own.1]].map(|ty| eigen::old_name(&ty.name));
    let found = (names[0] == names[1]).then(|| compare(stored, own))?;
    found.differing.is_none().then_some(found.likeness)
}

/// For types that are the same, but of which the stored one lacks some models: the description
/// with the program's models in it.
pub fn with_own_models(
    stored: (&Description, TypeId),
    own: (&Schema, TypeId),
) -> Option<Description> {
    let found = compare((&stored.0.schema, stored.1), own);
    (found.differing.is_none() && !found.unmodelled.is_empty())
        .then(|| stored.0.with_models(own.0, &found.unmodelled))
}

/// Like `is_same`, with a refusal that says where they differ.
pub fn check_same(stored: (&Schema, TypeId), own: (&Schema, TypeId)) -> Result {
    let Comparison { pairs, differing: Some(index), .. } = compare(stored, own) else {
        return Ok(());
    };
    let (theirs, ours) = (stored.0.name(stored.1), own.0.name(own.1));
    let own_library = || own.0.extract(&[own.1]).description.schema.library();
    // Some of Eigen's decompositions have other template arguments and fields in each version.
    let mentions_eigen = |name: &str| name.contains("Eigen::");
    if theirs != ours {
        let has_eigen = mentions_eigen(&theirs) && mentions_eigen(&ours);
        let eigen = if has_eigen { ", under the same version of Eigen" } else { "" };
        return Err(Refusal::new(
            Cause::WrongType,
            format!(
                "wrong type: the snapshot holds `{theirs}`, not this program's `{ours}`; name the \
                 type that was snapshotted{eigen}"
            ),
        ));
    }
    if let Some(refusal) = other_machine(&stored.0[pairs[index].stored], &own.0[pairs[index].own]) {
        return Err(refusal);
    }
    if let Some((theirs, ours)) = stored.0.library().zip(own_library()).filter(|(a, b)| a != b) {
        return Err(Refusal::new(
            Cause::Incompatible,
            format!(
                "the snapshot is for another ABI: its standard library is {}, and this program's \
                 is {}; build both programs with one of them",
                theirs.name(),
                ours.name()
            ),
        ));
    }
    let sides = Sides { stored: stored.0, own: own.0 };
    let pair = &pairs[index];
    let (inner, what) = sides.describe(pair.stored, pair.own);
    let has_eigen = stored.0.types.iter().any(|ty| mentions_eigen(&ty.name));
    let eigen = if has_eigen { ", with one version of Eigen and one vector width" } else { "" };
    let has_model = stored.0.types.iter().chain(&own.0.types).any(Type::is_modelled);
    let models = if has_model { ", and include the same HPVM_MODELs in each file" } else { "" };
    Err(Refusal::new(
        Cause::WrongType,
        format!(
            "wrong type: `{ours}` has changed since the snapshot was taken: `{ours}{}` {what}; \
             build both programs from the same definitions and layout flags{eigen}{models}",
            path(own.0, &pairs, index, inner)
        ),
    ))
}

/// Of two types that differ, if they are one built-in type on two kinds of machine.
fn other_machine(theirs: &Type, ours: &Type) -> Option<Refusal> {
    let how = |ty: &Type| match (ty.name.as_str(), &ty.kind) {
        ("char" | "wchar_t", Kind::Byte { is_signed } | Kind::Integer { is_signed }) => {
            Some(format!(
                "{}-bit and {}signed",
                ty.size.saturating_mul(8),
                if *is_signed { "" } else { "un" }
            ))
        }
        (name, Kind::Opaque) if name.ends_with("long double") => Some(match ty.notes.first() {
            Some(note) => printable(note).to_string(),
            None if ty.align == 16 => "in the x87's format".into(),
            None => "as narrow as `double`".into(),
        }),
        _ => None,
    };
    let (there, here) = how(theirs)
        .zip(how(ours))
        .filter(|(there, here)| theirs.name == ours.name && there != here)?;
    let remedy = if ours.name == "char" { "with -fsigned-char" } else { "for one kind of machine" };
    Some(Refusal::new(
        Cause::Incompatible,
        format!(
            "the snapshot is for another ABI: its `{}` is {there}, and this program's is {here}; build both programs {remedy}",
            ours.name
        ),
    ))
}

fn step(name: &str) -> String {
    if name.is_empty() { String::new() } else { format!(".{}", printable(name)) }
}

/// The way from the root to a pair, and then `rest`.
fn path(own: &Schema, pairs: &[Pair], mut index: usize, mut rest: String) -> String {
    while let Some((outer, link)) = pairs[index].from {
        let ty = &own[pairs[outer].own];
        rest = match (ty.members().nth(link), &ty.kind) {
            (Some(member), _) => step(&member.name) + &rest,
            (None, Kind::Pointer { .. } | Kind::Shared { .. }) if rest.starts_with('.') => {
                format!("->{}", &rest[1..])
            }
            _ => format!("[]{rest}"),
        };
        index = outer;
    }
    rest
}

struct Sides<'a> {
    stored: &'a Schema,
    own: &'a Schema,
}

impl Sides<'_> {
    /// The steps to the field inside these types that differs, and how it does.
    fn describe(&self, mut stored: TypeId, mut own: TypeId) -> (String, String) {
        let mut steps = String::new();
        // A change inside a member also moves what follows, so the member is looked into first.
        loop {
            let (theirs, ours) = (self.stored.name(stored), self.own.name(own));
            if theirs != ours {
                return (steps, format!("is `{theirs}` in the snapshot and `{ours}` here"));
            }
            let (theirs, ours) = (&self.stored[stored], &self.own[own]);
            if let (Kind::Array { element: a, .. }, Kind::Array { element: b, .. }) =
                (&theirs.kind, &ours.kind)
            {
                (stored, own, steps) = (*a, *b, steps + "[]");
                continue;
            }
            let differs = |(a, b): &(&Member, &Member)| {
                (&a.name, a.offset, a.relation, &a.count, &a.when)
                    != (&b.name, b.offset, b.relation, &b.count, &b.when)
                    || self.differ_at_a_glance(a.ty, b.ty)
            };
            let Some((a, b)) = theirs.members().zip(ours.members()).find(differs) else {
                let (inner, what) = other_difference(theirs, ours);
                return (steps + &inner, what);
            };
            let has = |ty: &Type, name: &str| ty.members().any(|member| member.name == name);
            let (name, what) = match (has(theirs, &b.name), has(ours, &a.name)) {
                (false, false) => {
                    (b, format!("is called `{}` in the snapshot", printable(&a.name)))
                }
                (false, true) => (b, NEW.into()),
                (true, false) => (a, GONE.into()),
                _ if a.name != b.name => (b, "is at another place in the snapshot".into()),
                _ if self.differ_at_a_glance(a.ty, b.ty) => {
                    (stored, own, steps) = (a.ty, b.ty, steps + &step(&b.name));
                    continue;
                }
                _ if a.offset != b.offset => {
                    (b, format!("is at offset {} in the snapshot and {} here", a.offset, b.offset))
                }
                _ if !self.stored[a.ty].basic_notes().eq(self.own[b.ty].basic_notes()) => {
                    (b, other_difference(&self.stored[a.ty], &self.own[b.ty]).1)
                }
                _ => (b, ANNOTATED.into()),
            };
            return (steps + &step(&name.name), what);
        }
    }

    fn differ_at_a_glance(&self, stored: TypeId, own: TypeId) -> bool {
        let (theirs, ours) = (&self.stored[stored], &self.own[own]);
        (theirs.size, theirs.align) != (ours.size, ours.align)
            || self.stored.name(stored) != self.own.name(own)
    }
}

const NEW: &str = "is not in the snapshot";
const GONE: &str = "is in the snapshot, but not in this program";
const ANNOTATED: &str = "has other annotations in the snapshot";

fn first_difference([theirs, ours]: [Vec<&str>; 2]) -> String {
    let shared = theirs.iter().zip(&ours).take_while(|(a, b)| a == b).count();
    let next = |list: &[&str]| {
        list.get(shared).map_or("nothing more".into(), |item| format!("`{}`", printable(item)))
    };
    format!("{} in the snapshot and {} here", next(&theirs), next(&ours))
}

/// Of two types whose members agree as far as both have any.
fn other_difference(theirs: &Type, ours: &Type) -> (String, String) {
    let shared = theirs.members().count().min(ours.members().count());
    let extra = |ty: &Type, what: &str| {
        ty.members().nth(shared).map(|member| (step(&member.name), what.into()))
    };
    if let Some(found) = extra(ours, NEW).or_else(|| extra(theirs, GONE)) {
        return found;
    }
    if let (Kind::Record(a), Kind::Record(b)) = (&theirs.kind, &ours.kind)
        && let Some(field) = (b.bit_fields.iter().find(|field| !a.bit_fields.contains(field)))
            .or_else(|| a.bit_fields.iter().find(|field| !b.bit_fields.contains(field)))
    {
        return (step(&field.name), "is a bit-field that differs in the snapshot".into());
    }
    if let Some(Conflict { key, theirs, ours }) = theirs.conflict(ours) {
        if key == super::details::REUSES {
            return (String::new(), "uses a field's old name for another field on one side".into());
        }
        let field = if key.starts_with('.') { printable(key) } else { String::new() };
        let lists = [theirs, ours].map(|text| text.split(", ").collect());
        let verb = if key == "name" { "is" } else { "has" };
        return (field, format!("{verb} {}", first_difference(lists)));
    }
    let what = match (&theirs.kind, &ours.kind) {
        _ if !theirs.basic_notes().eq(ours.basic_notes()) => {
            let lists = [theirs, ours].map(|ty| ty.basic_notes().map(String::as_str).collect());
            format!("declares {}", first_difference(lists))
        }
        _ if (theirs.size, theirs.align) != (ours.size, ours.align) => format!(
            "has size {} and alignment {} in the snapshot, and {} and {} here",
            theirs.size, theirs.align, ours.size, ours.align
        ),
        (Kind::Pointer { .. }, _) | (_, Kind::Pointer { .. }) => ANNOTATED.into(),
        _ => "is defined differently in the snapshot".into(),
    };
    (String::new(), what)
}
