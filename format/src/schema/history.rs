//! What a program has stated of its types' past, as details. A snapshot carries them, so that a program
//! which was built before a change can follow it too.

use super::{
    Type,
    details::{REUSES, detail},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum History<'a> {
    /// Of a class, an enum or a namespace in the type's name. `new` is qualified, and `old` is as the user
    /// has written it.
    Type { new: &'a str, old: &'a str },
    /// Of a field or an enumerator.
    Member { new: &'a str, old: &'a str },
    /// It has gone, and lives on under no other name.
    Dropped(&'a str),
}

impl<'a> History<'a> {
    /// All of it is in the key, so that two programs' statements never conflict.
    pub fn note(self) -> String {
        let key = match self {
            Self::Type { new, old } => format!("type {new} was {old}"),
            Self::Member { new, old } => format!("member {new} was {old}"),
            Self::Dropped(old) => format!("dropped {old}"),
        };
        detail(&key, "")
    }

    /// A type with this note differs from one without it, even if the two have one layout.
    pub fn note_of_reused(names: &[&str]) -> String {
        detail(REUSES, &names.join(", "))
    }

    fn read(key: &'a str) -> Option<Self> {
        match key.split_once(' ')? {
            ("type", rest) => rest.split_once(" was ").map(|(new, old)| Self::Type { new, old }),
            ("member", rest) => {
                rest.split_once(" was ").map(|(new, old)| Self::Member { new, old })
            }
            ("dropped", old) => Some(Self::Dropped(old)),
            _ => None,
        }
    }
}

impl Type {
    pub fn history(&self) -> impl Iterator<Item = History<'_>> {
        self.details().filter_map(|(key, _)| History::read(key))
    }
}
