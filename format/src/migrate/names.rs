//! Decides whether a stored type's name and the reader's stand for one type.

use crate::schema::{History, Schema, Type, old_name};
use std::{
    cell::RefCell,
    collections::{BTreeSet, HashMap},
    rc::Rc,
};

/// Of one name, however its namespaces and classes have been renamed.
const MAX_FORMER_NAMES: usize = 256;
const MAX_STATEMENTS: usize = 4096;
const UNNAMED: &str = "(unnamed)";

/// The renames that one schema states.
struct Renames {
    statements: Vec<(String, String)>,
    known: RefCell<HashMap<String, Rc<BTreeSet<String>>>>,
}

pub struct Names {
    old: Renames,
    new: Renames,
}

/// Whether it names a built-in type of numbers.
pub fn is_number(name: &str) -> bool {
    const WORDS: [&str; 14] = [
        "signed",
        "unsigned",
        "char",
        "short",
        "int",
        "long",
        "bool",
        "float",
        "double",
        "char8_t",
        "__int128",
        "_Float16",
        "__bf16",
        "__float128",
    ];
    name.split(' ').all(|word| WORDS.contains(&word) || word.starts_with("_BitInt("))
}

/// The name without its template arguments, and those.
pub fn split(name: &str) -> (String, Vec<&str>) {
    let (mut bare, mut arguments) = (String::new(), Vec::new());
    let (mut depth, mut parentheses, mut start) = (0_usize, 0_usize, 0);
    for (at, letter) in name.char_indices() {
        match (letter, depth) {
            ('<', 0) => (depth, start) = (1, at + 1),
            (_, 0) => bare.push(letter),
            ('<', _) => depth += 1,
            ('(', _) => parentheses += 1,
            (')', _) => parentheses = parentheses.saturating_sub(1),
            ('>' | ',', 1) if letter == '>' || parentheses == 0 => {
                arguments.push(&name[start..at]);
                (depth, start) = (usize::from(letter == ','), at + 1);
            }
            ('>', _) => depth -= 1,
            _ => {}
        }
    }
    (bare, arguments)
}

/// What precedes the first template argument.
pub fn template(ty: &Type) -> &str {
    ty.name.split('<').next().unwrap_or_default()
}

/// Without its scopes and template arguments.
pub fn simple(name: &str) -> String {
    split(name).0.rsplit("::").next().unwrap_or_default().into()
}

fn is_in_name(letter: char) -> bool {
    letter.is_alphanumeric() || ['_', ':', '$'].contains(&letter)
}

/// What `old` may stand for, where it is written on `new`.
fn in_each_scope<'a>(new: &'a str, old: &'a str) -> impl Iterator<Item = String> {
    let scopes = new.rmatch_indices("::").map(|(at, _)| &new[..at + 2]);
    let scopes = scopes.filter(|_| !old.starts_with("::")).chain([""]);
    scopes.map(|scope| format!("{scope}{}", old.trim_start_matches("::")))
}

impl Renames {
    fn of(schema: &Schema) -> Self {
        let all = schema.types.iter().flat_map(Type::history).filter_map(|own| match own {
            History::Type { new, old } => Some((new.to_owned(), old.to_owned())),
            _ => None,
        });
        let statements = BTreeSet::from_iter(all).into_iter().take(MAX_STATEMENTS).collect();
        Self { statements, known: RefCell::default() }
    }

    /// A qualified name, and all that it has been.
    fn all_names(&self, name: &str) -> Rc<BTreeSet<String>> {
        if let Some(known) = self.known.borrow().get(name) {
            return known.clone();
        }
        let (mut all, mut pending) = (BTreeSet::from([name.to_owned()]), vec![name.to_owned()]);
        while let Some(name) = pending.pop() {
            for (new, old) in &self.statements {
                let rest = name.strip_prefix(new.as_str());
                let rest = rest.filter(|rest| rest.is_empty() || rest.starts_with("::"));
                let Some(rest) = rest else { continue };
                for former in in_each_scope(new, old).map(|scope| scope + rest) {
                    // A class may move out of a namespace into one inside that, which would never end.
                    let is_sensible = former.len() <= name.len() + old.len() + new.len();
                    if is_sensible && all.len() < MAX_FORMER_NAMES && all.insert(former.clone()) {
                        pending.push(former);
                    }
                }
            }
        }
        self.known.borrow_mut().entry(name.into()).or_insert(Rc::new(all)).clone()
    }

    /// Whether a statement names the very instance `former` of a template.
    fn states_instance(&self, name: &str, former: &str) -> bool {
        let (bare, former) = (split(name).0, former.replace(' ', ""));
        let is_it = |(new, old): &(String, String)| {
            *new == bare && in_each_scope(new, old).any(|own| own.replace(' ', "") == former)
        };
        former.contains('<') && self.statements.iter().any(is_it)
    }
}

impl Names {
    pub fn new(old: &Schema, new: &Schema) -> Self {
        Self { old: Renames::of(old), new: Renames::of(new) }
    }

    pub fn has_renames(&self) -> bool {
        self.old.statements.len() + self.new.statements.len() > 0
    }

    /// Whether they differ by nothing but renames.
    pub fn are_same(&self, old: &str, new: &str) -> bool {
        self.compare(old, new, false)
    }

    /// The same, but a template may have another type of numbers for an argument.
    pub fn correspond(&self, old: &Type, new: &Type) -> bool {
        let full = old.detail("name").zip(new.detail("name"));
        let (theirs, ours) = full.unwrap_or((&old.name, &new.name));
        // Its fields are all that there is to know it by.
        (old.name.ends_with(UNNAMED) && new.name.ends_with(UNNAMED))
            || self.compare(&old_name(theirs), &old_name(ours), true)
    }

    /// Recurses on how the reader's template arguments nest.
    fn compare(&self, old: &str, new: &str, takes_numbers: bool) -> bool {
        if old == new || self.new.states_instance(new, old) || self.old.states_instance(old, new) {
            return true;
        }
        let ((theirs, their_arguments), (ours, our_arguments)) = (split(old), split(new));
        let fits = |(old, new): (&&str, &&str)| {
            (takes_numbers && is_number(old) && is_number(new))
                || self.compare(old, new, takes_numbers)
        };
        their_arguments.len() == our_arguments.len()
            && self.compare_bare(&theirs, &ours)
            && their_arguments.iter().zip(&our_arguments).all(fits)
    }

    fn compare_bare(&self, old: &str, new: &str) -> bool {
        let is_between = |letter| !is_in_name(letter);
        let fits = |(old, new): (&str, &str)| {
            old == new || !self.old.all_names(old).is_disjoint(&self.new.all_names(new))
        };
        old.matches(is_between).eq(new.matches(is_between))
            && old.split(is_between).zip(new.split(is_between)).all(fits)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::schema::Kind;

    fn named(name: &str, renames: &[(&str, &str)]) -> Type {
        let notes = renames.iter().map(|&(new, old)| History::Type { new, old }.note()).collect();
        Type { name: name.into(), size: 1, align: 1, kind: Kind::Opaque, notes }
    }

    fn correspond(old: &str, new: &str, renames: &[(&str, &str)]) -> bool {
        let [old, new] =
            [named(old, &[]), named(new, renames)].map(|ty| Schema { types: vec![ty] });
        let forth = Names::new(&old, &new).correspond(&old.types[0], &new.types[0]);
        assert_eq!(forth, Names::new(&new, &old).correspond(&new.types[0], &old.types[0]));
        forth
    }

    #[test]
    fn renames_combine_and_reach_into_arguments_in_both_directions() {
        let renames = [("geo", "geometry"), ("geo::Point", "Pt")];
        assert!(correspond("geometry::Pt", "geo::Point", &renames));
        assert!(correspond("Box<geometry::Pt*,3>::In", "Box<geo::Point*,3>::In", &renames));
        assert!(correspond("Pt", "geo::Point", &renames));
        assert!(!correspond("geometry::Line", "geo::Point", &renames));
        assert!(!correspond("geometrys::Line", "geos::Line", &renames));
        assert!(!correspond("geo::Pt", "geo::Point", &[("geo::Point", "::Pt")]));
    }

    #[test]
    fn only_number_types_may_differ_among_arguments_unless_the_instance_is_named() {
        assert!(correspond("Box<std::vector<int>>", "Box<std::vector<unsigned long>>", &[]));
        assert!(!correspond("Length<Feet>", "Length<Metres>", &[]));
        assert!(!correspond("Fixed<int,8>", "Fixed<int,16>", &[]));
        assert!(correspond("Fixed<int,8>", "Fixed<int,16>", &[("Fixed", "Fixed<int, 8>")]));
    }
}
