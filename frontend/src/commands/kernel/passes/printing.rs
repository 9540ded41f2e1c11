//! Gives the arguments of `printf` and `fprintf` to the library as an array of words.

use crate::commands::kernel::ir::{Module, Operand, Type};

const PRINT: &str = "@hpvm_dc_print";
/// As in `status.h`.
const STDOUT: &str = "1";

fn as_word(argument: &Operand) -> Option<String> {
    let cast = match argument.ty {
        Type::Integer(..64) => "sext",
        Type::Integer(64) | Type::Float(64) => "bitcast",
        Type::Pointer(_) => "ptrtoint",
        _ => return None,
    };
    Some(format!("{cast} {argument} to i64"))
}

pub fn run(module: &mut Module) {
    for function in module.definitions_mut() {
        let mut rooms = Vec::new();
        function.rewrite(|instruction| {
            let call =
                instruction.call_of("@printf").or_else(|| instruction.call_of("@fprintf"))?;
            let own = format!("%dc.print{}", rooms.len());
            let (stream, format, rest) = match (call.name()?, &call.arguments[..]) {
                ("@printf", [format, rest @ ..]) => {
                    (format!("bitcast i64 {STDOUT} to i64"), format, rest)
                }
                (_, [stream, format, rest @ ..]) => (as_word(stream)?, format, rest),
                _ => return None,
            };
            let mut code = format!("{own}.stream = {stream}\n");
            for (index, argument) in rest.iter().enumerate() {
                code += &format!(
                    "{own}.{index} = {}
                     {own}.at{index} = getelementptr i64, ptr {own}, i64 {index}
                     store i64 {own}.{index}, ptr {own}.at{index}, align 8\n",
                    as_word(argument)?
                );
            }
            let count = rest.len();
            rooms.push(format!("{own} = alloca [{} x i64], align 8\n", count.max(1)));
            // The length is not known until the host has formatted it.
            Some(format!(
                "{code}call void {PRINT}(i64 {own}.stream, {format}, ptr {own}, i64 {count})
                 {}add i32 0, 0",
                instruction.assigned()
            ))
        });
        function.prepend(&rooms.concat());
    }
    module.add(&format!("declare void {PRINT}(i64, ptr, ptr, i64)"));
}
