//! Turns a snapshot into one of the reader's types, which may have changed since it was taken.
//!
//! | module | does |
//! | --- | --- |
//! | `target` | has the reader's types, and asks its program for vtables and default values |
//! | `names`, `pairing`, `fields`, `meaning` | tell which type, field and enumerator is which |
//! | `numbers`, `enums` | convert single values |
//! | `conversion`, `changes` | say what is done to each type: for `run`, and for the user |
//! | `plan` | works that out, once for a stored description |
//! | `run` | does it to one snapshot |
//!
//! The stored snapshot must have been validated. So must the result be: the stored schema is as untrusted
//! as the rest, and only the validator knows all that the reader's types need.

mod changes;
mod conversion;
mod enums;
mod fields;
mod meaning;
mod names;
mod numbers;
mod pairing;
mod plan;
mod run;
mod target;

pub use changes::{Change, ChangeKind};
pub use conversion::Reordering;
pub use run::Room;
pub use target::{Initial, Program, Target};

use crate::{
    Refusal, Result,
    header::{Header, MAX_SCHEMA_SIZE},
    image::{Image, Origin},
    schema::{Description, Schema, Type, TypeId, fingerprint, is_same},
    validate::Checker,
};
use conversion::Plan;
use run::{Output, Reader, Run};
use std::{cell::RefCell, rc::Rc};

/// For all snapshots that have one description.
pub struct Migration {
    plan: Plan,
    reader: Reader,
    root: TypeId,
    fingerprint: u64,
    align: usize,
    /// The reader's schema has been given copies of stored types.
    has_adopted: bool,
    keeps_root_origin: bool,
    changes: Vec<Change>,
    /// The latest snapshot's.
    described: RefCell<Option<Rc<Described>>>,
}

/// The description of a snapshot that uses these types and names.
struct Described {
    used: Vec<TypeId>,
    names: Vec<Type>,
    bytes: Vec<u8>,
    /// For each of the reader's types, its id in there.
    ids: Vec<Option<TypeId>>,
}

pub struct Migrated<R> {
    /// It starts with the snapshot, which is at rest and has no checksum.
    pub room: R,
    pub size: usize,
    /// The types of the sets and maps that the reader's own functions must put in order, by their ids in
    /// that snapshot. Until then they are sound, but may not find their keys.
    pub unordered: Vec<(TypeId, Reordering)>,
}

/// Whether two roots are versions of one type, going by their names.
pub fn are_versions(old: (&Schema, TypeId), new: (&Schema, TypeId)) -> bool {
    names::Names::new(old.0, new.0).correspond(&old.0[old.1], &new.0[new.1])
}

impl Migration {
    pub fn new(stored: Description, mut target: Target, program: &dyn Program) -> Result<Self> {
        let (own, type_count) =
            (target.schema.extract(&[target.root]).description.schema, target.schema.types.len());
        let (plan, classes) = plan::plan(Checker::new(stored)?, &mut target, program);
        let mut changes = plan.changes();
        if let Some((old, new)) = meaning::library_of(plan.checker.schema())
            .zip(meaning::library_of(&target.schema))
            .filter(|(a, b)| a != b)
        {
            let how = format_args!("is converted from {} to {}", old.name(), new.name());
            changes.insert(0, Change::new(ChangeKind::Converted, own.name(TypeId::ROOT), how));
        }
        if let (true, [old, new]) = (
            changes.is_empty(),
            [plan.checker.schema(), &own].map(|schema| schema.name(TypeId::ROOT)),
        ) {
            let how = if old == new {
                "is laid out differently".into()
            } else {
                format!("is converted from `{old}`")
            };
            changes.push(Change::new(ChangeKind::Converted, new, how));
        }
        Ok(Self {
            plan,
            root: target.root,
            fingerprint: fingerprint(&own, TypeId::ROOT),
            align: target.align,
            has_adopted: target.schema.types.len() > type_count,
            keeps_root_origin: own.root_is_known_by_allocation(),
            reader: Reader { schema: target.schema, classes },
            changes,
            described: RefCell::default(),
        })
    }

    /// For the stored description.
    pub fn checker(&self) -> &Checker {
        &self.plan.checker
    }

    /// How the types that the root may lead to differ, by subject.
    pub fn changes(&self) -> &[Change] {
        &self.changes
    }

    /// Whether the root's type, and each class that it may lead to, is the reader's already.
    pub fn is_needless(&self) -> bool {
        self.plan.entries.iter().all(|&id| {
            let both = self.plan[id].old.zip(self.plan[id].new);
            both.is_some_and(|(old, new)| {
                is_same((self.checker().schema(), old), (&self.reader.schema, new))
            })
        })
    }

    /// Fails if no such snapshot migrates, whatever its values.
    pub fn check(&self) -> Result {
        let root = self.plan.entries[0];
        let is_certain = self.plan.root.decides && self.plan[root].is_blocked();
        self.plan.refusal(&self.reader.schema, root).filter(|_| is_certain).map_or(Ok(()), Err)
    }

    /// The same, and then why an object of each class that the root may lead to would not migrate.
    pub fn refusals(&self) -> Vec<Refusal> {
        let entries = &self.plan.entries[usize::from(!self.plan.root.decides)..];
        entries.iter().filter_map(|&id| self.plan.refusal(&self.reader.schema, id)).collect()
    }

    /// `image` has passed this migration's checker. The result has at most `limit` bytes.
    pub fn apply<R: Room>(&self, image: &Image, room: R, limit: usize) -> Result<Migrated<R>> {
        self.check()?;
        let mut out = Output::new(room, limit, (self.root, self.reader.schema.types.len()))?;
        out.align = self.align.max(image.header.alignment as usize);
        let root = Run::new(&self.plan, &self.reader, image, &mut out).convert_root()?;
        if let Some(block) = out
            .tables
            .blocks
            .first_mut()
            .filter(|block| block.at == root && !self.keeps_root_origin)
        {
            block.origin = if block.len == self.reader.schema[self.root].size {
                Origin::New
            } else {
                block.origin
            };
        }
        let names = out.tables.number_names();
        let described = self.describe(&out.tables.used, names)?;
        let header =
            Header { fingerprint: self.fingerprint, root: root as u64, ..Header::default() };
        let size = out.finish(header, &described.bytes)?;
        let unordered =
            out.unordered.iter().filter_map(|(ty, &how)| Some((described.ids[ty.index()]?, how)));
        Ok(Migrated { unordered: unordered.collect(), room: out.room, size })
    }

    fn describe(&self, used: &[TypeId], names: Vec<Type>) -> Result<Rc<Described>> {
        if let Some(known) =
            self.described.borrow().as_ref().filter(|own| own.used == used && own.names == names)
        {
            return Ok(known.clone());
        }
        let mut own = self.reader.schema.extract(used);
        let mut ids = vec![None; self.reader.schema.types.len()];
        (0..).zip(&own.origins).for_each(|(id, origin)| ids[origin.index()] = Some(TypeId(id)));
        // An adopted array or pointer may be like one of the reader's.
        if self.has_adopted {
            let (minimal, merged) = own.description.schema.minimized();
            own = minimal
                .extract(&Vec::from_iter(own.description.used.iter().map(|id| merged[id.index()])));
            let last =
                std::collections::HashMap::<_, _>::from_iter(own.origins.iter().copied().zip(0..));
            ids.iter_mut().flatten().for_each(|id| *id = TypeId(last[&merged[id.index()]]));
        }
        let Description { schema, used: listed } = &mut own.description;
        listed.extend((schema.types.len()..).take(names.len()).map(|id| TypeId(id as u32)));
        schema.types.extend_from_slice(&names);
        let bytes = Some(own.description.encode()).filter(|bytes| bytes.len() <= MAX_SCHEMA_SIZE);
        let bytes = bytes.ok_or_else(|| {
            Refusal::damaged("the description of its types would pass the limit of 16 MiB")
        })?;
        let described = Rc::new(Described { used: used.into(), names, bytes, ids });
        Ok(self.described.borrow_mut().insert(described).clone())
    }
}
