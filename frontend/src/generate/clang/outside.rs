//! Applies each `HPVM_ANNOTATE` to the field that it names, in one type or in a template's instances.
//!
//! The macro declares a struct with one field. That points to the annotated type, and carries the
//! field's path and the annotations.

use super::{
    declarations::{is_in_template, notes},
    names,
};
use crate::{
    base::diagnostic::Location,
    generate::layout::Stray,
    sys::libclang::{Cursor, Ty},
};
use clang_sys::*;
use std::collections::{HashMap, HashSet};

/// The types that the names of template parameters stand for.
pub type Bindings<'u> = Vec<(String, Ty<'u>)>;

fn parameters(template: Cursor) -> Vec<Cursor> {
    let kinds = CXCursor_TemplateTypeParameter..=CXCursor_TemplateTemplateParameter;
    template.children().into_iter().filter(|child| kinds.contains(&child.kind())).collect()
}

/// Those of a record's own template, and of the templates around it.
pub fn bindings_of(record: Ty) -> Bindings {
    let mut bindings = Vec::new();
    for scope in std::iter::successors(record.declaration(), |scope| scope.parent()) {
        let template = scope.pattern().filter(|own| own.kind() == CXCursor_ClassTemplate);
        let names = template.map(parameters).unwrap_or_default().into_iter().map(Cursor::name);
        let pairs = names.zip(scope.ty().arguments().unwrap_or_default());
        bindings.extend(pairs.filter_map(|(name, ty)| Some((name, ty?))));
    }
    bindings
}

/// What is said of one field.
#[derive(Clone, Default)]
pub struct Notes<'u> {
    pub texts: Vec<String>,
    pub bindings: Bindings<'u>,
}

enum Argument<'u> {
    /// With the name of the annotation's type parameter, if it has one there.
    Any(Option<String>),
    Exactly(Ty<'u>),
}

/// One for a class template.
struct Generic<'u> {
    subject: Cursor<'u>,
    template: String,
    arguments: Vec<Argument<'u>>,
    /// By identity.
    applied_to: HashSet<usize>,
}

impl<'u> Generic<'u> {
    /// `None` unless each argument is a parameter of its own or a complete type.
    fn of(annotation: Cursor<'u>, subject: Cursor<'u>) -> Option<Self> {
        let (pattern, mut unused) = (subject.ty().pointee()?, parameters(annotation));
        let template = pattern.declaration().filter(|own| own.kind() == CXCursor_ClassTemplate)?;
        let mut argument = |ty: Option<Ty<'u>>| {
            let is_it = |parameter: &Cursor| match ty {
                Some(ty) => parameter.ty().identity() == ty.identity(),
                None => parameter.kind() != CXCursor_TemplateTypeParameter,
            };
            match unused.iter().position(is_it) {
                Some(index) => {
                    Some(Argument::Any(Some(unused.remove(index).name()).filter(|_| ty.is_some())))
                }
                None => ty
                    .filter(|ty| {
                        ty.size().is_some() && !subject.print(*ty).contains("type-parameter-")
                    })
                    .map(Argument::Exactly),
            }
        };
        let arguments =
            pattern.arguments()?.into_iter().map(&mut argument).collect::<Option<_>>()?;
        Some(Self {
            subject,
            template: names::qualified(template),
            arguments,
            applied_to: HashSet::new(),
        })
    }

    fn bindings_for(&self, instance: Ty<'u>) -> Option<Bindings<'u>> {
        let actual = instance.arguments().filter(|all| all.len() == self.arguments.len())?;
        (instance.size().is_some() && names::qualified(instance.declaration()?) == self.template)
            .then_some(())?;
        let mut bindings = Vec::new();
        for (argument, actual) in self.arguments.iter().zip(actual) {
            match argument {
                Argument::Any(name) => bindings.extend(name.clone().zip(actual)),
                Argument::Exactly(ty) => (actual?.identity() == ty.identity()).then_some(())?,
            }
        }
        Some(bindings)
    }
}

#[derive(Default)]
pub struct Outside<'u> {
    /// By the record's identity and the field's name.
    notes: HashMap<(usize, String), Notes<'u>>,
    generic: Vec<Generic<'u>>,
    pub strays: Vec<(Option<Location>, Stray)>,
}

impl<'u> Outside<'u> {
    pub fn new(annotations: &[Cursor<'u>]) -> Self {
        let (mut all, mut seen) = (Self::default(), HashSet::new());
        for &annotation in annotations.iter().filter(|own| seen.insert(own.identity())) {
            let is_field = |child: &Cursor| child.kind() == CXCursor_FieldDecl;
            let Some(subject) = annotation.children().into_iter().find(is_field) else { continue };
            match subject.ty().pointee().filter(|ty| {
                [CXType_Record, CXType_Enum].contains(&ty.kind())
                    && !ty.declaration().is_some_and(is_in_template)
            }) {
                Some(ty) => all.apply(subject, ty, Vec::new()),
                None => match Generic::of(annotation, subject) {
                    Some(generic) => all.generic.push(generic),
                    None => all.refuse(subject, Stray::Type),
                },
            }
        }
        all
    }

    /// Applies those for templates to any new instances among `types`. True if there was one.
    pub fn apply_to_instances(&mut self, types: &[Ty<'u>]) -> bool {
        let mut found = Vec::new();
        for generic in &mut self.generic {
            for &ty in types.iter().filter(|ty| ty.kind() == CXType_Record) {
                let bindings =
                    generic.bindings_for(ty).filter(|_| generic.applied_to.insert(ty.identity()));
                found.extend(bindings.map(|bindings| (generic.subject, ty, bindings)));
            }
        }
        let has_new = !found.is_empty();
        found.into_iter().for_each(|(subject, ty, bindings)| self.apply(subject, ty, bindings));
        has_new
    }

    pub fn of_field(&self, record: Ty, field: Cursor) -> Notes<'u> {
        self.notes.get(&(record.identity(), field.name())).cloned().unwrap_or_default()
    }

    fn apply(&mut self, subject: Cursor<'u>, ty: Ty<'u>, bindings: Bindings<'u>) {
        let texts = notes(subject);
        let path = texts.iter().find_map(|note| note.strip_prefix("field:")).unwrap_or_default();
        let mut steps = path.split('.').map(str::trim);
        let start = steps.next().and_then(|name| field_called(ty, name));
        let Some((owner, field)) =
            steps.fold(start, |found, name| field_called(found?.1.ty(), name))
        else {
            return self.refuse(subject, Stray::Field(path.into()));
        };
        let known = self.notes.entry((owner.unqualified().identity(), field.name())).or_default();
        // Several instances may share the base that has the field.
        let new: Vec<_> = texts.into_iter().filter(|text| !known.texts.contains(text)).collect();
        known.texts.extend(new);
        known.bindings.extend(bindings);
    }

    fn refuse(&mut self, subject: Cursor, why: Stray) {
        // Preprocessing moves the column of anything that a macro declares.
        let stray = (subject.location().map(|location| Location { column: 1, ..location }), why);
        if !self.strays.contains(&stray) {
            self.strays.push(stray);
        }
    }
}

/// Also gives the record that declares it, which may be a base or an anonymous member.
fn field_called<'u>(record: Ty<'u>, name: &str) -> Option<(Ty<'u>, Cursor<'u>)> {
    let fields = match record.declaration().filter(|_| record.kind() == CXType_Enum) {
        Some(enumeration) => enumeration.children(),
        None => record.fields(),
    };
    let own = fields.iter().find(|field| field.name() == name).map(|&field| (record, field));
    let anonymous = fields
        .iter()
        .copied()
        .filter(|field| field.name().is_empty() || field.name().contains('('));
    own.or_else(|| anonymous.chain(record.bases()).find_map(|inner| field_called(inner.ty(), name)))
}
