//! What is known while one snapshot's objects are converted.

use super::{
    moves::{Blocks, Moved, Storage},
    output::{Output, Room},
};
use crate::{
    Cause, Refusal, Result,
    containers::hash::HashNodes,
    image::Image,
    migrate::conversion::{Dependent, Id, Plan, Pointer},
    schema::{Library, Schema, TypeId},
    validate::{Survey, Trust},
};
use std::{
    cell::OnceCell,
    collections::{BTreeMap, HashMap, VecDeque},
};

/// Objects that have their place, and await conversion.
#[derive(Clone, Copy)]
pub struct Task {
    pub conversion: Id,
    pub from: usize,
    pub to: usize,
    pub count: usize,
    /// From one new object to the next.
    pub stride: usize,
    /// Where a flexible array may run to, on each side.
    pub ends: (usize, usize),
}

/// A pointer that is not null.
#[derive(Clone, Copy)]
pub struct Link<'a> {
    pub pointer: &'a Pointer,
    /// Its stored slot, and its new one.
    pub from: usize,
    pub to: usize,
    /// Where it leads in the stored snapshot, and to how many objects.
    pub target: usize,
    pub count: usize,
}

/// What a member's new conditions must give.
pub struct Check<'a> {
    pub member: &'a Dependent,
    pub from: usize,
    pub to: usize,
    pub end: usize,
    pub exists: bool,
    pub count: Option<i64>,
}

/// A hash table that is linked once its keys have been converted, since they are their own hashes.
pub struct Unlinked {
    pub header: usize,
    pub library: Library,
    pub nodes: HashNodes,
    pub first: usize,
    pub stride: usize,
}

/// The reader's side of a migration.
pub struct Reader {
    pub schema: Schema,
    /// The type and the id of each class that the steps name.
    pub classes: Vec<(TypeId, u64)>,
}

/// The work that is put off.
#[derive(Default)]
pub struct Agenda<'a> {
    pub tasks: VecDeque<Task>,
    /// By the offset of a stored form: its new room and its conversion.
    pub forms: BTreeMap<usize, (usize, Id)>,
    /// The indexes of placed objects, each with what it lies in.
    pub placed: Vec<(usize, Moved)>,
    /// These lead into storage that may not have been met yet.
    pub links: Vec<Link<'a>>,
    /// Shared pointers, each with its stored slot and its new one.
    pub shared: Vec<(&'a Pointer, usize, usize)>,
    pub checks: Vec<Check<'a>>,
    pub tables: Vec<Unlinked>,
}

pub struct Run<'a, R> {
    pub plan: &'a Plan,
    pub reader: &'a Reader,
    pub image: &'a Image<'a>,
    pub out: &'a mut Output<R>,
    pub agenda: Agenda<'a>,
    /// `None` until a pointer asks.
    pub blocks: Option<Box<Blocks>>,
    pub storage: Storage,
    /// Of a prototype: where its root has gone.
    pub prototype_root: Option<usize>,
    /// Each stored form, by its object's offset.
    pub forms: Option<HashMap<usize, usize>>,
    /// Where each of the reader's classes is among the new snapshot's.
    pub class_indexes: Vec<Option<u32>>,
    /// Whether it is noted where storage goes.
    pub keeps_storage: bool,
    /// Every object that has a place has been written.
    pub is_settled: bool,
    /// Of the current task.
    pub ends: (usize, usize),
    /// How many containers' elements are being converted inside each other.
    pub depth: usize,
    /// Working memory.
    pub stack: Vec<i64>,
    pub order: Vec<(usize, usize)>,
    spent: usize,
    survey: OnceCell<Survey>,
}

impl<'a, R: Room> Run<'a, R> {
    pub fn new(
        plan: &'a Plan,
        reader: &'a Reader,
        image: &'a Image<'a>,
        out: &'a mut Output<R>,
    ) -> Self {
        let (agenda, blocks, storage, forms, class_indexes, stack, order, survey) =
            Default::default();
        Self {
            plan,
            reader,
            image,
            out,
            agenda,
            blocks,
            storage,
            prototype_root: None,
            forms,
            class_indexes,
            keeps_storage: plan.has_pointers,
            is_settled: false,
            ends: (0, 0),
            depth: 0,
            stack,
            order,
            spent: 0,
            survey,
        }
    }

    /// A forged schema can ask for more work than its bytes account for.
    #[inline]
    pub fn spend(&mut self, work: usize) -> Result {
        self.spent += work;
        if self.spent <= 256 * (self.image.bytes.len() + self.out.used) {
            return Ok(());
        }
        Err(Refusal::damaged("its schema makes it too slow to migrate"))
    }

    /// It costs a validation, so it serves messages and the rare pointers that nothing else explains.
    pub fn survey(&self) -> Result<&Survey> {
        if let Some(known) = self.survey.get() {
            return Ok(known);
        }
        let survey = self.plan.checker.survey(self.image, Trust::Own)?;
        Ok(self.survey.get_or_init(|| survey))
    }

    /// The way from the root to a stored offset.
    pub fn path_to(&self, at: usize) -> String {
        let path = self.survey().map(|survey| self.plan.checker.path_to(self.image, survey, at));
        path.unwrap_or_else(|_| format!("(offset {at})"))
    }

    /// `problem` goes on from the path, to which `field` is added.
    #[cold]
    pub fn fault_in(&self, at: usize, field: &str, problem: &str) -> Refusal {
        let whose = if self.prototype_root.is_some() { "the default value of " } else { "" };
        let path = self.path_to(at);
        let field = if path.ends_with(field) { "" } else { field };
        Refusal::new(Cause::WrongType, format!("cannot migrate: {whose}`{path}{field}` {problem}"))
    }

    #[cold]
    pub fn fault(&self, at: usize, problem: &str) -> Refusal {
        self.fault_in(at, "", problem)
    }

    /// Stored bytes that validation has vouched for.
    #[inline(always)]
    pub fn stored(&self, at: usize, len: usize) -> Result<&'a [u8]> {
        let bytes = self.image.bytes.get(at..at.wrapping_add(len));
        bytes.ok_or_else(|| Refusal::damaged("an object reaches out of bounds"))
    }

    /// The alignment that the stored offset may have been given on purpose.
    #[inline]
    pub fn alignment_of(&self, at: usize, least_cap: usize) -> usize {
        1 << (at | (self.image.header.alignment as usize).max(least_cap)).trailing_zeros()
    }
}
