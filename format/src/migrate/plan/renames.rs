//! Refuses the changes that would drop a value which may only have moved.

use super::planner::{BY_HAND, Outcome, Planner};
use crate::{
    migrate::{
        conversion::Problem,
        fields::Fields,
        pairing::{self, Side},
    },
    schema::{Member, printable},
    value::is_library,
};
use std::collections::HashSet;

fn quoted<'a>(names: impl Iterator<Item = &'a str>) -> String {
    const MOST: usize = 8;
    let all = Vec::from_iter(names.map(|name| format!("`{}`", printable(name))));
    all[..all.len().min(MOST)].join(", ") + if all.len() > MOST { " and more" } else { "" }
}

/// A field that is lost while another is gained may have been renamed.
pub fn check_no_rename(old: &Side, new: &Side, origins: &[Option<usize>]) -> Outcome {
    let mut is_lost = vec![true; old.items.len()];
    origins.iter().flatten().for_each(|&at| is_lost[at] = false);
    let lost =
        old.items.iter().zip(is_lost).filter(|(item, is_lost)| *is_lost && !new.has_dropped(item));
    let gained = new
        .items
        .iter()
        .zip(origins)
        .filter(|(item, origin)| origin.is_none() && !old.has_dropped(item));
    let name = |item: &pairing::Item<'_>| {
        if item.name.is_empty() { "(a library's base)".to_owned() } else { item.name.into() }
    };
    let (lost, gained) = (
        Vec::from_iter(lost.map(|own| name(own.0))),
        Vec::from_iter(gained.map(|own| name(own.0))),
    );
    let (Some(first), Some(other)) = (lost.first(), gained.first()) else { return Ok(()) };
    let unmatched = new.items.iter().filter(|item| gained.iter().any(|name| name == item.name));
    let unmatched = quoted(unmatched.flat_map(|item| item.former_names.iter().copied()));
    let hint = if unmatched.is_empty() {
        unmatched
    } else {
        format!(" (the snapshot has no {unmatched} either)")
    };
    let [lost, gained] = [&lost, &gained].map(|all| quoted(all.iter().map(String::as_str)));
    Err(Problem::new(format!(
        "has lost {lost} and gained {gained}{hint}, which may be a rename; if it is, mark `{other}` HPVM_WAS({first}), \
         and otherwise mark the class HPVM_DROPPED({first})",
        first = printable(first),
        other = printable(other)
    )))
}

/// The names that only the first has, and that the second does not say have gone.
fn only_in<'a>(own: &Side<'a>, other: &Side<'a>) -> HashSet<&'a str> {
    let known = other.items.iter().flat_map(|item| item.former_names.iter().chain([&item.name]));
    let known = HashSet::<&str>::from_iter(known.copied());
    let is_left = |item: &&pairing::Item| {
        !item.name.is_empty() && !known.contains(item.name) && !other.has_dropped(item)
    };
    own.items.iter().filter(is_left).map(|item| item.name).collect()
}

impl Planner<'_> {
    /// A field that a class loses while one of its members gains it, or the other way round, may have moved.
    pub fn check_no_move(
        &mut self,
        theirs: &Fields,
        ours: &Fields,
        origins: &[Option<usize>],
    ) -> Outcome {
        let (old, new) = (theirs.side(), ours.side());
        let (lost, gained) = (only_in(&old, &new), only_in(&new, &old));
        let pairs = ours.fields.iter().zip(origins).filter(|_| lost.len() + gained.len() > 0);
        for (field, origin) in pairs {
            let members = origin.and_then(|at| theirs.fields[at].member()).zip(field.member());
            let members = members.filter(|(_, ours)| !is_library(&self.new[ours.ty]));
            let inner = |(theirs, ours): (&Member, &Member)| {
                Some((
                    Fields::of(self.old, theirs.ty)?.side(),
                    Fields::of(self.new, ours.ty)?.side(),
                ))
            };
            let Some((had, has)) = members.and_then(inner) else { continue };
            self.spend(had.items.len() + has.items.len())?;
            let (inwards, outwards) = (only_in(&has, &had), only_in(&had, &has));
            let moved = lost.intersection(&inwards).chain(gained.intersection(&outwards)).min();
            if let Some(name) = moved.map(|name| printable(name)) {
                return Err(Problem::new(format!(
                    "has `{name}` on one side and `{}.{name}` on the other; if they are unrelated, mark the class that has \
                     lost it HPVM_DROPPED({name}); if it has moved, {BY_HAND}",
                    printable(field.name())
                )));
            }
        }
        Ok(())
    }
}
