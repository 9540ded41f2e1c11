//! Turns layouts into plan types.

use super::{
    Extent, Kind, Meaning, Member, Problem, Record, Type, TypeId, annotations, flexible_member,
    lowerer::{Key, Lowerer, ModelQueries, UNDESCRIBED, UNION},
    models, plain, stated,
    syntax::Model,
};
use crate::{
    base::diagnostic::Code,
    generate::layout::{self, Field, LayoutId, Probe, Program, Scalar, Shape},
};
use std::{
    borrow::Cow,
    collections::{BTreeSet, HashMap},
};

const INCOMPLETE: Problem = Problem {
    code: Code::Incomplete,
    cause: Cow::Borrowed("is an incomplete type"),
    remedy: "include the type's definition in this file, give the class that has the pointer an \
             hpvm::stored_as, or mark the pointer HPVM_OPAQUE to keep its bits or HPVM_SKIP to make it null",
};
const VIRTUAL_BASE: Problem = Problem {
    code: Code::Unsupported,
    cause: Cow::Borrowed("has a virtual base, and is either a local class or a base with a hook"),
    remedy: "declare the class outside any function, and give the hook to the most derived class",
};
const CLOSURE: Problem = Problem {
    code: Code::Unsupported,
    cause: Cow::Borrowed("is a lambda with captures, whose layout differs between compilers"),
    remedy: "use a struct with an operator() instead",
};
const FLEXIBLE: Problem = Problem {
    code: Code::Unsupported,
    cause: Cow::Borrowed("holds a struct that ends with a flexible array, or gives one a hook"),
    remedy: "reach such a struct through a pointer, and state its length with HPVM_COUNT",
};

pub struct Lowered {
    pub types: Vec<Type>,
    /// In the order of the program's.
    pub roots: Vec<TypeId>,
    pub allocated: Vec<TypeId>,
    pub heirs: Vec<TypeId>,
    /// The concrete polymorphic ones, and those that other files may only declare.
    pub classes: Vec<TypeId>,
    pub unions: HashMap<TypeId, Vec<Member>>,
    pub probes: Vec<Probe>,
    /// As in `Lowerer`.
    pub modelled: BTreeSet<LayoutId>,
}

pub fn lower(program: &Program, stated: &[&Model]) -> Lowered {
    let mut lowerer = Lowerer::new(
        program,
        ModelQueries { is_pointer_like: models::is_pointer_like, covers: models::covers },
        stated,
    );
    let roots = program.roots.iter().map(|root| lowerer.type_of(root.layout, None)).collect();
    let allocated = program.allocated.iter().map(|&layout| lowerer.type_of(layout, None)).collect();
    let concrete = (0..program.layouts.len())
        .map(LayoutId)
        .filter(|&id| program[id].record().is_some_and(|record| record.vtable.is_some()));
    let classes: BTreeSet<_> = concrete.chain(program.defined.iter().map(|own| own.0)).collect();
    let classes = classes.into_iter().map(|layout| lowerer.type_of(layout, None)).collect();
    let heirs = program.heirs.iter().map(|&layout| lowerer.type_of(layout, None)).collect();
    while let Some((id, key)) = lowerer.pending.pop() {
        lowerer.types[id.0].kind = lowerer.kind(id, key);
    }
    lowerer.refuse_unions_with_pointers();
    lowerer.refuse_embedded_flexible_arrays();
    lowerer.refuse_shared_rooms();
    lowerer.check_unions_whole();
    // A guarded member shares its bytes with others, so its values cannot be checked.
    let guarded =
        lowerer.guards.iter().map(|&(guard, id, _)| (guard, vec![Member::hidden("", 0, id)]));
    let unions = lowerer.unions.into_iter().chain(guarded).collect();
    Lowered {
        types: lowerer.types,
        roots,
        allocated,
        heirs,
        classes,
        unions,
        probes: lowerer.probes,
        modelled: lowerer.modelled,
    }
}

impl Lowerer<'_> {
    fn kind(&mut self, id: TypeId, key: Key) -> Kind {
        let layout = &self.program[key.layout];
        if layout.has_hook && key.is_base {
            return Kind::Unknown(VIRTUAL_BASE);
        }
        if layout.has_hook && !key.ignores_hook {
            return Kind::Hooked(self.intern(Key { ignores_hook: true, ..key }));
        }
        match layout.shape {
            Shape::Scalar(Scalar::Nothing) => Kind::Plain { data: Vec::new() },
            Shape::Scalar(Scalar::Extended) => {
                Kind::Plain { data: (0..layout.size).step_by(16).map(|at| at..at + 10).collect() }
            }
            Shape::Scalar(_) => plain(layout.size),
            Shape::Pointer(_) if self.field_at(key.site).is_some_and(Field::is_by_name) => {
                Kind::CodePointer
            }
            Shape::Pointer(pointee) => match self.program[pointee].shape {
                Shape::Void => Kind::Pointer(None, Extent::Unknown),
                Shape::Function => Kind::CodePointer,
                Shape::Array { element, count: None } => {
                    Kind::Pointer(Some(self.type_of(element, key.site)), Extent::Unknown)
                }
                _ => Kind::Pointer(Some(self.type_of(pointee, key.site)), Extent::Unknown),
            },
            Shape::Array { element, count: Some(count @ 1..) } => {
                Kind::Array { element: self.type_of(element, key.site), count }
            }
            Shape::Array { .. } => plain(0),
            Shape::Record(ref record) => self.record_kind(id, key, record),
            Shape::Incomplete { .. } => Kind::Unknown(INCOMPLETE),
            Shape::MemberFunctionPointer => Kind::CodePointer,
            Shape::Rebuilt { value, is_library, .. } => self.rebuilt(id, key, value, is_library),
            Shape::Void | Shape::Function | Shape::Unknown => Kind::Unknown(UNDESCRIBED),
        }
    }

    fn record_kind(&mut self, id: TypeId, key: Key, record: &layout::Record) -> Kind {
        if let Some(kind) = stated::apply(self, key.layout, key.site) {
            return kind;
        }
        if let Some(kind) = models::apply(self, key.layout, key.site) {
            return kind;
        }
        if record.is_closure && !record.fields.is_empty() {
            return Kind::Unknown(CLOSURE);
        }
        if record.is_library && !self.program.virtual_bases(key.layout).is_empty() {
            return Kind::Unknown(models::NO_MODEL);
        }
        let is_annotated = |field: &Field| {
            field.is_reinterpreted() || annotations::needs_splicing(self.program, field)
        };
        if record.is_union && record.fields.iter().any(is_annotated) {
            let mut lowered = Record::default();
            self.splice(&mut lowered, &mut vec![(key.layout, 0)], "", None);
            return Kind::Record(lowered);
        }
        let mut lowered = self.members(key.layout, key.site);
        if !key.is_base && self.add_virtual_bases(&mut lowered, key.layout).is_none() {
            return Kind::Unknown(VIRTUAL_BASE);
        }
        if !record.is_union {
            return Kind::Record(lowered);
        }
        self.unions.push((id, lowered.members));
        let bit_ends = lowered.bit_fields.iter().map(|field| field.bits.end.div_ceil(8));
        let sizes = record
            .fields
            .iter()
            .filter(|field| field.bit_width.is_none() && !self.program.is_empty(field.layout));
        plain(sizes.map(|field| self.program[field.layout].size).chain(bit_ends).max().unwrap_or(0))
    }

    /// `None` if an offset is not known. libclang gives only those of direct bases.
    fn add_virtual_bases(&mut self, into: &mut Record, class: LayoutId) -> Option<()> {
        let (program, mut result) = (self.program, Some(()));
        for base in program.virtual_bases(class) {
            let Some(&offset) = program.base_offsets.get(&(class, base)) else {
                let name = |id: LayoutId| Some(program[id].names.nameable()?.text.clone());
                self.probes.push(Probe::BaseOffset { class: name(class)?, base: name(base)? });
                result = None;
                continue;
            };
            let label = format!("the virtual base {}", program[base].names.display);
            into.members.push(
                Member::hidden(&label, offset, self.base_type(base, None))
                    .meaning(Meaning::VirtualBase),
            );
        }
        result
    }

    /// A union's bytes are copied as they are, which is right only if no member needs more.
    fn refuse_unions_with_pointers(&mut self) {
        let types = |members: &[Member]| members.iter().map(|member| member.ty).collect();
        let unions: HashMap<_, _> =
            self.unions.iter().map(|(id, members)| (*id, types(members))).collect();
        let mut known = HashMap::new();
        for (id, _) in &self.unions {
            if !is_plain(&self.types, &unions, &mut known, *id) {
                let is_library = self.types[id.0]
                    .layout
                    .and_then(|id| self.program[id].record())
                    .is_some_and(|r| r.is_library);
                self.types[id.0].kind =
                    Kind::Unknown(if is_library { models::NO_MODEL } else { UNION });
            }
        }
        for (guard, id, problem) in &self.guards {
            if !is_plain(&self.types, &unions, &mut known, *id) {
                // A problem of its own, such as a wrong annotation, says more.
                let own =
                    if let Kind::Unknown(own) = &self.types[id.0].kind { own } else { problem };
                self.types[guard.0].kind = Kind::Unknown(own.clone());
            }
        }
    }

    /// Its elements would overwrite whatever follows it.
    fn refuse_embedded_flexible_arrays(&mut self) {
        for index in 0..self.types.len() {
            let ty = &self.types[index];
            let mut inner = ty.parts().into_iter().map(|(_, part)| part).chain(ty.owned());
            if inner.any(|part| flexible_member(&self.types, part).is_some()) {
                self.types[index].kind = Kind::Unknown(FLEXIBLE);
            }
        }
    }
}

fn is_plain(
    types: &[Type],
    unions: &HashMap<TypeId, Vec<TypeId>>,
    known: &mut HashMap<TypeId, bool>,
    id: TypeId,
) -> bool {
    if let Some(&answer) = known.get(&id) {
        return answer;
    }
    let ty = &types[id.0];
    let parts = ty.parts().into_iter().map(|(_, part)| part);
    let answer = matches!(
        ty.kind,
        Kind::Plain { .. }
            | Kind::Array { .. }
            | Kind::Elements { is_library: true, .. }
            | Kind::Record(_)
    ) && parts
        .chain(unions.get(&id).into_iter().flatten().copied())
        .all(|part| is_plain(types, unions, known, part));
    known.insert(id, answer);
    answer
}
