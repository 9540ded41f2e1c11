//! Has the user's compiler confirm each layout, which also stops stale output from building.

use super::{
    emitter::{Emitter, heading},
    text::{Text, message, remark},
};
use crate::generate::{
    layout::{Field, LayoutId, Program, Record, Shape},
    plan::{Container, ContainerShape, Kind},
};
use hpvm_format::containers::deque;
use std::collections::{HashMap, HashSet};

const STALE: &str = r#""this type's layout is not what hetero-dc saw: the generated file is stale, so run "
"hetero-dc again, with the same flags as the compiler and with --compiler. If that "
"changes nothing, the compiler and libclang differ on an alignment or on padding""#;

/// For code that follows the very text that it was made from, and so cannot be stale.
const DISPUTED: &str = r#""your compiler lays this type out differently from libclang, which hetero-dc reads it "
"with. Give hetero-dc any flag that changes layouts, such as -fshort-enums. If there "
"is none, the two differ on an alignment or on padding: put alignas on the field "
"itself, or fill the padding with a field""#;

/// The host's pass has the same checks, so one that only the device's fails is not stale.
const OTHER_ON_DEVICE: &str = r#""this type's layout on the device is not the host's: look for #if in it, or run "
"hetero-dc again if the generated file is stale""#;

/// `message` has a string literal on each line.
fn check_template(message: &str) -> String {
    format!(
        "template <int Check, bool Unchanged>\nstruct hpvm_dc_check {{\n  static_assert(Unchanged,\n    {});\n}};\n",
        message.replace('\n', "\n    ")
    )
}

impl Emitter<'_> {
    /// `mark` is called before each check of a type, or of one of its fields.
    pub(super) fn assertions(
        &self,
        out: &mut Text,
        mut mark: impl FnMut(&mut Text, LayoutId, Option<&Field>),
    ) {
        heading(out, "Layout checks");
        out.line("/* An explicit instantiation may name private members, so each check is one. */");
        if self.has_device {
            let (device, host) = (check_template(OTHER_ON_DEVICE), check_template(STALE));
            out.lines(&format!("#ifdef HPVM_DC_ON_DEVICE\n{device}#else\n{host}#endif\n"));
        } else {
            out.lines(&check_template(if self.plan.program.is_in_place {
                DISPUTED
            } else {
                STALE
            }));
        }
        self.deque_chunks(out);
        let mut number = 0;
        for id in self.used_layouts() {
            let layout = &self.plan.program[id];
            let (
                Some(alias),
                Shape::Record(_)
                | Shape::Rebuilt { .. }
                | Shape::Scalar(crate::generate::layout::Scalar::Enum { .. }),
            ) = (self.alias(id), &layout.shape)
            else {
                continue;
            };
            out.blank();
            for (field, condition) in self.conditions(id, &alias) {
                number += 1;
                mark(out, id, field);
                out.line(format_args!("template struct hpvm_dc_check<{number}, {condition}>;"));
            }
            mark(out, id, None);
            self.count_fields(out, id, &alias);
        }
    }

    /// No field shows the size of a deque's chunks, which a macro can change.
    fn deque_chunks(&self, out: &mut Text) {
        let mut seen = HashSet::new();
        for &id in &self.used {
            let Kind::Container(Container {
                shape: ContainerShape::Deque, library, element, ..
            }) = self.plan[id].kind
            else {
                continue;
            };
            let (size, name) = (self.plan[element].size as usize, &self.plan[element].name);
            let (count, setting) = library.choose(
                (format!("::std::__deque_buf_size({size})"), "_GLIBCXX_DEQUE_BUF_SIZE"),
                (
                    format!("::std::__deque_block_size<char[{size}], long>::value"),
                    "a _LIBCPP_ABI_ macro",
                ),
            );
            let remedy = message(&format!(
                "a snapshot cannot hold a std::deque of {name} whose chunks have another size than \
                 usual; build without {setting}, or use another container"
            ));
            if seen.insert(size) {
                let len = deque::chunk_len(library, size);
                out.line(format_args!("static_assert({count} * {size} == {len}, {remedy});"));
            }
        }
    }

    pub(super) fn conditions(&self, id: LayoutId, alias: &str) -> Vec<(Option<&Field>, String)> {
        let program = self.plan.program;
        let layout = &program[id];
        let mut conditions = vec![(
            None,
            format!("sizeof({alias}) == {} && alignof({alias}) == {}", layout.size, layout.align),
        )];
        if let Shape::Rebuilt { value: Some(value), .. } = layout.shape
            && let Some(name) = program[value].names.nameable()
        {
            let stored = format!("::hpvm::detail::StoredValue<{alias}>");
            conditions
                .push((None, format!("::hpvm::detail::is_declared_as<{stored}, {}>", name.text)));
        }
        let Some(record) = layout.record() else { return conditions };
        let polymorphic = if program.is_polymorphic(id) { "" } else { "!" };
        conditions[0].1 += &format!(" && {polymorphic}::std::is_polymorphic_v<{alias}>");
        if !record.is_library && !layout.has_hook {
            conditions.push((
                None,
                format!(
                    "!::hpvm::detail::has_hook<{alias}> && !::hpvm::detail::has_stored_as<{alias}>"
                ),
            ));
        }
        // A library's inner fields differ with the flags, and its size stands for them.
        let is_checked = |field: &Field| !(record.is_library && field.name.starts_with('_'));
        for (field, offset) in
            own_fields(program, record, 0).into_iter().filter(|(field, _)| is_checked(field))
        {
            let (name, mut parts) = (&field.name, Vec::new());
            if has_offset(program, field) {
                parts.push(format!("__builtin_offsetof({alias}, {name}) == {offset}"));
            }
            // In place no type can have changed, and g++'s `_Float32` would not pass for `float`.
            let may_change = !record.is_library && !program.is_in_place;
            if let Some(expected) = program[field.layout].names.nameable().filter(|_| may_change) {
                let expected = &expected.text;
                parts.push(format!(
                    "::hpvm::detail::is_declared_as<decltype({alias}::{name}), {expected}>"
                ));
            }
            conditions.extend((!parts.is_empty()).then(|| (Some(field), parts.join(" && "))));
        }
        for (name, offset) in
            base_witnesses(program, record).into_iter().filter(|_| !record.is_library)
        {
            conditions.push((None, format!("__builtin_offsetof({alias}, {name}) == {offset}")));
        }
        conditions
    }

    /// A field added in what was padding changes no size or offset, but it changes the count.
    fn count_fields(&self, out: &mut Text, id: LayoutId, alias: &str) {
        let program = self.plan.program;
        let Some(record) =
            program[id].record().filter(|record| !record.is_library && !record.is_union)
        else {
            return;
        };
        let is_bindable = |field: &Field| {
            let is_flexible =
                matches!(program[field.layout].shape, Shape::Array { count: None | Some(0), .. });
            field.is_public && !field.name.is_empty() && !is_flexible
        };
        let has_no_fields = |base: &crate::generate::layout::Base| {
            program[base.layout]
                .record()
                .is_some_and(|base| base.fields.is_empty() && base.bases.is_empty())
        };
        if record.fields.is_empty()
            || !record.fields.iter().all(is_bindable)
            || !record.bases.iter().all(has_no_fields)
        {
            return;
        }
        let function = format!("hpvm_dc_run_hetero_dc_again_if_stale_{}", id.0);
        let names: Vec<_> = (0..record.fields.len()).map(|index| format!("hpvm_{index}")).collect();
        out.line("template <class Hpvm>");
        out.block(format_args!("auto {function}([[maybe_unused]] Hpvm& hpvm_object)"), |out| {
            out.block("if constexpr (!::hpvm::detail::is_tuple_like<Hpvm>)", |out| {
                out.line(format_args!(
                    "[[maybe_unused]] auto& [{}] = hpvm_object; {}",
                    names.join(", "),
                    remark(&program[id].names.display, "it has a new field")
                ));
            });
        });
        out.line(format_args!(
            "static_assert(::std::is_void_v<decltype({function}(::std::declval<{alias}&>()))>);"
        ));
    }
}

/// Whether the compiler's `offsetof` takes the field.
fn has_offset(program: &Program, field: &Field) -> bool {
    field.bit_width.is_none() && !(field.is_reference && program.is_for_nvcc)
}

/// The named fields, with those of anonymous members, and their offsets.
pub(super) fn own_fields<'p>(
    program: &'p Program,
    record: &'p Record,
    start: u64,
) -> Vec<(&'p Field, u64)> {
    let each = record.fields.iter().map(|field| match program[field.layout].record() {
        _ if !field.name.is_empty() => vec![(field, start + field.offset())],
        Some(anonymous) => own_fields(program, anonymous, start + field.offset()),
        None => Vec::new(),
    });
    each.flatten().collect()
}

/// For each base, one inherited field that no other name hides, whose offset shows the base's.
fn base_witnesses<'p>(program: &'p Program, record: &'p Record) -> Vec<(&'p str, u64)> {
    let mut uses: HashMap<&str, usize> = HashMap::new();
    let mut pending = vec![record];
    while let Some(record) = pending.pop() {
        let fields = own_fields(program, record, 0).into_iter().map(|(field, _)| &field.name);
        fields.chain(&record.other_names).for_each(|name| *uses.entry(name).or_default() += 1);
        pending.extend(record.bases.iter().filter_map(|base| program[base.layout].record()));
    }
    let witnesses = record.bases.iter().filter(|base| !base.is_virtual).filter_map(|base| {
        let fields = own_fields(
            program,
            program[base.layout].record().filter(|base| !base.is_library)?,
            base.offset,
        );
        let witness = fields
            .into_iter()
            .find(|(field, _)| has_offset(program, field) && uses[field.name.as_str()] == 1);
        witness.map(|(field, offset)| (field.name.as_str(), offset))
    });
    witnesses.collect()
}
