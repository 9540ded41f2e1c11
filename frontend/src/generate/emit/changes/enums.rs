//! An enum's names and values, which snapshots store.

use super::checks::{Checks, Subject};
use crate::generate::layout::{Scalar, Shape};
use std::collections::BTreeSet;

/// How many enumerators one check takes.
const GROUP: usize = 32;

pub fn check(checks: &mut Checks, subject: &Subject) {
    let (layout, alias) = (&checks.program[subject.id], &subject.alias);
    let (Shape::Scalar(Scalar::Enum { is_signed }), 1..=8) = (&layout.shape, layout.size) else {
        return;
    };
    let spare = 64 - 8 * layout.size;
    let enumerators = layout.enumerators.values.iter().filter_map(|note| {
        let (name, bits) = note.split_once(" = ")?;
        let bits: u64 = bits.parse().ok()?;
        let value = match (bits << spare).cast_signed() >> spare {
            negative @ ..0 if *is_signed => format!("-{} - 1", -(negative + 1)),
            _ => format!("{bits}u"),
        };
        Some((name, format!("({alias})({value})")))
    });
    let enumerators: Vec<_> = enumerators.collect();
    if enumerators.is_empty() {
        return;
    }
    let scope = if checks.program.is_c { format!("({alias})") } else { format!("{alias}::") };
    for group in enumerators.chunks(GROUP) {
        group.iter().for_each(|(name, _)| checks.undefine(name));
        let same = group.iter().map(|(name, value)| format!("{scope}{name} == {value}"));
        checks.expect(subject, "an enumerator has changed", &same.collect::<Vec<_>>().join(" && "));
    }
    let (number, remark) = (checks.number(), subject.remark("it has a new enumerator"));
    let values: BTreeSet<_> = enumerators.iter().map(|(_, value)| value).collect();
    checks.refusing("switch-enum", |checks| {
        let head = format!("static inline void hpvm_dc_enumerators_{number}({alias} hpvm_value)");
        checks.out.block(head, |out| {
            out.nested(format_args!("switch (hpvm_value) {{ {remark}"), "}", |out| {
                values.iter().for_each(|value| out.line(format_args!("case {value}:")));
                out.line("default: break;");
            });
        });
    });
}
