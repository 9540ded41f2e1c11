//! Registers what gives the fields that a migrated snapshot lacks their values.

use super::{
    emitter::{Emitter, heading},
    text::{Text, comment, literal},
};
use crate::generate::plan::initials::{Initial, Maker};

impl Emitter<'_> {
    /// The function that makes its object. It may need a declaration first.
    fn lender(&self, out: &mut Text, index: usize, own: &Initial) -> Option<String> {
        let (program, layout) = (self.plan.program, self.plan[own.ty].layout?);
        let ty = self.alias(layout)?;
        match own.code.as_ref()? {
            Maker::Number(_) => None,
            Maker::Literal(text) => {
                out.line(format_args!(
                    "struct hpvm_dc_initial_{index} {{ {ty} hpvm_value {text}; }};"
                ));
                Some(format!("::hpvm::detail::lend_object<hpvm_dc_initial_{index}>"))
            }
            Maker::Constructor => {
                let arguments =
                    program[layout].record().into_iter().flat_map(|record| record.type_arguments());
                let used = self.used_layouts();
                let held = arguments
                    .filter(|own| used.contains(own) && program[*own].size > 0)
                    .filter_map(|own| self.alias(own));
                Some(format!(
                    "::hpvm::detail::lender_of<{}>()",
                    Vec::from_iter([ty].into_iter().chain(held)).join(", ")
                ))
            }
        }
    }

    pub(super) fn initials(&self, out: &mut Text) {
        let all = self.plan.initials(false);
        if all.is_empty() {
            return;
        }
        heading(out, "Default values, for migrate");
        // A device runs none of this.
        let guard = self.has_device.then_some(["#ifndef HPVM_DC_ON_DEVICE", "#endif"]);
        guard.iter().for_each(|[start, _]| out.line(start));
        let lenders =
            Vec::from_iter(all.iter().enumerate().map(|(index, own)| self.lender(out, index, own)));
        out.nested("const hpvm_dc_initial hpvm_dc_initials[] = {", "};", |out| {
            for (own, lender) in all.iter().zip(lenders) {
                let text = |text: Option<&str>| text.map_or("nullptr".into(), literal);
                out.line(format_args!(
                    "{{{}, {}, {{{}, 0, 0xffffffffffffffffu, 0}}, {}, {}, {:#x}u, {}}}, {}",
                    self.entry(own.record),
                    text(own.field),
                    self.entry(own.ty),
                    lender.as_deref().unwrap_or("nullptr"),
                    text(own.excuse.as_deref()),
                    if let Some(Maker::Number(bytes)) = own.code { bytes } else { 0 },
                    literal(&own.reads.join(" ")),
                    comment(&self.plan[own.record].name)
                ));
            }
        });
        for (attribute, name, call) in [
            (
                "constructor",
                "load",
                format!("hpvm_dc_register_initials(hpvm_dc_initials, {});", all.len()),
            ),
            ("destructor", "unload", "hpvm_dc_unregister_initials(&hpvm_dc_own_file);".into()),
        ] {
            out.block(
                format_args!("__attribute__(({attribute}(101))) void hpvm_dc_{name}_initials()"),
                |out| out.line(call),
            );
        }
        guard.iter().for_each(|[_, end]| out.line(end));
    }
}
