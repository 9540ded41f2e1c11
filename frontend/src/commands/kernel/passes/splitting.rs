//! Makes `frexp` and `modf` calls again, since clang's instructions for them are not on every device.

use crate::commands::kernel::ir::Module;

pub fn run(module: &mut Module) {
    for (ty, bits, suffix) in [("float", 32, "f"), ("double", 64, "")] {
        for (name, second, variant) in [("frexp", "i32", ".i32"), ("modf", ty, "")] {
            let (old, new) =
                (format!("@llvm.{name}.f{bits}{variant}"), format!("@hpvm_dc.{name}{suffix}"));
            if !module.functions.contains_key(&old) {
                continue;
            }
            module.rename_uses(|own| (own == old).then(|| new.clone()));
            module.add(&format!(
                "declare {ty} @{name}{suffix}({ty}, ptr)
define internal {{ {ty}, {second} }} {new}({ty} %x) {{
start:
  %room = alloca {second}, align 8
  %first = call {ty} @{name}{suffix}({ty} %x, ptr %room)
  %second = load {second}, ptr %room, align 8
  %half = insertvalue {{ {ty}, {second} }} undef, {ty} %first, 0
  %both = insertvalue {{ {ty}, {second} }} %half, {second} %second, 1
  ret {{ {ty}, {second} }} %both
}}
"
            ));
        }
    }
}
