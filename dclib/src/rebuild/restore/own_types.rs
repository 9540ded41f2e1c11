//! Finds the program's own description of a stored type.
#![forbid(unsafe_code)]

use crate::{
    base::error::Result,
    types::{
        revival::Revival,
        stored::StoredSchema,
        tables::{Root, Type},
    },
};
use hpvm_format::schema::{Closeness, TypeId, likeness};
use std::{cell::Cell, rc::Rc};

/// What the program has for one stored type. It has nothing for a type that it has never seen.
#[derive(Clone, Copy, Default)]
pub struct OwnType {
    /// The entry that has its tag or its key function, if any has.
    pub ty: Option<Type>,
    pub revival: Revival,
}

pub struct OwnTypes {
    stored: Rc<StoredSchema>,
    /// One entry of each file that may describe a type of the snapshot, the caller's first.
    files: Vec<Type>,
    /// By stored type.
    found: Vec<Cell<Option<OwnType>>>,
}

impl OwnTypes {
    pub fn new(stored: Rc<StoredSchema>, roots: &[Root]) -> Self {
        let mut files = Vec::<Type>::new();
        for file in roots.iter().flat_map(|root| root.ty().with_definers()) {
            if files.iter().all(|known| known.schema_entry().0 != file.schema_entry().0) {
                files.push(file);
            }
        }
        let found = vec![Cell::new(None); stored.checker.schema().types.len()];
        Self { stored, files, found }
    }

    #[inline]
    pub fn of(&self, id: TypeId) -> Result<OwnType> {
        self.found[id.index()].get().map_or_else(|| self.find(id), Ok)
    }

    /// Each of the program's types that `is_wanted`, with a stored type that it is.
    pub fn matching(&self, mut is_wanted: impl FnMut(Type) -> bool) -> Result<Vec<(TypeId, Type)>> {
        let (stored, mut found) = (self.stored.checker.schema(), Vec::new());
        for ty in self.files.iter().flat_map(|file| file.file_types()).filter(|&ty| is_wanted(ty)) {
            let own = ty.in_schema()?;
            let is_it = |&id: &TypeId| {
                stored[id].size == ty.size()
                    && likeness((stored, id), own).is_some_and(|found| {
                        self.files.len() == 1 || found.closeness != Closeness::Apart
                    })
            };
            found.extend(stored.ids().filter(is_it).map(|id| (id, ty)));
        }
        Ok(found)
    }

    pub fn has_destructor(&self, id: TypeId) -> Result<bool> {
        Ok(self
            .of(id)?
            .revival
            .has_destructor()
            .unwrap_or_else(|| self.stored.checker.has_containers(id)))
    }

    #[cold]
    fn find(&self, id: TypeId) -> Result<OwnType> {
        let (stored, mut own) = (self.stored.checker.schema(), OwnType::default());
        let mut best = Closeness::Apart;
        // One type may have several entries, and only those that a restored root reaches are complete.
        for ty in self.files.iter().flat_map(|file| file.file_types()) {
            let theirs = (ty.size() == stored[id].size).then(|| ty.in_schema()).transpose()?;
            let found = theirs.and_then(|theirs| likeness((stored, id), theirs));
            // Another file's twin has its own destructor and its own hash function.
            let Some(found) = found.filter(|found| found.closeness >= best) else { continue };
            if std::mem::replace(&mut best, found.closeness) < found.closeness {
                own = OwnType::default();
            }
            if own.ty.is_none_or(|known| known.binding().is_none()) {
                own.ty = Some(ty);
            }
            own.revival = own.revival.or(Revival::of(ty));
        }
        self.found[id.index()].set(Some(own));
        Ok(own)
    }
}
