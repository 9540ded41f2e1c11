//! Has a failure return through all callers, since OpenCL has no other way to end a thread.
//!
//! The thread's failure is a word: the number of its cause, and above that the number of the user's
//! line. Where a library's function fails, the first caller that has such a line adds it.

use super::markers::{FAIL, FAILURE};
use crate::commands::kernel::ir::{
    Call, Instruction, Module, Type, calls, flow,
    lines::{Lines, Place},
};
use hpvm_format::kernels::{Details, REFUSED};
use std::{collections::BTreeSet, path::Path};

fn cause_of(call: &Call) -> Option<u32> {
    call.arguments.first()?.integer().map(|own| own as u32)
}

/// The causes for which these functions, or those that they reach, may fail.
pub fn causes(module: &Module, start: &str) -> BTreeSet<u32> {
    let functions =
        module.reached([start]).into_iter().filter_map(|name| module.functions.get(name));
    functions
        .flat_map(|own| own.instructions())
        .filter_map(|own| cause_of(&own.call_of(FAIL)?))
        .collect()
}

/// A path is given from the source's folder on, so that a bundle does not depend on where it is built.
fn text_of(place: &Place, folder: &Path) -> String {
    let file = &place.location.file;
    let file = file.strip_prefix(folder).unwrap_or(Path::new(file.file_name().unwrap_or_default()));
    let through = place.through.as_ref().map(|name| format!(", in `{name}`")).unwrap_or_default();
    format!("{}:{}{through}", file.display(), place.location.line)
}

/// The functions that may fail without a line. A refusal needs none.
fn without_lines(module: &Module, lines: &Lines) -> BTreeSet<String> {
    let mut found = BTreeSet::from([FAIL.to_owned()]);
    loop {
        let lacks_line = |instruction: &Instruction| {
            instruction.call().is_some_and(|call| {
                call.name().is_some_and(|name| {
                    found.contains(name) && (name != FAIL || cause_of(&call) != Some(REFUSED))
                }) && lines.own_place(instruction, None).is_none()
            })
        };
        let more = module
            .definitions()
            .filter(|own| !found.contains(&own.name) && own.instructions().any(lacks_line));
        let more: Vec<_> = more.map(|own| own.name.clone()).collect();
        if more.is_empty() {
            return found;
        }
        found.extend(more);
    }
}

/// `causes` has the texts of all that were ever seen, and `details` gets those that are left. It
/// gives the functions that may fail.
pub fn run(
    module: &mut Module,
    lines: &Lines,
    folder: &Path,
    causes: &Details,
    details: &mut Details,
) -> BTreeSet<String> {
    let (failing, without_lines) =
        (calls::leading_to(module, [FAIL]), without_lines(module, lines));
    let mut changed = Vec::new();
    for mut function in module.definitions().filter(|own| failing.contains(&own.name)).cloned() {
        let leave = match &function.result {
            Type::Void => "ret void".into(),
            ty => format!("ret {ty} undef"),
        };
        let mut sites = 0..;
        function.rewrite(|instruction| {
            let call = instruction.call()?;
            let callee = call.name().filter(|&name| failing.contains(name))?;
            let own = format!("dc.fail{}", sites.next()?);
            let cause = cause_of(&call).filter(|_| callee == FAIL);
            let place = lines.own_place(instruction, module.functions.get(callee));
            let place = place.filter(|_| without_lines.contains(callee) && cause != Some(REFUSED));
            let place = place
                .map_or(0, |place| u64::from(details.number_of(&text_of(&place, folder))) << 32);
            let slot = format!("%{own}.at = call ptr {FAILURE}()");
            if callee == FAIL {
                let cause = cause
                    .and_then(|own| causes.text(own).map(|text| details.number_of(text)).or(cause));
                let word = place
                    | u64::from(cause.unwrap_or_else(|| details.number_of("it cannot go on")));
                return Some(format!(
                    "{slot}\nstore i64 {word}, ptr %{own}.at, align 8\n{leave}\n{own}:"
                ));
            }
            let placing = format!(
                "%{own}.lacks = icmp ult i64 %{own}.word, {}
                 %{own}.with = or i64 %{own}.word, {place}
                 %{own}.new = select i1 %{own}.lacks, i64 %{own}.with, i64 %{own}.word
                 store i64 %{own}.new, ptr %{own}.at, align 8",
                1_u64 << 32
            );
            Some(format!(
                "{instruction}\n{slot}
                 %{own}.word = load i64, ptr %{own}.at, align 8
                 %{own}.has = icmp ne i64 %{own}.word, 0
                 br i1 %{own}.has, label %{own}.leave, label %{own}
                 {own}.leave:\n{}\n{leave}\n{own}:",
                if place == 0 { "" } else { &placing }
            ))
        });
        flow::put_in_order(&mut function);
        changed.push((function.name.clone(), function));
    }
    module.functions.extend(changed);
    failing
}
