//! What `restore` needs from the user's compiler: allocators, destructors and hash functions.
//!
//! Only a file that calls `restore` gets these, since they use more of the program's own code than
//! taking or reading a snapshot does.

use super::{
    emitter::{Emitter, heading},
    text::{Text, comment},
};
use crate::generate::{
    layout::{LayoutId, Role, Shape, Statement},
    plan::{Container, ContainerShape, Form, KeyRule, Keys, Kind, Memory, Record, TypeId},
};
use hpvm_format::schema::{Hashes, Rule};
use std::collections::HashSet;

impl Emitter<'_> {
    /// The types that a restored root, or a class that it may lead to, reaches.
    fn restored(&self) -> HashSet<TypeId> {
        let roots = self.plan.roots.iter().filter(|root| match root.role {
            Role::Class => {
                self.plan.may_be_restored(root.layout) || self.is_defined_here(root.layout)
            }
            role => role == Role::Restore,
        });
        roots.flat_map(|root| root.reached.iter().copied()).collect()
    }

    /// Whether other files may only declare it or a base, and this source file defines that.
    pub(super) fn is_defined_here(&self, class: LayoutId) -> bool {
        let program = self.plan.program;
        program
            .defined
            .iter()
            .any(|&(base, is_in_source)| is_in_source && program.derives_from(class, base))
    }

    /// Gives the table's name, if there is one.
    pub(super) fn revivals(&self, out: &mut Text) -> Option<&'static str> {
        let (plan, restored) = (self.plan, self.restored());
        if restored.is_empty() || plan.program.is_c {
            return None;
        }
        let shared = restored.iter().filter_map(|&id| match &plan[id].kind {
            Kind::Record(Record { form: Form::Shared { .. }, members, .. }) => {
                Some(plan[members[0].ty].pointee().and_then(|pointee| plan[pointee].layout))
            }
            _ => None,
        });
        let shared: HashSet<_> = shared.collect();
        heading(out, "For restore");
        out.nested("const hpvm_dc_revival hpvm_dc_revivals[hpvm_dc_type_count] = {", "};", |out| {
            for &id in &self.used {
                let fields =
                    if restored.contains(&id) { self.revival(id, &shared) } else { String::new() };
                out.line(format_args!("{{{fields}}}, {}", comment(&plan[id].name)));
            }
        });
        Some("hpvm_dc_revivals")
    }

    fn revival(&self, id: TypeId, shared: &HashSet<Option<LayoutId>>) -> String {
        let (program, ty) = (self.plan.program, &self.plan[id]);
        let detail = |function: &str, ty: String| format!("::hpvm::detail::{function}<{ty}>");
        let is_object =
            |&layout: &LayoutId| ty.size > 0 && !matches!(program[layout].shape, Shape::Unknown);
        let own =
            ty.layout.filter(is_object).and_then(|layout| Some((layout, self.alias(layout)?)));
        let when = |holds: &dyn Fn(LayoutId) -> bool, function: &str| {
            own.clone()
                .filter(|(layout, _)| holds(*layout))
                .map(|(_, alias)| detail(function, alias))
        };
        let element = || self.alias(self.plan[ty.owned()?].layout?);
        let memory = match ty.memory {
            Memory::New => when(&|layout| program.has_own_new(layout), "object_memory"),
            Memory::Tracked | Memory::Stateful => None,
            Memory::Allocator(allocator) => {
                self.public_name(allocator).map(|name| detail("memory_of", name) + "()")
            }
            Memory::Functions => {
                Some(detail("function_memory", format!("{}, {}", ty.notes[1], ty.notes[0])))
            }
            Memory::Eigen { is_aligned } => Some(detail(
                "function_memory",
                format!(
                    "::Eigen::internal::conditional_aligned_malloc<{is_aligned}>, ::Eigen::internal::conditional_aligned_free<{is_aligned}>"
                ),
            )),
            Memory::SparseOuter => element().map(|index| {
                detail("sparse_outer_memory", format!("::Eigen::SparseMatrix<char, 0, {index}>"))
            }),
            Memory::SparseInner => element().map(|element| {
                let storage = format!("::Eigen::internal::CompressedStorage<{element}, short>");
                detail("sparse_inner_memory", storage)
            }),
        };
        // A `shared_ptr<void>` may own anything.
        let is_shared = |layout| {
            self.is_defined_here(layout)
                || shared
                    .iter()
                    .any(|base| base.is_none_or(|base| program.derives_from(layout, base)))
        };
        let destroy = when(&is_shared, "destroyer");
        let hash = match ty.kind {
            Kind::Container(Container {
                shape: ContainerShape::Hash { hashes: Hashes::Unknown, .. },
                keys: Some(Keys { container, rule: KeyRule::Unaffected | KeyRule::Recheck, .. }),
                ..
            }) => self.alias(container).map(|alias| detail("call_hash", alias)),
            _ => None,
        };
        let (control, construct) = match &ty.kind {
            Kind::Record(Record { form: Form::Shared { .. }, members, .. }) => {
                let pointer = members.iter().find_map(|member| self.shared_pointer(member.ty));
                (pointer.map(|(_, name)| detail("make_control", format!("::{name}<void>"))), None)
            }
            Kind::Record(Record { form: Form::Ruled(Rule::NoResource), .. }) => {
                (None, when(&|_| true, "construct_with"))
            }
            Kind::Record(record) => {
                let class = record.members.iter().find_map(|member| match &member.statement {
                    Some(Statement::SharedArray(class)) => own.as_ref().map(|own| (class, &own.1)),
                    _ => None,
                });
                (None, class.map(|(class, own)| detail("join_array", format!("{class}, {own}"))))
            }
            _ => (None, None),
        };
        let destruction =
            own.clone().map_or("HPVM_DC_UNNAMED".into(), |(_, alias)| detail("destruction", alias));
        let functions = [
            memory,
            when(&|layout| program.has_own_new(layout), "own_array_memory"),
            destroy,
            hash,
            control,
            construct,
        ]
        .map(|function| function.unwrap_or("nullptr".into()));
        format!("{}, {destruction}", functions.join(", "))
    }

    /// For a type that has no alias, since no object of it is copied.
    fn public_name(&self, id: LayoutId) -> Option<String> {
        self.plan.program[id]
            .names
            .nameable()
            .filter(|name| !name.is_private)
            .map(|name| name.text.clone())
    }
}
