//! Finds the types that have a `stored_as`.
//!
//! Only the compiler can match a partial specialization. So the specializations tell which types may have
//! one, and a probe of each such type gives the answer.

use super::names;
use crate::sys::libclang::{Cursor, Ty};
use clang_sys::*;
use std::collections::{HashMap, HashSet};

#[derive(Default)]
pub struct Forms<'u> {
    /// The types that have a specialization of their own, by identity.
    types: HashSet<usize>,
    /// The class templates that have a partial one.
    templates: HashSet<String>,
    /// A partial one names no template, and so may fit any class.
    may_fit_any: bool,
    /// What the probes have given, by identity: the stored type, if there is one.
    answers: HashMap<usize, Option<Ty<'u>>>,
}

pub enum Verdict<'u> {
    None,
    /// It is taken for an ordinary class until a probe says otherwise.
    Possible,
    /// It is taken to have one, so that its fields lead to no further probes.
    Likely,
    Stored(Ty<'u>),
}

impl<'u> Forms<'u> {
    /// For a declaration that is called `stored_as`.
    pub fn add_specialization(&mut self, cursor: Cursor<'u>) {
        if names::qualified(cursor) != "hpvm::stored_as" {
            return;
        }
        if cursor.kind() != CXCursor_ClassTemplatePartialSpecialization {
            return self.types.extend(cursor.type_argument(0).map(Ty::identity));
        }
        let is_name =
            |child: &Cursor| [CXCursor_TemplateRef, CXCursor_TypeRef].contains(&child.kind());
        let first = cursor.children().into_iter().find(is_name).and_then(Cursor::referenced);
        match first.filter(|first| first.kind() == CXCursor_ClassTemplate) {
            Some(template) => drop(self.templates.insert(names::qualified(template))),
            None => self.may_fit_any = true,
        }
    }

    /// For an instance of the probes' `hetero_dc_has_form`, or of `hetero_dc_no_form`, which has one argument.
    pub fn add_answer(&mut self, function: Cursor<'u>) {
        let ty = function.type_argument(0).map(Ty::identity);
        self.answers.extend(ty.map(|ty| (ty, function.type_argument(1))));
    }

    /// For a complete class. One that generated code cannot name gets no probe.
    pub fn verdict(&self, ty: Ty<'u>, name: &str, is_nameable: impl Fn() -> bool) -> Verdict<'u> {
        match self.answers.get(&ty.identity()) {
            Some(&Some(value)) => Verdict::Stored(value),
            Some(None) => Verdict::None,
            None if self.types.contains(&ty.identity()) => Verdict::Likely,
            None if self.templates.contains(name) && !name.starts_with("std::") => Verdict::Likely,
            None if is_standard(ty, name) && is_nameable() => Verdict::Likely,
            None if (self.may_fit_any || self.templates.contains(name))
                && !name.contains("::_")
                && is_nameable() =>
            {
                Verdict::Possible
            }
            None => Verdict::None,
        }
    }
}

/// Whether the library has a form of its own for it.
pub fn is_standard(ty: Ty, name: &str) -> bool {
    let is_complete =
        |ty: &Ty| ty.kind() == CXType_Void || ty.is_reference() || ty.size().is_some();
    let signature = || Some(ty.arguments()?.first().copied()??.signature());
    name == "std::any"
        || (name == "std::function"
            && signature().is_some_and(|types| types.iter().all(is_complete)))
}

/// The type that an instantiated function puts into a `std::any`, or casts one to.
pub fn type_in_any(function: Cursor) -> Option<Ty> {
    let ty = match function.name().as_str() {
        "any_cast" if names::qualified(function) == "std::any_cast" => function.type_argument(0)?,
        // libstdc++'s and libc++'s, in a class template for each way to keep a value.
        "_S_manage" | "__handle" => {
            let class = function.parent()?;
            let is_anys = ["std::any::", "std::__any_imp::"]
                .iter()
                .any(|scope| names::qualified(class).starts_with(scope));
            class.type_argument(0).filter(|_| is_anys)?
        }
        _ => return None,
    };
    Some(ty.pointee().filter(|_| ty.is_reference()).unwrap_or(ty).unqualified())
}

/// Whether it has a virtual function. It recurses on the depth of its bases.
pub fn is_polymorphic(ty: Ty) -> bool {
    let members = ty.declaration().map(super::classes::declared_members).unwrap_or_default();
    members.iter().any(|member| member.is_virtual_method())
        || ty.bases().into_iter().any(|base| is_polymorphic(base.ty()))
}
