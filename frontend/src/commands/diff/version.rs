//! One side of a comparison: the types of a stored snapshot, or those of a source.

use crate::{
    base::{
        diagnostic::{Code, Diagnostic, Diagnostics},
        input::Input,
    },
    commands::inspect::file::{self, Entry, Snapshots},
    generate::{layout::Role, plan::Plan, with_plan},
    toolchain::Compiler,
};
use hpvm_format::{
    compressed, header,
    migrate::{Initial, Program, Target},
    schema::{Description, Schema, TypeId},
    validate::Trust,
};
use std::{
    collections::{HashMap, HashSet},
    ffi::OsString,
    fs::File,
    io::Read,
    path::Path,
};

/// By the record and its field: why the program cannot run its code for that, if it cannot.
type Initials = HashMap<(TypeId, Option<String>), Option<String>>;

pub struct Version {
    pub schema: Schema,
    pub roots: Vec<TypeId>,
    /// What else its snapshots' tables may name.
    others: Vec<TypeId>,
    classes: Vec<TypeId>,
    /// `None` for a snapshot, which does not show them.
    initials: Option<Initials>,
    /// Each record, with a field whose initializer reads another.
    reads: HashSet<(TypeId, String, String)>,
    /// It has been validated.
    pub snapshot: Option<Vec<u8>>,
}

/// A source is read for the error if this cannot tell.
pub fn is_snapshot(path: &Path) -> bool {
    let mut start = Vec::new();
    let read = File::open(path)
        .and_then(|file| file.take(header::MAGIC.len() as u64).read_to_end(&mut start));
    read.is_ok() && (start == header::MAGIC || compressed::is_start(&start))
}

impl Version {
    /// One for each snapshot in the file.
    pub fn of_snapshots(
        path: &Path,
    ) -> Result<impl Iterator<Item = Result<Self, Diagnostic>>, Diagnostic> {
        Ok(Snapshots::open(path)?.map(|entry| {
            let Entry { bytes, name, .. } = entry?;
            let checked = file::open(&bytes).and_then(|(image, checker)| {
                checker.validate(&image, Trust::Sender).map(|_| checker)
            });
            let checker = checked.map_err(|refusal| file::refused(&name, &refusal))?;
            let Description { schema, used } = checker.description().clone();
            let classes = schema
                .ids()
                .filter(|&id| checker.is_polymorphic(id) && used.contains(&id))
                .collect();
            let (roots, others) = (vec![TypeId::ROOT], used[1..].into());
            Ok(Self {
                schema,
                roots,
                others,
                classes,
                initials: None,
                reads: HashSet::new(),
                snapshot: Some(bytes),
            })
        }))
    }

    pub fn of_source(
        input: &Input,
        flags: &[OsString],
        compiler: Option<&Compiler>,
    ) -> Result<Self, Diagnostics> {
        let own = with_plan(input, flags, compiler, |plan| Ok(Self::of_plan(plan)))?;
        if own.roots.is_empty() {
            let error = Diagnostic::error(
                Code::Input,
                format!("{} neither takes nor reads a snapshot", input.path.display()),
            );
            return Err(error
                .remedy("name a snapshot, or a source with a call such as hpvm::load<T>")
                .into());
        }
        Ok(own)
    }

    fn of_plan(plan: &Plan) -> Self {
        let (mut schema, id) = (plan.described.schema.clone(), |ty| plan.described.id(ty));
        schema.complete(0..schema.types.len(), |_| None);
        let with_role = |roles: &[Role]| {
            let mut all = Vec::new();
            for root in plan.roots.iter().filter(|root| roles.contains(&root.role)) {
                all.extend((!all.contains(&id(root.ty))).then_some(id(root.ty)));
            }
            all
        };
        let (roots, classes) =
            (with_role(&[Role::Write, Role::Read, Role::Restore]), with_role(&[Role::Class]));
        let is_heir =
            |&ty: &_| plan[ty].layout.is_some_and(|own| plan.program.heirs.contains(&own));
        let others = classes.iter().copied().chain(plan.ids().filter(is_heir).map(id)).collect();
        let (initials, mut reads) = (plan.initials(true), HashSet::new());
        for own in &initials {
            let field = own.field.unwrap_or_default();
            reads.extend(
                own.reads.iter().map(|other| (id(own.record), field.into(), other.clone())),
            );
        }
        let initials =
            initials.into_iter().filter(|own| own.code.is_some() || own.excuse.is_some());
        let initials = initials.map(|own| {
            ((id(own.record), own.field.map(Into::into)), own.excuse.filter(|_| own.code.is_none()))
        });
        Self {
            schema,
            roots,
            others,
            classes,
            initials: Some(initials.collect()),
            reads,
            snapshot: None,
        }
    }

    /// What a snapshot of `root` may carry.
    pub fn description(&self, root: TypeId) -> Description {
        self.schema.extract(&[&[root], &self.others[..]].concat()).description
    }

    pub fn target(&self, root: TypeId) -> Target {
        Target { schema: self.schema.clone(), root, classes: self.classes.clone(), align: 1 }
    }
}

impl Program for Version {
    fn class(&self, class: TypeId, offsets: &[usize]) -> Result<(u64, Vec<u32>), String> {
        // A snapshot does not say which of its classes are abstract.
        if self.initials.is_some() && !self.classes.contains(&class) {
            return Err(
                "is abstract here; keep the old class under another name with HPVM_WAS".into()
            );
        }
        Ok((u64::MAX - u64::from(class.0), vec![0; offsets.len()]))
    }

    fn reads(&self, record: TypeId, field: &str, other: &str) -> bool {
        self.reads.contains(&(record, field.into(), other.into()))
    }

    fn initial(&self, record: TypeId, field: Option<&str>) -> Initial {
        let Some(all) = &self.initials else { return Initial::Unseen };
        match all.get(&(record, field.map(Into::into))) {
            None => Initial::Nothing,
            Some(None) => Initial::Unseen,
            Some(Some(excuse)) => Initial::Unavailable(excuse.clone()),
        }
    }
}
