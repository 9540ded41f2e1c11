//! What code for a device needs of the plan: the host's layouts to check, and the roots' fingerprints.

use super::{
    emitter::{Emitter, heading},
    text::Text,
};
use crate::{
    base::diagnostic::Location,
    generate::{layout::Role, plan::Plan},
};
use hpvm_format::schema::fingerprint;
use std::collections::BTreeSet;

/// nvcc's numbers for the warnings that `SILENCED` names: unused declarations, friends and `offsetof`.
pub(super) const NVCC_PROLOGUE: &str = "#ifdef __NVCC__
#pragma nv_diag_suppress 177, 550, 1301, 1427
#endif
";

const FINGERPRINT: &str = r#"template <class Hpvm>
HPVM_DC_DEVICE unsigned long hpvm::detail::device_fingerprint() {
  constexpr int hpvm_index = ::hpvm_dc_root_of<Hpvm, ::hpvm::detail::Role::read>::hpvm_index;
  static_assert(hpvm_index >= 0,
                "hetero-dc did not see this use of this type: take the call out of any #if that "
                "hides it from the host, and run hetero-dc again");
  constexpr unsigned long hpvm_fingerprint = ::hpvm_dc_fingerprints[hpvm_index];
  return hpvm_fingerprint;
}
template <class Hpvm>
HPVM_DC_DEVICE unsigned long hpvm::detail::first_device_fingerprint() {
  constexpr int hpvm_index = ::hpvm_dc_root_of<Hpvm, ::hpvm::detail::Role::read>::hpvm_index;
  constexpr unsigned long hpvm_fingerprint = ::hpvm_dc_first_fingerprints[hpvm_index < 0 ? 0 : hpvm_index];
  return hpvm_fingerprint;
}
"#;

const MARK: &str = "hpvm_dc_layout_check_";

/// What follows the source of `hetero-dc kernel`.
pub struct LayoutChecks {
    pub code: String,
    /// The type or field that each mark in the code stands for.
    subjects: Vec<Subject>,
}

pub struct Subject {
    pub name: String,
    pub location: Option<Location>,
    pub is_field: bool,
    pub is_library: bool,
}

impl LayoutChecks {
    /// Those that a compiler's messages are about.
    pub fn failed(&self, messages: &str) -> Vec<&Subject> {
        let number = |rest: &str| rest.split(':').next()?.parse::<usize>().ok();
        let numbers: BTreeSet<_> = messages.split(MARK).skip(1).filter_map(number).collect();
        numbers.into_iter().filter_map(|number| self.subjects.get(number)).collect()
    }
}

pub fn layout_checks(plan: &Plan) -> LayoutChecks {
    let read = plan.roots.iter().filter(|root| root.role == Role::Read);
    let used: BTreeSet<_> = read.flat_map(|root| root.reached.iter().copied()).collect();
    let emitter = Emitter {
        ownership: Default::default(),
        plan,
        used: used.into_iter().collect(),
        elements: Default::default(),
        has_device: true,
    };
    let (mut out, mut subjects) = (Text::default(), Vec::new());
    emitter.undefine_field_names(&mut out);
    out.line("namespace {");
    emitter.aliases(&mut out);
    emitter.assertions(&mut out, |out, id, field| {
        out.line(format_args!("#line 1 \"{MARK}{}\"", subjects.len()));
        let layout = &plan.program[id];
        let step = field.map(|field| format!(".{}", field.name)).unwrap_or_default();
        subjects.push(Subject {
            name: format!("{}{step}", layout.names.stable),
            location: field.map_or(&layout.location, |field| &field.location).clone(),
            is_field: field.is_some(),
            is_library: layout.record().is_some_and(|record| record.is_library),
        });
    });
    out.line("#line 1 \"<hetero-dc kernel>\"");
    emitter.root_index(&mut out);
    emitter.device_fingerprints(&mut out);
    LayoutChecks { code: out.finish(), subjects }
}

impl Emitter<'_> {
    pub(super) fn device_fingerprints(&self, out: &mut Text) {
        heading(out, "The roots' fingerprints, for kernels");
        // A kernel refuses what only a host can make usable, as if it were of another type.
        let usable = |root, fingerprint: u64| {
            if self.plan.needs_host(root) { !fingerprint } else { fingerprint }
        };
        out.line("#ifdef HPVM_DC_KNOWS_ROOTS");
        out.nested("static constexpr unsigned long hpvm_dc_fingerprints[] = {", "    0};", |out| {
            self.plan.roots.iter().for_each(|root| {
                out.line(format_args!("{:#018x}u,", usable(root, root.fingerprint)))
            });
        });
        let described = &self.plan.described;
        let (bare, ids) = described.schema.without_details().minimized();
        let head = "static constexpr unsigned long hpvm_dc_first_fingerprints[] = {";
        out.nested(head, "    0};", |out| {
            for root in &self.plan.roots {
                let first = fingerprint(&bare, ids[described.id(root.ty).index()]);
                out.line(format_args!(
                    "{:#x}u,",
                    if first == root.fingerprint { 0 } else { usable(root, first) }
                ));
            }
        });
        out.lines(FINGERPRINT);
        out.line("#endif");
    }
}
