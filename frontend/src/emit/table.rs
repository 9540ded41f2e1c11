//! The schema that libdclib reads: one `hpvm_dc_type` for each type.

use super::{
    Emitter, heading,
    text::{Text, literal},
};
use crate::{
    layout::{Scalar, Shape},
    plan::{Core, CoreKind, KeyRule, Kind, TypeId},
};

impl Emitter<'_> {
    pub(super) fn declarations(&self, out: &mut Text) {
        heading(out, "Declarations");
        out.nested("enum {", "};", |out| {
            self.used
                .iter()
                .for_each(|&id| out.line(format_args!("hpvm_dc_id_{},", self.suffix(id))));
            out.line("hpvm_dc_type_count");
        });
        out.line("extern const hpvm_dc_type hpvm_dc_types[hpvm_dc_type_count];");
        out.line("hpvm_dc_state hpvm_dc_states[hpvm_dc_type_count];");
        for function in self.used.iter().flat_map(|&id| self.functions_of(id)).flatten() {
            out.line(format_args!("{};", function.head));
        }
    }

    pub(super) fn table(&self, out: &mut Text) {
        heading(out, "The type table");
        for &id in &self.used {
            let members = self.members(id);
            if !members.is_empty() {
                out.nested(
                    format_args!("const hpvm_dc_member hpvm_dc_members_{}[] = {{", self.suffix(id)),
                    "};",
                    |out| {
                        for (name, offset, ty) in members {
                            out.line(format_args!(
                                "{{{}, {offset}, {}}},",
                                literal(name),
                                self.entry(ty)
                            ));
                        }
                    },
                );
            }
        }
        out.blank();
        out.nested("const hpvm_dc_type hpvm_dc_types[hpvm_dc_type_count] = {", "};", |out| {
            self.used.iter().for_each(|&id| self.row(out, id));
        });
    }

    fn members(&self, id: TypeId) -> Vec<(&str, u64, TypeId)> {
        match &self.plan[id].kind {
            Kind::Record(record) => {
                record.members.iter().map(|m| (m.name.as_str(), m.offset, m.ty)).collect()
            }
            Kind::Hooked(inner) => vec![("", 0, *inner)],
            _ => Vec::new(),
        }
    }

    fn row(&self, out: &mut Text, id: TypeId) {
        let (ty, suffix) = (&self.plan[id], self.suffix(id));
        let or_null = |text: Option<String>| text.unwrap_or_else(|| "nullptr".into());
        let member_count = self.members(id).len() as u64;
        let (element, count) = match &ty.kind {
            Kind::Array { element, count } => (Some(*element), *count),
            Kind::Core(core) => {
                (Some(core.element), core.keys.as_ref().map_or(0, |keys| keys.core_offset))
            }
            // Inside a hooked type, a pointer to an incomplete type is like a pointer to void.
            _ => (
                ty.owned().or(ty.pointee().filter(|&pointee| self.plan[pointee].size > 0)),
                member_count,
            ),
        };
        let functions =
            self.functions_of(id).map(|function| or_null(function.map(|function| function.name)));
        let fingerprint = self.plan.facts(id).fingerprint;
        out.line(format_args!(
            "{{{}, {fingerprint:#018x}u, {}, {}, {}, {},",
            literal(&ty.name),
            ty.size,
            ty.align,
            self.kind(id),
            self.flags(id)
        ));
        out.line(format_args!(
            " {}, {count}, {},",
            or_null(element.map(|element| self.entry(element))),
            or_null((member_count > 0).then(|| format!("hpvm_dc_members_{suffix}"))),
        ));
        out.line(format_args!(" {},", functions.join(", ")));
        let binding = or_null(self.binding(id).map(|_| format!("&hpvm_dc_binding_{suffix}")));
        out.line(format_args!(" {binding}, &hpvm_dc_states[hpvm_dc_id_{suffix}]}},"));
    }

    fn kind(&self, id: TypeId) -> &'static str {
        let ty = &self.plan[id];
        match &ty.kind {
            Kind::Plain { .. } => match self.plan.shape(id) {
                Some(Shape::Scalar(Scalar::Byte { .. } | Scalar::Character { .. }))
                    if ty.size == 1 =>
                {
                    "HPVM_DC_BYTE"
                }
                _ => "HPVM_DC_SCALAR",
            },
            Kind::Pointer(_) => "HPVM_DC_POINTER",
            Kind::CodePointer => "HPVM_DC_CODE_POINTER",
            Kind::VtablePointer => "HPVM_DC_VTABLE_POINTER",
            Kind::Array { .. } => "HPVM_DC_ARRAY",
            Kind::Record(record) if record.is_managed => "HPVM_DC_MANAGED",
            Kind::Record(_) | Kind::Hooked(_) => "HPVM_DC_RECORD",
            Kind::Storage(_) => "HPVM_DC_STORAGE",
            Kind::Unknown(_) => "HPVM_DC_UNKNOWN",
            Kind::Core(core) => match core.kind {
                CoreKind::Unique => "HPVM_DC_UNIQUE",
                CoreKind::Vector => "HPVM_DC_VECTOR",
                CoreKind::GnuBitVector => "HPVM_DC_GNU_BIT_VECTOR",
                CoreKind::GnuString => "HPVM_DC_GNU_STRING",
                CoreKind::GnuDeque => "HPVM_DC_GNU_DEQUE",
                CoreKind::GnuList => "HPVM_DC_GNU_LIST",
                CoreKind::ForwardList => "HPVM_DC_FORWARD_LIST",
                CoreKind::GnuTree => "HPVM_DC_GNU_TREE",
                CoreKind::GnuHash { .. } => "HPVM_DC_GNU_HASH",
            },
        }
    }

    fn flags(&self, id: TypeId) -> String {
        let facts = self.plan.facts(id);
        let (core, rule) = match &self.plan[id].kind {
            Kind::Core(Core { kind, keys, .. }) => {
                (Some(*kind), keys.as_ref().map(|keys| keys.rule))
            }
            _ => (None, None),
        };
        let flags = [
            (facts.is_deferred, "HPVM_DC_DEFERRED"),
            (facts.is_prefix, "HPVM_DC_PREFIX"),
            (
                matches!(self.plan.shape(id), Some(Shape::Scalar(Scalar::Character { .. }))),
                "HPVM_DC_TEXT",
            ),
            (core == Some(CoreKind::GnuHash { is_cached: true }), "HPVM_DC_CACHED_HASH"),
            (matches!(rule, Some(KeyRule::IntegerHash { .. })), "HPVM_DC_INTEGER_HASH"),
            (rule == Some(KeyRule::IntegerHash { is_signed: true }), "HPVM_DC_SIGNED_KEY"),
            (
                rule == Some(KeyRule::ByAddress { is_descending: false }),
                "HPVM_DC_ASCENDING_ADDRESS",
            ),
            (
                rule == Some(KeyRule::ByAddress { is_descending: true }),
                "HPVM_DC_DESCENDING_ADDRESS",
            ),
        ];
        let set: Vec<_> =
            flags.into_iter().filter_map(|(is_set, name)| is_set.then_some(name)).collect();
        if set.is_empty() { "0".into() } else { set.join(" | ") }
    }
}
