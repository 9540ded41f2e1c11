//! Prepares a schema, which may itself be hostile, for checking many objects.

use super::{
    starts::{self, Listing, SetId},
    unvisited::{Tag, Tags},
};
use crate::{
    Refusal, Result, WORD,
    containers::{self, shared, string},
    header::MAX_SIZE,
    image::{Class, UsedType},
    schema::{
        Container, ControlLibrary, Description, Expr, Kind, Library, Member, Named, Record,
        Relation, Role, Rule, Schema, Shape, Type, TypeId,
    },
};

/// Checking recurses on how types nest by value, and never on data.
const MAX_NESTING: usize = 256;
/// A longer program is called, not copied into its users.
const MAX_INLINED: usize = 16;

#[derive(Clone, Copy)]
pub(super) enum Action {
    Bool,
    Unique {
        element: TypeId,
    },
    /// The same, for an element that has steps of its own.
    Tagged {
        element: TypeId,
        tag: Tag,
    },
    Vector {
        element: TypeId,
        size: usize,
        align: usize,
    },
    GnuString {
        character: TypeId,
        size: usize,
    },
    /// One that may be null, and leads to one object otherwise.
    Pointer(SetId),
    Shared {
        is_weak: bool,
        library: ControlLibrary,
    },
    VtablePointer,
    Inside(i64),
    /// A record with nothing to check but its sizes and the `Storage` in this member, as a matrix is.
    Storage {
        member: u32,
        element: TypeId,
    },
    /// Runs the type's steps, as a base or as a class without vtable pointers.
    Part,
    /// Runs the type's steps, as a whole polymorphic object.
    Object,
    /// A `Search` has found what it looks for.
    Found,
    /// The type's kind says what to do.
    ByKind,
}

#[derive(Clone, Copy)]
pub(super) struct Step {
    pub offset: usize,
    pub ty: TypeId,
    pub action: Action,
}

#[derive(Clone, Default)]
pub(super) struct Program {
    pub steps: Vec<Step>,
    pub size: usize,
    pub align: usize,
    pub listing: Listing,
    /// Past its last byte that is not padding.
    pub data_end: usize,
    /// Without any, it can be checked wherever it lies.
    pub has_pointers: bool,
    pub has_containers: bool,
    pub has_vtable: bool,
    pub is_open_ended: bool,
    /// The `Rebuilt` type that it is the form of.
    pub form_of: Option<TypeId>,
    is_vtable_only: bool,
    nesting: usize,
    /// The indexes of a record's members by offset, each with the furthest end so far.
    pub by_offset: Vec<(usize, usize)>,
    /// The offset and size of each field that a record's expressions read.
    pub reads: Vec<(usize, usize)>,
}

/// A description that is fit to check snapshots by.
pub struct Checker {
    description: Description,
    pub(super) programs: Vec<Program>,
    /// Of the objects in each set of `Starts`.
    pub(super) set_aligns: Vec<usize>,
    pub(super) tags: Tags,
    /// Whether a word is a pointer depends on the values around it, in some type.
    pub has_changing_slots: bool,
}

/// What lies in it by value.
fn parts(ty: &Type) -> Vec<TypeId> {
    match ty.kind {
        Kind::Array { element, .. } | Kind::Elements { element, .. } => vec![element],
        _ => ty.members().map(|member| member.ty).collect(),
    }
}

/// Follows a record's members by offset. One that is checked must share no byte with another,
/// or relocating the one could change the other.
#[derive(Default)]
pub(super) struct Exclusion {
    any_end: usize,
    checked_end: usize,
}

impl Exclusion {
    pub fn admits(&mut self, member: &Member, program: &Program) -> bool {
        // A virtual base may share the vtable pointer of a class that is derived from it.
        if program.data_end == 0 || (program.is_vtable_only && member.relation != Relation::Field) {
            return true;
        }
        let (is_checked, end) = (!program.steps.is_empty(), member.offset + program.data_end);
        let is_clear = member.offset >= if is_checked { self.any_end } else { self.checked_end };
        self.any_end = self.any_end.max(end);
        self.checked_end = self.checked_end.max(if is_checked { end } else { 0 });
        is_clear
    }
}

impl Checker {
    pub fn new(description: Description) -> Result<Self> {
        Self::compile(description, &[])
    }

    /// It keeps only the steps that may lead to a `sought` type.
    pub(super) fn seeking(description: Description, sought: &[bool]) -> Result<Self> {
        let mut own = Self::compile(description, sought)?;
        let schema = &own.description.schema;
        let mut users = vec![Vec::new(); sought.len()];
        for id in schema.ids() {
            let owned = match schema[id].kind {
                Kind::Container(Container { element, .. }) | Kind::Storage { element, .. } => {
                    Some(element)
                }
                _ => None,
            };
            parts(&schema[id])
                .into_iter()
                .chain(owned)
                .for_each(|part| users[part.index()].push(id));
        }
        let mut pending: Vec<_> = schema.ids().filter(|id| sought[id.index()]).collect();
        let mut leads = vec![false; sought.len()];
        while let Some(id) = pending.pop() {
            leads[id.index()] = true;
            pending.append(&mut users[id.index()]);
        }
        // A container that is found has its own links checked, since its finder goes on to follow them.
        let mut pending: Vec<_> = schema.ids().filter(|id| sought[id.index()]).collect();
        let mut is_inside = vec![false; sought.len()];
        while let Some(id) = pending.pop() {
            if !std::mem::replace(&mut is_inside[id.index()], true) {
                pending.extend(parts(&schema[id]));
            }
        }
        for (id, program) in schema.ids().zip(&mut own.programs) {
            let is_needed = leads[id.index()] || is_inside[id.index()];
            program
                .steps
                .retain(|step| is_needed && (leads[step.ty.index()] || is_inside[step.ty.index()]));
        }
        Ok(own)
    }

    fn compile(description: Description, sought: &[bool]) -> Result<Self> {
        let schema = &description.schema;
        let parts: Vec<_> = schema.types.iter().map(parts).collect();
        let mut users = vec![Vec::new(); parts.len()];
        for (user, own) in schema.ids().zip(&parts) {
            own.iter().for_each(|part| users[part.index()].push(user));
        }
        let mut waiting: Vec<_> = parts.iter().map(Vec::len).collect();
        let mut ready: Vec<_> = schema.ids().filter(|id| waiting[id.index()] == 0).collect();
        let mut programs = vec![Program::default(); parts.len()];
        let unsound = |id: TypeId| {
            let name = printable_name(schema, id);
            Refusal::damaged(format_args!("its schema gives `{name}` an impossible layout"))
        };
        let mut order = Vec::new();
        while let Some(id) = ready.pop() {
            order.push(id);
            let nesting = parts[id.index()].iter().map(|part| programs[part.index()].nesting + 1);
            let nesting = nesting.max().unwrap_or(0);
            if nesting > MAX_NESTING {
                return Err(Refusal::damaged(format_args!(
                    "its schema nests types more than {MAX_NESTING} deep, which is the limit"
                )));
            }
            let mut program = Compiler { schema, programs: &programs }.compile(id);
            if let (Some(program), Some(true)) = (&mut program, sought.get(id.index())) {
                program.steps.insert(0, Step { offset: 0, ty: id, action: Action::Found });
            }
            let has_containers =
                parts[id.index()].iter().any(|part| programs[part.index()].has_containers)
                    || matches!(
                        schema[id].kind,
                        Kind::Container(_)
                            | Kind::Storage { .. }
                            | Kind::Shared { .. }
                            | Kind::Rebuilt { .. }
                            | Kind::Pointer { role: Role::Owner | Role::ArrayOwner, .. }
                    );
            let program = program.ok_or_else(|| unsound(id))?;
            programs[id.index()] = Program {
                size: schema[id].size,
                align: schema[id].align,
                nesting,
                has_containers,
                ..program
            };
            for user in &users[id.index()] {
                waiting[user.index()] -= 1;
                ready.extend((waiting[user.index()] == 0).then_some(*user));
            }
        }
        if let Some(id) = schema.ids().find(|id| waiting[id.index()] > 0) {
            return Err(unsound(id));
        }
        let owns_flexible = |id: &TypeId| match schema[*id].kind {
            Kind::Container(Container { element, .. }) | Kind::Storage { element, .. } => {
                programs[element.index()].is_open_ended
            }
            _ => false,
        };
        if let Some(id) = schema.ids().find(owns_flexible) {
            return Err(unsound(id));
        }
        for id in schema.ids() {
            let Kind::Rebuilt { form, .. } = schema[id].kind else { continue };
            if stored_value(schema, id).is_none() || programs[form.index()].is_open_ended {
                return Err(unsound(id));
            }
            programs[form.index()].form_of = Some(id);
        }
        let has_slots = |member: &Member| programs[member.ty.index()].has_pointers;
        let has_changing_slots = schema.types.iter().any(|ty| match ty.kind {
            Kind::Container(own) => containers::description(own.shape, own.library).slots_vary,
            Kind::Shared { is_weak, .. } => is_weak,
            Kind::Elements { element, .. } => programs[element.index()].has_pointers,
            Kind::Sum(_) => ty.members().any(has_slots),
            _ => ty.members().any(|member| member.when.is_some() && has_slots(member)),
        });
        let (listings, set_aligns) = starts::listings(schema, &order);
        let has_steps: Vec<_> = programs.iter().map(|own| !own.steps.is_empty()).collect();
        let mut tags = Tags::default();
        for step in programs.iter_mut().flat_map(|program| &mut program.steps) {
            let quicker = match (step.action, &schema[step.ty].kind) {
                (Action::ByKind, Kind::Pointer { role: Role::Plain, .. }) => {
                    listings[step.ty.index()].set.map(Action::Pointer)
                }
                (Action::Unique { element }, _) if has_steps[element.index()] => {
                    tags.tag(element).map(|tag| Action::Tagged { element, tag })
                }
                _ => None,
            };
            step.action = quicker.unwrap_or(step.action);
        }
        programs.iter_mut().zip(listings).for_each(|(program, own)| program.listing = own);
        Ok(Self { description, programs, set_aligns, tags, has_changing_slots })
    }

    pub fn description(&self) -> &Description {
        &self.description
    }

    #[inline]
    pub fn schema(&self) -> &Schema {
        &self.description.schema
    }

    /// `None` for bytes, and for a number that the description lacks.
    #[inline(always)]
    pub(super) fn type_of(&self, used: UsedType) -> Option<TypeId> {
        self.description.used.get((used.0 as usize).wrapping_sub(1)).copied()
    }

    /// The name and the rest of what the class stands for, if it is named.
    pub fn named(&self, class: Class) -> Option<(&str, &Named)> {
        let ty = &self.schema()[self.type_of(class.name)?];
        if let Kind::Named(named) = &ty.kind { Some((&ty.name, named)) } else { None }
    }

    /// Whether a pointer, a container or a flexible array lies in it.
    pub fn has_pointers(&self, id: TypeId) -> bool {
        self.program(id).has_pointers
    }

    /// Whether a container or a smart pointer lies in it.
    pub fn has_containers(&self, id: TypeId) -> bool {
        self.program(id).has_containers
    }

    /// Whether it has a vtable pointer of its own or of a base's.
    pub fn is_polymorphic(&self, id: TypeId) -> bool {
        self.program(id).has_vtable
    }

    /// Whether it ends with a flexible array.
    pub fn is_open_ended(&self, id: TypeId) -> bool {
        self.program(id).is_open_ended
    }

    /// Its size without the padding at its end, which other members may use.
    pub fn data_size(&self, id: TypeId) -> usize {
        self.program(id).data_end
    }

    #[inline(always)]
    pub(super) fn program(&self, id: TypeId) -> &Program {
        &self.programs[id.index()]
    }
}

fn printable_name(schema: &Schema, id: TypeId) -> String {
    schema.name(id).chars().take(200).collect()
}

struct Compiler<'a> {
    schema: &'a Schema,
    /// Those of a type's parts are done.
    programs: &'a [Program],
}

impl Compiler<'_> {
    /// `None` if no program could have such a type.
    fn compile(&self, id: TypeId) -> Option<Program> {
        let ty = &self.schema[id];
        (ty.size < MAX_SIZE && ty.align.is_power_of_two() && ty.align <= 1 << 31).then_some(())?;
        let one = |action, has_pointers| Program {
            steps: vec![Step { offset: 0, ty: id, action }],
            data_end: ty.size,
            has_pointers,
            ..Program::default()
        };
        let sized = |size, program| (ty.size == size).then_some(program);
        let program = match &ty.kind {
            Kind::Bool => sized(1, one(Action::Bool, false))?,
            Kind::Byte { .. } => sized(1, Program { data_end: 1, ..Program::default() })?,
            Kind::Integer { .. } | Kind::Float | Kind::Opaque => {
                Program { data_end: ty.size, ..Program::default() }
            }
            Kind::Union { members, .. } => {
                self.members(members.iter(), ty.size)?;
                Program { data_end: ty.size, ..Program::default() }
            }
            Kind::Absent => one(Action::ByKind, false),
            Kind::Named(_) => sized(0, Program::default())?,
            Kind::Rebuilt { .. } => (ty.size > 0).then(|| one(Action::ByKind, true))?,
            Kind::CodePointer if ty.size == 2 * WORD => one(Action::ByKind, true),
            Kind::Pointer { .. } | Kind::CodePointer | Kind::Storage { .. } => {
                sized(WORD, one(Action::ByKind, true))?
            }
            &Kind::Inside { distance } => sized(WORD, one(Action::Inside(distance), true))?,
            Kind::VtablePointer => sized(
                WORD,
                Program {
                    has_vtable: true,
                    is_vtable_only: true,
                    ..one(Action::VtablePointer, true)
                },
            )?,
            &Kind::Shared { is_weak, library, .. } => {
                sized(shared::SIZE, one(Action::Shared { is_weak, library }, true))?
            }
            &Kind::Container(container) => sized(
                containers::description(container.shape, container.library).size,
                one(self.container_action(container)?, true),
            )?,
            &Kind::Array { element, count } | &Kind::Elements { element, capacity: count } => {
                let inner = &self.programs[element.index()];
                let is_flexible = count == 0 && matches!(ty.kind, Kind::Elements { .. });
                let mut own = one(Action::ByKind, inner.has_pointers || is_flexible);
                own.steps.retain(|_| {
                    !inner.steps.is_empty() || matches!(ty.kind, Kind::Elements { .. })
                });
                let size = self.schema[element]
                    .size
                    .checked_mul(count)
                    .filter(|_| !inner.is_open_ended)?;
                sized(size, Program { is_open_ended: is_flexible, ..own })?
            }
            Kind::Sum(sum) => {
                let mut own = self.members(ty.members(), ty.size)?;
                let is_simple = |member: &Member| {
                    (member.relation, &member.count, &member.when)
                        == (Relation::Field, &None, &None)
                };
                (matches!(sum.tag_size, 1..=WORD)
                    && !own.is_open_ended
                    && ty.members().all(is_simple))
                .then_some(())?;
                own.data_end = own.data_end.max(sum.tag_offset.checked_add(sum.tag_size)?);
                Program { steps: one(Action::ByKind, false).steps, has_vtable: false, ..own }
            }
            Kind::Record(record) => self.record(id, record)?,
        };
        (program.data_end <= ty.size).then_some(program)
    }

    fn container_action(&self, container: Container) -> Option<Action> {
        let (element, ty @ Type { size, align, .. }) =
            (container.element, &self.schema[container.element]);
        Some(match (container.shape, container.library) {
            (Shape::Unique, _) => Action::Unique { element },
            (Shape::Vector, _) => Action::Vector { element, size: *size, align: *align },
            (Shape::String, _) if !string::is_character(ty) => return None,
            (Shape::String, Library::Gnu) => Action::GnuString { character: element, size: *size },
            (Shape::Tree { key_size } | Shape::Hash { key_size, .. }, _) if key_size > *size => {
                return None;
            }
            _ => Action::ByKind,
        })
    }

    /// What follows from the members alone. It has no steps.
    fn members<'m>(
        &self,
        members: impl Iterator<Item = &'m Member>,
        size: usize,
    ) -> Option<Program> {
        let mut own = Program::default();
        for member in members {
            let inner = &self.programs[member.ty.index()];
            let is_flexible =
                matches!(self.schema[member.ty].kind, Kind::Elements { capacity: 0, .. });
            (member.offset <= size && inner.is_open_ended == is_flexible).then_some(())?;
            // Only a flexible array is known to lie in a block, and so to have room.
            (!member
                .when
                .iter()
                .chain(member.count.iter().filter(|_| !is_flexible))
                .any(Expr::reads_room))
            .then_some(())?;
            let expressions = [&member.count, &member.when].into_iter().flatten();
            own.data_end = own.data_end.max(read_end(expressions)?);
            if inner.data_end > 0 {
                own.data_end = own.data_end.max(member.offset + inner.data_end);
            }
            own.has_pointers |= inner.has_pointers;
            own.has_vtable |= inner.has_vtable && !self.is_whole_object(member);
            own.is_open_ended |= is_flexible;
        }
        (own.data_end <= size).then_some(own)
    }

    /// Whether it has vtable pointers that belong to its own class.
    fn is_whole_object(&self, member: &Member) -> bool {
        member.relation == Relation::Field && self.schema[member.ty].kind != Kind::VtablePointer
    }

    fn record(&self, id: TypeId, record: &Record) -> Option<Program> {
        let size = self.schema[id].size;
        let mut own = self.members(record.members.iter(), size)?;
        let program = |member: &Member| &self.programs[member.ty.index()];
        for field in &record.bit_fields {
            own.data_end = own.data_end.max(field.first_bit.checked_add(field.width)?.div_ceil(8));
        }
        own.data_end = own.data_end.max(read_end(record.requires.iter())?);
        own.data_end = own.data_end.max(match record.rule {
            None => 0,
            Some(Rule::Unlocked | Rule::NoResource) => size,
            Some(Rule::LoadFactor(offset)) => offset.checked_add(size_of::<f32>())?,
            Some(Rule::Sparse(s)) => {
                (matches!(s.index_size, 1..=WORD) && s.value_size < MAX_SIZE).then_some(())?;
                let fields = [
                    s.outer_size,
                    s.inner_size,
                    s.starts,
                    s.lengths,
                    s.values,
                    s.indices,
                    s.stored,
                ];
                fields.into_iter().max()?.checked_add(WORD)?
            }
        });
        let adds_nothing = |member: &Member| {
            (member.when.is_none() && member.offset == 0 && program(member).is_vtable_only)
                || (program(member).data_end == 0 && program(member).steps.is_empty())
        };
        own.is_vtable_only =
            own.data_end == WORD && own.has_vtable && record.members.iter().all(adds_nothing);
        let expressions =
            record.members.iter().flat_map(|member| [&member.count, &member.when]).flatten();
        own.reads = expressions.chain(&record.requires).flat_map(Expr::fields).collect();
        own.reads.sort_unstable();
        own.reads.dedup();

        let mut order: Vec<_> = (0..record.members.len()).collect();
        order.sort_by_key(|&index| record.members[index].offset);
        let (mut furthest, mut exclusion) = (0, Exclusion::default());
        for index in order {
            let member = &record.members[index];
            let is_flexible = program(member).is_open_ended;
            furthest = furthest.max(if is_flexible {
                usize::MAX
            } else {
                member.offset + self.schema[member.ty].size
            });
            own.by_offset.push((index, furthest));
            // Its elements would lie over any member that follows.
            let is_buried = furthest == usize::MAX && !is_flexible && program(member).data_end > 0;
            let is_clear = member.when.is_some() || exclusion.admits(member, program(member));
            (is_clear && !is_buried && !(is_flexible && member.offset < exclusion.any_end))
                .then_some(())?;
        }
        (record.members.iter().filter(|member| program(member).is_open_ended).count() <= 1)
            .then_some(())?;

        // A member without steps may still overlap one that has some.
        let has_steps = record.members.iter().any(|member| !program(member).steps.is_empty());
        let depends_on_data = |member: &Member| {
            (member.when.is_some() || member.count.is_some()) && has_steps
                || matches!(
                    self.schema[member.ty].kind,
                    Kind::Pointer { role: Role::Counted | Role::View, .. }
                )
        };
        if record.rule.is_some()
            || record.requires.is_some()
            || record.members.iter().any(depends_on_data)
        {
            let action = self.only_storage(record).unwrap_or(Action::ByKind);
            own.steps.push(Step { offset: 0, ty: id, action });
            return Some(own);
        }
        for member in &record.members {
            let (inner, offset, ty) = (program(member), member.offset, member.ty);
            if inner.has_vtable && self.is_whole_object(member) {
                own.steps.push(Step { offset, ty, action: Action::Object });
            } else if inner.steps.len() > MAX_INLINED {
                own.steps.push(Step { offset, ty, action: Action::Part });
            } else {
                own.steps.extend(
                    inner.steps.iter().map(|step| Step { offset: offset + step.offset, ..*step }),
                );
            }
        }
        Some(own)
    }

    fn only_storage(&self, record: &Record) -> Option<Action> {
        let is_plain = |member: &Member| {
            member.when.is_none() && self.programs[member.ty.index()].steps.is_empty()
        };
        let mut others = (0..).zip(&record.members).filter(|(_, member)| !is_plain(member));
        let ((member, only), None, None) = (others.next()?, others.next(), record.rule) else {
            return None;
        };
        let Kind::Storage { element, .. } = self.schema[only.ty].kind else { return None };
        only.when.is_none().then_some(Action::Storage { member, element })
    }
}

/// Past the last byte that the expressions read.
fn read_end<'a>(expressions: impl Iterator<Item = &'a Expr>) -> Option<usize> {
    expressions.flat_map(Expr::fields).try_fold(0, |end: usize, (offset, size)| {
        Some(end.max(offset.checked_add(size).filter(|_| matches!(size, 1..=WORD))?))
    })
}

/// The member of a `Rebuilt` type's form that is the stored value. `None` if that is no form of it.
pub fn stored_value(schema: &Schema, rebuilt: TypeId) -> Option<&Member> {
    let Kind::Rebuilt { form, .. } = schema[rebuilt].kind else { return None };
    let Kind::Record(record) = &schema[form].kind else { return None };
    let [link, value] = &record.members[..] else { return None };
    let is_link = schema[link.ty].kind
        == Kind::Pointer { target: Some(rebuilt), role: Role::Plain }
        && (link.offset, &link.when, &link.count) == (0, &None, &None);
    is_link.then_some(value)
}
