//! Registers each type's `stored_as`.

use super::{
    emitter::{Emitter, heading},
    text::{Text, comment},
};
use crate::generate::{
    layout::Role,
    plan::{Kind, TypeId},
};
use std::collections::HashSet;

impl Emitter<'_> {
    fn rebuilt(&self) -> impl Iterator<Item = TypeId> {
        self.used.iter().copied().filter(|&id| matches!(self.plan[id].kind, Kind::Rebuilt { .. }))
    }

    /// The address of a `Rebuilt` type's entry.
    pub(super) fn form_entry(&self, id: TypeId) -> String {
        format!("&hpvm_dc_forms[{}]", self.rebuilt().take_while(|&other| other != id).count())
    }

    /// How many rebuilt types it leads to, with itself.
    fn rank(&self, id: TypeId) -> usize {
        let plan = self.plan;
        let reached = plan.copied_from([id]).into_iter();
        let rebuilt = reached.filter(|&own| matches!(plan[own].kind, Kind::Rebuilt { .. }));
        rebuilt.map(|own| plan[own].layout).collect::<HashSet<_>>().len()
    }

    pub(super) fn forms(&self, out: &mut Text) {
        let (plan, count) = (self.plan, self.rebuilt().count());
        if count == 0 {
            return;
        }
        // The library's own forms may not compile for a type that no snapshot is meant to have.
        let roots = plan.roots.iter().filter(|root| {
            root.role != Role::Class
                || plan.may_be_pointed_to(root.layout)
                || self.is_defined_here(root.layout)
        });
        let needed = plan.copied_from(roots.map(|root| root.ty));
        heading(out, "Stored forms");
        out.nested("constexpr hpvm_dc_form hpvm_dc_forms[] = {", "};", |out| {
            for id in self.rebuilt() {
                let is_idle = matches!(plan[id].kind, Kind::Rebuilt { is_optional: true, .. })
                    && !needed.contains(&id);
                let (entry, name) = (self.entry(id), comment(&plan[id].name));
                match plan[id].layout.and_then(|own| self.alias(own)).filter(|_| !is_idle) {
                    Some(alias) => out.line(format_args!(
                        "::hpvm::detail::form_of<{alias}>({entry}, {}), {name}",
                        self.rank(id)
                    )),
                    None => out.line(format_args!("::hpvm::detail::idle_form({entry}), {name}")),
                }
            }
        });
        let held: Vec<_> = plan.program.held.iter().filter_map(|&id| self.alias(id)).collect();
        if !held.is_empty() {
            out.line("using hpvm_dc_any_type = ::hpvm::detail::AnyType<::std::any>;");
            out.nested("hpvm_dc_any_type hpvm_dc_any_types[] = {", "};", |out| {
                held.iter()
                    .for_each(|alias| out.line(format_args!("hpvm_dc_any_type::of<{alias}>(),")));
            });
        }
        let each_held = |out: &mut Text, call: &str| {
            if !held.is_empty() {
                out.line(format_args!(
                    "for (auto& hpvm_own : hpvm_dc_any_types) hpvm_own.{call}();"
                ));
            }
        };
        out.block("__attribute__((constructor(101))) void hpvm_dc_load_forms()", |out| {
            out.line(format_args!("hpvm_dc_register_forms(hpvm_dc_forms, {count});"));
            each_held(out, "add");
        });
        out.block("__attribute__((destructor(101))) void hpvm_dc_unload_forms()", |out| {
            each_held(out, "remove");
            out.line("hpvm_dc_unregister_forms(&hpvm_dc_own_file);");
        });
    }
}
