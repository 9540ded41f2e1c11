//! A class's virtual functions, which snapshots store.
//!
//! A mirror class has the same bases, and declares the functions that hetero-dc saw. The compiler
//! lays out both vtables, and each function must have the same place in both.

use super::checks::{Checks, Subject};
use crate::generate::layout::{LayoutId, Method, Program, Record};
use std::collections::BTreeMap;

const CAUSE: &str = "a virtual function has been added, removed or moved";

pub fn check(checks: &mut Checks, subject: &Subject) {
    let (program, Subject { id, alias, name }) = (checks.program, subject);
    let Some(record) = program[*id].record().filter(|_| program.is_dynamic(*id)) else { return };
    let Some(methods) = &record.methods else { return };
    let mut same = Vec::new();
    let mut named = Vec::new();
    for Method { name: function, signature } in methods {
        if function.starts_with('~') {
            named.push(None);
            continue;
        }
        checks.undefine(function);
        let pointer = match signature {
            Some(ty) => format!("::hpvm::detail::overload<{ty}, {alias}>(&{alias}::{function})"),
            None => format!("&{alias}::{function}"),
        };
        let method = checks.alias(name, &format!("::hpvm::detail::Method<{pointer}>"));
        same.push(format!("::std::is_same_v<{method}::owner, {alias}>"));
        named.push(Some((function, method)));
    }
    let inherited = visible(program, *id).into_iter();
    for (function, _) in inherited.filter(|&(_, owner)| owner.is_some_and(|owner| owner != *id)) {
        same.push(format!(
            "!::std::is_same_v<::hpvm::detail::Method<&{alias}::{function}>::owner, {alias}>"
        ));
    }
    if !same.is_empty() {
        checks.expect(subject, "it overrides other virtual functions", &same.join(" && "));
    }
    if let Some(bases) = mirrored_bases(program, record).filter(|_| !checks.is_flexible(*id)) {
        compare(checks, subject, record, &bases, &named);
    }
}

/// The names of a class's members. One that means just one virtual function has its class.
fn visible(program: &Program, id: LayoutId) -> BTreeMap<&str, Option<LayoutId>> {
    let mut names = BTreeMap::new();
    let Some(record) = program[id].record() else { return names };
    for (name, owner) in record.bases.iter().flat_map(|base| visible(program, base.layout)) {
        names.entry(name).and_modify(|known| *known = None).or_insert(owner);
    }
    let mut counts = BTreeMap::<&str, usize>::new();
    for name in record.other_names.iter().chain(record.fields.iter().map(|field| &field.name)) {
        *counts.entry(name).or_default() += 1;
    }
    names.extend(counts.keys().map(|&name| (name, None)));
    for Method { name, .. } in record.methods.iter().flatten().filter(|_| !record.is_library) {
        // Each class has a destructor and an assignment of its own.
        if counts[name.as_str()] == 1 && !name.starts_with('~') && name != "operator=" {
            names.insert(name, Some(id));
        }
    }
    names
}

/// Those that have a vtable, and whether each is virtual.
fn mirrored_bases<'p>(program: &'p Program, record: &Record) -> Option<Vec<(&'p str, bool)>> {
    let bases =
        record.bases.iter().filter(|base| base.is_virtual || program.is_dynamic(base.layout));
    let bases = bases
        .map(|base| Some((program[base.layout].names.nameable()?.text.as_str(), base.is_virtual)));
    // In a template, an override that is not marked as one is not seen. It takes a place of its own
    // unless the function is the first base's.
    let is_sure = |bases: &Vec<(&str, bool)>| {
        !record.is_instantiated || matches!(bases.as_slice(), [] | [(_, false)])
    };
    bases.collect::<Option<_>>().filter(is_sure)
}

/// Each of `methods` has its name and its `Method`, unless it is the destructor.
fn compare(
    checks: &mut Checks,
    subject: &Subject,
    record: &Record,
    bases: &[(&str, bool)],
    methods: &[Option<(&String, String)>],
) {
    let bases = bases.iter().map(|&(base, is_virtual)| {
        format!("{}{}", if is_virtual { "virtual " } else { "" }, checks.alias(&subject.name, base))
    });
    let bases = bases.collect::<Vec<_>>().join(", ");
    let (number, remark) = (checks.number(), subject.remark("this has changed"));
    let mirror = format!("hpvm_dc_mirror_{number}");
    let head =
        format!("struct {mirror}{}{bases} {{ {remark}", if bases.is_empty() { "" } else { " : " });
    checks.out.nested(head, "};", |out| {
        for method in methods {
            out.line(match method {
                Some((name, method)) => {
                    format!("virtual {method}::type {name} = 0; {remark}")
                }
                None => format!("virtual ~{mirror}() noexcept = 0;"),
            });
        }
        if methods.iter().all(Option::is_some) {
            out.line(format_args!("~{mirror}() noexcept;"));
        }
    });
    let moved = methods.iter().flatten().map(|(name, method)| {
        let own = format!("::hpvm::detail::overload<{method}::type>(&{mirror}::{name})");
        format!("HPVM_DC_HAS_MOVED({method}::pointer, ::hpvm::detail::Method<{own}>::pointer)")
    });
    let end = |class: &str| format!("&::hpvm::detail::VtableEnd<{class}>::hpvm_dc_end");
    let has_grown = format!("HPVM_DC_HAS_MOVED({}, {})", end(&subject.alias), end(&mirror));
    let moved: Vec<_> = moved.chain((!record.is_final).then_some(has_grown)).collect();
    if !moved.is_empty() {
        let (message, moved) = (subject.message(CAUSE), moved.join(" | "));
        checks
            .out
            .line(format_args!("HPVM_DC_EXPECT_PLACES({number}, {message}, {moved}) {remark}"));
    }
}
