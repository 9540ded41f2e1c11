//! The finished plan, and what the later passes ask of it.

use super::types::{
    self, Access, Container, ContainerShape, Extent, KeyRule, Kind, Member, Memory, Ordered, Type,
    TypeId,
};
use crate::{
    base::diagnostic::{Diagnostic, Location},
    generate::layout::{Field, Hidden, LayoutId, Probe, Program, Role, Shape, Site},
};
use hpvm_format::{schema as stored, schema::Schema};
use std::{
    collections::{BTreeMap, HashMap, HashSet},
    ops::Index,
};

pub struct Plan<'p> {
    pub program: &'p Program,
    pub types: Vec<Type>,
    /// By type id.
    pub facts: Vec<Facts>,
    pub roots: Vec<Root>,
    pub ordered: Vec<Ordered>,
    pub ordered_for_migration: Vec<Ordered>,
    pub described: Described,
    /// The pointers that lead to a class which another file defines, each with whether a snapshot needs that.
    pub elsewhere: BTreeMap<TypeId, bool>,
    /// The members of each type that is copied as bytes because they overlap.
    pub(super) unions: HashMap<TypeId, Vec<Member>>,
    /// Each `HPVM_MODEL` of the user's that cannot be read.
    pub mistakes: Vec<Diagnostic>,
    /// What lowering found it could not know.
    pub(super) questions: Vec<Probe>,
}

#[derive(Clone, Default)]
pub struct Facts {
    /// It has plain data that a hook's `dst_obj` starts with.
    pub has_values: bool,
    /// It has pointers, a hook, or a library part.
    pub needs_fixup: bool,
    /// Some of its bytes are written by neither, and so are zeroed.
    pub has_padding: bool,
    /// It is plain data that may hide addresses, or has such a part, so its copy is checked.
    pub has_checks: bool,
    /// Copying it in place could recurse without bound.
    pub is_deferred: bool,
    pub fingerprint: u64,
    /// Some root reaches it.
    pub is_used: bool,
    /// It starts a larger type that something points to.
    pub is_prefix: bool,
    /// It is the pointer of a `span` or a `string_view`.
    pub is_view: bool,
    /// It is a pointer that the file's code adds to.
    pub is_advanced: bool,
    /// It leads to a container whose order a reader checks.
    pub is_keyed: bool,
}

impl Facts {
    /// Whether `memcpy` copies it.
    pub fn is_dense(&self) -> bool {
        !self.needs_fixup && !self.has_padding && !self.has_checks
    }
}

pub struct Root {
    pub ty: TypeId,
    pub layout: LayoutId,
    pub role: Role,
    pub site: Option<Site>,
    /// The polymorphic types among those that it reaches.
    pub dynamic_types: Vec<TypeId>,
    pub location: Option<Location>,
    /// Its own types, then those that its pointers may turn out to lie in.
    pub reached: Vec<TypeId>,
    pub fingerprint: u64,
    /// As in `hpvm_dc_root`.
    pub aliased: u64,
}

/// Every type of the plan, each once, and where each has gone.
#[derive(Default)]
pub struct Described {
    pub schema: Schema,
    pub(super) ids: Vec<stored::TypeId>,
    /// The entries by which a class that has a model is known in snapshots that were stored without it.
    pub declared: Vec<(LayoutId, stored::TypeId)>,
}

impl Described {
    pub fn id(&self, id: TypeId) -> stored::TypeId {
        self.ids[id.0]
    }
}

impl Index<TypeId> for Plan<'_> {
    type Output = Type;

    fn index(&self, id: TypeId) -> &Type {
        &self.types[id.0]
    }
}

impl<'p> Plan<'p> {
    pub fn facts(&self, id: TypeId) -> &Facts {
        &self.facts[id.0]
    }

    pub fn ids(&self) -> impl Iterator<Item = TypeId> + use<> {
        (0..self.types.len()).map(TypeId)
    }

    pub fn shape(&self, id: TypeId) -> Option<&'p Shape> {
        self[id].layout.map(|layout| &self.program[layout].shape)
    }

    /// What it may hide, if it is all plain data.
    pub fn hidden(&self, id: TypeId) -> Option<&Hidden> {
        self[id].hidden().filter(|_| !self.facts(id).needs_fixup)
    }

    /// Whether its objects start with a vtable pointer.
    pub fn is_dynamic(&self, id: TypeId) -> bool {
        self[id].layout.is_some_and(|layout| self.program.is_dynamic(layout))
    }

    /// Whether it is a union that an array of bytes fills, so that it may hold other objects.
    pub fn is_union_of_bytes(&self, id: TypeId) -> bool {
        let (program, ty) = (self.program, &self[id]);
        let is_bytes = |field: &Field| {
            let element = &program[program.without_extents(field.layout)];
            element.size == 1
                && element.signedness().is_some()
                && program[field.layout].size == ty.size
        };
        let record = ty.layout.and_then(|layout| program[layout].record());
        matches!(ty.kind, Kind::Plain { .. })
            && record.is_some_and(|record| record.fields.iter().any(is_bytes))
    }

    /// The class that it points to, if this file only declares that and another may define it.
    pub fn declared_target(&self, id: TypeId) -> Option<LayoutId> {
        let (Kind::Pointer(Some(target), Extent::Unknown | Extent::Single)
        | Kind::Container(Container { shape: ContainerShape::Unique, element: target, .. })) =
            self[id].kind
        else {
            return None;
        };
        self[target].layout.filter(|&own| {
            let own = &self.program[own];
            matches!(own.shape, Shape::Incomplete { .. }) && !own.link_names.is_empty()
        })
    }

    /// Fills in `elsewhere`. A pointer that only a hook fills, or that is skipped, stays like one to `void`.
    pub(super) fn find_elsewhere(&mut self) {
        let is_written = |root: &&Root| matches!(root.role, Role::Write | Role::Hook);
        let written = self.copied_from(self.roots.iter().filter(is_written).map(|root| root.ty));
        let all = self.copied_from(self.roots.iter().map(|root| root.ty));
        let pointers = all.into_iter().filter(|&id| self.declared_target(id).is_some());
        self.elsewhere = pointers.map(|id| (id, written.contains(&id))).collect();
    }

    /// The last member of a record that ends with a flexible array.
    pub fn flexible_member(&self, id: TypeId) -> Option<&Member> {
        types::flexible_member(&self.types, id)
    }

    /// Whether a root of one of these roles, or a pointer that it reaches, may lead to the class.
    pub(super) fn may_lead_to(&self, class: LayoutId, roles: &[Role]) -> bool {
        self.roots.iter().any(|root| roles.contains(&root.role) && self.leads_to(root, class))
    }

    fn leads_to(&self, root: &Root, class: LayoutId) -> bool {
        let mut bases = root.dynamic_types.iter().filter_map(|&id| self[id].layout);
        bases.any(|base| self.program.derives_from(class, base))
    }

    /// The polymorphic classes that a root, or a pointer that it reaches, may lead to.
    pub fn classes_of<'a>(&'a self, root: &'a Root) -> impl Iterator<Item = &'a Root> {
        self.roots.iter().filter(|own| own.role == Role::Class && self.leads_to(root, own.layout))
    }

    pub fn may_be_read(&self, class: LayoutId) -> bool {
        self.may_lead_to(class, &[Role::Read, Role::Restore])
    }

    pub fn may_be_restored(&self, class: LayoutId) -> bool {
        self.may_lead_to(class, &[Role::Restore])
    }

    pub fn may_be_written(&self, class: LayoutId) -> bool {
        self.may_lead_to(class, &[Role::Write, Role::Hook])
    }

    pub fn may_be_pointed_to(&self, class: LayoutId) -> bool {
        self.may_be_read(class) || self.may_be_written(class)
    }

    /// The types in the containers that lie in it, at any depth.
    pub fn owned_by(&self, id: TypeId) -> Vec<TypeId> {
        let (mut pending, mut seen, mut found) = (vec![(id, false)], HashSet::new(), Vec::new());
        while let Some((id, is_owned)) = pending.pop() {
            if seen.insert((id, is_owned)) {
                found.extend(is_owned.then_some(id));
                pending.extend(self[id].parts().into_iter().map(|(_, part)| (part, is_owned)));
                pending.extend(self[id].owned().map(|element| (element, true)));
            }
        }
        found
    }

    /// Those of the types that some root reaches, and of their bit-fields' enums.
    pub fn used_layouts(&self) -> Vec<LayoutId> {
        let used = self.ids().filter(|&id| self.facts(id).is_used).filter_map(|id| self[id].layout);
        used.flat_map(|id| [id].into_iter().chain(self.program.bit_field_enums(id))).collect()
    }

    /// Whether it is a container's header, whose allocator is the program's own or a library's.
    pub fn has_own_allocator(&self, id: TypeId) -> bool {
        matches!(self[id].kind, Kind::Container(_))
            && match self[id].memory {
                // A memory resource is asked for no more than the element's alignment.
                Memory::Allocator(allocator) => self.program.is_empty(allocator),
                memory => memory == Memory::Stateful,
            }
    }

    /// What the plan still lacks that a further parse could give.
    pub fn probes(&self) -> Vec<Probe> {
        let probes =
            self.used_layouts().into_iter().map(|id| &self.program[id]).flat_map(|layout| {
                let name = layout.names.nameable().map(|name| name.text.clone());
                let is_uninstantiated =
                    matches!(layout.shape, Shape::Incomplete { is_template: true });
                let vtable = layout.record().and_then(|record| record.vtable.as_ref());
                let enumerator = name.as_ref().zip(layout.enumerators.uninstantiated.as_ref());
                [
                    enumerator.map(|(name, first)| {
                        Probe::Instantiate(format!("{}::{first}", name.trim_start_matches("enum ")))
                    }),
                    name.clone().filter(|_| is_uninstantiated).map(Probe::Instantiate),
                    name.clone().filter(|_| layout.is_form_unknown).map(|name| Probe::Form {
                        name,
                        is_standard: matches!(
                            layout.shape,
                            Shape::Rebuilt { is_library: true, .. }
                        ),
                    }),
                    name.clone()
                        .filter(|name| layout.has_hook && name.contains('<'))
                        .map(Probe::Hook),
                    name.filter(|_| vtable.is_some_and(|vtable| vtable.symbol.is_none()))
                        .map(Probe::Mangle),
                ]
            });
        let stores_any = !self.program.in_any.is_empty() && self.stores_any();
        let in_any = self.program.in_any.iter().filter(|_| stores_any);
        let in_any = in_any.filter_map(|&id| self.program[id].names.nameable());
        let in_any = in_any.map(|name| Probe::Any(name.text.clone()));
        let probes = probes.flatten().chain(in_any).chain(self.code_probes());
        probes.chain(self.questions.iter().cloned()).collect()
    }

    /// Whether a snapshot may have a `std::any` that the library's own form stores.
    fn stores_any(&self) -> bool {
        let roots = self
            .roots
            .iter()
            .filter(|root| root.role != Role::Class || self.may_be_pointed_to(root.layout));
        let is_form = |id: &TypeId| self[*id].name.starts_with("hpvm::detail::AnyValue<");
        self.copied_from(roots.map(|root| root.ty)).iter().any(is_form)
    }

    /// For the templates that generated code may call, and that the file has not instantiated.
    fn code_probes(&self) -> Vec<Probe> {
        let program = self.program;
        let name = |id: LayoutId| Some(program[id].names.nameable()?.text.clone());
        let orders = self.ordered.iter().filter(|own| !own.is_by_address).filter_map(|own| {
            let (function, key) = program[own.layout].record()?.key_function()?;
            program.key_code.get(&(function, key)).filter(|code| !code.is_seen)?;
            let uses_less = program[function].record()?.is_less();
            Some(Probe::Order { function: name(function)?, key: name(key)?, uses_less })
        });
        let writes = self.roots.iter().any(|root| !matches!(root.role, Role::Read | Role::Restore));
        let containers = self.ids().filter(|&id| writes && self.facts(id).is_used);
        let allocators = containers.filter_map(|id| {
            self[id].parts().into_iter().find(|&(_, part)| self.has_own_allocator(part))?;
            let allocator = program[self[id].layout?].record()?.type_arguments().last()?;
            program.allocator_code.get(&allocator).filter(|code| !code.is_seen)?;
            name(allocator).map(Probe::Allocate)
        });
        orders.chain(allocators).collect()
    }

    /// Whether a reader checks the order of the container that has this header.
    pub fn is_settled(&self, header: TypeId) -> bool {
        let has_it = |own: &&Ordered| self[own.ty].parts().iter().any(|&(_, part)| part == header);
        let mut all = self.ordered.iter().filter(has_it);
        all.any(|own| matches!(own.access, Access::Named | Access::Through(_)))
    }

    /// Whether a host has to build or to link a part of it for wherever it lies.
    pub fn needs_host(&self, root: &Root) -> bool {
        self.copied_from([root.ty]).into_iter().any(|id| match &self[id].kind {
            Kind::Rebuilt { is_optional, .. } => !is_optional,
            Kind::Container(own) => {
                own.keys.as_ref().is_some_and(|own| own.rule == KeyRule::HashedByAddress)
            }
            _ => false,
        })
    }

    /// What these types lead to, but for what only a hook or a skipped field has.
    pub fn copied_from(&self, starts: impl IntoIterator<Item = TypeId>) -> HashSet<TypeId> {
        let (mut pending, mut seen) = (Vec::from_iter(starts), HashSet::new());
        while let Some(id) = pending.pop() {
            if seen.insert(id) && !matches!(self[id].kind, Kind::Hooked(_) | Kind::Skipped(_)) {
                pending.extend(self[id].successors());
            }
        }
        seen
    }

    /// Marks each type from which `edges` lead to one that `is_seed`.
    pub(super) fn leading_to<I: Iterator<Item = TypeId>>(
        &self,
        is_seed: impl Fn(&Type) -> bool,
        edges: impl Fn(&Type) -> I,
    ) -> Vec<bool> {
        let mut predecessors = vec![Vec::new(); self.types.len()];
        for id in self.ids() {
            edges(&self[id]).for_each(|next| predecessors[next.0].push(id));
        }
        let mut marked = vec![false; self.types.len()];
        let mut pending: Vec<_> = self.ids().filter(|&id| is_seed(&self[id])).collect();
        while let Some(id) = pending.pop() {
            if !std::mem::replace(&mut marked[id.0], true) {
                pending.append(&mut predecessors[id.0]);
            }
        }
        marked
    }
}
