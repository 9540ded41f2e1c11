//! The code around the user's source: the checks of its layouts, and a function that calls each kernel.
//!
//! That function takes only numbers and addresses, so that its IR is the same on every machine.

use super::source::Kernels;
use hpvm_format::kernels::{Parameter, Value};

const BEFORE_SOURCE: &str = "#include <hpvm_dclib/detail/device_prelude.hpp>\n";

const CALL: &str = "#include <utility>
template <auto HpvmKernel, class... Hpvm, ::std::size_t... HpvmIndex>
__attribute__((always_inline)) inline void hpvm_dc_call(void (*)(Hpvm...), void** hpvm_arguments, ::std::index_sequence<HpvmIndex...>) {
  HpvmKernel(*static_cast<Hpvm*>(hpvm_arguments[HpvmIndex])...);
}
";

pub const LIBRARY: &str = "#include <hpvm_dclib/detail/library/arithmetic.hpp>
#include <hpvm_dclib/detail/library/launch.hpp>
#include <hpvm_dclib/detail/library/mathematics.hpp>
#include <hpvm_dclib/detail/library/printing.hpp>
#include <hpvm_dclib/detail/library/standard.hpp>
";

fn declared(parameter: Parameter) -> &'static str {
    match parameter {
        Parameter::Value(Value::Integer(size)) => {
            ["char", "short", "int", "long"][size.ilog2() as usize]
        }
        Parameter::Value(Value::Float(size)) => {
            ["_Float16", "float", "double"][size.ilog2() as usize - 1]
        }
        _ => "void*",
    }
}

/// `include` is the line that includes the source.
pub fn around(kernels: &Kernels, include: &[u8]) -> Vec<u8> {
    let (before, mut after) = match kernels.is_c {
        true => ("", format!("#include <hpvm_dclib.h>\n{}", kernels.checks.code)),
        false => {
            (BEFORE_SOURCE, ["#include <hpvm_dclib.hpp>\n", &kernels.checks.code, CALL].concat())
        }
    };
    for (index, (kernel, function)) in
        kernels.manifest.kernels.iter().zip(&kernels.functions).enumerate()
    {
        let (mut parameters, mut arguments) = (Vec::new(), Vec::new());
        for (number, (&parameter, spelling)) in
            kernel.parameters.iter().zip(&function.spellings).enumerate()
        {
            let (name, is_struct) = (
                format!("hpvm_{number}"),
                matches!(parameter, Parameter::Value(Value::Struct(..))),
            );
            parameters.push(format!("{} {name}", declared(parameter)));
            arguments.push(match (kernels.is_c, is_struct) {
                (true, true) => format!("*({spelling}*){name}"),
                (false, false) => format!("&{name}"),
                _ => name,
            });
        }
        let (name, count) = (&function.qualified_name, arguments.len());
        let parameters = if count == 0 { "void".into() } else { parameters.join(", ") };
        after += &match kernels.is_c {
            true => format!("void hpvm_dc_run_{index}({parameters}) {{ ({name})({}); }}\n", arguments.join(", ")),
            // The kernel is named in the call itself, so that it is no function whose address is taken.
            false => format!(
                "extern \"C\" void hpvm_dc_run_{index}({parameters}) {{
  void* hpvm_arguments[{count} + 1] = {{{}}};
  hpvm_dc_call<&::{name}>(decltype(&::{name})(), hpvm_arguments, ::std::make_index_sequence<{count}>());\n}}\n",
                arguments.join(", ")
            ),
        };
    }
    [before.as_bytes(), include, after.as_bytes()].concat()
}
