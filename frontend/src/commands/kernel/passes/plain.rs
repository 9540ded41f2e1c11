//! Removes what the optimizer has concluded of functions, since the later passes make it untrue.

use crate::commands::kernel::ir::{Function, Layouts, Module, Op, flow};

const KEPT: [&str; 4] = ["noinline", "alwaysinline", "convergent", "cold"];
const HINTS: [&str; 3] = ["@llvm.experimental.noalias.", "@llvm.assume", "@llvm.invariant."];

/// Whether calls of this function are among what is removed.
pub fn is_hint(name: &str) -> bool {
    HINTS.iter().any(|hint| name.starts_with(hint))
}

pub const DECLARE_COPY: &str = "declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)";

/// Code that makes `copy` the address of a copy of what lies at `original`.
pub fn copying(copy: &str, original: &str, size: u64, [align, original_align]: [u64; 2]) -> String {
    format!(
        "{copy} = alloca [{size} x i8], align {align}
         call void @llvm.memcpy.p0.p0.i64(ptr align {align} {copy}, ptr align {original_align} {original}, i64 {size}, i1 false)\n"
    )
}

/// A function copies each parameter that is `byval` itself.
fn with_plain_parameters(function: &mut Function, layouts: &Layouts) {
    let mut code = String::new();
    for (index, parameter) in function.parameters.iter_mut().enumerate() {
        let attributes = std::mem::take(&mut parameter.attributes);
        let Some((_, rest)) = attributes.split_once("byval(") else { continue };
        let Op::Alloca { ty, align, .. } =
            Op::parse(&format!("alloca {}", rest.replacen(") align", ", align", 1)))
        else {
            continue;
        };
        let copy = std::mem::replace(&mut parameter.name, format!("%dc.original{index}"));
        code += &copying(
            &copy,
            &parameter.name,
            layouts.size(&ty),
            [align.max(layouts.align(&ty)), 1.max(align)],
        );
    }
    function.prepend(&code);
}

pub fn run(module: &mut Module) {
    let layouts = module.layouts.clone();
    for function in module.definitions_mut() {
        function.attributes.retain(|own| KEPT.contains(&own.as_str()));
        function.attributes.push("nounwind".into());
        with_plain_parameters(function, &layouts);
        for block in &mut function.blocks {
            block.instructions.retain_mut(|instruction| {
                let call = instruction.call();
                match call.as_ref().and_then(|call| Some((call, call.name()?))) {
                    Some((_, name)) if is_hint(name) => {
                        return false;
                    }
                    Some((call, name)) if !name.starts_with("@llvm.") && !call.is_variadic => {
                        instruction.text = call.of(name);
                    }
                    _ => {}
                }
                true
            });
        }
        flow::put_in_order(function);
    }
    module.add(DECLARE_COPY);
}
