//! Turns all that would end a program, such as `throw` or a failed assertion, into a failure.
//!
//! It comes first, so that the code which builds an exception and its message is never reached.

use super::markers::{FAIL, failing};
use crate::commands::kernel::ir::{Call, Function, Module, demangled, flow};
use hpvm_format::kernels::Details;
use std::collections::HashMap;

const ALLOCATE: &str = "@__cxa_allocate_exception";
const THROW: &str = "@__cxa_throw";
const MAX_QUOTE: usize = 200;

fn quoted(module: &Module, call: &Call) -> Option<String> {
    let text = call.arguments.iter().find_map(|argument| module.text_at(argument))?;
    Some(text.chars().take(MAX_QUOTE).collect())
}

/// For the room of each exception, its type and the first literal that goes into it.
fn exceptions(module: &Module, function: &Function) -> HashMap<String, String> {
    let (mut found, mut literal) = (HashMap::new(), None);
    for call in function.instructions().filter_map(|own| own.call()) {
        match (call.name(), &call.arguments[..]) {
            (Some(ALLOCATE), _) => literal = None,
            (Some(THROW), [room, ty, _]) => {
                let ty = demangled(ty.text).replace("typeinfo for ", "");
                let literal = literal.take().map(|text| format!(" ({text:?})")).unwrap_or_default();
                found.insert(room.text.into(), format!("it throws {ty}{literal}"));
            }
            _ => literal = literal.or_else(|| quoted(module, &call)),
        }
    }
    found
}

/// Of a function that does not return, and that this source does not define.
fn cause(module: &Module, call: &Call) -> Option<String> {
    let name = demangled(call.name()?);
    let name = name.split('(').next()?;
    let text = |index| call.arguments.get(index).and_then(|own| module.text_at(own));
    Some(match (name, name.split_once("__throw_")) {
        ("__assert_fail", _) => format!("the assertion `{}` has failed", text(0)?),
        ("std::__glibcxx_assert_fail", _) => format!("the assertion `{}` has failed", text(3)?),
        ("__cxa_bad_cast", _) => "it throws std::bad_cast".into(),
        (_, Some((_, ty))) => format!("it throws std::{}", ty.trim_end_matches("_fmt")),
        _ => format!("it calls `{}`", name.replace("llvm.", "__builtin_")),
    })
}

/// `causes` gets a text for each.
pub fn run(module: &mut Module, causes: &mut Details) {
    let is_stop = |own: &&Function| {
        !own.is_defined()
            && (own.attributes.iter().any(|own| own == "noreturn")
                || own.name.starts_with("@__cxa_"))
    };
    let stops: Vec<_> =
        module.functions.values().filter(is_stop).map(|own| own.name.as_str()).collect();
    let mut changed = Vec::new();
    for function in
        module.definitions().filter(|own| own.globals().any(|name| stops.contains(&name)))
    {
        let (exceptions, mut function) = (exceptions(module, function), function.clone());
        let mut stops_so_far = 0..;
        function.rewrite(|instruction| {
            let call = stops.iter().find_map(|name| instruction.call_of(name))?;
            let cause = match call.name()? {
                THROW => return Some(String::new()),
                ALLOCATE => exceptions.get(instruction.result.as_ref()?).cloned(),
                _ if instruction.text.contains(" noreturn") => cause(module, &call),
                _ => return None,
            };
            let failure = failing(causes.number_of(cause.as_deref().unwrap_or("it cannot go on")));
            let result = instruction
                .result
                .as_ref()
                .map(|name| format!("{name} = freeze {} undef", call.result));
            Some(format!(
                "{failure}\nunreachable\ndc.stop{}:\n{}",
                stops_so_far.next()?,
                result.unwrap_or_default()
            ))
        });
        flow::put_in_order(&mut function);
        changed.push((function.name.clone(), function));
    }
    module.functions.extend(changed);
    module.add(&format!("declare void {FAIL}(i32)"));
}
