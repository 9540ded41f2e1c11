//! One walk over the program's own declarations, for all that is not reached from a root.

use super::{
    classes,
    heirs::{self, Heirs},
    hidden::Code,
    names,
};
use crate::{
    generate::layout::scoped_names,
    sys::libclang::{Cursor, Ty},
};
use clang_sys::*;
use std::collections::{HashMap, HashSet};

#[derive(Default)]
pub struct Declarations<'u> {
    pub calls: Vec<Cursor<'u>>,
    pub c_sites: Vec<Cursor<'u>>,
    pub kernels: Vec<Cursor<'u>>,
    /// Polymorphic and concrete.
    pub classes: Vec<Cursor<'u>>,
    /// The types that some record starts with, by identity.
    pub first_parts: HashSet<usize>,
    /// The struct that each `HPVM_ANNOTATE` declares, or its template.
    pub outside_annotations: Vec<Cursor<'u>>,
    /// The struct that each `HPVM_MODEL` declares.
    pub models: Vec<Cursor<'u>>,
    /// The struct that each `HPVM_HISTORY` declares.
    pub histories: Vec<Cursor<'u>>,
    /// The namespaces and aliases that have attributes, which their other declarations do not show.
    pub with_history: Vec<Cursor<'u>>,
    pub sets_migrate: bool,
    pub code: Code<'u>,
    pub heirs: Heirs<'u>,
    /// Enumerators and constant variables.
    values: Vec<Cursor<'u>>,
    types: Vec<Cursor<'u>>,
    seen_records: HashSet<usize>,
}

/// The texts of a field's or a function's annotations.
pub fn notes(field: Cursor) -> Vec<String> {
    let attributes =
        field.children().into_iter().filter(|child| child.kind() == CXCursor_AnnotateAttr);
    attributes
        .filter_map(|attribute| Some(attribute.name().strip_prefix("hpvm:")?.into()))
        .collect()
}

/// Whether an `HPVM_ANNOTATE` has declared it.
fn is_annotation(cursor: Cursor) -> bool {
    (cursor.is_record() || cursor.kind() == CXCursor_ClassTemplate)
        && cursor.name().starts_with("hetero_dc_annotation_")
        && cursor.is_definition()
}

fn is_model(cursor: Cursor) -> bool {
    cursor.is_record() && cursor.name().starts_with("hetero_dc_model_") && cursor.is_definition()
}

/// Whether an `HPVM_HISTORY` or `HPVM_MIGRATES` has declared it.
fn is_history(cursor: Cursor) -> bool {
    cursor.is_record() && cursor.name().starts_with("hetero_dc_history_") && cursor.is_definition()
}

/// Whether it names the option `migrate`, or sets it by its position.
fn sets_migrate(cursor: Cursor) -> bool {
    let is_option = |field: Cursor| field.name() == "migrate" && names::is_ours(field);
    match cursor.kind() {
        self::CXCursor_MemberRefExpr if cursor.ty().kind() != CXType_Bool => false,
        self::CXCursor_MemberRefExpr | self::CXCursor_MemberRef => {
            cursor.referenced().is_some_and(is_option)
        }
        self::CXCursor_InitListExpr if cursor.ty().declaration().is_some_and(names::is_ours) => {
            cursor.ty().fields().into_iter().take(cursor.children().len()).any(is_option)
        }
        _ => false,
    }
}

/// What a qualified name declares in `scope`. It recurses on how scopes nest.
pub fn declared_at<'u>(
    scope: Cursor<'u>,
    path: &[&str],
    is_wanted: &dyn Fn(Cursor) -> bool,
) -> Option<Cursor<'u>> {
    let [name, rest @ ..] = path else { return Some(scope).filter(|&own| is_wanted(own)) };
    scope.children().into_iter().find_map(|child| {
        let is_transparent = child.kind() == CXCursor_LinkageSpec
            || (child.kind() == CXCursor_Namespace
                && (child.is_inline_namespace() || child.name().is_empty()))
            || (child.kind() == CXCursor_EnumDecl && rest.is_empty());
        let named = || {
            (child.is_call_or_declaration() && child.name() == *name)
                .then(|| declared_at(child, rest, is_wanted))
        };
        named()
            .flatten()
            .or_else(|| is_transparent.then(|| declared_at(child, path, is_wanted)).flatten())
    })
}

pub fn is_signed(integer: Ty) -> bool {
    (CXType_Char_S..=CXType_Int128).contains(&integer.kind())
}

/// Whether it is a class template, or lies in one.
pub fn is_in_template(declaration: Cursor) -> bool {
    let templates = [CXCursor_ClassTemplate, CXCursor_ClassTemplatePartialSpecialization];
    std::iter::successors(Some(declaration), |scope| scope.parent())
        .any(|scope| templates.contains(&scope.kind()))
}

fn is_standard(namespace: Cursor) -> bool {
    namespace.name() == "std" || namespace.name().starts_with("__")
}

impl<'u> Declarations<'u> {
    pub fn of(top_level: &[Cursor<'u>]) -> Self {
        let mut found = Self::default();
        for &cursor in top_level {
            if cursor.is_in_system_header() {
                found.visit_system(cursor);
                heirs::owned_by(cursor).into_iter().for_each(|class| found.visit_record(class));
            } else {
                // This library's headers only pass the option on.
                let is_users = cursor.kind() != CXCursor_Namespace || cursor.name() != "hpvm";
                let inside = cursor.descendants_that(|own| {
                    own.is_call_or_declaration() || Code::wants(own) || sets_migrate(own)
                });
                found.sets_migrate |= is_users && inside.iter().copied().any(sets_migrate);
                [cursor].into_iter().chain(inside).for_each(|inner| found.visit(inner));
            }
            // An instantiated class is no child of the unit, but its functions are.
            if let Some(class) =
                cursor.parent().filter(|parent| parent.is_record() && !parent.is_in_system_header())
            {
                found.visit_record(class);
            }
        }
        found
    }

    pub fn probed_types(&self) -> impl Iterator<Item = Cursor<'u>> {
        self.types.iter().copied().filter(|own| own.name().starts_with("hetero_dc_answer_"))
    }

    /// Of another library, only the polymorphic classes and the annotations matter.
    fn visit_system(&mut self, cursor: Cursor<'u>) {
        if is_annotation(cursor) {
            self.outside_annotations.push(cursor);
        } else if is_model(cursor) {
            self.models.push(cursor);
        } else if is_history(cursor) {
            self.histories.push(cursor);
        } else if cursor.is_record() && self.seen_records.insert(cursor.ty().identity()) {
            self.classes.extend(cursor.ty().declaration().filter(|&class| {
                classes::is_concrete_and_dynamic(class)
                    && !names::qualified(class).starts_with("std::")
            }));
        } else if cursor.kind() == CXCursor_Namespace && !is_standard(cursor) {
            cursor.children().into_iter().for_each(|child| self.visit_system(child));
        }
    }

    fn visit(&mut self, cursor: Cursor<'u>) {
        let is_alias = [CXCursor_Namespace, CXCursor_TypedefDecl].contains(&cursor.kind());
        self.with_history.extend(Some(cursor).filter(|own| is_alias && own.has_attributes()));
        match cursor.kind() {
            self::CXCursor_MemberRefExpr | self::CXCursor_MemberRef => {}
            self::CXCursor_CallExpr => {
                self.calls.push(cursor);
                // A template's instance may have no function of its own to be found by.
                let is_instance = |class: &Cursor| {
                    class.is_record() && class.pattern().is_some() && !class.is_in_system_header()
                };
                let made = cursor.ty().declaration().filter(is_instance);
                made.filter(|&class| classes::is_concrete_and_dynamic(class))
                    .into_iter()
                    .for_each(|class| self.visit_record(class));
            }
            _ if cursor.is_expression() => self.code.add(cursor),
            // A probe that has failed.
            _ if cursor.is_invalid() => {}
            self::CXCursor_Constructor => self.code.add(cursor),
            _ if is_annotation(cursor) => self.outside_annotations.push(cursor),
            _ if is_model(cursor) => self.models.push(cursor),
            _ if is_history(cursor) => self.histories.push(cursor),
            self::CXCursor_VarDecl
                if cursor.name().starts_with("hetero_dc_run_again_if_stale_") =>
            {
                self.c_sites.push(cursor)
            }
            self::CXCursor_VarDecl if cursor.ty().qualifiers() == "const" => {
                self.values.push(cursor)
            }
            self::CXCursor_EnumConstantDecl => self.values.push(cursor),
            self::CXCursor_FunctionDecl
            | self::CXCursor_FunctionTemplate
            | self::CXCursor_CXXMethod
                if is_kernel(cursor) =>
            {
                self.kernels.push(cursor)
            }
            self::CXCursor_TypedefDecl | self::CXCursor_TypeAliasDecl | self::CXCursor_EnumDecl => {
                self.types.push(cursor)
            }
            _ if cursor.is_record() => self.visit_record(cursor),
            _ => {}
        }
    }

    pub fn visit_record(&mut self, record: Cursor<'u>) {
        let ty = record.ty();
        if ty.size().is_none() || !self.seen_records.insert(ty.identity()) {
            return;
        }
        let (record, fields) = (ty.declaration().unwrap_or(record), ty.fields());
        self.types.push(record);
        self.heirs.add(ty, &fields);
        let first = ty.bases().into_iter().chain(fields).next().map(|part| part.ty().unqualified());
        self.first_parts.extend(first.filter(|first| first.size() < ty.size()).map(Ty::identity));
        self.classes.extend(Some(record).filter(|&class| classes::is_concrete_and_dynamic(class)));
    }

    /// The program's own complete classes.
    pub fn records(&self) -> impl Iterator<Item = Ty<'u>> {
        self.types.iter().filter(|own| own.is_record()).map(|own| own.ty())
    }

    pub fn constant(&self, name: &str) -> Option<i64> {
        self.values.iter().rfind(|value| value.name() == name).map(|value| value.enumerator_value())
    }

    pub fn constants(&self) -> HashMap<String, i64> {
        let mut constants = HashMap::new();
        let mut before: Option<(Cursor, Option<i64>)> = None;
        for &cursor in &self.values {
            let Some(parent) = cursor.parent() else { continue };
            if parent.kind() != CXCursor_EnumDecl {
                let is_local = !parent.is_record()
                    && ![CXCursor_Namespace, CXCursor_TranslationUnit].contains(&parent.kind());
                constants.extend(
                    cursor
                        .integer_value()
                        .filter(|_| !is_local)
                        .map(|value| (names::qualified(cursor), value)),
                );
                continue;
            }
            let value = if is_in_template(parent) {
                // There libclang gives each enumerator the value 0.
                let is_next = |(known, _): &(Cursor, _)| known.location() == parent.location();
                let next = before.filter(is_next).map_or(Some(0), |(_, last)| last?.checked_add(1));
                let is_value = |child: &Cursor| child.kind() < CXCursor_UnexposedAttr;
                cursor.children().into_iter().find(is_value).map_or(next, Cursor::integer_value)
            } else if is_signed(parent.enum_base()) {
                Some(cursor.enumerator_value())
            } else {
                Some(cursor.unsigned_enumerator_value() as i64)
            };
            before = Some((parent, value));
            let Some(value) = value else { continue };
            let (enumeration, name) = (names::qualified(parent), cursor.name());
            let beside = enumeration
                .rsplit_once("::")
                .map_or(name.clone(), |(scope, _)| format!("{scope}::{name}"));
            constants.insert(format!("{enumeration}::{name}"), value);
            constants.entry(beside).or_insert(value);
        }
        constants
    }

    /// Declares the type that `text` names inside `scope`, if it is a plain name or has been probed.
    pub fn type_called(&self, scope: &str, text: &str) -> Option<Cursor<'u>> {
        let plain = ["struct ", "class ", "union ", "enum "]
            .iter()
            .find_map(|keyword| text.strip_prefix(keyword));
        let choices =
            scoped_names(scope, plain.unwrap_or(text)).into_iter().chain(scoped_names("", text));
        let named = |name: String| {
            self.types
                .iter()
                .find(|ty| name.ends_with(&ty.name()) && names::qualified(**ty) == name)
        };
        choices.filter_map(named).copied().find(|declaration| declaration.ty().size().is_some())
    }
}

/// A template stands for its specializations. `hetero-dc kernel` declares a function for each.
fn is_kernel(function: Cursor) -> bool {
    notes(function).iter().any(|note| note == "kernel")
        && (function.is_definition() || function.name().starts_with("hetero_dc_instance_"))
        && (function.kind() != CXCursor_FunctionDecl || function.pattern().is_none())
}
