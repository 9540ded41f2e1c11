//! Each type's three functions: `values` copies its plain data, `fixup` its pointers, and
//! `snapshot` does both for an array of them and zeroes the padding.
//!
//! Local names have a prefix, since the user's macros are still defined here.

use super::{
    emitter::{Emitter, heading},
    text::{Text, comment, literal},
};
use crate::generate::plan::{
    BitField, ContainerShape, Expr, Extent, Form, Kind, Member, Record, TypeId,
};
use hpvm_format::schema::{ControlLibrary, Rule};

/// The plain data's destination inside `fixup` and `snapshot`.
const IN_BUFFER: &str = "dc_w->data + dc_at";

const MOST_INLINED_LEAVES: usize = 6;

pub struct Function {
    pub name: String,
    pub head: String,
}

pub(super) fn plus(base: &str, offset: u64) -> String {
    if offset == 0 { base.into() } else { format!("{base} + {offset}") }
}

fn copy(to: &str, from: &str, size: u64) -> String {
    format!("__builtin_memcpy({to}, {from}, {size});")
}

fn expression(expr: &Expr) -> String {
    match expr {
        Expr::Constant(i64::MIN) => "(-9223372036854775807 - 1)".into(),
        Expr::Constant(value) => value.to_string(),
        Expr::Field { offset, size, is_signed } => {
            format!(
                "hpvm_dc_load_integer({}, {size}, {})",
                plus("dc_from", *offset),
                u8::from(*is_signed)
            )
        }
        Expr::Binary(left, operator @ ("+" | "-" | "*" | "/" | "%" | "<<" | ">>"), right) => {
            format!(
                "hpvm_dc_apply({}, '{}', {})",
                expression(left),
                &operator[..1],
                expression(right)
            )
        }
        Expr::Binary(left, operator, right) => {
            format!("(int64_t)({} {operator} {})", expression(left), expression(right))
        }
        Expr::Choice(parts) => {
            let [condition, then, otherwise] = parts.each_ref().map(expression);
            format!("({condition} ? {then} : {otherwise})")
        }
        Expr::Address(offset) => format!("(int64_t)(uintptr_t)({})", plus("dc_from", *offset)),
        Expr::Room(offset) => format!("hpvm_dc_room({})", plus("dc_from", *offset)),
        Expr::IsAlive { offset, library } => {
            let is_libcxx = u8::from(*library == ControlLibrary::Llvm);
            format!("hpvm_dc_is_alive({}, {is_libcxx})", plus("dc_from", *offset))
        }
    }
}

/// Writes a member's statement, under its condition if it has one.
pub(super) fn member_line(out: &mut Text, member: &Member, statement: Option<String>) {
    let Some(line) = statement.map(|statement| format!("{statement} {}", comment(&member.label)))
    else {
        return;
    };
    match &member.when {
        Some(condition) => {
            out.block(format_args!("if ({})", expression(condition)), |out| out.line(line))
        }
        None => out.line(line),
    }
}

impl Emitter<'_> {
    /// `values`, `fixup` and `snapshot`, where the type has them.
    pub(super) fn functions_of(&self, id: TypeId) -> [Option<Function>; 3] {
        let facts = self.plan.facts(id);
        let writer = "hpvm_dc_writer* dc_w, uint64_t dc_at, const char* dc_from";
        [
            (
                facts.has_values && !facts.is_dense(),
                "values",
                "char* dc_to, const char* dc_from".to_string(),
            ),
            (facts.needs_fixup, "fixup", writer.to_string()),
            (!facts.is_dense(), "snapshot", format!("{writer}, uint64_t dc_count")),
        ]
        .map(|(is_needed, verb, parameters)| {
            let name = format!("hpvm_dc_{verb}_{}", self.suffix(id));
            // Left alone, g++ calls each string's and vector's function, which costs such a loop a sixth.
            let is_hot = verb == "snapshot"
                && self.elements.contains(&id)
                && self.leaves(id).is_some_and(|count| count > 0);
            let flatten = if is_hot { "__attribute__((flatten)) " } else { "" };
            is_needed.then(|| Function {
                head: format!("static inline {flatten}void {name}({parameters})"),
                name,
            })
        })
    }

    /// How many strings and vectors of plain data it has, if they are few and it has no other pointer.
    fn leaves(&self, id: TypeId) -> Option<usize> {
        let count = match &self.plan[id].kind {
            _ if !self.plan.facts(id).needs_fixup => 0,
            Kind::Container(container)
                if matches!(container.shape, ContainerShape::Vector | ContainerShape::String) =>
            {
                self.plan.facts(container.element).is_dense().then_some(1)?
            }
            Kind::Record(record) => {
                record.members.iter().map(|member| self.leaves(member.ty)).sum::<Option<_>>()?
            }
            _ => return None,
        };
        (count <= MOST_INLINED_LEAVES).then_some(count)
    }

    /// For a type that ends with a flexible array: how many bytes an object has.
    pub(super) fn extent_function(&self, id: TypeId) -> Option<Function> {
        let name = format!("hpvm_dc_extent_{}", self.suffix(id));
        self.plan
            .flexible_member(id)
            .map(|_| Function { head: format!("static int64_t {name}(const char* dc_from)"), name })
    }

    fn extent_body(&self, out: &mut Text, id: TypeId) {
        let Some((member, Some(count))) =
            self.plan.flexible_member(id).map(|member| (member, &member.count))
        else {
            return;
        };
        let step = self.plan[member.ty]
            .parts()
            .first()
            .map_or(1, |&(_, element)| self.plan[element].size.max(1));
        let size = self.plan[id].size;
        out.line("(void)dc_from;");
        out.line(format_args!("const int64_t dc_count = {};", expression(count)));
        out.block(
            format_args!("if (dc_count < 0 || dc_count > {})", (i64::MAX / 2) as u64 / step),
            |out| out.line("return -1;"),
        );
        out.line(format_args!("const int64_t dc_end = {} + dc_count * {step};", member.offset));
        out.line(format_args!("return dc_end < {size} ? {size} : dc_end;"));
    }

    pub(super) fn functions(&self, out: &mut Text) {
        heading(out, "Snapshot and fixup functions");
        for &id in self.used.iter().filter(|&&id| !self.plan.facts(id).is_dense()) {
            let [values, fixup, snapshot] = self.functions_of(id);
            out.line(comment(&self.plan[id].name));
            values
                .iter()
                .for_each(|function| out.block(&function.head, |out| self.values_body(out, id)));
            fixup
                .iter()
                .for_each(|function| out.block(&function.head, |out| self.fixup_body(out, id)));
            snapshot
                .iter()
                .for_each(|function| out.block(&function.head, |out| self.snapshot_body(out, id)));
            self.check_function(id)
                .iter()
                .for_each(|function| out.block(&function.head, |out| self.check_body(out, id)));
            self.extent_function(id)
                .iter()
                .for_each(|function| out.block(&function.head, |out| self.extent_body(out, id)));
            out.blank();
        }
    }

    fn values_call(&self, id: TypeId, to: &str, from: &str) -> Option<String> {
        let facts = self.plan.facts(id);
        facts.has_values.then(|| match facts.is_dense() {
            true => copy(to, from, self.plan[id].size),
            false => format!("hpvm_dc_values_{}({to}, {from});", self.suffix(id)),
        })
    }

    fn fixup_call(&self, id: TypeId, at: &str, from: &str) -> Option<String> {
        self.plan
            .facts(id)
            .needs_fixup
            .then(|| format!("hpvm_dc_fixup_{}(dc_w, {at}, {from});", self.suffix(id)))
    }

    pub(super) fn each_element(
        &self,
        out: &mut Text,
        id: TypeId,
        element: TypeId,
        statement: Option<String>,
    ) {
        let (size, step) = (self.plan[id].size, self.plan[element].size);
        out.block(format_args!("for (uint64_t dc_i = 0; dc_i < {size}; dc_i += {step})"), |out| {
            statement.iter().for_each(|statement| out.line(statement));
        });
    }

    fn values_body(&self, out: &mut Text, id: TypeId) {
        match &self.plan[id].kind {
            Kind::Plain { data } => {
                for range in data {
                    out.line(copy(
                        &plus("dc_to", range.start),
                        &plus("dc_from", range.start),
                        range.end - range.start,
                    ));
                }
            }
            Kind::Array { element, .. } | Kind::Elements { element, .. } => {
                self.each_element(
                    out,
                    id,
                    *element,
                    self.values_call(*element, "dc_to + dc_i", "dc_from + dc_i"),
                );
            }
            Kind::Hooked(inner) => {
                self.values_call(*inner, "dc_to", "dc_from").iter().for_each(|call| out.line(call))
            }
            Kind::Record(record) => self.record_values(out, record, "dc_to"),
            _ => {}
        }
    }

    fn record_values(&self, out: &mut Text, record: &Record, to: &str) {
        for member in &record.members {
            if let (&Kind::Elements { element, capacity, .. }, Some(count)) =
                (&self.plan[member.ty].kind, &member.count)
            {
                if self.plan.facts(member.ty).has_values {
                    self.live_values(out, (element, capacity, count), to, member);
                }
                continue;
            }
            if let Some(value) = &member.value {
                let (to, size) = (plus(to, member.offset), self.plan[member.ty].size);
                let store = format!("hpvm_dc_store_integer({to}, {size}, {});", expression(value));
                member_line(out, member, Some(store));
                continue;
            }
            member_line(
                out,
                member,
                self.values_call(
                    member.ty,
                    &plus(to, member.offset),
                    &plus("dc_from", member.source_offset),
                ),
            );
        }
        for BitField { name, bits, .. } in &record.bit_fields {
            for byte in bits.start / 8..bits.end.div_ceil(8) {
                let mask = (0..8)
                    .filter(|bit| bits.contains(&(byte * 8 + bit)))
                    .fold(0u8, |mask, bit| mask | 1 << bit);
                out.line(format_args!(
                    "hpvm_dc_copy_bits({}, {}, {mask:#04x}); {}",
                    plus(to, byte),
                    plus("dc_from", byte),
                    comment(name)
                ));
            }
        }
    }

    /// Copies the first `count` plain elements of a member.
    fn live_values(
        &self,
        out: &mut Text,
        (element, capacity, count): (TypeId, u64, &Expr),
        to: &str,
        &Member { offset, ref when, .. }: &Member,
    ) {
        let (to, from, step) = (plus(to, offset), plus("dc_from", offset), self.plan[element].size);
        let head = when.as_ref().map_or("{".into(), |when| format!("if ({}) {{", expression(when)));
        out.nested(head, "}", |out| {
            out.line(format_args!("const uint64_t dc_live = (uint64_t){};", expression(count)));
            out.line(format_args!(
                "const uint64_t dc_end = (dc_live < {capacity} ? dc_live : {capacity}) * {step};"
            ));
            if self.plan.facts(element).is_dense() {
                return out.line(format_args!("__builtin_memcpy({to}, {from}, dc_end);"));
            }
            let call =
                self.values_call(element, &format!("{to} + dc_i"), &format!("{from} + dc_i"));
            out.block(
                format_args!("for (uint64_t dc_i = 0; dc_i < dc_end; dc_i += {step})"),
                |out| {
                    call.iter().for_each(|call| out.line(call));
                },
            );
        });
    }

    fn fixup_body(&self, out: &mut Text, id: TypeId) {
        let helper = match &self.plan[id].kind {
            Kind::Array { element, .. } => {
                return self.each_element(
                    out,
                    id,
                    *element,
                    self.fixup_call(*element, "dc_at + dc_i", "dc_from + dc_i"),
                );
            }
            Kind::Record(record) => {
                for (premise, why) in &record.premises {
                    out.block(format_args!("if (!{})", expression(premise)), |out| {
                        let (ty, why) = (self.entry(id), literal(why));
                        out.line(format_args!("return hpvm_dc_refuse(dc_w, {ty}, {why});"));
                    });
                }
                if record.is_managed {
                    self.record_values(out, record, IN_BUFFER);
                }
                record.members.iter().for_each(|member| self.member_fixup(out, member));
                if !matches!(record.form, Form::Ruled(Rule::Sparse(_))) {
                    return;
                }
                "sparse_gaps"
            }
            Kind::Inside(distance) => {
                let sign = if *distance < 0 { '-' } else { '+' };
                let target = format!("dc_at {sign} {}", distance.unsigned_abs());
                out.line("(void)dc_from;");
                return out.line(format_args!("hpvm_dc_point(dc_w, dc_at, {target});"));
            }
            Kind::Pointer(_, Extent::Relative { null }) => {
                let ty = self.entry(id);
                return out
                    .line(format_args!("hpvm_dc_relative(dc_w, dc_at, dc_from, {ty}, {null});"));
            }
            Kind::Pointer(..) => "pointer",
            Kind::CodePointer => "code_pointer",
            Kind::VtablePointer => "vtable_pointer",
            Kind::Skipped(_) => "skip",
            Kind::Hooked(_) => "run_hook",
            Kind::Rebuilt { .. } => {
                let (ty, form) = (self.entry(id), self.form_entry(id));
                return out
                    .line(format_args!("hpvm_dc_rebuilt(dc_w, dc_at, dc_from, {ty}, {form});"));
            }
            Kind::Container(container) => match container.shape {
                ContainerShape::Unique if self.plan.elsewhere.contains_key(&id) => {
                    "unique_elsewhere"
                }
                ContainerShape::Unique => "unique",
                ContainerShape::Vector => "vector",
                ContainerShape::String => container.library.choose("gnu_string", "llvm_string"),
                _ => "container",
            },
            // libdclib copies the other containers, and refuses what cannot be copied alone.
            _ => "container",
        };
        if helper != "container" && self.plan.has_own_allocator(id) {
            out.line(format_args!("hpvm_dc_align_storage(dc_w, dc_from, {});", self.entry(id)));
        }
        out.line(format_args!("hpvm_dc_{helper}(dc_w, dc_at, dc_from, {});", self.entry(id)));
    }

    fn member_fixup(&self, out: &mut Text, member: &Member) {
        let (at, from) = (plus("dc_at", member.offset), plus("dc_from", member.source_offset));
        let helper = match self.plan[member.ty].kind {
            // It is a smart pointer, whose own pointer takes the count.
            Kind::Record(ref record) if member.count.is_some() => {
                return record.members.iter().enumerate().for_each(|(index, part)| {
                    let placed =
                        Member::hidden(&member.label, member.offset + part.offset, part.ty);
                    let count = member.count.clone().filter(|_| index == 0);
                    self.member_fixup(out, &Member { count, when: member.when.clone(), ..placed });
                });
            }
            Kind::Storage(_) => "storage",
            Kind::Elements { .. } => "elements",
            Kind::Pointer(Some(pointee), _) if self.plan[pointee].size > 0 => "counted",
            _ => return member_line(out, member, self.fixup_call(member.ty, &at, &from)),
        };
        let counted = member.count.as_ref().map(|count| {
            format!(
                "hpvm_dc_{helper}(dc_w, {at}, {from}, {}, {});",
                self.entry(member.ty),
                expression(count)
            )
        });
        member_line(out, member, counted.or_else(|| self.fixup_call(member.ty, &at, &from)));
    }

    fn snapshot_body(&self, out: &mut Text, id: TypeId) {
        let (size, facts) = (self.plan[id].size, self.plan.facts(id));
        if !facts.has_values && !facts.needs_fixup {
            // g++ 16 warns of a parameter that is only advanced.
            out.line("(void)dc_from;");
        }
        // An address may lie across several elements, as it does in bytes.
        if let Some(check) = self
            .check_bytes(id, "dc_at", &format!("dc_count * {size}"))
            .filter(|_| !facts.has_padding)
        {
            out.line(format_args!("__builtin_memcpy({IN_BUFFER}, dc_from, dc_count * {size});"));
            return out.line(check);
        }
        out.block(
            format_args!("for (; dc_count > 0; --dc_count, dc_at += {size}, dc_from += {size})"),
            |out| {
                let zero =
                    facts.has_padding.then(|| format!("__builtin_memset({IN_BUFFER}, 0, {size});"));
                let steps = [
                    zero.filter(|_| size > 0),
                    self.values_call(id, IN_BUFFER, "dc_from"),
                    self.fixup_call(id, "dc_at", "dc_from"),
                    self.check_call(id, ("dc_at", "dc_from"), 0),
                ];
                steps.iter().flatten().for_each(|step| out.line(step));
            },
        );
    }
}
