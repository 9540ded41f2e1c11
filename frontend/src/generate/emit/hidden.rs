//! The statements that have libdclib look for addresses in plain data that has just been copied.

use super::{
    emitter::Emitter,
    functions::{Function, member_line, plus},
    text::{Text, literal},
};
use crate::generate::{
    layout::Hidden,
    plan::{BitField, Kind, TypeId},
};

impl Emitter<'_> {
    /// For a type that is not checked as a whole, but has parts that are.
    pub(super) fn check_function(&self, id: TypeId) -> Option<Function> {
        let name = format!("hpvm_dc_check_{}", self.suffix(id));
        let head = format!(
            "static inline void {name}(hpvm_dc_writer* dc_w, uint64_t dc_at, const char* dc_from)"
        );
        (self.plan.facts(id).has_checks && self.plan.hidden(id).is_none())
            .then_some(Function { name, head })
    }

    /// Checks the `len` bytes of one or more objects, if their type is checked as a whole.
    pub(super) fn check_bytes(&self, id: TypeId, at: &str, len: &str) -> Option<String> {
        let is_sure = match self.plan.hidden(id)? {
            Hidden::Distance => return None,
            hidden => u8::from(*hidden != Hidden::Likely),
        };
        Some(format!("hpvm_dc_hidden(dc_w, {at}, {len}, {}, {is_sure});", self.entry(id)))
    }

    /// Checks the object that lies `offset` bytes into the one at `at`, whose original is at `from`.
    pub(super) fn check_call(
        &self,
        id: TypeId,
        (at, from): (&str, &str),
        offset: u64,
    ) -> Option<String> {
        let (at, own) = (plus(at, offset), plus(from, offset));
        if self.plan.hidden(id) == Some(&Hidden::Distance) {
            return Some(format!("hpvm_dc_distance(dc_w, {own}, {offset}, {});", self.entry(id)));
        }
        let by_parts = || Some(format!("{}(dc_w, {at}, {own});", self.check_function(id)?.name));
        self.check_bytes(id, &at, &self.plan[id].size.to_string()).or_else(by_parts)
    }

    pub(super) fn check_body(&self, out: &mut Text, id: TypeId) {
        out.line("(void)dc_at, (void)dc_from;");
        match &self.plan[id].kind {
            Kind::Record(record) => {
                for BitField { name, bits, .. } in self.plan[id].hiding_bit_fields() {
                    let (from, name) = (plus("dc_from", bits.start / 8), literal(name));
                    let (first, width, entry) =
                        (bits.start % 8, bits.end - bits.start, self.entry(id));
                    out.line(format_args!(
                        "hpvm_dc_hidden_bits(dc_w, {from}, {first}, {width}, {entry}, {name});"
                    ));
                }
                for member in &record.members {
                    member_line(
                        out,
                        member,
                        self.check_call(member.ty, ("dc_at", "dc_from"), member.offset),
                    );
                }
            }
            Kind::Array { element, .. } | Kind::Elements { element, .. } => {
                let call = self.check_call(*element, ("dc_at + dc_i", "dc_from + dc_i"), 0);
                self.each_element(out, id, *element, call);
            }
            Kind::Hooked(inner) => {
                self.check_call(*inner, ("dc_at", "dc_from"), 0)
                    .iter()
                    .for_each(|call| out.line(call));
            }
            _ => {}
        }
    }
}
