//! For a C file, what `assertions` and `bindings` are for C++.

use super::{
    assertions::own_fields,
    emitter::{Emitter, heading},
    text::{Text, remark},
};
use crate::generate::layout::{Field, LayoutId, Record, Shape};

const STALE: &str =
    "\"the generated file is stale, so run hetero-dc again, with the same flags as the compiler\"";

impl Emitter<'_> {
    /// `mark` is called before the checks of each type.
    pub(super) fn c_assertions(
        &self,
        out: &mut Text,
        mut mark: impl FnMut(&mut Text, LayoutId, Option<&Field>),
    ) {
        let program = self.plan.program;
        heading(out, "Layout checks");
        if let Some(counter) = program.counter {
            out.line(format_args!("_Static_assert(__COUNTER__ == {counter}, {STALE});"));
        }
        for site in self.plan.roots.iter().filter_map(|root| root.site.as_ref()) {
            let name = program[site.layout].names.nameable();
            name.iter().for_each(|name| {
                out.line(format_args!("extern __typeof__({}) {};", name.text, site.variable))
            });
        }
        for id in self.used_layouts() {
            let layout = &program[id];
            let (Some(alias), Some(record), Some(name)) =
                (self.alias(id), layout.record(), layout.names.nameable())
            else {
                continue;
            };
            out.blank();
            mark(out, id, None);
            out.line(format_args!("typedef {} {alias};", name.text));
            self.c_conditions(id, &alias).iter().for_each(|condition| {
                out.line(format_args!("_Static_assert({condition}, {STALE});"))
            });
            self.c_count_fields(out, record, &alias, &layout.names.display);
        }
    }

    pub(super) fn c_conditions(&self, id: LayoutId, alias: &str) -> Vec<String> {
        let program = self.plan.program;
        let layout = &program[id];
        let mut conditions = vec![format!(
            "sizeof({alias}) == {} && _Alignof({alias}) == {}",
            layout.size, layout.align
        )];
        for (field, offset) in layout
            .record()
            .into_iter()
            .flat_map(|record| own_fields(program, record, 0))
            .filter(|(field, _)| field.bit_width.is_none())
        {
            let name = &field.name;
            conditions.push(format!("__builtin_offsetof({alias}, {name}) == {offset}"));
            let expected = program[field.layout]
                .names
                .nameable()
                .filter(|name| !name.text.contains("_Atomic") && !program.is_in_place);
            conditions.extend(expected.map(|ty| {
                format!(
                    "__builtin_types_compatible_p(__typeof__((({alias}*)0)->{name}), {})",
                    ty.text
                )
            }));
        }
        conditions
    }

    /// A field added in what was padding changes no size or offset, but it lacks an initializer.
    fn c_count_fields(&self, out: &mut Text, record: &Record, alias: &str, name: &str) {
        let program = self.plan.program;
        let zero = |field: &Field| match program[field.layout].shape {
            Shape::Scalar(_) | Shape::Pointer(_)
                if !field.name.is_empty() && program[field.layout].size <= 8 =>
            {
                Some("0")
            }
            Shape::Record(_) | Shape::Array { count: Some(1..), .. }
                if program[field.layout].size > 0
                    && !program[field.layout].names.display.contains("_Atomic") =>
            {
                Some("{0}")
            }
            _ => None,
        };
        if let Some(zeros) = record
            .fields
            .iter()
            .filter(|field| {
                !matches!(program[field.layout].shape, Shape::Array { count: None, .. })
            })
            .map(zero)
            .collect::<Option<Vec<_>>>()
            .filter(|zeros| !record.is_union && zeros.len() > 1)
        {
            out.line(format_args!(
                "_Static_assert(sizeof(({alias}){{{}}}), \"\"); {}",
                zeros.join(", "),
                remark(name, "it has a new field")
            ));
        }
    }

    pub(super) fn c_entry_point(&self, out: &mut Text) {
        if self.plan.roots.iter().all(|root| root.site.is_none()) {
            return;
        }
        out.block("static const hpvm_dc_root* run_hetero_dc_on_this_file(int dc_site)", |out| {
            out.block("switch (dc_site)", |out| {
                for (index, root) in self.plan.roots.iter().enumerate() {
                    root.site.iter().for_each(|site| {
                        out.line(format_args!(
                            "case {}: return &hpvm_dc_roots[{index}];",
                            site.number
                        ))
                    });
                }
                out.line(format_args!("default: hpvm_dc_abort(\"hetero-dc\", {STALE});"));
            });
        });
    }
}
