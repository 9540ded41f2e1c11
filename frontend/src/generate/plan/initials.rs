//! Decides how a migration gets the value of each field that a snapshot may lack.
//!
//! A constructor that the program does not otherwise call may not link. So code is run only for a file that
//! asks for migration, or that defines the constructor. A constant needs none.

use super::{Kind, Member, Plan, TypeId};
use crate::generate::layout::{Initializer, LayoutId, Program, Record, Role};
use std::collections::{BTreeSet, HashSet};

pub struct Initial<'p> {
    pub record: TypeId,
    /// `None` for the default constructor.
    pub field: Option<&'p str>,
    /// The type of what it makes.
    pub ty: TypeId,
    pub code: Option<Maker<'p>>,
    /// What the user is told if there is no code. Without one, the class just has no default constructor.
    pub excuse: Option<String>,
    pub reads: &'p [String],
}

pub enum Maker<'p> {
    Number(u64),
    /// The initializer, as C++.
    Literal(&'p str),
    Constructor,
}

/// Whether only the library's own code declares it, so that no field is ever added to it.
fn is_closed(record: &Record) -> bool {
    record.is_library || ["Eigen::", "boost::"].iter().any(|scope| record.name.starts_with(scope))
}

/// Whether zeros, empty containers and constants are not all that its default constructor gives it.
fn needs_constructor(program: &Program, id: LayoutId) -> bool {
    program[id].record().is_some_and(|record| {
        if record.is_library {
            return ["_engine", "_distribution", "recursive_"]
                .iter()
                .any(|part| record.name.contains(part));
        }
        let is_code = |own: &Initializer| is_closed(record) || matches!(own, Initializer::Other(_));
        let parts = record.fields.iter().filter(|_| is_closed(record)).map(|field| field.layout);
        record.default_constructor.is_written
            || record.fields.iter().filter_map(|field| field.initializer.as_ref()).any(is_code)
            || record
                .bases
                .iter()
                .map(|base| base.layout)
                .chain(parts)
                .any(|own| needs_constructor(program, own))
    })
}

impl<'p> Plan<'p> {
    /// Those that a snapshot which this file reads, or any class's object, may hold. Or it `takes_all` roots.
    pub fn migrated_types(&self, takes_all: bool) -> BTreeSet<TypeId> {
        let roots = self
            .roots
            .iter()
            .filter(|root| takes_all || matches!(root.role, Role::Read | Role::Class));
        roots
            .flat_map(|root| root.reached.iter().copied())
            .filter(|&id| self.facts(id).is_used)
            .collect()
    }

    /// If it `is_assumed`, they are as if the file read each of its roots with `migrate`.
    pub fn initials(&self, is_assumed: bool) -> Vec<Initial<'p>> {
        let (program, types) = (self.program, self.migrated_types(is_assumed));
        let record = |id: TypeId| program[self[id].layout?].record();
        // What a library's type has inside is made with the whole.
        let is_outer =
            |&&id: &&TypeId| record(id).is_none_or(|own| own.is_library || !is_closed(own));
        let outermost: HashSet<_> =
            types.iter().filter(is_outer).flat_map(|&id| self[id].successors()).collect();
        let mut all = Vec::new();
        for &id in &types {
            let (Some(layout), Kind::Record(_) | Kind::Rebuilt { is_optional: false, .. }) =
                (self[id].layout, &self[id].kind)
            else {
                continue;
            };
            let may_run = is_assumed
                || program.migrates
                || record(id).is_some_and(|own| {
                    own.default_constructor.is_in_source && own.vtable.is_some()
                });
            let name = &program[layout].names.display;
            let not_asked = format!(
                "that needs code of `{name}` to run, and no file that includes its definition sets `migrate`; write \
                 `HPVM_MIGRATES;` in one"
            );
            let excuse = |otherwise: String| if may_run { otherwise } else { not_asked.clone() };
            let is_needed = record(id).is_none_or(|own| {
                needs_constructor(program, layout) && (!is_closed(own) || outermost.contains(&id))
            });
            if is_needed {
                let is_written = record(id)
                    .is_none_or(|own| own.default_constructor.is_written || is_closed(own));
                let why = format!(
                    "generated code cannot call the default constructor of `{name}`: it is abstract, local or private, or \
                     has none; give the field a default member initializer that is a constant"
                );
                let is_callable = record(id)
                    .is_none_or(|own| own.default_constructor.is_public || is_closed(own));
                let code =
                    (may_run && is_callable && !self[id].is_base).then_some(Maker::Constructor);
                all.push(Initial {
                    record: id,
                    field: None,
                    ty: id,
                    code,
                    excuse: is_written.then(|| excuse(why)),
                    reads: &[],
                });
            }
            let (Some(own), Kind::Record(lowered)) =
                (record(id).filter(|own| !is_closed(own)), &self[id].kind)
            else {
                continue;
            };
            for field in &own.fields {
                let Some(initializer) = &field.initializer else { continue };
                let member = lowered.members.iter().find(|member| member.name == field.name);
                let is_ordinary = |member: &&Member| {
                    member.count.is_none() && member.when.is_none() && !field.is_reinterpreted()
                };
                let code = match (initializer, member.filter(is_ordinary)) {
                    _ if member
                        .is_some_and(|own| matches!(self[own.ty].kind, Kind::Skipped(_))) =>
                    {
                        continue;
                    }
                    // These give what the field gets anyway.
                    (Initializer::Number(0), _) if !own.default_constructor.is_written => continue,
                    (Initializer::Literal(text), _)
                        if !own.default_constructor.is_written
                            && ["{}", "= {}", "= nullptr", "{nullptr}"].contains(&&**text) =>
                    {
                        continue;
                    }
                    (&Initializer::Number(bytes), Some(_)) => Some(Maker::Number(bytes)),
                    (Initializer::Literal(text), Some(_)) if may_run => Some(Maker::Literal(text)),
                    _ => None,
                };
                let why = format!(
                    "only a constructor can run its initializer, and generated code cannot call a default one of `{name}`; \
                     give the class one that is public, or write the initializer with literals alone"
                );
                let excuse = (!matches!(code, Some(Maker::Number(_)))).then(|| excuse(why));
                all.push(Initial {
                    record: id,
                    field: Some(&field.name),
                    ty: member.map_or(id, |own| own.ty),
                    code,
                    excuse,
                    reads: if let Initializer::Other(reads) = initializer { reads } else { &[] },
                });
            }
        }
        all
    }
}
