//! Which functions call which.

use super::{
    flow,
    module::{Module, closure},
};
use std::collections::{BTreeMap, BTreeSet};

/// The functions that name one of `callees`, or lead to one that does. It includes `callees`.
pub fn leading_to<'a>(
    module: &'a Module,
    callees: impl IntoIterator<Item = &'a str>,
) -> BTreeSet<String> {
    let mut callers: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for function in module.definitions() {
        function.globals().for_each(|name| callers.entry(name).or_default().push(&*function.name));
    }
    let found = closure(callees, |name| callers.get(name).into_iter().flatten().copied());
    found.into_iter().map(Into::into).collect()
}

/// The functions that may call themselves.
pub fn recursive(module: &Module) -> BTreeSet<String> {
    let functions: Vec<_> = module.definitions().collect();
    let index = |name: &str| functions.binary_search_by_key(&name, |own| &own.name).ok();
    let callees: Vec<Vec<_>> =
        functions.iter().map(|own| own.globals().filter_map(index).collect()).collect();
    let cycles = flow::cycles(&callees, &(0..callees.len()).collect());
    cycles.into_iter().flatten().map(|index| functions[index].name.clone()).collect()
}
