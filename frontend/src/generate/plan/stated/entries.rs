//! Turns a model's statements into a record's members and conditions.

use super::scope::{Misfit, Place, Scope};
use crate::generate::{
    layout::{LayoutId, POINTER_SIZE, Shape, Statement},
    plan::{
        BitField, Container, ContainerShape, Expr, Extent, Form, Kind, Meaning, Member, Memory,
        Record, TypeId,
        annotations::BYTES,
        lowerer::{Lowerer, Site},
        ownership::{is_counter, is_named_capacity},
        plain,
        syntax::{Entry, Model, Source, Treatment},
    },
};
use hpvm_format::{
    containers::{ring, shared},
    schema::{ControlLibrary, Library, MODELLED, Role},
};
use std::ops::Range;

const INVALID: &str = "is not a valid object: it is uninitialized, destroyed, or being changed by another \
                       thread; snapshot only live objects that hold still";

struct Builder<'a, 'p> {
    scope: Scope<'a, 'p>,
    site: Site,
    record: Record,
    /// The bytes that the model has decided about.
    stated: Vec<Range<u64>>,
}

/// One field, with what its entry says.
struct Subject<'e, 'p> {
    entry: &'e Entry,
    path: &'e str,
    place: Place<'p>,
    when: Option<Expr>,
    count: Option<Expr>,
    holds: Option<LayoutId>,
}

impl Subject<'_, '_> {
    fn member(&self, ty: TypeId) -> Member {
        Member {
            name: self.path.rsplit('.').next().unwrap_or(self.path).into(),
            when: self.when.clone(),
            count: self.count.clone(),
            notes: self.entry.notes.clone(),
            statement: self.entry.statement.clone(),
            ..Member::hidden(self.path, self.place.offset, ty)
        }
    }

    fn unlike(&self, what: &str) -> Misfit {
        format!("has `{} {}`, but that field {what}", self.path, self.entry.notes).into()
    }
}

/// True also where `when` does not hold.
fn under(when: Option<&Expr>, condition: Expr) -> Expr {
    match when {
        Some(when) => Expr::Choice(Box::new([when.clone(), condition, Expr::Constant(1)])),
        None => condition,
    }
}

fn word(place: Place) -> Expr {
    Expr::Field { offset: place.offset, size: POINTER_SIZE, is_signed: false }
}

pub fn lower<'a>(
    lowerer: &'a mut Lowerer,
    model: &'a Model,
    class: LayoutId,
    site: Site,
) -> Result<Record, Misfit> {
    let scope = Scope::new(lowerer, model, class)?;
    let mut builder = Builder { scope, site, record: Record::default(), stated: Vec::new() };
    if !builder.scope.program.virtual_bases(class).is_empty() {
        return Err("cannot serve a class that has a virtual base".into());
    }
    for (text, why) in &model.requirements {
        match (builder.scope.expression(text)?, why) {
            (Expr::Constant(0), Some(why)) => return Err(Misfit::Refused(why.clone())),
            (Expr::Constant(0), None) => return Err(format!("requires `{text}`").into()),
            (condition, why) => {
                builder.require(None, condition, Some(why.as_deref().unwrap_or(INVALID)))
            }
        }
    }
    model.entries.iter().try_for_each(|entry| builder.add(entry))?;
    builder.check_capacities(model)?;
    builder.add_unstated(class, 0);
    Ok(builder.finish())
}

impl<'p> Builder<'_, 'p> {
    /// It holds in each copy. With a `why`, an original is checked for it too.
    fn require(&mut self, when: Option<&Expr>, condition: Expr, why: Option<&str>) {
        if when == Some(&condition) || matches!(condition, Expr::Constant(1..)) {
            return;
        }
        let condition = under(when, condition);
        self.record.premises.extend(why.map(|why| (condition.clone(), why.into())));
        let all = self.record.requires.take().into_iter().chain([condition]);
        self.record.requires = all.reduce(|earlier, next| earlier.with("&&", next));
    }

    fn type_of(&mut self, layout: LayoutId) -> TypeId {
        self.scope.lowerer.type_of(layout, self.site)
    }

    fn add(&mut self, entry: &Entry) -> Result<(), Misfit> {
        let mut expression = |text: &Option<String>| {
            text.as_deref().map(|text| self.scope.expression(text)).transpose()
        };
        let (when, count) = (expression(&entry.when)?, expression(&entry.count)?);
        let mut subjects = Vec::new();
        for path in &entry.paths {
            let place = self.scope.place(path)?;
            let holds = entry.holds.as_deref().map(|text| self.scope.ty(text)).transpose()?;
            let when = when.clone().filter(|own| !matches!(own, Expr::Constant(1..)));
            let subject = Subject { entry, path, place, when, count: count.clone(), holds };
            if place.field.bit_width.is_some() {
                return Err(subject.unlike("is a bit-field"));
            }
            self.stated.push(place.offset..place.offset + self.scope.program[place.layout].size);
            subjects.push(subject);
        }
        match &entry.treatment {
            _ if when == Some(Expr::Constant(0)) => Ok(()),
            Some(Treatment::Ring(source)) => self.ring(&subjects, source),
            _ => subjects.iter().try_for_each(|subject| self.add_field(subject)),
        }
    }

    fn add_field(&mut self, subject: &Subject<'_, 'p>) -> Result<(), Misfit> {
        let (Subject { entry, place, holds, .. }, program) = (subject, self.scope.program);
        let pointee = self.scope.pointee(*place);
        let is_apt = match &entry.statement {
            None => true,
            Some(Statement::UseCount) => is_counter(program, place.layout),
            Some(Statement::SharedArray(_)) => pointee.is_some() && subject.count.is_some(),
            Some(_) => pointee.is_some(),
        };
        let takes_count = matches!(entry.treatment, None | Some(Treatment::Storage(_)));
        let is_relative = matches!(entry.treatment, Some(Treatment::Relative(_)));
        if !is_apt || (entry.statement.is_some() && entry.treatment.is_some()) {
            return Err(subject.unlike("cannot be owned or counted in this way"));
        } else if !takes_count && (subject.count.is_some() || (holds.is_some() && !is_relative)) {
            return Err(subject.unlike("cannot also have a count or another type"));
        } else if entry.room.is_some() && (pointee.is_some() || subject.count.is_none()) {
            return Err(subject.unlike("is no room for counted elements"));
        } else if holds.is_none()
            && subject.count.is_some()
            && pointee.is_some_and(|own| matches!(program[own].shape, Shape::Void))
        {
            return Err(subject.unlike(
                "is a `void*`, and needs an HPVM_AS for what is counted: `HPVM_AS(char)` for bytes",
            ));
        }
        let member = match (&entry.treatment, pointee) {
            (None, Some(declared)) => self.pointer(subject, holds.unwrap_or(declared)),
            (None, None) => self.objects(subject)?,
            (Some(Treatment::OneOf { index, types }), _) => {
                return self.one_of(subject, index, types);
            }
            (Some(Treatment::Becomes(text)), _) => return self.becomes(subject, text),
            (Some(Treatment::Sorted([key, less])), None) => {
                let (key, less) = (self.scope.ty(key)?, self.scope.ty(less)?);
                self.record.sorted = Some((less, self.type_of(key)));
                subject.member(self.type_of(place.layout))
            }
            (&Some(Treatment::Relative(null)), None) => self.relative(subject, null)?,
            (Some(Treatment::Opaque), _) => {
                let kind = plain(program[place.layout].size);
                subject.member(self.scope.lowerer.part_like(place.layout, kind))
            }
            (Some(Treatment::Storage(source)), Some(declared)) => {
                self.storage(subject, holds.unwrap_or(declared), source)?
            }
            (Some(Treatment::Inside(path)), Some(_)) => self.inside(subject, path)?,
            (Some(Treatment::Control { is_weak, template }), Some(block)) => {
                return self.control(subject, block, *is_weak, template);
            }
            _ => return Err(subject.unlike("is no plain pointer")),
        };
        self.record.members.push(member);
        Ok(())
    }

    /// `void` stands for bytes.
    fn element(&mut self, layout: LayoutId) -> TypeId {
        match self.scope.program[layout].shape {
            Shape::Void => self.scope.lowerer.add_aligned_part(BYTES.into(), 1, 1, plain(1)),
            _ => self.type_of(layout),
        }
    }

    fn pointer(&mut self, subject: &Subject<'_, 'p>, target: LayoutId) -> Member {
        let (program, place) = (self.scope.program, subject.place);
        let is_owner = subject.entry.statement == Some(Statement::Shares);
        // Without a vtable, only the tracked heap knows whether its object is of a derived class.
        let is_whole = program[target].record().is_some_and(|own| !own.is_extended);
        let extent = match subject.count {
            Some(_) => Extent::Counted,
            None if is_owner && is_whole => Extent::Single,
            None => Extent::Unknown,
        };
        let ty = match (extent, subject.holds) {
            (Extent::Unknown, None) => self.type_of(place.layout),
            _ => {
                let kind = Kind::Pointer(Some(self.element(target)), extent);
                self.scope.lowerer.part_like(place.layout, kind)
            }
        };
        // The code that frees an owner's object is found by its field.
        let fields = program[place.holder].record().into_iter().flat_map(|own| &own.fields);
        let index = fields.into_iter().position(|own| std::ptr::eq(own, place.field));
        let field = index.filter(|_| is_owner).map(|index| (place.holder, index));
        Member { field, ..subject.member(ty) }
    }

    /// Whether `len` bytes for objects of this type lie in the class, from the field on.
    fn check_room(&mut self, subject: &Subject, object: LayoutId, len: u64) -> Result<(), Misfit> {
        let (program, offset) = (self.scope.program, subject.place.offset);
        let (class, own) = (&program[self.scope.class], &program[object]);
        let is_aligned = class.align >= own.align && offset.is_multiple_of(own.align);
        let fits = offset.checked_add(len).is_some_and(|end| end <= class.size);
        if own.size == 0 || !is_aligned || !fits {
            return Err(subject.unlike(&format!("has no room for a `{}`", own.names.display)));
        }
        self.stated.push(offset..offset + len);
        Ok(())
    }

    /// A single object must lie within the field itself.
    fn check_holds_one(&mut self, subject: &Subject, object: LayoutId) -> Result<(), Misfit> {
        let [len, room] = [object, subject.place.layout].map(|id| self.scope.program[id].size);
        self.check_room(subject, object, if len <= room { len } else { u64::MAX })
    }

    /// The field itself, or the objects that are built in it.
    fn objects(&mut self, subject: &Subject) -> Result<Member, Misfit> {
        let (program, place) = (self.scope.program, subject.place);
        let size = program[place.layout].size;
        let Some(count) = subject.count.clone() else {
            if let Some(object) = subject.holds {
                self.check_holds_one(subject, object)?;
            }
            return Ok(subject.member(self.type_of(subject.holds.unwrap_or(place.layout))));
        };
        let object = match (subject.holds, &program[place.layout].shape) {
            (Some(object), _) | (None, &Shape::Array { element: object, .. }) => object,
            _ => return Err(subject.unlike("is neither a pointer nor an array")),
        };
        let capacity = match subject.entry.room.as_deref().map(|text| self.scope.expression(text)) {
            None => size / program[object].size.max(1),
            Some(room) => match room? {
                Expr::Constant(room @ 0..) => room as u64,
                _ => return Err(subject.unlike("is given a room that is no constant")),
            },
        };
        let len = capacity.saturating_mul(program[object].size);
        let fits = count.clone().by(">=", 0).with("&&", count.by("<=", capacity as i64));
        self.require(subject.when.as_ref(), fits, Some(INVALID));
        if capacity == 0 {
            let nothing = self.scope.lowerer.add_aligned_part(String::new(), 0, 1, plain(0));
            return Ok(Member { count: None, ..subject.member(nothing) });
        }
        self.check_room(subject, object, len)?;
        let kind = Kind::Elements { element: self.type_of(object), capacity, is_library: true };
        let name = program[place.layout].names.display.clone();
        Ok(subject.member(self.scope.lowerer.add_aligned_part(
            name,
            len,
            program[object].align,
            kind,
        )))
    }

    fn one_of(&mut self, subject: &Subject, index: &str, types: &[String]) -> Result<(), Misfit> {
        let index = self.scope.expression(index)?;
        let mut all = Vec::new();
        types.iter().try_for_each(|text| self.scope.types(text).map(|own| all.extend(own)))?;
        for (number, &object) in (0..).zip(&all) {
            self.check_holds_one(subject, object)?;
            let conditions =
                subject.when.clone().into_iter().chain([index.clone().by("==", number)]);
            let when = conditions.reduce(|outer, own| outer.with("&&", own));
            let member = subject.member(self.type_of(object));
            self.record.members.push(Member { name: format!("get<{number}>()"), when, ..member });
        }
        let is_one = index.clone().by(">=", 0).with("&&", index.by("<", all.len() as i64));
        self.require(subject.when.as_ref(), is_one, Some(INVALID));
        Ok(())
    }

    /// Also gives the notes that tell such storage from any other.
    fn memory(&mut self, source: &Source) -> Result<(Memory, Vec<String>), Misfit> {
        let program = self.scope.program;
        Ok(match source {
            Source::New => (Memory::New, Vec::new()),
            Source::Functions { release, allocate } => {
                (Memory::Functions, [release, allocate].map(|name| format!("::{name}")).into())
            }
            Source::Allocator(text) => {
                let allocator = self.scope.ty(text)?;
                let memory = Memory::of(program, allocator);
                let is_own = !matches!(memory, Memory::New | Memory::Tracked);
                (
                    memory,
                    is_own.then(|| program[allocator].names.stable.clone()).into_iter().collect(),
                )
            }
        })
    }

    /// A header whose layout is the same under every standard library.
    fn header(
        &mut self,
        shape: ContainerShape,
        element: TypeId,
        own: (Memory, Vec<String>),
    ) -> TypeId {
        let (library, name) =
            (Library::Gnu, self.scope.program[self.scope.class].names.display.clone());
        let size = hpvm_format::containers::description(shape, library).size as u64;
        let kind = Kind::Container(Container { shape, library, element, keys: None });
        let header = self.scope.lowerer.add_part(name, size, kind);
        self.scope.lowerer.distinguish(header, own.0, [own.1, vec![MODELLED.into()]].concat());
        header
    }

    fn storage(
        &mut self,
        subject: &Subject,
        target: LayoutId,
        source: &Source,
    ) -> Result<Member, Misfit> {
        let (program, layout) = (self.scope.program, subject.place.layout);
        let (element, (memory, notes)) = (self.element(target), self.memory(source)?);
        let is_new_object = subject.count.is_none() && memory == Memory::New;
        if is_new_object && program.is_dynamic(target) {
            let ty =
                self.scope.lowerer.part_like(layout, Kind::Pointer(Some(element), Extent::Single));
            return Ok(subject.member(ty).meaning(Meaning::Pointer(Role::Owner, None)));
        } else if is_new_object {
            return Ok(subject.member(self.header(
                ContainerShape::Unique,
                element,
                (memory, notes),
            )));
        } else if subject.count.is_none() && program.is_dynamic(target) {
            return Err(
                subject.unlike("leads to a polymorphic object, which only `new` can allocate")
            );
        }
        let ty = self.scope.lowerer.part_like(layout, Kind::Storage(element));
        self.scope.lowerer.distinguish(ty, memory, notes);
        let is_set = word(subject.place).by("!=", 0);
        let count = subject.count.clone().unwrap_or(is_set.clone());
        if subject.count.is_some() {
            let is_there = is_set.with("||", count.clone().by("==", 0));
            self.record.premises.push((under(subject.when.as_ref(), is_there), INVALID.into()));
        }
        Ok(Member { count: Some(count), ..subject.member(ty) })
    }

    fn ring(&mut self, subjects: &[Subject], source: &Source) -> Result<(), Misfit> {
        let (program, first) = (self.scope.program, &subjects[0]);
        let is_apt = |(own, offset): (&Subject, usize)| {
            own.place.offset == first.place.offset + offset as u64
                && program[own.place.layout].size == POINTER_SIZE
        };
        let is_ring =
            subjects.len() == ring::FIELDS.len() && subjects.iter().zip(ring::FIELDS).all(is_apt);
        let Some(element) = self.scope.pointee(first.place).filter(|_| is_ring) else {
            return Err(
                first.unlike("does not start four pointers and a size that lie side by side")
            );
        };
        let (element, memory) =
            (self.element(first.holds.unwrap_or(element)), self.memory(source)?);
        let header = self.header(ContainerShape::Ring, element, memory);
        self.record.members.push(Member { count: None, ..first.member(header) });
        Ok(())
    }

    fn relative(&mut self, subject: &Subject, null: u8) -> Result<Member, Misfit> {
        let (program, layout) = (self.scope.program, subject.place.layout);
        let is_word =
            program[layout].signedness().is_some() && program[layout].size == POINTER_SIZE;
        let Some(target) = subject.holds.filter(|_| is_word) else {
            return Err(subject.unlike("is no 64-bit integer, or has no HPVM_AS for its target"));
        };
        let target = (!matches!(program[target].shape, Shape::Void)).then(|| self.type_of(target));
        let kind = Kind::Pointer(target, Extent::Relative { null });
        Ok(subject.member(self.scope.lowerer.part_like(layout, kind)))
    }

    fn inside(&mut self, subject: &Subject, path: &str) -> Result<Member, Misfit> {
        let (place, target) = (subject.place, self.scope.place(path)?.offset);
        let leads_there = word(place).with("==", Expr::Address(target));
        if subject.when.as_ref() != Some(&leads_there) {
            self.record.premises.push((under(subject.when.as_ref(), leads_there), INVALID.into()));
        }
        let kind = Kind::Inside(target as i64 - place.offset as i64);
        Ok(subject.member(self.scope.lowerer.part_like(place.layout, kind)))
    }

    /// A field that becomes zero is left out, so its copy is padding.
    fn becomes(&mut self, subject: &Subject<'_, 'p>, text: &str) -> Result<(), Misfit> {
        let (program, place, value) =
            (self.scope.program, subject.place, self.scope.expression(text)?);
        let Some((own, _)) = self.scope.field(place) else {
            let is_left_out = value == Expr::Constant(0) && subject.when.is_none();
            is_left_out.then_some(()).ok_or_else(|| subject.unlike("is not an integer"))?;
            let kind = Kind::Skipped(self.type_of(place.layout));
            let ty = self.scope.lowerer.part_like(place.layout, kind);
            self.record.members.push(subject.member(ty));
            return Ok(());
        };
        self.require(subject.when.as_ref(), own.with("==", value.clone()), None);
        let member = match (self.scope.pointee(place), value) {
            (_, Expr::Constant(0)) => return Ok(()),
            (None, value) => {
                Member { value: Some(value), ..subject.member(self.type_of(place.layout)) }
            }
            (Some(target), Expr::Field { offset: source_offset, size: POINTER_SIZE, .. })
                if program[target].size > 0 =>
            {
                // It is an end, so that it brings nothing along.
                let kind = Kind::Pointer(Some(self.type_of(target)), Extent::Counted);
                let ty = self.scope.lowerer.part_like(place.layout, kind);
                Member { source_offset, count: Some(Expr::Constant(0)), ..subject.member(ty) }
            }
            _ => {
                return Err(
                    subject.unlike("is a pointer, and can only become null or another field")
                );
            }
        };
        self.record.members.push(member);
        Ok(())
    }

    /// Makes the class a shared pointer. Its other field leads to the object.
    fn control(
        &mut self,
        subject: &Subject,
        block: LayoutId,
        is_weak: bool,
        template: &str,
    ) -> Result<(), Misfit> {
        let (program, class, library) =
            (self.scope.program, self.scope.class, ControlLibrary::Boost);
        let counts = program[block].record().into_iter().flat_map(|own| &own.fields);
        let counts: Vec<_> = counts.map(|own| (own.offset(), program[own.layout].size)).collect();
        let first = program[class].record().and_then(|own| own.fields.first());
        let target = first.and_then(|own| match program[own.layout].shape {
            Shape::Pointer(target) => Some(target),
            _ => None,
        });
        let offset = shared::CONTROL as u64;
        let is_usual = (subject.place.offset, program[class].size) == (offset, shared::SIZE as u64)
            && program.is_polymorphic(block)
            && counts == [(POINTER_SIZE, 4), (shared::watchers_offset(library) as u64, 4)];
        let Some(target) = target.filter(|_| is_usual && subject.when.is_none()) else {
            return Err(subject.unlike(
                "is not the second of two pointers, to a vtable pointer and two 32-bit counts",
            ));
        };
        let element = program[class].record().and_then(|own| own.type_argument(0));
        let is_array = element.is_some_and(|own| matches!(program[own].shape, Shape::Array { .. }));
        let kind = match program[target].shape {
            Shape::Void => Kind::Pointer(None, Extent::Unknown),
            _ => Kind::Pointer(
                Some(self.type_of(target)),
                if is_array { Extent::Unknown } else { Extent::Single },
            ),
        };
        let (name, lowerer) = (&program[class].names.display, &mut *self.scope.lowerer);
        let [pointer, control] = [kind, Kind::Control { is_weak, library }]
            .map(|kind| lowerer.add_part(name.clone(), POINTER_SIZE, kind));
        lowerer.distinguish(control, Memory::New, vec![template.into()]);
        let when = is_weak.then_some(Expr::IsAlive { offset, library });
        self.record.members = vec![
            Member { when, ..Member::hidden("the pointer", 0, pointer) },
            Member::hidden("the control block", offset, control),
        ];
        self.record.form = Form::Shared { is_weak, library };
        self.stated.push(0..shared::SIZE as u64);
        Ok(())
    }

    /// Storage has no spare room in a copy, so a capacity that is left as it is would be too large.
    fn check_capacities(&mut self, model: &Model) -> Result<(), Misfit> {
        let has_storage = |own: &Entry| {
            matches!(own.treatment, Some(Treatment::Storage(_))) && own.count.is_some()
        };
        for entry in model.entries.iter().filter(|own| has_storage(own)) {
            let (program, place) = (self.scope.program, self.scope.place(&entry.paths[0])?);
            let start = place.offset - place.field.offset();
            for field in program[place.holder].record().into_iter().flat_map(|own| &own.fields) {
                let offset = start + field.offset();
                let is_count = self.record.members.iter().flat_map(|own| &own.count).any(
                    |own| matches!(own, &Expr::Field { offset: counted, .. } if counted == offset),
                );
                if is_named_capacity(&field.name)
                    && program[field.layout].signedness().is_some()
                    && !is_count
                    && !self.stated.iter().any(|own| own.contains(&offset))
                {
                    return Err(format!(
                        "says nothing of `{}`, though a copy has no spare room: make it the size with \
                         HPVM_BECOMES, or mark it HPVM_OPAQUE if it is no capacity",
                        field.name
                    )
                    .into());
                }
            }
        }
        Ok(())
    }

    /// Adds all of the `id` at `start` that the model says nothing of. It recurses on how types nest.
    fn add_unstated(&mut self, id: LayoutId, start: u64) {
        let (program, declared) = (self.scope.program, self.scope.lowerer.members(id, self.site));
        let is_stated = |stated: &[Range<u64>], bytes: Range<u64>| {
            stated.iter().any(|own| own.start < bytes.end && bytes.start < own.end)
        };
        for member in declared.members {
            let (ty, offset) = (&self.scope.lowerer.types[member.ty.0], start + member.offset);
            let has_parts =
                |&own: &LayoutId| program[own].record().is_some_and(|own| !own.is_union);
            let whole = offset..offset + ty.size;
            if !is_stated(&self.stated, whole.clone()) {
                let placed = Member { offset, source_offset: offset, location: None, ..member };
                self.record.members.push(placed);
            } else if let Some(inner) = ty.layout.filter(has_parts)
                && !self.stated.iter().any(|own| own.start <= whole.start && whole.end <= own.end)
            {
                self.add_unstated(inner, offset);
            }
        }
        for field in declared.bit_fields {
            let bits = 8 * start + field.bits.start..8 * start + field.bits.end;
            if !is_stated(&self.stated, bits.start / 8..bits.end.div_ceil(8)) {
                self.record.bit_fields.push(BitField { bits, ..field });
            }
        }
    }

    fn finish(mut self) -> Record {
        // Alternatives stay side by side, with the one for a zero discriminant first.
        self.record.members.sort_by_key(|member| member.offset);
        let types = &self.scope.lowerer.types;
        // A hook must not take such a member for one that stands alone.
        let is_conditional = |own: &Member| {
            (own.count.is_some() || own.when.is_some() || own.value.is_some())
                || matches!(types[own.ty.0].kind, Kind::Pointer(_, Extent::Relative { .. }))
        };
        let is_managed = matches!(self.record.form, Form::Ordinary)
            && (self.record.requires.is_some()
                || !self.record.premises.is_empty()
                || self.record.members.iter().any(is_conditional));
        Record { is_managed, ..self.record }
    }
}
