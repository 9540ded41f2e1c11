//! Lowers the user's fields, by their annotations and their names, and flexible arrays.

use super::{
    Contents, Expr, Extent, Kind, Meaning, Member, Problem, Record, TypeId,
    expression::{self, Value},
    hidden::contents_of,
    lowerer::{Lowerer, Site, UNION},
    plain,
};
use crate::{
    base::diagnostic::Code,
    generate::layout::{
        self, Annotation, Field, LayoutId, Probe, Program, Scalar, Shape, Statement, scoped_names,
    },
};
use hpvm_format::schema::Role;

/// The name of what a `void*` with a count points to.
pub const BYTES: &str = "bytes";

/// The records whose fields an annotation may name, outermost first, with their offsets.
pub type Scope = Vec<(LayoutId, u64)>;

/// Whether the field is an array that may run on past its record's end.
pub fn is_flexible(program: &Program, record: LayoutId, field: &Field) -> bool {
    let is_last = program[record].record().is_some_and(|r| {
        !r.is_union
            && !r.is_library
            && r.fields.last().is_some_and(|last| std::ptr::eq(last, field))
    });
    let is_counted = field.annotations.iter().any(|note| matches!(note, Annotation::Count(_)));
    is_last
        && matches!(program[field.layout].shape, Shape::Array { count, .. } if count.unwrap_or(0) <= u64::from(is_counted))
}

/// Whether a member's own fields have annotations that may name the fields around it.
pub fn needs_splicing(program: &Program, field: &Field) -> bool {
    program[field.layout].record().is_some_and(|inner| {
        let is_annotated =
            |inner: &Field| inner.is_reinterpreted() || needs_splicing(program, inner);
        field.annotations.iter().all(|note| matches!(note, Annotation::When(_)))
            && (inner.is_union || field.name.is_empty())
            && !program[field.layout].has_hook
            && inner.fields.iter().any(is_annotated)
    })
}

/// Whether it is a smart pointer whose type does not say how many objects it owns.
fn takes_count(program: &Program, record: &layout::Record) -> bool {
    let deleter = record.type_argument(1).and_then(|deleter| program[deleter].record());
    let target = record.type_argument(0).map(|target| program.without_extents(target));
    let is_open = match record.name.as_str() {
        "std::shared_ptr" => true,
        "std::unique_ptr" => deleter.is_none_or(|deleter| deleter.name != "std::default_delete"),
        _ => false,
    };
    is_open && target.is_some_and(|target| program[target].size > 0)
}

/// Whether it is one, or an array or a library's container of them. It recurses on how it is written.
fn has_raw_pointer(program: &Program, id: LayoutId) -> bool {
    match &program[program.without_extents(id)].shape {
        Shape::Pointer(_) => true,
        Shape::Record(own) if own.is_library => {
            own.type_arguments().any(|own| has_raw_pointer(program, own))
        }
        Shape::Rebuilt { value, .. } => value.is_none_or(|value| has_raw_pointer(program, value)),
        _ => false,
    }
}

/// The element's type, if the record is the iterator of a vector, a string or a span.
fn array_iterator(program: &Program, record: &layout::Record) -> Option<LayoutId> {
    let is_known = ["__gnu_cxx::__normal_iterator", "std::__wrap_iter"].contains(&&*record.name);
    match program[record.fields.first().filter(|_| is_known)?.layout].shape {
        Shape::Pointer(element) => Some(element),
        _ => None,
    }
}

/// Also gives the offset of the record that declares it.
pub fn find_field<'p>(program: &'p Program, id: LayoutId, name: &str) -> Option<(&'p Field, u64)> {
    let record = program[id].record()?;
    let own = record.fields.iter().find(|field| field.name == name).map(|field| (field, 0));
    let anonymous = record
        .fields
        .iter()
        .filter(|field| field.name.is_empty())
        .map(|field| (field.layout, field.offset()));
    let bases =
        record.bases.iter().filter(|base| !base.is_virtual).map(|base| (base.layout, base.offset));
    let inside = |(inner, offset)| {
        find_field(program, inner, name).map(|(field, start)| (field, start + offset))
    };
    own.or_else(|| anonymous.chain(bases).find_map(inside))
}

/// Of the `id` at `offset`, which is the field or one of its elements.
pub fn field_value(program: &Program, field: &Field, id: LayoutId, offset: u64) -> Option<Value> {
    let layout = &program[id];
    let (is_signed, pointee) = match layout.shape {
        Shape::Scalar(Scalar::Enum { is_signed }) => (is_signed, None),
        Shape::Pointer(pointee) if !field.is_reference => (false, Some(program[pointee].size)),
        _ => (layout.signedness().filter(|_| layout.size <= 8)?, None),
    };
    let Some(width) = field.bit_width else {
        return Some((Expr::Field { offset, size: layout.size, is_signed }, pointee));
    };
    let shift = field.bit_offset % 8;
    let bytes = Expr::Field {
        offset,
        size: Some((shift + width).div_ceil(8)).filter(|&size| size <= 8 && width < 64)?,
        is_signed: false,
    };
    let (bits, sign) =
        (bytes.by(">>", shift as i64).by("&", i64::MAX >> (63 - width)), 1 << (width - 1));
    Some((if is_signed { bits.by("^", sign).by("-", sign) } else { bits }, None))
}

impl Lowerer<'_> {
    pub fn lookup(&mut self, scope: &Scope, name: &str) -> Result<Value, String> {
        let program = self.program;
        let mut steps = name.split('.');
        let first = steps.next().unwrap_or(name);
        let found = scope.iter().rev().find_map(|&(id, at)| {
            find_field(program, id, first).map(|(field, start)| (field, at + start))
        });
        if found.is_some() {
            let inner = |outer: Option<(&Field, u64)>, name| {
                let (outer, at) = outer?;
                find_field(program, outer.layout, name)
                    .map(|(field, start)| (field, at + outer.offset() + start))
            };
            let (field, start) = steps
                .fold(found, inner)
                .ok_or_else(|| format!("names `{name}`, but `{first}` has no such field"))?;
            return field_value(program, field, field.layout, start + field.offset())
                .ok_or_else(|| format!("names `{name}`, which is not an integer"));
        }
        let scopes = scope.iter().rev().filter_map(|&(id, _)| program[id].record());
        let constant = scopes
            .flat_map(|record| scoped_names(&record.name, name))
            .find_map(|name| program.constants.get(&name));
        constant.map(|&value| (Expr::Constant(value), None)).ok_or_else(|| {
            self.probes.push(Probe::Constant(name.into()));
            format!("names `{name}`, which is neither a field nor an integer constant")
        })
    }

    fn expression(&mut self, scope: &Scope, macro_name: &str, text: &str) -> Result<Expr, String> {
        expression::parse(text, &["sizeof"], &mut |name| self.lookup(scope, name))
            .map_err(|why| format!("has {macro_name}({text}), which {why}"))
    }

    fn condition(&mut self, scope: &Scope, field: &Field) -> Result<Option<Expr>, String> {
        let text = field
            .annotations
            .iter()
            .find_map(|note| if let Annotation::When(text) = note { Some(text) } else { None });
        text.map(|text| self.expression(scope, "HPVM_WHEN", text)).transpose()
    }

    fn mistake(&mut self, field: &Field, cause: String) -> TypeId {
        let remedy = "correct the annotation; it may use integer fields of its struct, constants, and C's operators";
        self.part_like(
            field.layout,
            Kind::Unknown(Problem { code: Code::Annotation, cause: cause.into(), remedy }),
        )
    }

    /// A type with a layout's name and size, but a meaning of its own.
    pub fn part_like(&mut self, id: LayoutId, kind: Kind) -> TypeId {
        let layout = &self.program[id];
        self.add_aligned_part(layout.names.display.clone(), layout.size, layout.align, kind)
    }

    /// `scope` ends with the field's record.
    pub fn field_member(
        &mut self,
        field: &Field,
        offset: u64,
        site: Site,
        scope: &Scope,
    ) -> Member {
        let label = if field.name.is_empty() { "an anonymous member" } else { &field.name };
        let notes = field.annotations.iter().map(|note| match note {
            Annotation::Count(text) => format!("HPVM_COUNT({text})"),
            Annotation::String => "HPVM_STRING".into(),
            Annotation::As { text, .. } => format!("HPVM_AS({text})"),
            Annotation::When(text) => format!("HPVM_WHEN({text})"),
            Annotation::Opaque => "HPVM_OPAQUE".into(),
            Annotation::Skip => "HPVM_SKIP".into(),
            Annotation::Plain => "HPVM_PLAIN".into(),
            Annotation::ByName => "HPVM_BY_NAME".into(),
        });
        let notes = notes.chain(field.statements.iter().map(Statement::as_written));
        let (name, location, notes) =
            (field.name.clone(), field.location.clone(), notes.collect::<Vec<_>>().join(" "));
        let mut member = Member {
            name,
            location,
            notes,
            field: site.filter(|&(id, _)| scope.last().is_some_and(|&(own, _)| own == id)),
            ..Member::hidden(label, offset, self.type_of(field.layout, site))
        };
        if let Some(record) = scope.last().and_then(|&(id, _)| self.program[id].record()) {
            member.meaning = meaning_of(record, field);
        }
        if !field.annotations.is_empty()
            || scope.last().is_some_and(|&(id, _)| is_flexible(self.program, id, field))
        {
            self.annotate(&mut member, field, scope, site);
            // What other annotations have made of the type is this field's alone.
            let ty = &mut self.types[member.ty.0];
            if ty.layout.is_none() && contents_of(field) == Contents::Plain {
                ty.contents = Contents::Plain;
            }
        }
        member
    }

    /// Applies a field's annotations to its member. `scope` ends with the field's record.
    fn annotate(&mut self, member: &mut Member, field: &Field, scope: &Scope, site: Site) {
        let annotated = self
            .condition(scope, field)
            .and_then(|when| Ok((when, self.annotated_type(member, field, scope, site)?)));
        (member.when, member.ty) = annotated.unwrap_or_else(|cause| {
            member.count = None;
            (None, self.mistake(field, cause))
        });
    }

    fn annotated_type(
        &mut self,
        member: &mut Member,
        field: &Field,
        scope: &Scope,
        site: Site,
    ) -> Result<TypeId, String> {
        let program = self.program;
        let (mut is_string, mut pointee) = (false, None);
        for note in &field.annotations {
            match note {
                Annotation::Skip => {
                    return Ok(self.part_like(field.layout, Kind::Skipped(member.ty)));
                }
                Annotation::Opaque => {
                    return Ok(self.part_like(field.layout, plain(program[field.layout].size)));
                }
                Annotation::Count(text) => {
                    member.count = Some(self.expression(scope, "HPVM_COUNT", text)?)
                }
                Annotation::String => is_string = true,
                Annotation::As { text, layout } => {
                    pointee = Some(layout.ok_or_else(|| {
                        self.probes.push(Probe::Type(text.clone()));
                        format!("has HPVM_AS({text}), which names no complete type")
                    })?);
                }
                Annotation::When(_) | Annotation::Plain | Annotation::ByName => {}
            }
        }
        if field.is_by_name() {
            let is_counted_array = matches!(program[field.layout].shape, Shape::Array { .. });
            if !has_raw_pointer(program, field.layout) {
                return Err("has HPVM_BY_NAME, but neither is nor holds a raw pointer".into());
            } else if is_string
                || pointee.is_some()
                || (member.count.is_some() && !is_counted_array)
            {
                return Err(
                    "has HPVM_BY_NAME, and also says what to copy of its target; keep one".into()
                );
            }
        }
        let is_flexible =
            scope.last().is_some_and(|&(record, _)| is_flexible(program, record, field));
        let is_pointer =
            matches!(program[program.without_extents(field.layout)].shape, Shape::Pointer(_));
        if let Some(object) = pointee.filter(|_| !is_pointer && !is_string) {
            return self.objects_in(member, (field, scope), object, is_flexible, site);
        }
        let refined = |lowerer: &mut Self, id| lowerer.refined(id, pointee, is_string, site);
        match program[field.layout].shape {
            Shape::Array { element, count } if is_flexible || member.count.is_some() => {
                let room = Expr::Room(member.offset);
                let in_block = [
                    room.clone().by("<", 0),
                    Expr::Constant(-1),
                    room.by("/", program[element].size.max(1) as i64),
                ];
                member.count.get_or_insert(Expr::Choice(Box::new(in_block)));
                let capacity = count.filter(|_| !is_flexible).unwrap_or(0);
                let kind = Kind::Elements {
                    element: refined(self, element)?,
                    capacity,
                    is_library: false,
                };
                let layout = &program[field.layout];
                Ok(self.add_aligned_part(
                    layout.names.display.clone(),
                    capacity * program[element].size,
                    program[element].align,
                    kind,
                ))
            }
            Shape::Pointer(declared) if member.count.is_some() => {
                let element = match program[declared].shape {
                    Shape::Void if pointee.is_none() => {
                        let bytes = self.add_aligned_part(BYTES.into(), 1, 1, plain(1));
                        self.types[bytes.0].contents = contents_of(field);
                        bytes
                    }
                    Shape::Pointer(_) | Shape::Array { .. } => refined(self, declared)?,
                    Shape::Function => {
                        return Err("has HPVM_COUNT, but points to a function".into());
                    }
                    _ if is_string => {
                        return Err("has both HPVM_COUNT and HPVM_STRING; keep one".into());
                    }
                    _ => self.type_of(pointee.unwrap_or(declared), site),
                };
                Ok(self.part_like(field.layout, Kind::Pointer(Some(element), Extent::Counted)))
            }
            Shape::Record(ref record) if member.count.is_some() && takes_count(program, record) => {
                Ok(member.ty)
            }
            Shape::Record(ref record)
                if member.count.is_some() && array_iterator(program, record).is_some() =>
            {
                let count = member.count.take().filter(|count| matches!(count, Expr::Constant(_)));
                let count = Some(count.ok_or("is an iterator, whose HPVM_COUNT must be a number")?);
                let pointer = Kind::Pointer(
                    array_iterator(program, record).map(|id| self.type_of(id, site)),
                    Extent::Counted,
                );
                let pointer = self.add_part(String::new(), layout::POINTER_SIZE, pointer);
                let members = vec![Member { count, ..Member::hidden("the position", 0, pointer) }];
                Ok(self
                    .part_like(field.layout, Kind::Record(Record { members, ..Record::default() })))
            }
            _ if member.count.is_some() => {
                Err("has HPVM_COUNT, but is neither a pointer nor an array".into())
            }
            _ => refined(self, field.layout),
        }
    }

    /// The type of a field whose own bytes hold one `object`, or as many as its count says.
    fn objects_in(
        &mut self,
        member: &Member,
        (field, scope): (&Field, &Scope),
        object: LayoutId,
        is_flexible: bool,
        site: Site,
    ) -> Result<TypeId, String> {
        let program = self.program;
        let (room, own) = (&program[field.layout], &program[object]);
        let problem =
            |what: &str| Err(format!("has HPVM_AS, but {what} a `{}`", own.names.display));
        let outer_align = scope.first().map_or(1, |&(record, _)| program[record].align);
        if !program.is_plain_room(field.layout) || own.size == 0 {
            return problem("is neither a pointer nor bytes that can hold");
        } else if is_flexible && member.count.is_none() {
            return problem("has no HPVM_COUNT to say how often it holds");
        } else if room.size < own.size && !is_flexible {
            return problem("is too small for");
        } else if outer_align < own.align || !member.offset.is_multiple_of(own.align) {
            return problem("is not aligned for");
        }
        let element = self.type_of(object, site);
        if member.count.is_none() {
            return Ok(element);
        }
        let capacity = if is_flexible { 0 } else { room.size / own.size };
        let kind = Kind::Elements { element, capacity, is_library: false };
        Ok(self.add_aligned_part(room.names.display.clone(), capacity * own.size, own.align, kind))
    }

    /// The type with `HPVM_AS` and `HPVM_STRING` applied to its innermost pointer.
    fn refined(
        &mut self,
        id: LayoutId,
        pointee: Option<LayoutId>,
        is_string: bool,
        site: Site,
    ) -> Result<TypeId, String> {
        let program = self.program;
        let kind = match program[id].shape {
            _ if pointee.is_none() && !is_string => return Ok(self.type_of(id, site)),
            Shape::Array { element, count: Some(count) } => {
                Kind::Array { element: self.refined(element, pointee, is_string, site)?, count }
            }
            Shape::Pointer(inner) if matches!(program[inner].shape, Shape::Pointer(_)) => {
                Kind::Pointer(Some(self.refined(inner, pointee, is_string, site)?), Extent::Unknown)
            }
            Shape::Pointer(declared) => {
                let target = pointee.unwrap_or(declared);
                if is_string && program[target].signedness().is_none() {
                    return Err("has HPVM_STRING, but does not point to characters".into());
                }
                Kind::Pointer(
                    Some(self.type_of(target, site)),
                    if is_string { Extent::Terminated } else { Extent::Unknown },
                )
            }
            _ => return Err("has HPVM_AS or HPVM_STRING, but is not a pointer".into()),
        };
        Ok(self.part_like(id, kind))
    }

    /// Adds the fields of a union or an anonymous struct as members of the record around it.
    /// `scope` ends with that union or struct.
    pub fn splice(
        &mut self,
        into: &mut Record,
        scope: &mut Scope,
        prefix: &str,
        when: Option<&Expr>,
    ) {
        let program = self.program;
        let Some((id, start, record)) =
            scope.last().and_then(|&(id, start)| Some((id, start, program[id].record()?)))
        else {
            return;
        };
        let both = |a: Option<&Expr>, b: Option<Expr>| {
            a.cloned().into_iter().chain(b).reduce(|a, b| a.with("&&", b))
        };
        let conditions: Vec<_> =
            record.fields.iter().map(|field| self.condition(scope, field).ok().flatten()).collect();
        let none_is_active = conditions
            .iter()
            .flatten()
            .cloned()
            .reduce(|a, b| a.with("||", b))
            .map(|any| any.by("==", 0));
        for ((index, field), condition) in record.fields.iter().enumerate().zip(conditions) {
            let is_unsure = record.is_union && condition.is_none();
            let when = both(when, if is_unsure { none_is_active.clone() } else { condition });
            let (offset, name) = (start + field.offset(), format!("{prefix}{}", field.name));
            let first = into.members.len();
            if needs_splicing(program, field) {
                scope.push((field.layout, offset));
                self.splice(
                    into,
                    scope,
                    &if field.name.is_empty() { name } else { name + "." },
                    when.as_ref(),
                );
                scope.pop();
            } else if let Some(width) = field.bit_width {
                let bytes = self.add_aligned_part(
                    name.clone(),
                    (field.bit_offset % 8 + width).div_ceil(8),
                    1,
                    plain((field.bit_offset % 8 + width).div_ceil(8)),
                );
                into.members.push(Member { when, ..Member::hidden(&name, offset, bytes) });
            } else {
                let member = self.field_member(field, offset, Some((id, index)), scope);
                let name =
                    if field.name.is_empty() { prefix.trim_end_matches('.').into() } else { name };
                into.members.push(Member { name, when, ..member });
            }
            let is_skipped = field.annotations.iter().any(|note| matches!(note, Annotation::Skip));
            if is_unsure && is_skipped {
                into.members.truncate(first);
            }
            for member in into.members[first..].iter_mut().filter(|_| is_unsure) {
                member.ty = self.only_if_plain(member.ty, UNION);
            }
        }
    }
}

/// It counts only if the field is a pointer.
pub fn meaning_of(record: &layout::Record, field: &Field) -> Meaning {
    let is_end =
        if record.is_library { record.name.contains("iter") } else { has_word_end(&field.name) };
    match (field.is_reference, is_end) {
        (true, _) => Meaning::Pointer(Role::Reference, None),
        (_, true) => Meaning::Pointer(Role::End, None),
        _ => Meaning::Field,
    }
}

/// As `end`, `m_end`, `endOfText` and `rowEnd2` have, and `friend` and `endpoint` do not.
fn has_word_end(name: &str) -> bool {
    let name = name.as_bytes();
    name.windows(3).enumerate().any(|(at, word)| {
        let continues = |letter: &u8| {
            letter.is_ascii_lowercase() || (word == b"END" && letter.is_ascii_uppercase())
        };
        let starts_word =
            word == b"End" || name[..at].last().is_none_or(|letter| !letter.is_ascii_alphabetic());
        [b"end", b"End", b"END"].iter().any(|end| word == *end)
            && starts_word
            && !name.get(at + 3).is_some_and(continues)
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_word_end_makes_a_field_an_end() {
        for name in ["end", "end_", "m_end", "endOfText", "rowEnd2", "pEnd", "ROW_END"] {
            assert!(super::has_word_end(name), "{name}");
        }
        for name in ["friend", "endpoint", "sender", "Ends", "BACKEND", "ENDS", "e"] {
            assert!(!super::has_word_end(name), "{name}");
        }
    }
}
