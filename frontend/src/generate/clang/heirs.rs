//! The classes that are derived from one without a vtable, which a pointer to the base cannot tell.

use super::classes;
use crate::sys::libclang::{Cursor, Ty};
use clang_sys::*;
use std::collections::{HashMap, HashSet};

/// All by a type's identity.
#[derive(Default)]
pub struct Heirs<'u> {
    derived: HashMap<usize, Vec<Ty<'u>>>,
    /// The classes that have a field of the type.
    holders: HashMap<usize, Vec<Ty<'u>>>,
    /// A derived class has more fields.
    extended: HashSet<usize>,
}

/// The class that a function of the standard library makes or takes over, if it is such a function.
/// A template's instance may have no function of its own to be found by.
pub fn owned_by(function: Cursor) -> Option<Cursor> {
    let owned = match function.kind() {
        self::CXCursor_FunctionDecl => {
            let is_maker =
                ["make_shared", "allocate_shared", "make_unique"].contains(&&*function.name());
            function.type_argument(0).filter(|_| is_maker)?
        }
        self::CXCursor_Constructor if function.name().starts_with("shared_ptr") => {
            function.ty().signature().get(1)?.pointee()?
        }
        _ => return None,
    };
    let is_own = |class: &Cursor| class.is_record() && !class.is_in_system_header();
    owned.declaration().filter(is_own)
}

impl<'u> Heirs<'u> {
    pub fn add(&mut self, class: Ty<'u>, fields: &[Cursor<'u>]) {
        let mut pending: Vec<_> = class.bases().into_iter().map(Cursor::ty).collect();
        for field in fields.iter().map(|field| field.ty()) {
            let part =
                std::iter::successors(Some(field), |ty| ty.element()).last().unwrap_or(field);
            self.holders.entry(part.unqualified().identity()).or_default().push(class);
        }
        let mut seen = HashSet::new();
        while let Some(base) = pending.pop() {
            if !seen.insert(base.identity()) {
                continue;
            }
            pending.extend(base.bases().into_iter().map(Cursor::ty));
            if !base.declaration().is_some_and(classes::is_dynamic) {
                self.derived.entry(base.identity()).or_default().push(class);
                self.extended.extend(
                    (!fields.is_empty() || class.size() > base.size()).then(|| base.identity()),
                );
            }
        }
    }

    pub fn is_extended(&self, base: Ty) -> bool {
        self.extended.contains(&base.identity())
    }

    /// What a `shared_ptr` to `base` may own. It is an alias if that is one of the holders.
    pub fn behind(&self, base: Ty) -> Vec<Ty<'u>> {
        let holders = self.holders.get(&base.identity()).filter(|_| self.is_extended(base));
        self.derived.get(&base.identity()).into_iter().chain(holders).flatten().copied().collect()
    }
}
