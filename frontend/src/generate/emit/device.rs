//! What code for a device needs of the plan: the host's layouts to check, and the roots' fingerprints.

use super::{
    emitter::{Emitter, heading},
    text::Text,
};
use crate::{
    base::diagnostic::Location,
    generate::{
        layout::{Field, LayoutId, Role},
        plan::{Plan, Root},
    },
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
  constexpr unsigned long hpvm_fingerprint = ::hpvm_dc_fingerprints[hpvm_index][0];
  return hpvm_fingerprint;
}
template <class Hpvm>
HPVM_DC_DEVICE unsigned long hpvm::detail::first_device_fingerprint() {
  constexpr int hpvm_index = ::hpvm_dc_root_of<Hpvm, ::hpvm::detail::Role::read>::hpvm_index;
  constexpr unsigned long hpvm_fingerprint = ::hpvm_dc_fingerprints[hpvm_index < 0 ? 0 : hpvm_index][1];
  return hpvm_fingerprint;
}
"#;

const MARK: &str = "hpvm_dc_layout_check_";
const END_OF_CHECKS: &str = "#line 1 \"<hetero-dc kernel>\"";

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
    let is_used = |root: &&Root| {
        root.role == Role::Read || (root.role == Role::Class && plan.may_be_read(root.layout))
    };
    let used: BTreeSet<_> =
        plan.roots.iter().filter(is_used).flat_map(|root| root.reached.iter().copied()).collect();
    let emitter = Emitter {
        ownership: Default::default(),
        plan,
        used: used.into_iter().collect(),
        elements: Default::default(),
        has_device: true,
    };
    let (mut out, mut subjects) = (Text::default(), Vec::new());
    let mark = |out: &mut Text, id: LayoutId, field: Option<&Field>| {
        out.line(format_args!("#line 1 \"{MARK}{}\"", subjects.len()));
        let layout = &plan.program[id];
        let step = field.map(|field| format!(".{}", field.name)).unwrap_or_default();
        subjects.push(Subject {
            name: format!("{}{step}", layout.names.stable),
            location: field.map_or(&layout.location, |field| &field.location).clone(),
            is_field: field.is_some(),
            is_library: layout.record().is_some_and(|record| record.is_library),
        });
    };
    emitter.undefine_field_names(&mut out);
    if plan.program.is_c {
        emitter.c_assertions(&mut out, mark);
        out.line(END_OF_CHECKS);
        emitter.device_fingerprints(&mut out);
    } else {
        out.line("namespace {");
        emitter.aliases(&mut out);
        emitter.assertions(&mut out, mark);
        out.line(END_OF_CHECKS);
        emitter.emit_vtables(&mut out);
        emitter.root_index(&mut out);
        emitter.device_fingerprints(&mut out);
    }
    LayoutChecks { code: out.finish(), subjects }
}

impl Emitter<'_> {
    /// A kernel refuses what only a host can make usable, as if it were of another type.
    fn usable(&self, root: &Root, fingerprint: u64) -> u64 {
        if self.plan.needs_host(root) { !fingerprint } else { fingerprint }
    }

    /// The kernels' source may never construct the classes whose functions they call.
    fn emit_vtables(&self, out: &mut Text) {
        let classes = self
            .plan
            .roots
            .iter()
            .filter(|root| root.role == Role::Class && self.plan.may_be_read(root.layout));
        for (index, root) in classes.enumerate() {
            let vtable =
                self.plan.program[root.layout].record().and_then(|record| record.vtable.as_ref());
            if let Some(vtable) = vtable {
                self.construct(out, index, root, vtable);
            }
        }
    }

    pub(super) fn device_fingerprints(&self, out: &mut Text) {
        let (roots, described) = (&self.plan.roots, &self.plan.described);
        if roots.iter().all(|root| root.role != Role::Read) {
            return;
        }
        let (bare, ids) = described.schema.without_details().minimized();
        let both = |root: &Root| {
            let first = fingerprint(&bare, ids[described.id(root.ty).index()]);
            let first = if first == root.fingerprint { 0 } else { self.usable(root, first) };
            format!("{:#018x}u, {first:#x}u", self.usable(root, root.fingerprint))
        };
        heading(
            out,
            "The roots' fingerprints for kernels, and those that the first release gave them",
        );
        out.line("#if defined(HPVM_DC_KNOWS_ROOTS) || defined(HPVM_DC_OPENMP)");
        if self.plan.program.is_c {
            out.block(
                "static unsigned long hpvm_dc_fingerprint_at(int dc_site, int dc_is_first)",
                |out| {
                    for (root, site) in
                        roots.iter().filter_map(|root| Some((root, root.site.as_ref()?)))
                    {
                        out.line(format_args!(
                            "if (dc_site == {}) return (unsigned long[]){{{}}}[dc_is_first];",
                            site.number,
                            both(root)
                        ));
                    }
                    out.line("return 1;");
                },
            );
        } else {
            out.nested(
                "static constexpr unsigned long hpvm_dc_fingerprints[][2] = {",
                "};",
                |out| {
                    roots.iter().for_each(|root| out.line(format_args!("{{{}}},", both(root))));
                },
            );
            out.lines(FINGERPRINT);
        }
        out.line("#endif");
    }
}
