//! Pairs the fields, or the enumerators, of a stored type with those of the reader's.

use std::collections::{BTreeSet, HashMap};

/// A field or an enumerator.
pub struct Item<'a> {
    /// Empty for a library's base or inner field. Those are paired in their order.
    pub name: &'a str,
    /// The simple name of the class that declares it.
    pub owner: String,
    /// What the type says that it has been called.
    pub former_names: Vec<&'a str>,
}

pub struct Side<'a> {
    pub items: Vec<Item<'a>>,
    /// The names of items, and of whole bases, that it says have gone for good.
    pub dropped: BTreeSet<&'a str>,
}

/// One side says that `new` was `old`. The other has both and says nothing, or else the `rival` was `old` too.
pub struct Ambiguity<'a> {
    pub new: &'a str,
    pub old: &'a str,
    pub rival: Option<&'a str>,
}

impl Side<'_> {
    pub fn has_dropped(&self, item: &Item) -> bool {
        self.dropped.contains(item.name) || self.dropped.contains(item.owner.as_str())
    }

    fn by_name(&self) -> HashMap<&str, Vec<usize>> {
        let mut all = HashMap::<_, Vec<_>>::new();
        self.items
            .iter()
            .enumerate()
            .for_each(|(at, own)| all.entry(own.name).or_default().push(at));
        all
    }
}

/// Pairs the items of `later` that have been renamed since `earlier`. The lists have each side's partners.
fn follow_renames<'a>(
    (earlier, earlier_partners): (&Side<'a>, &mut [Option<usize>]),
    (later, later_partners): (&Side<'a>, &mut [Option<usize>]),
) -> Result<(), Ambiguity<'a>> {
    let (by_name, mut renamed) = (earlier.by_name(), Vec::<(&Item, &str)>::new());
    let called = |name: &str| by_name.get(name).into_iter().flatten().copied();
    for (index, item) in later.items.iter().enumerate() {
        // The other side may have seen that rename already, and have used the old name again.
        let is_news = |old: &str| {
            let mut own =
                item.former_names.iter().chain([&item.name]).flat_map(|name| called(name));
            !own.any(|at| earlier.items[at].former_names.contains(&old))
        };
        let candidates = item.former_names.iter().filter(|old| is_news(old));
        let free =
            candidates.flat_map(|old| called(old)).filter(|&at| earlier_partners[at].is_none());
        let found = free.min_by_key(|&at| earlier.items[at].owner != item.owner);
        if let Some(at) = found.filter(|_| later_partners[index].is_none()) {
            (earlier_partners[at], later_partners[index]) = (Some(index), Some(at));
            renamed.push((item, earlier.items[at].name));
        } else if let Some(&(rival, old)) = item
            .former_names
            .iter()
            .filter(|old| later_partners[index].is_none() && is_news(old))
            .flat_map(|old| called(old))
            .find_map(|at| Some((&later.items[earlier_partners[at]?], earlier.items[at].name)))
            .as_ref()
            .filter(|(rival, _)| rival.owner == item.owner)
        {
            return Err(Ambiguity { new: item.name, old, rival: Some(rival.name) });
        }
    }
    for (item, old) in renamed {
        let is_rival =
            |at: usize| earlier_partners[at].is_none() && earlier.items[at].owner == item.owner;
        if called(item.name).any(is_rival) && !later.dropped.contains(item.name) {
            return Err(Ambiguity { new: item.name, old, rival: None });
        }
    }
    Ok(())
}

/// Gives, for each of the new items, the old one that it is.
pub fn pair<'a>(old: &Side<'a>, new: &Side<'a>) -> Result<Vec<Option<usize>>, Ambiguity<'a>> {
    let (mut heirs, mut origins) = (vec![None; old.items.len()], vec![None; new.items.len()]);
    follow_renames((old, &mut heirs), (new, &mut origins))?;
    follow_renames((new, &mut origins), (old, &mut heirs))?;
    let (theirs, ours) = (old.by_name(), new.by_name());
    for (name, news) in ours {
        // One side has dropped the other's item of this name, and has used the name again.
        if old.dropped.contains(name) != new.dropped.contains(name) {
            continue;
        }
        let free = |all: &[usize], partners: &[Option<usize>]| {
            Vec::from_iter(all.iter().copied().filter(|&at| partners[at].is_none()))
        };
        let mut olds = free(theirs.get(name).map_or(&[], Vec::as_slice), &heirs);
        let mut left = Vec::new();
        // A base and its derived class may each have a field of one name.
        for index in free(&news, &origins) {
            match olds.iter().position(|&at| old.items[at].owner == new.items[index].owner) {
                Some(found) => origins[index] = Some(olds.remove(found)),
                None => left.push(index),
            }
        }
        if left.len() == olds.len() {
            left.into_iter().zip(olds).for_each(|(index, at)| origins[index] = Some(at));
        }
    }
    Ok(origins)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `b<a` is a `b` that was `a`, and `-a` says that `a` is dropped.
    fn side(text: &str) -> Side<'_> {
        let (dropped, items): (Vec<_>, Vec<_>) =
            text.split(' ').partition(|own| own.starts_with('-'));
        let items = items.into_iter().map(|own| {
            let mut names = own.split('<');
            Item { name: names.next().unwrap(), owner: "T".into(), former_names: names.collect() }
        });
        Side { items: items.collect(), dropped: dropped.into_iter().map(|own| &own[1..]).collect() }
    }

    fn origins(old: &str, new: &str) -> Option<String> {
        let shown = |origin: Option<usize>| origin.map_or('-', |at| (b'0' + at as u8).into());
        Some(pair(&side(old), &side(new)).ok()?.into_iter().map(shown).collect())
    }

    #[test]
    fn renames_are_followed_both_ways_and_only_once() {
        for (old, new, expected) in [
            ("a b", "b c a", "1-0"),
            ("a b", "b c<a", "10"),
            ("b c<a", "a b", "10"),
            ("a", "b<a a", "0-"),
            ("b<a a", "a b<a c", "10-"),
            ("a b<a", "c<a<b a", "10"),
            ("a b", "a<b b<a", "10"),
            ("b<a", "c<b", "0"),
            ("a b", "b<a -b", "0"),
            ("a b", "a b -a", "-1"),
            ("a b -a", "a b", "-1"),
            ("a -a", "b a -a", "-0"),
        ] {
            assert_eq!(origins(old, new).as_deref(), Some(expected), "{old} to {new}");
        }
    }

    #[test]
    fn a_rename_is_ambiguous_if_both_names_are_stored() {
        assert_eq!([origins("a b", "b<a"), origins("b<a", "a b")], [None, None]);
        assert_eq!(origins("a", "b<a c<a"), None);
    }
}
