//! What all parts of the output share: the types in use, and their names in the code.

use super::text::{self, Text};
use crate::generate::{
    layout::LayoutId,
    plan::{Plan, TypeId, ownership::Ownership},
};
use std::collections::{BTreeSet, HashMap};

pub struct Emitter<'a> {
    pub plan: &'a Plan<'a>,
    /// In the order of the table.
    pub used: Vec<TypeId>,
    /// The types that containers hold.
    pub elements: BTreeSet<TypeId>,
    /// For each member of the records that have anything to tell `restore`.
    pub ownership: HashMap<TypeId, Vec<Ownership>>,
    /// The code is compiled for a device, or for one as well.
    pub has_device: bool,
}

impl Emitter<'_> {
    /// Ends the names of a type's functions and tables.
    pub fn suffix(&self, id: TypeId) -> String {
        format!("{}_{}", text::identifier(&self.plan[id].name), id.0)
    }

    /// The address of a type's entry in the table.
    pub fn entry(&self, id: TypeId) -> String {
        format!("&hpvm_dc_types[hpvm_dc_id_{}]", self.suffix(id))
    }

    /// The C++ name that `aliases` has given a type, if it can have one.
    pub fn alias(&self, id: LayoutId) -> Option<String> {
        let names = &self.plan.program[id].names;
        names.nameable().map(|_| format!("hpvm_dc_{}_{}_t", text::identifier(&names.display), id.0))
    }

    pub fn null(&self) -> &'static str {
        if self.plan.program.is_c { "0" } else { "nullptr" }
    }

    /// A macro that is defined after a field may have its name.
    pub fn undefine_field_names(&self, out: &mut Text) {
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

    pub fn used_layouts(&self) -> BTreeSet<LayoutId> {
        let program = self.plan.program;
        let used = self.used.iter().filter_map(|&id| self.plan[id].layout);
        used.flat_map(|id| [id].into_iter().chain(program.bit_field_enums(id))).collect()
    }
}

pub fn heading(out: &mut Text, title: &str) {
    out.blank();
    out.line(format_args!("/* ---- {title} ---- */"));
    out.blank();
}
