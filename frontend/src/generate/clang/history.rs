//! Reads `HPVM_WAS` and `HPVM_DROPPED`, where they are written and in an `HPVM_HISTORY`.

use super::{
    declarations::{Declarations, declared_at, notes},
    names,
    outside::Outside,
};
use crate::{
    base::diagnostic::Location,
    generate::layout::{History, Stray, scoped_names},
    sys::libclang::{Cursor, Ty},
};
use clang_sys::*;
use std::collections::{HashMap, HashSet};

pub struct Histories {
    /// The notes that are not on the declaration itself, by its qualified name.
    elsewhere: HashMap<String, Vec<String>>,
    pub strays: Vec<(Option<Location>, Stray)>,
}

pub fn is_history(note: &str) -> bool {
    note.starts_with("was:") || note.starts_with("dropped:")
}

fn without_keyword(name: &str) -> &str {
    let keywords = ["struct ", "class ", "union ", "enum ", "namespace "];
    keywords.iter().find_map(|keyword| name.strip_prefix(keyword)).unwrap_or(name).trim()
}

/// The names in the notes of one kind. A comma among template arguments parts none.
fn listed<'a>(notes: &'a [String], kind: &'a str) -> impl Iterator<Item = String> {
    let lists = notes.iter().filter_map(move |note| note.strip_prefix(kind));
    let names = lists.flat_map(|list| {
        let mut depth = 0;
        list.split(move |letter| {
            depth += i32::from(letter == '<') - i32::from(letter == '>');
            letter == ',' && depth == 0
        })
    });
    let tidy = |name: &str| {
        Vec::from_iter(without_keyword(name.trim().trim_matches('"')).split("::").map(str::trim))
            .join("::")
    };
    names.map(tidy).filter(|name| !name.is_empty())
}

fn is_member(declaration: Cursor) -> bool {
    [CXCursor_FieldDecl, CXCursor_EnumConstantDecl].contains(&declaration.kind())
}

fn key(declaration: Cursor) -> String {
    match declaration.parent().filter(|_| is_member(declaration)) {
        Some(owner) => format!("{}.{}", names::qualified(owner), declaration.name()),
        None => names::qualified(declaration),
    }
}

/// The classes, enums and namespaces that its name mentions.
fn mentioned(ty: Ty) -> Vec<Cursor> {
    let (mut pending, mut seen, mut found) = (vec![ty], HashSet::new(), Vec::new());
    while let Some(ty) = pending.pop() {
        if !seen.insert(ty.identity()) {
            continue;
        }
        pending.extend(
            [ty.pointee(), ty.element(), ty.class()].into_iter().flatten().chain(ty.signature()),
        );
        for scope in std::iter::successors(ty.declaration(), |scope| scope.parent()) {
            pending.extend(scope.ty().arguments().into_iter().flatten().flatten());
            found.push(scope);
        }
    }
    found
}

impl Histories {
    pub fn new(unit: Cursor, declarations: &Declarations) -> Self {
        let mut own = Self { elsewhere: HashMap::new(), strays: Vec::new() };
        for &declaration in &declarations.with_history {
            own.elsewhere.entry(key(declaration)).or_default().extend(notes(declaration));
        }
        for statement in &declarations.histories {
            let all = Vec::from_iter(statement.children().into_iter().flat_map(notes));
            let Some(subject) = listed(&all, "of:").next() else { continue };
            let scope = statement
                .parent()
                .map(names::qualified)
                .filter(|_| statement.parent().is_some_and(|own| own.kind() == CXCursor_Namespace));
            let candidates = scoped_names(&scope.unwrap_or_default(), &subject);
            let find = |name: &String| {
                declared_at(
                    unit,
                    &Vec::from_iter(name.trim_start_matches("::").split("::")),
                    &|_| true,
                )
            };
            match candidates.iter().find_map(find) {
                Some(declaration) => own.elsewhere.entry(key(declaration)).or_default().extend(all),
                // Preprocessing moves the column of anything that a macro declares.
                None => own.strays.push((
                    statement.location().map(|at| Location { column: 1, ..at }),
                    Stray::Subject(subject),
                )),
            }
        }
        own
    }

    fn notes(&self, declaration: Cursor) -> Vec<String> {
        let written = [Some(declaration), declaration.pattern()].into_iter().flatten();
        let mut all = Vec::from_iter(written.filter(|own| own.has_attributes()).flat_map(notes));
        if !self.elsewhere.is_empty() {
            all.extend(self.elsewhere.get(&key(declaration)).into_iter().flatten().cloned());
        }
        all
    }

    pub fn of<'u>(&self, ty: Ty<'u>, outside: &Outside<'u>) -> History {
        // A pointer to a data member stands for one of its class's fields.
        let owner = ty.class().filter(|_| ty.kind() == CXType_MemberPointer).unwrap_or(ty);
        let Some(declaration) = owner.declaration().filter(|&own| !names::is_versioned(own)) else {
            return History::default();
        };
        let mut history = History::default();
        for scope in mentioned(ty) {
            history.types.extend(
                listed(&self.notes(scope), "was:").map(|old| (names::qualified(scope), old)),
            );
        }
        history.dropped.extend(listed(&self.notes(declaration), "dropped:"));
        let members =
            if owner.kind() == CXType_Enum { declaration.children() } else { owner.fields() };
        for member in members.into_iter().filter(|&own| is_member(own)) {
            let notes = [self.notes(member), outside.of_field(owner, member).texts].concat();
            history.members.extend(listed(&notes, "was:").map(|old| (member.name(), old)));
            history.dropped.extend(listed(&notes, "dropped:"));
        }
        history
    }
}
