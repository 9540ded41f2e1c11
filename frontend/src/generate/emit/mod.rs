//! Writes the code for a checked plan.
//!
//! `functions`, `hidden` and `table` are plain C over byte offsets. `assertions` and `bindings` are the C++
//! that ties them to the user's types, and `c_glue` the same in C. `classes`, `keys`, `forms`, `named` and `initials`
//! register what a reader supplies, and `revivals` and `ownership` serve `restore`. `elsewhere` joins files. `device` is what kernels need. `changes` finds the edits that
//! `assertions` misses.

mod alignment;
mod assertions;
mod bindings;
mod c_glue;
mod changes;
mod classes;
mod device;
mod elsewhere;
mod emitter;
mod forms;
mod functions;
mod hidden;
mod initials;
mod keys;
mod named;
mod ownership;
mod revivals;
mod table;
mod text;

pub use bindings::Pattern;
pub use changes::stale_prologue;
pub use device::{LayoutChecks, layout_checks};

use crate::{
    base::input::GENERATED_NAME,
    generate::plan::{Plan, ownership::of_records},
};
use emitter::Emitter;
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

pub fn emit(plan: &Plan, has_macros: bool, is_cuda: bool) -> String {
    let has_names = !plan.program.named.is_empty() && !is_cuda;
    if plan.roots.is_empty() && !has_names {
        return bindings::entry_point_without_roots(plan.program);
    }
    let used = plan.ids().filter(|&id| plan.facts(id).is_used).collect();
    let elements = plan.ids().filter_map(|id| plan[id].owned()).collect();
    let emitter =
        Emitter { plan, used, elements, ownership: of_records(plan), has_device: is_cuda };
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
    if !is_cuda {
        emitter.named(&mut out);
    }
    if plan.roots.is_empty() {
        if !is_c {
            emitter.entry_point(&mut out);
        }
        out.line("#pragma GCC diagnostic pop");
        return out.finish();
    }
    if is_c {
        emitter.c_assertions(&mut out, |_, _, _| ());
    } else {
        emitter.aliases(&mut out);
        emitter.assertions(&mut out, |_, _, _| {});
    }
    if has_macros && !is_cuda {
        emitter.changes(&mut out);
    }
    emitter.imports(&mut out);
    emitter.declarations(&mut out);
    emitter.bindings(&mut out);
    let revivals = emitter.revivals(&mut out);
    emitter.table(&mut out, revivals);
    emitter.forms(&mut out);
    emitter.functions(&mut out);
    emitter.root_table(&mut out);
    if is_c {
        emitter.c_entry_point(&mut out);
    } else {
        emitter.classes(&mut out);
        emitter.keys(&mut out);
        emitter.initials(&mut out);
        emitter.entry_point(&mut out);
    }
    if has_macros {
        emitter.device_fingerprints(&mut out);
    }
    out.line("#pragma GCC diagnostic pop");
    out.finish()
}
