//! Lets the linker lead a pointer's entry to that of a class which another file defines.

use super::{
    emitter::{Emitter, heading},
    text::{Text, comment, identifier},
};
use crate::generate::{layout::Role, plan::TypeId};
use std::collections::BTreeMap;
use xxhash_rust::xxh3::xxh3_64;

/// A linker's error has the remedy in it.
fn symbol(link_name: &str) -> String {
    let hash = xxh3_64(link_name.as_bytes()) as u32;
    format!("run_hetero_dc_on_the_file_that_defines_{}_{hash:x}", identifier(link_name))
}

impl Emitter<'_> {
    /// Of the entry of the class that `pointer` leads to, if another file has that.
    pub(super) fn symbol_elsewhere(&self, pointer: TypeId) -> Option<String> {
        self.plan.elsewhere.get(&pointer)?;
        Some(symbol(self.plan.program[self.plan.declared_target(pointer)?].link_names.first()?))
    }

    /// `declare` runs outside the anonymous namespace.
    fn with_c_linkage(&self, out: &mut Text, declare: impl FnOnce(&mut Text)) {
        if self.plan.program.is_c {
            return declare(out);
        }
        out.line("}  // namespace");
        out.nested("extern \"C\" {", "}", declare);
        out.line("namespace {");
    }

    /// A program links without a class that it takes no snapshot of. That entry's address is then null.
    pub(super) fn imports(&self, out: &mut Text) {
        let mut all = BTreeMap::<_, bool>::new();
        for (&pointer, &is_needed) in &self.plan.elsewhere {
            self.symbol_elsewhere(pointer)
                .into_iter()
                .for_each(|own| *all.entry(own).or_default() |= is_needed);
        }
        if all.is_empty() {
            return;
        }
        heading(out, "Classes that other files define");
        self.with_c_linkage(out, |out| {
            for (symbol, is_needed) in all {
                let weak = if is_needed { "" } else { "weak, " };
                out.line(format_args!("extern const hpvm_dc_type {symbol} __attribute__(({weak}visibility(\"default\")));"));
            }
        });
    }

    /// `row` writes a type's entry.
    pub(super) fn exports(&self, out: &mut Text, row: impl Fn(&mut Text, TypeId)) {
        let program = self.plan.program;
        let classes = self.plan.roots.iter().filter(|root| root.role == Role::Class);
        let mut defined = classes
            .filter(|root| program.defined.iter().any(|own| own.0 == root.layout))
            .peekable();
        if defined.peek().is_none() {
            return;
        }
        heading(out, "Classes that other files may only declare");
        self.with_c_linkage(out, |out| {
            for root in defined {
                out.line(comment(&self.plan[root.ty].name));
                for symbol in program[root.layout].link_names.iter().map(|own| symbol(own)) {
                    let attributes = "__attribute__((weak, visibility(\"default\")))";
                    out.line(format_args!("extern const hpvm_dc_type {symbol} {attributes};"));
                    out.nested(format_args!("const hpvm_dc_type {symbol} ="), ";", |out| {
                        row(out, root.ty)
                    });
                }
            }
        });
    }
}
