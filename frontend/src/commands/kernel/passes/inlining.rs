//! Has the optimizer inline what later passes must see in one function with the kernel's parameters.

use super::markers::{BARRIER, USE};
use crate::commands::kernel::ir::{Module, calls};

pub fn run(module: &mut Module, roots: &[String]) {
    let waits = calls::leading_to(module, [BARRIER]);
    let inlined = calls::leading_to(module, [BARRIER, USE]);
    for function in module.definitions_mut() {
        if roots.contains(&function.name) {
            function.linkage.clear();
        } else if inlined.contains(&function.name) {
            function.attributes.retain(|own| own != "noinline");
            function.attributes.push("alwaysinline".into());
        }
        function.attributes.extend(waits.contains(&function.name).then(|| "convergent".into()));
    }
}
