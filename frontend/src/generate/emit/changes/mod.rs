//! Has the compiler find the edits that move no field, so that stale output does not build.
//!
//! The checks are written with the macros of `detail/changes.h`. They are compiled only after
//! `stale_prologue`, so the launcher, whose code is never stale, does not pay for them.

mod annotations;
mod checks;
mod enums;
mod fields;
mod padding;
mod sites;
mod vtables;

use super::{
    assertions::own_fields,
    bindings::PRIVATE_ACCESS,
    emitter::{Emitter, heading},
    text::Text,
};
use crate::generate::{
    layout::{LayoutId, Program, Scalar, Shape},
    plan::Plan,
};
use checks::{Checks, Subject};

/// About what the checks do on purpose.
const SILENCED: [&str; 5] = [
    "address-of-packed-member",
    "cast-qual",
    "switch-bool",
    "covered-switch-default",
    "type-limits",
];
const SILENCED_IN_CXX: [&str; 10] = [
    "cast-function-type",
    "effc++",
    "inaccessible-base",
    "inconsistent-missing-destructor-override",
    "non-virtual-dtor",
    "old-style-cast",
    "overloaded-virtual",
    "suggest-destructor-override",
    "suggest-override",
    "unused-member-function",
];

/// With `-include`, the headers have been read before they could know that the checks are wanted.
const AFTER_FORCED_INCLUDE: &str = "#ifdef HPVM_DCLIB_DETAIL_NOTES_H
#if __has_include(<hpvm_dclib/detail/changes.h>)
#include <hpvm_dclib/detail/changes.h>
#endif
#endif
";

/// What comes before the source in output that may grow stale.
pub fn stale_prologue(plan: &Plan) -> String {
    let mut out = Text::default();
    if !plan.roots.is_empty() {
        let texts = annotations::known_texts(plan.program);
        annotations::define_numbers(&mut out, &texts);
        out.lines(AFTER_FORCED_INCLUDE);
        let emitter = Emitter {
            plan,
            used: Vec::new(),
            elements: Default::default(),
            ownership: Default::default(),
            has_device: false,
        };
        emitter.site_checks(&mut out, &texts);
    }
    out.finish()
}

impl Emitter<'_> {
    pub(super) fn changes(&self, out: &mut Text) {
        let program = self.plan.program;
        heading(out, "Checks for edits since hetero-dc ran");
        out.line("#ifdef HPVM_DC_FINDS_CHANGES");
        out.line("#pragma GCC diagnostic push");
        for warning in SILENCED.iter().chain(SILENCED_IN_CXX.iter().filter(|_| !program.is_c)) {
            out.line(format_args!("#pragma GCC diagnostic ignored \"-W{warning}\""));
        }
        if !program.is_c {
            out.line("namespace hpvm_dc_changes {");
            out.lines(PRIVATE_ACCESS);
        }
        let mut checks = Checks::new(program, out);
        let subjects = self.subjects(&mut checks);
        let texts = annotations::known_texts(program);
        for subject in &subjects {
            enums::check(&mut checks, subject);
            fields::check(&mut checks, subject);
            padding::check(&mut checks, subject);
            vtables::check(&mut checks, subject);
            annotations::check(&mut checks, subject, &texts);
        }
        annotations::check_lists(&mut checks, &subjects);
        if !program.is_c {
            out.line("}  // namespace hpvm_dc_changes");
        }
        out.line("#pragma GCC diagnostic pop");
        out.line("#endif");
    }

    /// The program's own classes and enums that are used. One without a name gets it from a field.
    fn subjects(&self, checks: &mut Checks) -> Vec<Subject> {
        let program = self.plan.program;
        let mut unnamed = self.used_layouts();
        unnamed.retain(|&id| is_own(program, id));
        let mut subjects = Vec::new();
        for &id in unnamed.iter().chain(&program.outside_annotations) {
            let (Some(alias), Some(spelling)) = (self.alias(id), program[id].names.nameable())
            else {
                continue;
            };
            let subject = Subject { id, alias, name: program[id].names.display.clone() };
            if program.outside_annotations.contains(&id) {
                checks.out.line(format_args!("typedef {} {};", spelling.text, subject.alias));
                subjects.push(annotations::outside_subject(checks, subject));
                continue;
            }
            if program.is_c && program[id].record().is_none() {
                checks.out.line(format_args!("typedef {} {};", spelling.text, subject.alias));
            }
            subjects.push(subject);
        }
        unnamed.retain(|&id| self.alias(id).is_none());
        let mut next = 0;
        while let Some(outer) = subjects.get(next).cloned() {
            next += 1;
            let record = program[outer.id].record().into_iter();
            for (field, _) in record.flat_map(|record| own_fields(program, record, 0)) {
                let (id, depth) = innermost(program, field.layout);
                // C gives a bit-field a type of its own.
                if (program.is_c && field.bit_width.is_some()) || !unnamed.remove(&id) {
                    continue;
                }
                let (owner, name) = (&outer.alias, &field.name);
                let subject_name = format!("the type of {}.{name}", outer.name);
                let alias = checks.alias(
                    &subject_name,
                    &if program.is_c {
                        format!("__typeof__((void)0, (({owner}*)0)->{name}{})", "[0]".repeat(depth))
                    } else {
                        format!("::hpvm::detail::innermost_t<decltype({owner}::{name})>")
                    },
                );
                let conditions = if program.is_c {
                    self.c_conditions(id, &alias)
                } else {
                    self.conditions(id, &alias).into_iter().map(|(_, text)| text).collect()
                };
                let subject = Subject { id, alias, name: subject_name };
                checks.expect(&subject, "its layout has changed", &conditions.join(" && "));
                subjects.push(subject);
            }
        }
        subjects
    }
}

fn is_own(program: &Program, id: LayoutId) -> bool {
    match &program[id].shape {
        Shape::Record(record) => !record.is_library,
        shape => matches!(shape, Shape::Scalar(Scalar::Enum { .. })),
    }
}

/// The type under any pointers and arrays, and how many of them there are.
fn innermost(program: &Program, mut id: LayoutId) -> (LayoutId, usize) {
    let mut depth = 0;
    while let Shape::Pointer(inner) | Shape::Array { element: inner, .. } = program[id].shape
        && !program[id].names.display.starts_with("_Atomic")
    {
        (id, depth) = (inner, depth + 1);
    }
    (id, depth)
}
