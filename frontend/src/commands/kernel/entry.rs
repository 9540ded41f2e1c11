//! The code around the user's source: the image's entry points, and their way into C++.
//!
//! An entry point is in OpenCL C, or in C for CUDA, since C++ has no way to declare one. It passes
//! the addresses of its arguments to a C++ function that knows their types.

use super::source::Kernels;
use crate::toolchain::device::Target;
use hpvm_format::kernels::{Parameter, Value};
use std::fmt::Write;

const BEFORE_SOURCE: &str = "#include <hpvm_dclib/detail/device_prelude.hpp>\n";

const CALL: &str = "#include <utility>
template <class... Hpvm, ::std::size_t... HpvmIndex>
__attribute__((always_inline)) inline void hpvm_dc_call(void (*hpvm_kernel)(Hpvm...), void** hpvm_arguments, ::std::index_sequence<HpvmIndex...>) {
  hpvm_kernel(*static_cast<Hpvm*>(hpvm_arguments[HpvmIndex])...);
}
";

/// `include` is the line that includes the source.
pub fn body(kernels: &Kernels, include: &[u8]) -> Vec<u8> {
    let mut after = ["#include <hpvm_dclib.hpp>\n", &kernels.checks.code, CALL].concat();
    for (index, function) in kernels.functions.iter().enumerate() {
        let (name, count) = (&function.qualified_name, function.alignments.len());
        let _ = writeln!(
            after,
            "extern \"C\" void hpvm_dc_run_{index}(void** hpvm_arguments) {{\n  \
             hpvm_dc_call(&::{name}, hpvm_arguments, ::std::make_index_sequence<{count}>());\n}}"
        );
    }
    [BEFORE_SOURCE.as_bytes(), include, after.as_bytes()].concat()
}

/// Each is called `hpvm_dc_entry_N`, since a kernel's own name may be one of OpenCL's, or the C name
/// of its C++ function.
pub fn entries(kernels: &Kernels, target: &Target) -> String {
    let (kernel, global) = if target.is_opencl() {
        ("__kernel", "__global ")
    } else {
        ("__attribute__((nvptx_kernel))", "")
    };
    let mut code = String::new();
    for (index, (own, function)) in
        kernels.manifest.kernels.iter().zip(&kernels.functions).enumerate()
    {
        let (mut parameters, mut statements, mut addresses) =
            (Vec::new(), String::new(), String::new());
        for (number, (parameter, align)) in
            own.parameters.iter().zip(&function.alignments).enumerate()
        {
            let ty = match *parameter {
                Parameter::Value(Value::Integer(size)) => {
                    ["char", "short", "int", "long"][size.ilog2() as usize].into()
                }
                Parameter::Value(Value::Float(size)) => {
                    if size == 4 { "float" } else { "double" }.into()
                }
                Parameter::Value(Value::Struct(size, _)) => {
                    let name = format!("struct hpvm_dc_value_{index}_{number}");
                    let _ = writeln!(
                        code,
                        "{name} {{ char bytes[{size}]; }} __attribute__((aligned({align})));"
                    );
                    name
                }
                Parameter::Snapshot | Parameter::Array(_) => format!("{global}char*"),
            };
            parameters.push(format!("{ty} argument_{number}"));
            // C++ has generic pointers.
            let copy = if ty.ends_with('*') { "char*" } else { &ty };
            let _ = writeln!(statements, "  {copy} copy_{number} = argument_{number};");
            let _ = write!(addresses, "&copy_{number}, ");
        }
        let parameters = if parameters.is_empty() { "void".into() } else { parameters.join(", ") };
        let _ = writeln!(
            code,
            "void hpvm_dc_run_{index}(void**);\n{kernel} void hpvm_dc_entry_{index}({parameters}) {{\n{statements}  \
             void* arguments[] = {{{addresses}0}};\n  hpvm_dc_run_{index}(arguments);\n}}"
        );
    }
    code
}
