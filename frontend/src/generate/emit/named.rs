//! Registers the functions and globals that a pointer may lead to by name.

use super::{
    emitter::{Emitter, heading},
    text::{Text, literal},
};
use crate::generate::layout::{Link, Named};
use std::collections::HashMap;

/// An explicit instantiation may name a private function, and its friend gives out the pointer's place.
const METHODS: &str = "template <int Number>
struct hpvm_dc_method_key {
  friend constexpr auto hpvm_dc_method_at(hpvm_dc_method_key);
};
template <int Number, class HpvmField, class HpvmClass,
          typename ::hpvm::detail::MemberIn<HpvmField, HpvmClass>::type HpvmPointer>
struct hpvm_dc_method {
  friend constexpr auto hpvm_dc_method_at(hpvm_dc_method_key<Number>) {
    return &::hpvm::detail::AsField<HpvmField, HpvmPointer>::value;
  }
};
";

/// The compiler checks an alias against its target, whose type generated code may not be able to name.
const SILENCED: [&str; 5] = [
    "attribute-alias",
    "missing-attributes",
    "old-style-cast",
    "conditionally-supported",
    "c++98-compat-pedantic",
];

/// One of each class of `type_info`.
const SAMPLES: [&str; 9] = [
    "int",
    "int*",
    "int[1]",
    "void()",
    "::hpvm::detail::Role",
    "int ::hpvm::detail::Plain::*",
    "::hpvm::detail::Plain",
    "::hpvm::detail::Single",
    "::hpvm::detail::Hidden",
];

impl Emitter<'_> {
    pub(super) fn named(&self, out: &mut Text) {
        let program = self.plan.program;
        let has_type_index =
            self.used_layouts().into_iter().any(|id| program[id].names.stable == "std::type_index");
        if program.named.is_empty() && !has_type_index {
            return;
        }
        heading(out, "Functions and globals");
        out.line("#pragma GCC diagnostic push");
        for warning in &SILENCED[..if program.is_c { 2 } else { SILENCED.len() }] {
            out.line(format_args!("#pragma GCC diagnostic ignored \"-W{warning}\""));
        }
        if program.named.iter().any(|own| matches!(own.link, Link::Method { .. })) {
            out.lines(METHODS);
        }
        let mut aliases = HashMap::new();
        let rows: Vec<_> =
            program.named.iter().enumerate().map(|own| row(out, own, &mut aliases)).collect();
        out.nested("static const hpvm_dc_named hpvm_dc_all_named[] = {", "};", |out| {
            rows.iter().for_each(|row| out.line(row));
            for sample in SAMPLES.iter().filter(|_| has_type_index) {
                let info = format!("::hpvm::detail::type_info_of<{sample}>()");
                out.line(format_args!(
                    "{{\"\", \"std::type_index\", \"\", \"\", {info}, 0, 1, 0}},"
                ));
            }
        });
        out.block("__attribute__((constructor(101))) static void hpvm_dc_load_named(void)", |out| {
            out.line("hpvm_dc_register_named(hpvm_dc_all_named, sizeof hpvm_dc_all_named / sizeof *hpvm_dc_all_named);");
        });
        out.block(
            "__attribute__((destructor(101))) static void hpvm_dc_unload_named(void)",
            |out| {
                out.line("hpvm_dc_unregister_named(hpvm_dc_all_named);");
            },
        );
        out.line("#pragma GCC diagnostic pop");
    }
}

/// Declares what its entry needs, and gives the entry. `aliases` are the numbers of the symbols so far.
fn row<'a>(
    out: &mut Text,
    (index, own): (usize, &'a Named),
    aliases: &mut HashMap<&'a str, usize>,
) -> String {
    let mut alias = |symbol: &'a str, [kind, suffix]: [&str; 2]| {
        let number = *aliases.entry(symbol).or_insert_with(|| {
            let target = literal(symbol);
            out.line(format_args!(
                "static {kind} hpvm_dc_named_{index}{suffix} __attribute__((weakref({target})));"
            ));
            index
        });
        format!("(const void*)&hpvm_dc_named_{number}")
    };
    let place = match &own.link {
        Link::Function(symbol) => format!("{}, 0, 1, 0", alias(symbol, ["void", "(void)"])),
        Link::Global { symbol, offset, count, step } => {
            format!("{}, {offset}, {count}, {step}", alias(symbol, ["char", ""]))
        }
        Link::Method { field, class, name } => {
            let scope = class.trim_start_matches("struct ").trim_start_matches("class ");
            out.line(format_args!(
                "template struct hpvm_dc_method<{index}, {field}, {class}, &{scope}::{name}>;"
            ));
            format!("hpvm_dc_method_at(hpvm_dc_method_key<{index}>{{}}), 0, 0, 0")
        }
    };
    let texts = [&own.name, &own.pointer, &own.instance, &own.place].map(|text| literal(text));
    format!("{{{}, {place}}},", texts.join(", "))
}
