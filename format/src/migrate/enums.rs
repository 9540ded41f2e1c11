//! Matches an enum's values by their names.

use super::pairing::{self, Ambiguity, Item, Side};
use crate::schema::{History, Type, printable};
use std::collections::{BTreeMap, BTreeSet};

/// The named values of an enum, or of a pointer to a data member.
pub struct Enumerators<'a> {
    names: Side<'a>,
    values: Vec<i128>,
}

/// What becomes of each stored value.
pub struct Renumbering {
    /// In the order of the old values. An error goes on from "is".
    named: Vec<(i128, Result<i128, String>)>,
    /// The values that have the same name on both sides.
    kept: Vec<i128>,
    taken: BTreeSet<i128>,
}

impl<'a> Enumerators<'a> {
    /// Each item is a name, the `separator` and a value. The history of `ty` has a `prefix` before the names.
    fn read(
        items: impl Iterator<Item = &'a str>,
        separator: &str,
        (ty, prefix): (&'a Type, &str),
    ) -> Self {
        let (mut former, mut dropped) = (BTreeMap::<_, Vec<_>>::new(), BTreeSet::new());
        for statement in ty.history() {
            match statement {
                History::Member { new, old } => {
                    former.entry(new.strip_prefix(prefix)).or_default().push(old)
                }
                History::Dropped(old) => dropped.extend(old.strip_prefix(prefix)),
                History::Type { .. } => {}
            }
        }
        let named = items.filter_map(|item| {
            let (name, value) = item.split_once(separator)?;
            let former_names = former.remove(&Some(name)).unwrap_or_default();
            Some((Item { name, owner: String::new(), former_names }, value.parse::<i128>().ok()?))
        });
        let (items, values) = named.unzip();
        Self { names: Side { items, dropped }, values }
    }

    /// It is empty if the schema does not list them.
    pub fn of_enum(ty: &'a Type) -> Self {
        Self::read(ty.enumerators(), " = ", (ty, ""))
    }

    /// `None` unless the record's bit-field `name` is known to be an enum.
    pub fn of_bit_field(record: &'a Type, name: &str) -> Option<Self> {
        let items = record.enumerators_of(name);
        Some(Self::read(items, " = ", (record, &format!("{name}.")))).filter(|own| !own.is_empty())
    }

    /// Its values are the fields' offsets, and -1 for null.
    pub fn of_member_pointer(ty: &'a Type) -> Option<Self> {
        let items = ty.detail("members")?.split(", ").chain(["nullptr at -1"]);
        Some(Self::read(items, " at ", (ty, "")))
    }

    pub fn len(&self) -> usize {
        self.values.len()
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// For a signed field of so many bits. The schema gives a negative value as the bits of the whole enum.
    pub fn signed(mut self, width: u32) -> Self {
        for value in &mut self.values {
            let wraps = [8, 16, 32, 64]
                .into_iter()
                .filter(|&bits| bits >= width)
                .map(|bits| 1_i128 << bits);
            let mut negative = wraps.map(|wrap| value.saturating_sub(wrap));
            *value = negative.find(|own| (-1 << (width - 1)..0).contains(own)).unwrap_or(*value);
        }
        self
    }
}

impl Renumbering {
    /// `None` if both have the same names for the same values.
    pub fn new<'a>(
        old: &Enumerators<'a>,
        new: &Enumerators<'a>,
    ) -> Result<Option<Self>, Ambiguity<'a>> {
        let mut targets = vec![None; old.values.len()];
        for (origin, &value) in pairing::pair(&old.names, &new.names)?.into_iter().zip(&new.values)
        {
            origin.into_iter().for_each(|at| targets[at] = Some(value));
        }
        // Several may have become one.
        let mut heirs = BTreeMap::new();
        for (item, &value) in new.names.items.iter().zip(&new.values) {
            heirs.extend(item.former_names.iter().map(|&name| (name, value)));
        }
        for (target, item) in targets.iter_mut().zip(&old.names.items) {
            *target = target.or(heirs.get(item.name).copied());
        }
        let keeps = |at: &usize| targets[*at] == Some(old.values[*at]);
        let kept: Vec<_> = (0..targets.len()).filter(keeps).map(|at| old.values[at]).collect();
        if kept.len() == old.values.len().max(new.values.len()) {
            return Ok(None);
        }
        let mut aliases = BTreeMap::<_, Vec<_>>::new();
        (0..targets.len()).for_each(|at| aliases.entry(old.values[at]).or_default().push(at));
        let name = |at: usize| printable(old.names.items[at].name);
        let outcome = |all: &[usize]| {
            let mut found = Vec::from_iter(all.iter().filter_map(|&at| Some((at, targets[at]?))));
            found.sort_by_key(|&(at, _)| new.names.has_dropped(&old.names.items[at]));
            let &(first, value) = found.first().ok_or_else(|| {
                format!(
                    "`{0}`, which this program does not have; add it again, or mark the one that has \
                     taken its place HPVM_WAS({0})",
                    name(all[0])
                )
            })?;
            let is_rival = |&&(at, other): &&(usize, i128)| {
                other != value && !new.names.has_dropped(&old.names.items[at])
            };
            found.iter().find(is_rival).map_or(Ok(value), |&(second, _)| {
                Err(format!(
                    "both `{}` and `{}`, which now differ; name the one that does not count in an \
                     HPVM_DROPPED on the enum",
                    name(first),
                    name(second)
                ))
            })
        };
        let named = aliases.into_iter().map(|(value, all)| (value, outcome(&all))).collect();
        Ok(Some(Self { named, kept, taken: new.values.iter().copied().collect() }))
    }

    /// Whether a value that has a name gets another.
    pub fn moves_values(&self) -> bool {
        self.named.iter().any(|(old, new)| new.as_ref().is_ok_and(|new| new != old))
    }

    /// Whether two values become one.
    pub fn merges_values(&self) -> bool {
        let all = self.named.iter().filter_map(|(_, new)| new.as_ref().ok());
        BTreeSet::from_iter(all.clone()).len() < all.count()
    }

    /// An error goes on from "is".
    #[inline]
    pub fn apply(&self, value: i128) -> Result<i128, &str> {
        match self.named.binary_search_by_key(&value, |own| own.0) {
            Ok(index) => self.named[index].1.as_ref().copied().map_err(String::as_str),
            Err(_) => self.apply_to_flags(value),
        }
    }

    /// A value without a name stays if it is a combination of those that stay, and has got no name.
    #[cold]
    fn apply_to_flags(&self, value: i128) -> Result<i128, &str> {
        let parts = self.kept.iter().filter(|&&flag| flag & value == flag);
        if parts.fold(0, |all, flag| all | flag) == value && !self.taken.contains(&value) {
            return Ok(value);
        }
        Err(
            "no enumerator, and may mean something else among the new ones; leave that enum as it was",
        )
    }
}
