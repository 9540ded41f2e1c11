//! Writes the code for a checked plan.
//!
//! `functions` and `table` are plain C over byte offsets. `assertions` and `bindings` are the C++
//! that ties them to the user's types, and `c_glue` the same in C. `classes` registers vtables,
//! and `revivals` serves `restore`. `device` is what kernels need.

mod assertions;
mod bindings;
mod c_glue;
mod classes;
mod device;
mod functions;
mod revivals;
mod table;
mod text;

pub use bindings::Pattern;
pub use device::{LayoutChecks, layout_checks};

use crate::generate::{
    input::GENERATED_NAME,
    layout::LayoutId,
    plan::{Plan, TypeId},
};
use std::collections::BTreeSet;
use text::Text;

/// `HPVM_DC_ABI` in the headers that this code is written for.
const ABI: u32 = 2;

const PROLOGUE: &str = r#"#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wpragmas"
#pragma GCC diagnostic ignored "-Wunknown-warning-option"
"#;

/// About what the user's own declarations cause, or about what this code does on purpose.
const SILENCED: [&str; 7] = [
    "pedantic",
    "overlength-strings",
    "deprecated-declarations",
    "ignored-attributes",
    "unused-function",
    "unused-local-typedefs",
    "c99-extensions",
];
const SILENCED_IN_CXX: [&str; 3] =
    ["invalid-offsetof", "non-template-friend", "unneeded-internal-declaration"];
const SILENCED_IN_C: [&str; 2] = ["missing-braces", "redundant-decls"];

struct Emitter<'a> {
    plan: &'a Plan<'a>,
    /// In the order of the table.
    used: Vec<TypeId>,
    /// The types that containers hold.
    elements: BTreeSet<TypeId>,
    /// The code is compiled for a device, or for one as well.
    has_device: bool,
}

pub fn emit(plan: &Plan, has_macros: bool, is_cuda: bool) -> String {
    if plan.roots.is_empty() {
        return String::new();
    }
    let used = plan.ids().filter(|&id| plan.facts(id).is_used).collect();
    let elements = plan.ids().filter_map(|id| plan[id].owned()).collect();
    let emitter = Emitter { plan, used, elements, has_device: is_cuda };
    let is_c = plan.program.is_c;
    let mut out = Text::default();
    out.lines(PROLOGUE);
    for warning in SILENCED.iter().chain(if is_c { &SILENCED_IN_C[..] } else { &SILENCED_IN_CXX }) {
        out.line(format_args!("#pragma GCC diagnostic ignored \"-W{warning}\""));
    }
    if is_cuda {
        out.lines(device::NVCC_PROLOGUE);
    }
    if has_macros {
        emitter.undefine_field_names(&mut out);
    }
    out.line(if is_c {
        "#pragma GCC diagnostic error \"-Wmissing-field-initializers\""
    } else {
        "namespace {"
    });
    out.blank();
    out.line(format_args!("enum {{ {GENERATED_NAME} = {ABI} }};"));
    let assert = if is_c { "_Static_assert" } else { "static_assert" };
    out.line(format_args!("{assert}(+{GENERATED_NAME} == +HPVM_DC_ABI, \"hetero-dc and the headers are from different releases\");"));
    if is_c {
        emitter.c_assertions(&mut out);
    } else {
        emitter.aliases(&mut out);
        emitter.assertions(&mut out, |_, _, _| {});
    }
    emitter.declarations(&mut out);
    emitter.bindings(&mut out);
    let revivals = emitter.revivals(&mut out);
    emitter.table(&mut out, revivals);
    emitter.functions(&mut out);
    emitter.root_table(&mut out);
    if is_c {
        emitter.c_entry_point(&mut out);
    } else {
        emitter.classes(&mut out);
        emitter.entry_point(&mut out);
    }
    out.line("#pragma GCC diagnostic pop");
    out.finish()
}

impl Emitter<'_> {
    /// Ends the names of a type's functions and tables.
    fn suffix(&self, id: TypeId) -> String {
        format!("{}_{}", text::identifier(&self.plan[id].name), id.0)
    }

    /// The address of a type's entry in the table.
    fn entry(&self, id: TypeId) -> String {
        format!("&hpvm_dc_types[hpvm_dc_id_{}]", self.suffix(id))
    }

    /// The C++ name that `aliases` has given a type, if it can have one.
    fn alias(&self, id: LayoutId) -> Option<String> {
        let names = &self.plan.program[id].names;
        names.nameable().map(|_| format!("hpvm_dc_{}_{}_t", text::identifier(&names.display), id.0))
    }

    fn null(&self) -> &'static str {
        if self.plan.program.is_c { "0" } else { "nullptr" }
    }

    /// A macro that is defined after a field may have its name.
    fn undefine_field_names(&self, out: &mut Text) {
        let records = self
            .used_layouts()
            .into_iter()
            .filter_map(|id| self.plan.program[id].record())
            .filter(|record| !record.is_library);
        let names: BTreeSet<_> =
            records.flat_map(|record| &record.fields).map(|field| field.name.as_str()).collect();
        for name in names
            .into_iter()
            .filter(|name| !["", "defined"].contains(name) && !name.starts_with("__"))
        {
            out.line(format_args!("#undef {name}"));
        }
    }

    fn used_layouts(&self) -> BTreeSet<LayoutId> {
        self.used.iter().filter_map(|&id| self.plan[id].layout).collect()
    }
}

fn heading(out: &mut Text, title: &str) {
    out.blank();
    out.line(format_args!("/* ---- {title} ---- */"));
    out.blank();
}
