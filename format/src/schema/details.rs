//! The notes that the first release did not write, so that either side of a comparison may lack them.
//!
//! A *detail* is something more that two programs must agree on, such as the enumerators of a
//! bit-field. A `Definition` only tells apart the types that nothing else does.

use super::{Schema, Type, TypeId, eigen::old_name};
use std::collections::{HashMap, HashSet};

const DETAIL: char = '+';
const DEFINITION: char = '@';
/// The key of the detail that lists the fields whose names have meant something else.
pub(super) const REUSES: &str = "reuses";

/// The note for a detail. `key` has no `: `, and `text` is a list whose items end with `, `.
pub fn detail(key: &str, text: &str) -> String {
    format!("{DETAIL}{key}: {text}")
}

/// Where a type is defined whose name is not its own throughout a program, and how.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Definition<'a> {
    /// Of its source text, and of the internal functions and variables that it uses.
    pub digest: &'a str,
    /// The names of its file and its function.
    pub place: &'a str,
}

/// How sure it is that two types that are alike come from one definition, the surest last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Closeness {
    Apart,
    /// Only one of them says.
    Unknown,
    /// It has been either edited or moved.
    Near,
    Same,
}

impl Definition<'_> {
    pub fn note(self) -> String {
        format!("{DEFINITION}{} {}", self.digest, self.place)
    }
}

/// A detail that two types both have, and differ in. Either may lack that of reused names.
pub(super) struct Conflict<'a> {
    pub key: &'a str,
    pub theirs: &'a str,
    pub ours: &'a str,
}

impl Type {
    /// Those that every release writes.
    pub fn basic_notes(&self) -> impl Iterator<Item = &String> {
        self.notes.iter().filter(|note| !note.starts_with([DETAIL, DEFINITION]))
    }

    /// Each has a key and a text.
    pub fn details(&self) -> impl Iterator<Item = (&str, &str)> {
        self.notes.iter().filter_map(|note| note.strip_prefix(DETAIL)?.split_once(": "))
    }

    pub fn detail(&self, key: &str) -> Option<&str> {
        self.details().find(|own| own.0 == key).map(|(_, text)| text)
    }

    /// Of an enum, each as `NAME = VALUE`. A negative value is given as the bits of the whole enum.
    pub fn enumerators(&self) -> impl Iterator<Item = &str> {
        let in_template = self.detail("values").into_iter().flat_map(|all| all.split(", "));
        self.basic_notes().map(String::as_str).chain(in_template)
    }

    /// The same for a record's bit-field, if that is known to be an enum.
    pub fn enumerators_of(&self, bit_field: &str) -> impl Iterator<Item = &str> + use<'_> {
        self.detail(&format!(".{bit_field}")).into_iter().flat_map(|all| all.split(", "))
    }

    pub fn definition(&self) -> Option<Definition<'_>> {
        let note = self.notes.iter().find_map(|note| note.strip_prefix(DEFINITION))?;
        note.split_once(' ').map(|(digest, place)| Definition { digest, place })
    }

    pub fn closeness(&self, other: &Self) -> Closeness {
        match (self.definition(), other.definition()) {
            (a, b) if a == b => Closeness::Same,
            (Some(a), Some(b)) if a.place == b.place || a.digest == b.digest => Closeness::Near,
            (Some(_), Some(_)) => Closeness::Apart,
            _ => Closeness::Unknown,
        }
    }

    /// As the first release has described it.
    pub(super) fn without_details(mut self) -> Self {
        self.notes.retain(|note| !note.starts_with([DETAIL, DEFINITION]));
        self
    }

    pub(super) fn conflict<'a>(&'a self, own: &'a Self) -> Option<Conflict<'a>> {
        let [theirs, ours] = [self, own].map(|ty| ty.detail(REUSES).unwrap_or_default());
        if theirs != ours {
            return Some(Conflict { key: REUSES, theirs, ours });
        }
        let own: HashMap<_, _> = own.details().collect();
        self.details().find_map(|(key, theirs)| {
            let ours = *own.get(key)?;
            (old_name(theirs) != old_name(ours)).then_some(Conflict { key, theirs, ours })
        })
    }
}

impl Schema {
    /// `None` if no type has a definition.
    pub(super) fn without_definitions(&self) -> Option<Self> {
        self.types.iter().find_map(Type::definition)?;
        let mut types = self.types.clone();
        types.iter_mut().for_each(|ty| ty.notes.retain(|note| !note.starts_with(DEFINITION)));
        Some(Self { types })
    }

    /// One process may hold code that two releases have generated, and a type must not be two for
    /// that. So one without details gets those of its like, if they all have the same. What `root`
    /// reaches keeps its fingerprint, and there the others lose theirs.
    pub fn share_details(&mut self, root: TypeId) {
        let is_shared = |ty: &Type| ty.definition().is_none_or(|own| own.place.is_empty());
        let has_more = |ty: &Type| ty.basic_notes().count() < ty.notes.len();
        if !self.types.iter().any(|ty| has_more(ty) && is_shared(ty)) {
            return;
        }
        let (_, likes) = self.without_details().minimized();
        let mut chosen: HashMap<TypeId, Option<Vec<String>>> = HashMap::new();
        for (ty, &like) in self.types.iter().zip(&likes) {
            if has_more(ty) && is_shared(ty) {
                let known = chosen.entry(like).or_insert_with(|| Some(ty.notes.clone()));
                known.take_if(|notes| *notes != ty.notes);
            }
        }
        let kept: HashSet<_> = self.extract(&[root]).origins.into_iter().collect();
        for &id in kept.iter().filter(|&&id| !has_more(&self[id])) {
            if let Some(Some(notes)) = chosen.get_mut(&likes[id.index()]) {
                notes.clone_from(&self[id].notes);
            }
        }
        for id in self.ids().filter(|id| !kept.contains(id)) {
            if let Some(Some(notes)) =
                chosen.get(&likes[id.index()]).filter(|_| is_shared(&self[id]))
            {
                self.types[id.index()].notes.clone_from(notes);
            }
        }
    }

    /// As the first release has described these types. Each keeps its id.
    pub fn without_details(&self) -> Self {
        Self { types: self.types.iter().cloned().map(Type::without_details).collect() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::schema::{
        Kind, Member, Record, Relation, check_same, class_id, fingerprint, likeness,
    };

    /// A record with one field for each list of notes.
    fn record(fields: &[&[&str]]) -> Schema {
        let ty = |name: &str, kind, notes: &[&str]| {
            let notes = notes.iter().map(|&note| note.into()).collect();
            Type { name: name.into(), size: 4, align: 4, kind, notes }
        };
        let members = (0..fields.len()).map(|index| Member {
            name: format!("field{index}"),
            offset: 4 * index,
            ty: TypeId(index as u32 + 1),
            relation: Relation::Field,
            count: None,
            when: None,
        });
        let root = Kind::Record(Record { members: members.collect(), ..Record::default() });
        let parts = fields.iter().map(|notes| ty("Part", Kind::Opaque, notes));
        Schema { types: [ty("Root", root, &[])].into_iter().chain(parts).collect() }.minimized().0
    }

    const FIRST: &[&str] = &["+values: a = 0, b = 1"];
    const SECOND: &[&str] = &["+values: a = 0, c = 1"];

    #[test]
    fn a_detail_counts_only_where_both_sides_have_it() {
        let (old, new) = (record(&[&[], &[]]), record(&[FIRST, SECOND]));
        for (stored, own) in [(&old, &new), (&new, &old)] {
            let found = likeness((stored, TypeId::ROOT), (own, TypeId::ROOT)).unwrap();
            assert!(found.lacks_details);
        }
        let changed = record(&[FIRST, FIRST]);
        let refusal = check_same((&new, TypeId::ROOT), (&changed, TypeId::ROOT)).unwrap_err();
        let expected = "`Root.field1` has `c = 1` in the snapshot and `b = 1` here";
        assert!(refusal.to_string().contains(expected), "{refusal}");
    }

    #[test]
    fn a_definition_is_in_a_class_id_and_in_no_fingerprint() {
        let (plain, twins) = (record(&[&[], &[]]), record(&[&["@1 a.cc"], &["@2 b.cc"]]));
        assert_eq!(fingerprint(&plain, TypeId::ROOT), fingerprint(&twins, TypeId::ROOT));
        assert_eq!(class_id(&plain, TypeId(1)), fingerprint(&twins, TypeId(1)));
        assert_ne!(class_id(&twins, TypeId(1)), class_id(&twins, TypeId(2)));
    }

    #[test]
    fn details_are_shared_only_if_they_are_unanimous() {
        let shared = |mut schema: Schema| {
            schema.share_details(TypeId(1));
            schema.minimized().0
        };
        assert_eq!(shared(record(&[FIRST, &[]])), record(&[FIRST, FIRST]));
        assert_eq!(shared(record(&[&[], FIRST])), record(&[&[], &[]]));
        for apart in [record(&[&[], FIRST, SECOND]), record(&[&[], &["@1 a.cc"]])] {
            assert_eq!(shared(apart.clone()), apart);
        }
    }
}
