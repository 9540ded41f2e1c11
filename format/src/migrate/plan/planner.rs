//! The table of conversions while it is filled.

use crate::{
    Cause,
    migrate::{
        conversion::{Conversion, Id, Link, LinkKind, Problem, Prototype},
        meaning::library_of,
        names::Names,
        target::{Program, Target},
    },
    schema::{Library, Schema, TypeId},
    validate::Checker,
};
use std::{
    cell::RefCell,
    collections::{HashMap, HashSet},
    rc::Rc,
};

/// Bounds the time for a forged schema. An honest one takes a few units for each field.
const BUDGET: usize = 1 << 22;

pub type Outcome<T = ()> = Result<T, Problem>;

/// What the program's code has made, if it could be run here, or why it fails.
pub type Made = Result<Option<Rc<Prototype>>, String>;
type Subject = (TypeId, Option<String>);

/// What the plans for a snapshot and for its prototypes have in common.
pub struct Common<'a> {
    pub target: &'a Target,
    pub program: &'a dyn Program,
    /// The type and the id of each class that a step has asked for.
    pub classes: RefCell<Vec<(TypeId, u64)>>,
    /// By the record and its field.
    pub prototypes: RefCell<HashMap<Subject, Option<Made>>>,
}

pub struct Planner<'a> {
    pub common: &'a Common<'a>,
    pub checker: &'a Checker,
    pub old: &'a Schema,
    pub new: &'a Schema,
    pub names: Names,
    /// Each side's standard library, if anything shows it.
    pub libraries: [Option<Library>; 2],
    pub conversions: Vec<Conversion>,
    /// The reader's types for each stored one that some pointer leads to.
    pub targets: HashMap<TypeId, Vec<TypeId>>,
    /// The reader's types that are stored forms.
    pub forms: HashSet<TypeId>,
    pub has_pointers: bool,
    /// It is for a prototype, whose fields are all there.
    pub is_nested: bool,
    ids: HashMap<(Option<TypeId>, TypeId), Id>,
    pending: Vec<Id>,
    is_begun: Vec<bool>,
    spent: usize,
}

impl<'a> Planner<'a> {
    pub fn new(common: &'a Common<'a>, checker: &'a Checker, is_nested: bool) -> Self {
        let (old, new) = (checker.schema(), &common.target.schema);
        let (conversions, targets, forms, ids, pending, is_begun) = Default::default();
        Self {
            common,
            checker,
            old,
            new,
            names: Names::new(old, new),
            libraries: [library_of(old), library_of(new)],
            conversions,
            targets,
            forms,
            has_pointers: false,
            is_nested,
            ids,
            pending,
            is_begun,
            spent: 0,
        }
    }

    pub fn get(&self, id: Id) -> &Conversion {
        &self.conversions[id.0 as usize]
    }

    pub fn crosses_libraries(&self) -> bool {
        matches!(self.libraries, [Some(old), Some(new)] if old != new)
    }

    pub fn spend(&mut self, work: usize) -> Outcome {
        self.spent = self.spent.saturating_add(work);
        if self.spent <= BUDGET {
            return Ok(());
        }
        let text =
            "has more types and fields than can be migrated, which is about a million".into();
        Err(Problem { cause: Cause::TooLarge, text })
    }

    /// One that is already whole.
    pub fn add(&mut self, conversion: Conversion) -> Id {
        self.conversions.push(conversion);
        self.is_begun.push(true);
        Id(self.conversions.len() as u32 - 1)
    }

    /// Its steps come later. Without `old`, it is for a default value.
    pub fn id_of(&mut self, old: Option<TypeId>, new: TypeId) -> Id {
        if let Some(&id) = self.ids.get(&(old, new)) {
            return id;
        }
        let id = self.add(self.blank(old, new));
        self.is_begun[id.0 as usize] = false;
        self.pending.push(id);
        self.ids.insert((old, new), id);
        id
    }

    pub fn blank(&self, old: Option<TypeId>, new: TypeId) -> Conversion {
        Conversion {
            old,
            new: Some(new),
            old_size: old.map_or(0, |old| self.old[old].size),
            new_size: self.new[new].size,
            align: self.new[new].align,
            ..Conversion::default()
        }
    }

    /// The reader's types that a stored one has been paired with so far.
    pub fn partners(&self, old: TypeId) -> Vec<TypeId> {
        let own = self.conversions.iter().filter(|own| own.old == Some(old));
        own.filter_map(|own| own.new).collect()
    }

    /// For what `outer` owns or points to.
    pub fn later(
        &mut self,
        outer: &mut Conversion,
        (label, kind): (&str, LinkKind),
        old: TypeId,
        new: TypeId,
    ) -> Id {
        let to = self.id_of(Some(old), new);
        outer.links.push(Link { label: label.into(), to, kind });
        to
    }

    /// For what lies in `outer`. Recurses on how types nest.
    pub fn part(
        &mut self,
        outer: &mut Conversion,
        label: &str,
        old: Option<TypeId>,
        new: TypeId,
    ) -> Id {
        let to = self.id_of(old, new);
        self.complete(to);
        outer.links.push(Link { label: label.into(), to, kind: LinkKind::Holds });
        to
    }

    fn complete(&mut self, id: Id) {
        let &Conversion { old, new: Some(new), .. } = self.get(id) else { return };
        if std::mem::replace(&mut self.is_begun[id.0 as usize], true) {
            return;
        }
        let mut own = self.blank(old, new);
        let outcome = self.spend(4).and_then(|()| match old {
            Some(old) => self.convert(&mut own, old, new),
            None => self.default_value(&mut own, new),
        });
        own.problem = outcome.err();
        self.conclude(&mut own);
        self.conversions[id.0 as usize] = own;
    }

    pub fn complete_all(&mut self) {
        while let Some(id) = self.pending.pop() {
            self.complete(id);
        }
    }

    /// For two types that no rule converts.
    pub fn mismatch(&self, old: TypeId, new: TypeId, remedy: &str) -> Problem {
        let (theirs, ours) = (self.old.name(old), self.new.name(new));
        let how = match theirs == ours {
            true => format!("is a `{ours}` that is defined differently in the snapshot"),
            false => format!("is `{theirs}` in the snapshot and `{ours}` here"),
        };
        Problem::new(format!("{how}; {remedy}"))
    }
}

pub const BY_HAND: &str = "no rule converts that, so keep the old field beside a new one, or load the old \
                           struct under another name with HPVM_WAS, and convert it in your own code";
