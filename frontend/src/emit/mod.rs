//! Writes the code for a checked plan.
//!
//! `functions` and `table` are plain C over byte offsets. `assertions` and `bindings` are the C++
//! that ties them to the user's types.

mod assertions;
mod bindings;
mod functions;
mod table;
mod text;

pub use bindings::Pattern;

use crate::{
    input::GENERATED_NAME,
    layout::LayoutId,
    plan::{Plan, TypeId},
};
use std::collections::BTreeSet;
use text::Text;

/// `HPVM_DC_ABI` in the headers that this code is written for.
const ABI: u32 = 1;

const PROLOGUE: &str = r#"#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wpragmas"
#pragma GCC diagnostic ignored "-Wunknown-warning-option"
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#pragma GCC diagnostic ignored "-Winvalid-offsetof"
#pragma GCC diagnostic ignored "-Wnon-template-friend"
#pragma GCC diagnostic ignored "-Wunneeded-internal-declaration"
#pragma GCC diagnostic ignored "-Wunused-function"
#pragma GCC diagnostic ignored "-Wunused-local-typedefs"
"#;

struct Emitter<'a> {
    plan: &'a Plan<'a>,
    /// In the order of the table.
    used: Vec<TypeId>,
}

pub fn emit(plan: &Plan) -> String {
    if plan.roots.is_empty() {
        return String::new();
    }
    let emitter = Emitter { plan, used: plan.ids().filter(|&id| plan.facts(id).is_used).collect() };
    let mut out = Text::default();
    out.lines(PROLOGUE);
    out.line("namespace {");
    out.blank();
    out.line(format_args!("constexpr int {GENERATED_NAME} = {ABI};"));
    out.line(format_args!("static_assert({GENERATED_NAME} == HPVM_DC_ABI,"));
    out.line("              \"hetero-dc and hpvm_dclib.hpp are from different releases\");");
    emitter.aliases(&mut out);
    emitter.assertions(&mut out);
    emitter.declarations(&mut out);
    emitter.bindings(&mut out);
    emitter.table(&mut out);
    emitter.functions(&mut out);
    emitter.roots(&mut out);
    out.line("}  // namespace");
    emitter.entry_point(&mut out);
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

    fn used_layouts(&self) -> BTreeSet<LayoutId> {
        self.used.iter().filter_map(|&id| self.plan[id].layout).collect()
    }
}

fn heading(out: &mut Text, title: &str) {
    out.blank();
    out.line(format_args!("/* ---- {title} ---- */"));
    out.blank();
}
