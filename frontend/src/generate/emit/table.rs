//! The tables that libdclib reads: one `hpvm_dc_type` for each type, and the file's schema.

use super::{
    emitter::{Emitter, heading},
    text::{Text, bytes_literal, literal},
};
use crate::generate::{
    layout::{Scalar, Shape},
    plan::{Container, ContainerShape, Contents, Extent, KeyRule, Kind, TypeId},
};
use hpvm_format::{
    containers,
    schema::{self as stored, ControlLibrary, Description, Hashes, Library},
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
        out.line(format_args!(
            "{} const hpvm_dc_type hpvm_dc_types[hpvm_dc_type_count];",
            if self.plan.program.is_c { "static" } else { "extern" }
        ));
        out.line("static hpvm_dc_state hpvm_dc_states[hpvm_dc_type_count];");
        for function in self
            .used
            .iter()
            .flat_map(|&id| {
                self.functions_of(id)
                    .into_iter()
                    .chain([self.extent_function(id), self.check_function(id)])
            })
            .flatten()
        {
            out.line(format_args!("{};", function.head));
        }
    }

    /// The schema that snapshots carry is cut from this one. Gives each used type's index in it.
    fn file(&self, out: &mut Text, revivals: Option<&str>) -> Vec<stored::TypeId> {
        const BYTES_PER_LINE: usize = 48;
        let described = &self.plan.described;
        let (layouts, declared) = (self.used_layouts(), described.declared.iter());
        let declared = declared.filter(|(layout, _)| layouts.contains(layout)).map(|&(_, id)| id);
        let starts: Vec<_> = self.used.iter().map(|&id| described.id(id)).chain(declared).collect();
        let Description { schema, used } = described.schema.extract(&starts).description;
        let bytes = schema.encode();
        out.nested("static const char hpvm_dc_schema[] =", ";", |out| {
            bytes.chunks(BYTES_PER_LINE).for_each(|line| out.line(bytes_literal(line)));
        });
        out.line(format_args!(
            "static hpvm_dc_file hpvm_dc_own_file = {{hpvm_dc_schema, {}, hpvm_dc_types, hpvm_dc_type_count, {}, {}}};",
            bytes.len(),
            revivals.unwrap_or(self.null()),
            self.null()
        ));
        used
    }

    pub(super) fn table(&self, out: &mut Text, revivals: Option<&str>) {
        heading(out, "The type table");
        let indexes = self.file(out, revivals);
        for &id in &self.used {
            let members = self.members(id);
            let rows = |out: &mut Text| {
                for &(name, offset, ty) in &members {
                    out.line(format_args!("{{{}, {offset}, {}}},", literal(name), self.entry(ty)));
                }
            };
            let name = format!("hpvm_dc_members_{}", self.suffix(id));
            if self.ownership.contains_key(&id) {
                self.members_with_ownership(out, id, &name, rows);
            } else if !members.is_empty() {
                out.nested(format_args!("static const hpvm_dc_member {name}[] = {{"), "};", rows);
            }
        }
        out.blank();
        let linkage = if self.plan.program.is_c { "static " } else { "" };
        out.nested(
            format_args!("{linkage}const hpvm_dc_type hpvm_dc_types[hpvm_dc_type_count] = {{"),
            "};",
            |out| {
                self.used
                    .iter()
                    .zip(&indexes)
                    .for_each(|(&id, &index)| self.row(out, id, index, ","));
            },
        );
        self.exports(out, |out, id| {
            self.used
                .binary_search(&id)
                .into_iter()
                .for_each(|at| self.row(out, id, indexes[at], ""));
        });
    }

    fn members(&self, id: TypeId) -> Vec<(&str, u64, TypeId)> {
        match &self.plan[id].kind {
            Kind::Record(record) => {
                record.members.iter().map(|m| (m.name.as_str(), m.offset, m.ty)).collect()
            }
            Kind::Hooked(inner) | Kind::Skipped(inner) => vec![("", 0, *inner)],
            _ => Vec::new(),
        }
    }

    fn row(&self, out: &mut Text, id: TypeId, index: stored::TypeId, end: &str) {
        let (ty, suffix) = (&self.plan[id], self.suffix(id));
        let or_null = |text: Option<String>| text.unwrap_or_else(|| self.null().into());
        let member_count = self.members(id).len() as u64;
        let (element, count) = match &ty.kind {
            Kind::Array { element, count } | Kind::Elements { element, capacity: count, .. } => {
                (Some(*element), *count)
            }
            Kind::Container(container) => (
                Some(container.element),
                container.keys.as_ref().map_or(0, |keys| keys.header_offset),
            ),
            Kind::Inside(distance) => (None, *distance as u64),
            Kind::Control { library, .. } => (None, u64::from(*library == ControlLibrary::Boost)),
            Kind::CodePointer => {
                let is_function =
                    |&own: &_| matches!(self.plan.program[own].shape, Shape::Function);
                let is_plain = self
                    .plan
                    .shape(id)
                    .is_none_or(|own| matches!(own, Shape::Pointer(to) if is_function(to)));
                (None, u64::from(!is_plain))
            }
            // Inside a hooked type, a pointer to an incomplete type is like a pointer to void.
            _ => (
                ty.owned().or(ty.pointee().filter(|&pointee| self.plan[pointee].size > 0)),
                member_count.max(self.target_alignments(id)),
            ),
        };
        let functions =
            self.functions_of(id).map(|function| or_null(function.map(|function| function.name)));
        let elsewhere = self.symbol_elsewhere(id).map(|symbol| format!("&{symbol}"));
        let fingerprint = self.plan.facts(id).fingerprint;
        let inner = if self.ownership.contains_key(&id) { ".dc_members" } else { "" };
        out.line(format_args!(
            "{{{}, {fingerprint:#018x}u, {}, {}, {}, {},",
            literal(&ty.name),
            ty.size,
            ty.align,
            self.kind(id),
            self.flags(id)
        ));
        out.line(format_args!(
            " {}, {count}u, {},",
            or_null(elsewhere.or_else(|| element.map(|element| self.entry(element)))),
            or_null((member_count > 0).then(|| format!("hpvm_dc_members_{suffix}{inner}"))),
        ));
        out.line(format_args!(" {},", functions.join(", ")));
        let binding = or_null(self.binding(id).map(|_| format!("&hpvm_dc_binding_{suffix}")));
        out.line(format_args!(
            " {binding}, &hpvm_dc_states[hpvm_dc_id_{suffix}], &hpvm_dc_own_file, {}}}{end}",
            index.0
        ));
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
            Kind::Pointer(..) => "HPVM_DC_POINTER",
            Kind::Inside(_) => "HPVM_DC_INSIDE",
            Kind::CodePointer => "HPVM_DC_CODE_POINTER",
            Kind::VtablePointer => "HPVM_DC_VTABLE_POINTER",
            Kind::Array { .. } | Kind::Elements { .. } => "HPVM_DC_ARRAY",
            Kind::Record(record)
                if record.is_managed
                    || record.members.iter().any(|m| m.when.is_some() || m.count.is_some()) =>
            {
                "HPVM_DC_MANAGED"
            }
            Kind::Control { is_weak: true, .. } => "HPVM_DC_WEAK_COUNT",
            Kind::Control { .. } => "HPVM_DC_SHARED_COUNT",
            Kind::Record(_) | Kind::Hooked(_) | Kind::Skipped(_) => "HPVM_DC_RECORD",
            Kind::Storage(_) => "HPVM_DC_STORAGE",
            Kind::Rebuilt { .. } => "HPVM_DC_REBUILT",
            Kind::Unknown(_) => "HPVM_DC_UNKNOWN",
            Kind::Container(container) => containers::abi_kind(container.shape),
        }
    }

    fn flags(&self, id: TypeId) -> String {
        let facts = self.plan.facts(id);
        let (shape, rule) = match &self.plan[id].kind {
            Kind::Container(Container { shape, keys, .. }) => {
                (Some(*shape), keys.as_ref().map(|keys| keys.rule))
            }
            _ => (None, None),
        };
        let kind = &self.plan[id].kind;
        let extent = if let Kind::Pointer(_, extent) = kind { Some(*extent) } else { None };
        let is_deque_iterator = |&id: &TypeId| {
            self.plan[id].name.starts_with("std::_Deque_iterator<")
                || self.plan[id].name.starts_with("std::__deque_iterator<")
        };
        let element = self.plan[id]
            .pointee()
            .and_then(|pointee| self.alias(self.plan[pointee].layout?))
            .unwrap_or_default();
        let cookie = format!(
            "HPVM_DC_NEW_ARRAY | (HPVM_DC_COOKIE * !::std::is_trivially_destructible_v<{element}>)"
        );
        let is_new_array = extent == Some(Extent::NewArray)
            && self.plan[id].pointee().is_some_and(|pointee| self.plan[pointee].size > 0);
        let layout = self.plan[id].layout.map(|layout| &self.plan.program[layout]);
        // One with the default deleter is a container, unless its object has a vtable.
        let has_own_deleter = extent == Some(Extent::Single)
            && self.plan[id].name.starts_with("std::unique_ptr<")
            && !self.plan[id].pointee().is_some_and(|pointee| self.plan.is_dynamic(pointee));
        let flags = [
            (facts.is_deferred, "HPVM_DC_DEFERRED"),
            (
                layout.and_then(|own| own.record()).is_some_and(|own| own.is_extended),
                "HPVM_DC_EXTENDED",
            ),
            (has_own_deleter, "HPVM_DC_OWN_DELETER"),
            (has_own_deleter && self.is_always_freed(id), "HPVM_DC_FROM_MALLOC"),
            (extent.is_some() && self.is_capacity(id), "HPVM_DC_CAPACITY"),
            (layout.is_some_and(|layout| layout.is_of_one_file), "HPVM_DC_OF_ONE_FILE"),
            (self.plan.is_union_of_bytes(id), "HPVM_DC_RAW"),
            (self.plan.flexible_member(id).is_some(), "HPVM_DC_OPEN_ENDED"),
            (self.plan.is_dynamic(id), "HPVM_DC_DYNAMIC"),
            (
                matches!(
                    kind,
                    Kind::Container(Container { library: Library::Llvm, .. })
                        | Kind::Control { library: ControlLibrary::Llvm, .. }
                ),
                "HPVM_DC_LIBCXX",
            ),
            (
                shape == Some(ContainerShape::Deque) && self.used.iter().any(is_deque_iterator),
                "HPVM_DC_ITERATED",
            ),
            (extent == Some(Extent::Single), "HPVM_DC_SINGLE"),
            (extent == Some(Extent::Position), "HPVM_DC_POSITION"),
            (extent == Some(Extent::Terminated), "HPVM_DC_TERMINATED"),
            (is_new_array, &cookie),
            (self.plan.has_own_allocator(id) || self.target_alignments(id) != 0, "HPVM_DC_ALIGNED"),
            (facts.is_keyed, "HPVM_DC_KEYED"),
            (facts.is_view, "HPVM_DC_VIEW"),
            (self.ownership.contains_key(&id), "HPVM_DC_OWNERSHIP"),
            (extent == Some(Extent::Counted) && self.is_owning(id), "HPVM_DC_OWNING"),
            (
                self.plan.hidden(id).is_some()
                    || self.plan[id].hiding_bit_fields().next().is_some(),
                "HPVM_DC_HIDING",
            ),
            (facts.is_advanced, "HPVM_DC_ADVANCED"),
            (self.plan[id].contents == Contents::Plain, "HPVM_DC_PLAIN"),
            (facts.is_prefix, "HPVM_DC_PREFIX"),
            (
                matches!(self.plan.shape(id), Some(Shape::Scalar(Scalar::Character { .. }))),
                "HPVM_DC_TEXT",
            ),
            (
                matches!(shape, Some(ContainerShape::Hash { hashes: Hashes::Cached, .. })),
                "HPVM_DC_CACHED_HASH",
            ),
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
